//! A place in a live journal. It reads from disk, so its memory is the same for any journal.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use supermux_environment::PrivateDir;

use super::format::{DAMAGED, HEADER, Header};
use super::{Journal, Volume, segment_name};
use crate::Error;

#[derive(Clone)]
pub(crate) struct Cursor {
    segment: u64,
    file: Rc<File>,
    offset: u64,
    /// The segment's final length, once it has one.
    sealed_length: Option<u64>,
    passed: u64,
}

impl Cursor {
    pub(super) fn at_start_of(dir: &PrivateDir, segment: u64) -> Result<Self, Error> {
        let file = dir.existing_file(&segment_name(segment))?.ok_or(DAMAGED)?;
        Ok(Self { segment, file: Rc::new(file), offset: 0, sealed_length: None, passed: 0 })
    }

    pub(super) fn segment(&self) -> u64 {
        self.segment
    }

    /// The last record that `skip_through` passed.
    pub(super) fn passed(&self) -> u64 {
        self.passed
    }

    pub(crate) fn is_at_end(&self, journal: &Journal) -> bool {
        (self.segment, self.offset) == (journal.tail.index, journal.tail.length)
    }

    /// Reads the next bytes, with no regard for where records end. Zero means that none are left.
    pub(crate) fn read(&mut self, journal: &Journal, buffer: &mut [u8]) -> Result<usize, Error> {
        let length = self.available(journal)?.min(buffer.len() as u64);
        self.file.read_exact_at(&mut buffer[..length as usize], self.offset)?;
        self.offset += length;
        Ok(length as usize)
    }

    /// Moves from the start of a record to the end of record `seq`, counting the output between.
    pub(super) fn skip_through(&mut self, seq: u64, journal: &Journal, output: &mut Volume) -> Result<(), Error> {
        while self.available(journal)? > 0 && self.passed < seq {
            let mut bytes = [0; HEADER];
            self.file.read_exact_at(&mut bytes, self.offset)?;
            let header = Header::decode(&bytes)?;
            if header.seq > seq {
                break;
            }
            output.count(&header);
            self.offset += (HEADER + header.length) as u64;
            self.passed = header.seq;
        }
        Ok(())
    }

    /// How much is left in this segment, after moving on from any that is used up.
    fn available(&mut self, journal: &Journal) -> Result<u64, Error> {
        while self.segment < journal.tail.index {
            let length = match self.sealed_length {
                Some(length) => length,
                None => *self.sealed_length.insert(self.file.metadata()?.len()),
            };
            if self.offset < length {
                return Ok(length - self.offset);
            }
            let next = Self::at_start_of(&journal.dir, self.segment + 1)?;
            *self = Self { passed: self.passed, ..next };
        }
        Ok(journal.tail.length.saturating_sub(self.offset))
    }
}
