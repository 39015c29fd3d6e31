//! The journal: checksummed records, appended to numbered segment files.
//!
//! Nothing is synced. What a killed process wrote is still in the page cache, and a power cut ends
//! the agent too, which [`Remains::is_whole`] reports.

mod cursor;
mod format;
mod remains;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use supermux_environment::PrivateDir;

use crate::{Entry, Error, layout, platform};
pub(crate) use cursor::Cursor;
use format::{HEADER, Header};
pub(crate) use format::{MAX_PAYLOAD, split_record};
pub use remains::Remains;

const SEGMENT_BYTES: u64 = 1 << 20;
/// Disk space that output may not use up: for what a pipe still holds when its agent ends, and for
/// some hundred records of effects and exits.
const RESERVE: u64 = 96 << 10;
/// Whole pages on any system, and enough to reserve more only once in several records.
const ALLOCATION_UNIT: u64 = 64 << 10;

/// The writing end of a journal.
pub(crate) struct Journal {
    dir: PrivateDir,
    segment_bytes: u64,
    oldest_segment: u64,
    tail: Tail,
    /// The newest record on disk.
    head: u64,
    /// The newest record, on disk or in `backlog`.
    appended: u64,
    /// Records that the disk refused despite the reserve. No output is read until they are written.
    backlog: Vec<u8>,
    disk: Disk,
    output: Volume,
    acked: Cursor,
    acked_output: Volume,
}

/// The segment that is being written.
struct Tail {
    index: u64,
    file: File,
    length: u64,
    allocated: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Disk {
    Roomy,
    /// Only the reserve is left.
    Full,
    /// A write failed.
    Failing,
}

/// Bytes of an agent's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Volume {
    pub(crate) stdout: u64,
    pub(crate) stderr: u64,
}

impl Volume {
    fn count(&mut self, header: &Header) {
        match header.kind {
            format::STDOUT => self.stdout += header.length as u64,
            format::STDERR => self.stderr += header.length as u64,
            _ => {}
        }
    }
}

impl Journal {
    /// Starts a journal in an empty directory.
    pub(crate) fn create(dir: PrivateDir) -> Result<Self, Error> {
        let boot = platform::boot_id()?;
        dir.open_file(layout::BOOT)?.write_all(&boot)?;
        Ok(Self {
            segment_bytes: SEGMENT_BYTES,
            oldest_segment: 0,
            tail: Tail::create(&dir, 0)?,
            head: 0,
            appended: 0,
            backlog: Vec::new(),
            disk: Disk::Roomy,
            output: Volume::default(),
            acked: Cursor::at_start_of(&dir, 0)?,
            acked_output: Volume::default(),
            dir,
        })
    }

    pub(crate) fn head(&self) -> u64 {
        self.head
    }

    pub(crate) fn disk(&self) -> Disk {
        self.disk
    }

    pub(crate) fn unacked(&self) -> Volume {
        Volume {
            stdout: self.output.stdout - self.acked_output.stdout,
            stderr: self.output.stderr - self.acked_output.stderr,
        }
    }

    /// Appends a record. It cannot fail: what the disk refuses waits in memory for a `retry`.
    pub(crate) fn append(&mut self, launch: u64, entry: &Entry) {
        let (kind, payload) = format::flatten(entry);
        self.append_payload(launch, kind, &payload);
    }

    /// As `append`, without a copy.
    pub(crate) fn append_stdout(&mut self, launch: u64, bytes: &[u8]) {
        self.append_payload(launch, format::STDOUT, bytes);
    }

    /// Puts a record on disk, then runs `act`, and takes the record back if that fails. So it is
    /// there whenever the act may have happened. `None`: the disk failed and `act` did not run.
    pub(crate) fn announce<T>(
        &mut self,
        launch: u64,
        entry: &Entry,
        act: impl FnOnce() -> io::Result<T>,
    ) -> Option<io::Result<T>> {
        let (kind, payload) = format::flatten(entry);
        let header = self.next_header(launch, kind, &payload);
        self.make_room();
        let before = self.tail.length;
        let outcome = self.write(&header, &payload).then(act);
        if let Some(Ok(_)) = outcome {
            (self.head, self.appended) = (header.seq, header.seq);
        } else {
            self.tail.cut(before);
        }
        outcome
    }

    /// Whether a record of output can be appended with the reserve left whole.
    pub(crate) fn make_room(&mut self) -> bool {
        if self.disk == Disk::Roomy {
            if self.tail.length >= self.segment_bytes
                && let Ok(next) = Tail::create(&self.dir, self.tail.index + 1)
            {
                let full = std::mem::replace(&mut self.tail, next);
                // Gives its reserve back.
                let _ = full.file.set_len(full.length);
            }
            if self.tail.reserve().is_err() {
                self.disk = Disk::Full;
            }
        }
        self.disk == Disk::Roomy
    }

