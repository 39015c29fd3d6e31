use std::fs;
use std::path::PathBuf;

use bytes::BytesMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use tempfile::TempDir;

use super::*;
use crate::{Exit, Record};

/// A journal with tiny segments, so that a few records span several.
struct Written {
    journal: Journal,
    entries: Vec<Entry>,
    /// Each record's segment, and the offset at which it ends.
    ends: Vec<(u64, u64)>,
    _scratch: TempDir,
}

impl Written {
    fn new(entries: Vec<Entry>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut journal = Journal::create(PrivateDir::open_root(scratch.path()).unwrap()).unwrap();
        journal.segment_bytes = 200;
        let mut append = |entry| {
            journal.append(7, entry);
            (journal.tail.index, journal.tail.length)
        };
        let ends = entries.iter().map(&mut append).collect();
        Self { journal, entries, ends, _scratch: scratch }
    }

    /// Any byte of any segment, and the records that end before it.
    fn pick(&self, segment: Index, byte: Index) -> (u64, PathBuf, u64, &[Entry]) {
        let segment = segment.index(self.journal.tail.index as usize + 1) as u64;
        let path = self.journal.dir.path().join(segment_name(segment));
        let offset = byte.index(fs::metadata(&path).unwrap().len() as usize) as u64;
        let intact = self.ends.partition_point(|&end| end <= (segment, offset));
        (segment, path, offset, &self.entries[..intact])
    }

    fn remains(&self, after: u64) -> (Vec<Entry>, bool) {
        let mut remains = Remains::open(Some(self.journal.dir.clone()), 1, after).unwrap();
        let records = std::iter::from_fn(|| remains.read().unwrap()).flatten();
        (entries_of(records, after), remains.is_whole())
    }

    fn replay(&self, after: u64, chunk: usize) -> Vec<Entry> {
        let mut reader = self.journal.reader_after(after).unwrap();
        let (mut buffer, mut bytes) = (vec![0; chunk], BytesMut::new());
        while !reader.is_at_end(&self.journal) {
            let count = reader.read(&self.journal, &mut buffer).unwrap();
            bytes.extend_from_slice(&buffer[..count]);
        }
        entries_of(std::iter::from_fn(|| split_record(&mut bytes).unwrap()), after)
    }
}

fn entries_of(records: impl Iterator<Item = Record>, after: u64) -> Vec<Entry> {
    let check = |(record, seq): (Record, u64)| {
        assert!(record.seq >= seq && record.launch == 7 && record.time_ms > 0);
        record.entry
    };
    records.zip(after + 1..).map(check).collect()
}

fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let bytes = || vec(any::<u8>(), 0..120).prop_map(Into::into);
    let entry = prop_oneof![
        bytes().prop_map(Entry::Stdout),
        bytes().prop_map(Entry::Stderr),
        any::<u64>().prop_map(|number| Entry::Applied { number }),
        any::<u32>().prop_map(|pid| Entry::Started { pid }),
        any::<i32>().prop_map(|errno| Entry::StartFailed { errno }),
        any::<u64>().prop_map(|bytes| Entry::StderrCut { bytes }),
        any::<i32>().prop_map(|code| Entry::Exited(Exit::Code(code))),
        any::<i32>().prop_map(|signal| Entry::Exited(Exit::Signal(signal))),
    ];
    vec(entry, 1..20)
}

proptest! {
    #[test]
    fn a_kill_at_any_byte_leaves_a_whole_prefix(entries in entries(), segment: Index, byte: Index) {
        let written = Written::new(entries);
        let (segment, path, offset, intact) = written.pick(segment, byte);
        File::options().write(true).open(path)?.set_len(offset)?;
        for later in segment + 1..=written.journal.tail.index {
            written.journal.dir.remove(&segment_name(later))?;
        }
        prop_assert_eq!(written.remains(0), (intact.to_vec(), true));
    }

    #[test]
    fn a_cut_before_the_last_segment_is_damage(entries in entries(), segment: Index, byte: Index) {
        let written = Written::new(entries);
        let (segment, path, offset, intact) = written.pick(segment, byte);
        File::options().write(true).open(path)?.set_len(offset)?;
        let (read, whole) = written.remains(0);
        prop_assert_eq!(whole, segment == written.journal.tail.index);
        // With the first segment emptied, the journal looks like one whose start was acked.
        prop_assert!(read == intact || (segment, offset) == (0, 0));
    }

    #[test]
    fn a_change_to_any_byte_is_noticed(
        entries in entries(), segment: Index, byte: Index, flip in 1..=u8::MAX,
    ) {
        let written = Written::new(entries);
        let (_, path, offset, intact) = written.pick(segment, byte);
        let mut bytes = fs::read(&path)?;
        bytes[offset as usize] ^= flip;
        fs::write(path, bytes)?;
        prop_assert_eq!(written.remains(0), (intact.to_vec(), false));
    }

    #[test]
    fn all_that_is_unacked_can_be_read_from_any_position(
        entries in entries(), one: Index, other: Index, chunk in 1..300usize,
    ) {
        let mut written = Written::new(entries.clone());
        let [one, other] = [one, other].map(|index| index.index(entries.len() + 1));
        let (acked, after) = (one.min(other), one.max(other));
        let reader = written.journal.reader_after(u64::MAX)?;
        written.journal.ack(acked as u64, &reader)?;
        prop_assert_eq!(written.replay(after as u64, chunk), &entries[after..]);
        prop_assert_eq!(written.remains(after as u64), (entries[after..].to_vec(), true));
        prop_assert!(written.replay(0, chunk).ends_with(&entries[acked..]));

        let mut unacked = Volume::default();
        for entry in &entries[acked..] {
            match entry {
                Entry::Stdout(bytes) => unacked.stdout += bytes.len() as u64,
                Entry::Stderr(bytes) => unacked.stderr += bytes.len() as u64,
                _ => {}
            }
        }
        prop_assert_eq!(written.journal.unacked(), unacked);
    }
}

#[test]
fn an_announcement_is_on_disk_during_the_act_and_gone_if_it_fails() {
    let mut written = Written::new(Vec::new());
    let path = written.journal.dir.path().join(segment_name(0));
    let refused = written.journal.announce(7, &Entry::Applied { number: 1 }, || {
        assert!(path.metadata()?.len() > 0);
        Err::<(), _>(io::ErrorKind::BrokenPipe.into())
    });
    assert!(matches!(refused, Some(Err(_))));
    assert_eq!((written.remains(0), written.journal.head()), ((Vec::new(), true), 0));

    let entry = Entry::Applied { number: 2 };
    written.journal.announce(7, &entry, || Ok(())).unwrap().unwrap();
    assert_eq!((written.remains(0), written.journal.head()), ((vec![entry], true), 1));
}
