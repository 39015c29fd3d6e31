//! The events of one commit, which are one row.

/// Events in the JSON that clients get, so that serving them needs no parsing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Batch {
    pub(crate) first_seq: u64,
    pub(crate) last_seq: u64,
    /// One event a line.
    pub(crate) lines: String,
    /// A line for each event: its native frame, [`Batch::SAME_FRAME`], or nothing.
    pub(crate) natives: String,
}

impl Batch {
    /// Stands for the last frame written out, when several events come from one.
    pub(crate) const SAME_FRAME: &str = "=";

    pub(crate) fn bytes(&self) -> usize {
        self.lines.len() + self.natives.len()
    }

    /// The events after `seq`, each with its native frame if it has one and the frames were read.
    pub(crate) fn after(&self, seq: u64) -> impl Iterator<Item = (&str, Option<&str>)> {
        let mut last = None;
        let mut natives = self.natives.split_terminator('\n');
        let with_native = move |line| match natives.next() {
            None | Some("") => (line, None),
            Some(Self::SAME_FRAME) => (line, last),
            frame => {
                last = frame;
                (line, frame)
            }
        };
        let seen = seq.saturating_add(1).saturating_sub(self.first_seq);
        self.lines.split_terminator('\n').map(with_native).skip(usize::try_from(seen).unwrap_or(usize::MAX))
    }
}
