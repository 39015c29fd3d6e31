//! Cuts a stream into lines, and keeps only the two ends of one that is too long.

use std::mem::take;

/// Enough of each end of a long message to hold its id.
const END_BYTES: usize = 512;

pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong { head: Vec<u8>, tail: Vec<u8> },
}

pub(crate) struct Lines {
    limit: usize,
    partial: Vec<u8>,
    /// The start of the current line, once that has passed the limit.
    head: Option<Vec<u8>>,
}

impl Lines {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), head: None }
    }

    /// Takes from `bytes` up to the end of the next line. What is left over waits for its end.
    pub(crate) fn next(&mut self, bytes: &mut &[u8]) -> Option<Line> {
        let Some(end) = memchr::memchr(b'\n', bytes) else {
            self.append(take(bytes));
            return None;
        };
        self.append(&bytes[..end]);
        *bytes = &bytes[end + 1..];
        let line = take(&mut self.partial);
        Some(match self.head.take() {
            Some(head) => Line::TooLong { head, tail: line },
            None => Line::Whole(line),
        })
    }

    pub(crate) fn drop_partial(&mut self) {
        *self = Self::new(self.limit);
    }

    fn append(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(bytes);
        if self.head.is_some() || self.partial.len() > self.limit {
            let kept = END_BYTES.min(self.partial.len());
            self.head.get_or_insert_with(|| self.partial[..kept].to_vec());
            self.partial = self.partial[self.partial.len() - kept..].to_vec();
        }
    }
}
