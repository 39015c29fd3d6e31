//! What the target in `fuzz/` runs. It panics where a property does not hold.

use std::time::{Duration, Instant};

use serde::de::IgnoredAny;

use crate::lines::{Line, Lines};
use crate::machine::{Link, Machine};
use crate::message::Outline;
use crate::{Hello, PROTOCOL_VERSION, Ticket, split_line};

/// Each line begins with what it is: `a` from the agent, `h` from the host, `k` the host's death, or
/// else the passing of time. Whatever comes, both sides get only whole lines of JSON.
pub fn conversation(input: &[u8]) {
    let [session, server, token, bridge] = Default::default();
    let mut now = Instant::now();
    let mut machine =
        Machine::new(Hello { protocol: PROTOCOL_VERSION, session, server, token, bridge, resumed: false }, now);
    for line in input.split_inclusive(|byte| *byte == b'\n') {
        machine.poll_connect(now);
        match line {
            [b'a', bytes @ ..] => machine.handle_agent(bytes, now),
            [b'h', bytes @ ..] => machine.handle_host(bytes, now),
            [b'k', ..] if !matches!(machine.link(), Link::Down { .. }) => machine.handle_disconnect("gone", now),
            _ => now += Duration::from_secs(8),
        }
        machine.handle_time(now);
        for outbox in [&mut machine.to_agent, &mut machine.to_host] {
            while let Some(sent) = outbox.front() {
                assert_eq!(memchr::memchr(b'\n', sent), Some(sent.len() - 1));
                serde_json::from_slice::<IgnoredAny>(split_line(sent).map_or(sent, |(_, json)| json)).unwrap();
                outbox.advance(sent.len());
            }
        }

        let mut rest = &line[1..];
        let _ = (split_line(rest), serde_json::from_slice::<Ticket>(rest), serde_json::from_slice::<Hello>(rest));
        if let Some(Line::TooLong { head, tail }) = Lines::new(16).next(&mut rest) {
            Outline::of(&head, &tail);
        }
    }
}
