use crate::Entry;

/// The end of stderr is what explains a crash, so this much of it survives a cut.
const KEPT_END: usize = 4 << 10;

/// Stderr that the journal had no room for.
#[derive(Default)]
pub(super) struct Overflow {
    cut: u64,
    end: Vec<u8>,
}

impl Overflow {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let skipped = bytes.len().saturating_sub(KEPT_END);
        let displaced = (self.end.len() + bytes.len() - skipped).saturating_sub(KEPT_END);
        self.end.drain(..displaced);
        self.end.extend_from_slice(&bytes[skipped..]);
        self.cut += (skipped + displaced) as u64;
    }

    /// The records that stand for it.
    pub(super) fn take(&mut self) -> impl Iterator<Item = Entry> + use<> {
        let Self { cut, end } = std::mem::take(self);
        let cut = (cut > 0).then_some(Entry::StderrCut { bytes: cut });
        cut.into_iter().chain((!end.is_empty()).then(|| Entry::Stderr(end.into())))
    }
}