    /// Tries a full or failing disk again.
    pub(crate) fn retry(&mut self) {
        if self.tail.write(&[], &self.backlog).is_ok() {
            self.backlog = Vec::new();
            self.head = self.appended;
            self.disk = Disk::Roomy;
        }
    }

    /// Notes that no host needs the records up to `seq` again, and deletes whole segments of them,
    /// short of the one that `reader` is in.
    pub(crate) fn ack(&mut self, seq: u64, reader: &Cursor) -> Result<(), Error> {
        let mut cursor = self.acked.clone();
        let mut output = self.acked_output;
        cursor.skip_through(seq, self, &mut output)?;
        (self.acked, self.acked_output) = (cursor, output);
        while self.oldest_segment < self.acked.segment().min(reader.segment()) {
            self.dir.remove(&segment_name(self.oldest_segment))?;
            self.oldest_segment += 1;
            if self.disk != Disk::Roomy {
                self.retry();
            }
        }
        Ok(())
    }

    /// A reader of the records after `seq`, or of all that are left if some of those are gone.
    pub(crate) fn reader_after(&self, seq: u64) -> Result<Cursor, Error> {
        let mut cursor = if seq >= self.acked.passed() {
            self.acked.clone()
        } else {
            Cursor::at_start_of(&self.dir, self.oldest_segment)?
        };
        cursor.skip_through(seq, self, &mut Volume::default())?;
        Ok(cursor)
    }

    /// Ends the journal of a keeper that leaves no process behind.
    pub(crate) fn close(&mut self) {
        self.retry();
        if !self.backlog.is_empty() {
            let _ = self.dir.remove(layout::BOOT);
        }
        let _ = self.tail.file.set_len(self.tail.length);
        let _ = self.dir.remove(layout::UNSWEPT);
    }

    fn append_payload(&mut self, launch: u64, kind: u8, payload: &[u8]) {
        let header = self.next_header(launch, kind, payload);
        self.make_room();
        self.appended = header.seq;
        self.output.count(&header);
        if self.write(&header, payload) {
            self.head = header.seq;
        } else {
            self.backlog.extend_from_slice(&header.encode());
            self.backlog.extend_from_slice(payload);
        }
    }

    fn next_header(&self, launch: u64, kind: u8, payload: &[u8]) -> Header {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Header {
            length: payload.len(),
            kind,
            seq: self.appended + 1,
            time_ms: now.as_millis() as u64,
            launch,
            payload_crc: crc32fast::hash(payload),
        }
    }

    fn write(&mut self, header: &Header, payload: &[u8]) -> bool {
        if self.disk != Disk::Failing && self.tail.write(&header.encode(), payload).is_err() {
            self.disk = Disk::Failing;
        }
        self.disk != Disk::Failing
    }
}

impl Tail {
    fn create(dir: &PrivateDir, index: u64) -> Result<Self, Error> {
        let name = segment_name(index);
        let mut tail = Self { index, file: dir.open_file(&name)?, length: 0, allocated: 0 };
        tail.reserve().inspect_err(|_| _ = dir.remove(&name))?;
        Ok(tail)
    }

    /// The space lies past the end of this very file, where no other program can take it.
    fn reserve(&mut self) -> io::Result<()> {
        let needed = self.length + (HEADER + MAX_PAYLOAD) as u64 + RESERVE;
        if self.allocated < needed {
            // Only the new part: when this fails, tmpfs frees the whole range that was named.
            let end = needed.next_multiple_of(ALLOCATION_UNIT);
            platform::preallocate(&self.file, self.allocated, end - self.allocated)?;
            self.allocated = end;
        }
        Ok(())
    }

    /// After a failure the next write starts at the same place, over what this one left.
    fn write(&mut self, header: &[u8], payload: &[u8]) -> io::Result<()> {
        let parts = [IoSlice::new(header), IoSlice::new(payload)];
        let total = header.len() + payload.len();
        if rustix::io::pwritev(&self.file, &parts, self.length) != Ok(total) {
            self.file.write_all_at(&[header, payload].concat(), self.length)?;
        }
        self.length += total as u64;
        Ok(())
    }

    fn cut(&mut self, length: u64) {
        let _ = self.file.set_len(length);
        // Truncating also frees the reserve, so take that back at once.
        let _ = platform::preallocate(&self.file, length, self.allocated.saturating_sub(length));
        self.length = length;
    }
}

const SEGMENT_SUFFIX: &str = ".seg";

fn segment_name(index: u64) -> String {
    format!("{index:016x}{SEGMENT_SUFFIX}")
}
