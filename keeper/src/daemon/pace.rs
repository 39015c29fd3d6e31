//! Lets a flood of small writes gather in the pipe, so that they are journaled and sent together.

use std::time::{Duration, Instant};

use crate::journal::MAX_PAYLOAD;

/// Too short for the fastest writer of single frames to fill its pipe, or for anyone to notice.
const PAUSE: Duration = Duration::from_micros(200);
/// A read of this much is worth its cost.
const PLENTY: usize = MAX_PAYLOAD;

#[derive(Default)]
pub(super) struct Pace {
    last_read: Option<Instant>,
    /// Until then the agent's output is left alone.
    pub(super) paused_until: Option<Instant>,
}

impl Pace {
    pub(super) fn handle_read(&mut self, bytes: usize, now: Instant) {
        let is_flood = self.last_read.replace(now).is_some_and(|last| now - last < PAUSE * 2);
        self.paused_until = (is_flood && bytes < PLENTY).then_some(now + PAUSE);
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.paused_until.take_if(|due| now >= *due);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_small_reads_in_quick_succession_are_followed_by_a_pause() {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        for (after, bytes, pauses) in [(0, 1, false), (1, 1, true), (1, PLENTY, false), (5, 1, false), (1, 1, true)] {
            now += PAUSE * after;
            pace.handle_read(bytes, now);
            assert_eq!(pace.paused_until.is_some(), pauses);
        }
        pace.handle_timeout(now + PAUSE);
        assert_eq!(pace.paused_until, None);
    }
}
