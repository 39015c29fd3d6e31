//! Reading the journal of a keeper that is gone.

use std::io::Read;

use bytes::{Bytes, BytesMut};
use supermux_environment::PrivateDir;

use super::{SEGMENT_BYTES, SEGMENT_SUFFIX, split_record};
use crate::{Error, Record, layout, platform};

/// The journal of a dead keeper, from the position that was asked for.
///
/// It ends before a torn or damaged record. Read it before spawning a successor, which wipes it.
#[derive(Debug)]
pub struct Remains {
    instance: u64,
    whole: bool,
    after: u64,
    scan: Option<Scan>,
}

impl Remains {
    /// Checks every record, so that `is_whole` can be asked first.
    pub(crate) fn open(dir: Option<PrivateDir>, instance: u64, after: u64) -> Result<Self, Error> {
        let mut whole = false;
        if let Some(dir) = &dir {
            let mut scan = Scan::new(dir)?;
            whole = !scan.segments.is_empty() && dir.read(layout::BOOT)? == Some(platform::boot_id()?);
            while scan.next_batch()?.is_some() {}
            whole &= !scan.damaged && scan.first_seq.is_none_or(|first| first <= after.saturating_add(1));
        }
        let scan = dir.as_ref().map(Scan::new).transpose()?;
        Ok(Self { instance, whole, after, scan })
    }

    /// Which keeper wrote it.
    pub fn instance(&self) -> u64 {
        self.instance
    }

    /// Whether it holds all that happened after the position. If not, as after a reboot or with
    /// damage before the tail, the lack of a record proves nothing.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// The next records, about 1 MiB of them, or `None` at the end. This blocks on the disk.
    pub fn read(&mut self) -> Result<Option<Vec<Record>>, Error> {
        while let Some(scan) = &mut self.scan
            && let Some(mut records) = scan.next_batch()?
        {
            records.retain(|record| record.seq > self.after);
            if !records.is_empty() {
                return Ok(Some(records));
            }
        }
        Ok(None)
    }
}

/// One pass over the segments, up to the first fault.
#[derive(Debug)]
struct Scan {
    dir: PrivateDir,
    /// Those not opened yet, last first.
    segments: Vec<String>,
    file: Option<std::fs::File>,
    /// The start of a record that the last read cut.
    partial: Bytes,
    first_seq: Option<u64>,
    last_seq: u64,
    damaged: bool,
}

impl Scan {
    fn new(dir: &PrivateDir) -> Result<Self, Error> {
        let mut segments = dir.names()?;
        segments.retain(|name| name.ends_with(SEGMENT_SUFFIX));
        segments.reverse();
        Ok(Self {
            dir: dir.clone(),
            segments,
            file: None,
            partial: Bytes::new(),
            first_seq: None,
            last_seq: 0,
            damaged: false,
        })
    }

    /// The next records, which may be none, or `None` at the end.
    fn next_batch(&mut self) -> Result<Option<Vec<Record>>, Error> {
        if self.damaged {
            return Ok(None);
        }
        let Some(file) = &self.file else {
            let Some(name) = self.segments.pop() else {
                return Ok(None);
            };
            self.file = self.dir.existing_file(&name)?;
            // A keeper can be killed in the middle of a record only in its last segment.
            self.damaged = self.file.is_none() || !self.partial.is_empty();
            return Ok(Some(Vec::new()));
        };
        let mut bytes = self.partial.to_vec();
        if file.take(SEGMENT_BYTES).read_to_end(&mut bytes)? == 0 {
            self.file = None;
        }
        let mut bytes = BytesMut::from(Bytes::from(bytes));
        let mut records = Vec::new();
        while !self.damaged {
            match split_record(&mut bytes) {
                Ok(None) => break,
                Ok(Some(record)) if self.first_seq.is_none() || record.seq.wrapping_sub(1) == self.last_seq => {
                    self.first_seq.get_or_insert(record.seq);
                    self.last_seq = record.seq;
                    records.push(record);
                }
                Ok(Some(_)) | Err(_) => self.damaged = true,
            }
        }
        self.partial = bytes.freeze();
        Ok(Some(records))
    }
}
