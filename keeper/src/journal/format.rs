//! A record's bytes, which are the same on disk and on the socket.

use std::borrow::Cow;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{Entry, Error, Exit, Record};

pub(crate) const HEADER: usize = 37;
/// The most output that one record holds.
pub(crate) const MAX_PAYLOAD: usize = 32 << 10;
pub(super) const DAMAGED: Error = Error::Damaged("journal");

const APPLIED: u8 = 1;
const STARTED: u8 = 2;
const START_FAILED: u8 = 3;
pub(super) const STDOUT: u8 = 4;
pub(super) const STDERR: u8 = 5;
const STDERR_CUT: u8 = 6;
const EXIT_CODE: u8 = 7;
const EXIT_SIGNAL: u8 = 8;

/// It has a checksum of its own, so that a damaged length is never taken for a torn tail.
pub(super) struct Header {
    pub(super) length: usize,
    pub(super) kind: u8,
    pub(super) seq: u64,
    pub(super) time_ms: u64,
    pub(super) launch: u64,
    pub(super) payload_crc: u32,
}

impl Header {
    pub(super) fn encode(&self) -> [u8; HEADER] {
        let mut bytes = [0; HEADER];
        let (fields, crc) = bytes.split_at_mut(HEADER - 4);
        let mut out = &mut *fields;
        out.put_u32_le(self.length as u32);
        out.put_u8(self.kind);
        out.put_u64_le(self.seq);
        out.put_u64_le(self.time_ms);
        out.put_u64_le(self.launch);
        out.put_u32_le(self.payload_crc);
        crc.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8; HEADER]) -> Result<Self, Error> {
        let mut rest = &bytes[..];
        let header = Self {
            length: rest.get_u32_le() as usize,
            kind: rest.get_u8(),
            seq: rest.get_u64_le(),
            time_ms: rest.get_u64_le(),
            launch: rest.get_u64_le(),
            payload_crc: rest.get_u32_le(),
        };
        let intact = rest.get_u32_le() == crc32fast::hash(&bytes[..HEADER - 4]);
        (intact && header.length <= MAX_PAYLOAD).then_some(header).ok_or(DAMAGED)
    }
}

/// An entry's kind and payload.
pub(super) fn flatten(entry: &Entry) -> (u8, Cow<'_, [u8]>) {
    let (kind, value) = match *entry {
        Entry::Stdout(ref bytes) => return (STDOUT, Cow::Borrowed(bytes)),
        Entry::Stderr(ref bytes) => return (STDERR, Cow::Borrowed(bytes)),
        Entry::Applied { number } => (APPLIED, number),
        Entry::Started { pid } => (STARTED, pid.into()),
        Entry::StartFailed { errno } => (START_FAILED, errno as u64),
        Entry::StderrCut { bytes } => (STDERR_CUT, bytes),
        Entry::Exited(Exit::Code(code)) => (EXIT_CODE, code as u64),
        Entry::Exited(Exit::Signal(signal)) => (EXIT_SIGNAL, signal as u64),
    };
    (kind, Cow::Owned(value.to_le_bytes().to_vec()))
}

fn inflate(kind: u8, payload: Bytes) -> Option<Entry> {
    let value = payload[..].try_into().ok().map(u64::from_le_bytes);
    Some(match kind {
        STDOUT => Entry::Stdout(payload),
        STDERR => Entry::Stderr(payload),
        APPLIED => Entry::Applied { number: value? },
        STARTED => Entry::Started { pid: value? as u32 },
        START_FAILED => Entry::StartFailed { errno: value? as i32 },
        STDERR_CUT => Entry::StderrCut { bytes: value? },
        EXIT_CODE => Entry::Exited(Exit::Code(value? as i32)),
        EXIT_SIGNAL => Entry::Exited(Exit::Signal(value? as i32)),
        _ => return None,
    })
}

/// Splits off the first record once all of it is there. A damaged one stays where it is.
pub(crate) fn split_record(bytes: &mut BytesMut) -> Result<Option<Record>, Error> {
    let Some((header, rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    let header = Header::decode(header)?;
    let Some(payload) = rest.get(..header.length) else {
        return Ok(None);
    };
    if crc32fast::hash(payload) != header.payload_crc {
        return Err(DAMAGED);
    }
    bytes.advance(HEADER);
    let payload = bytes.split_to(header.length).freeze();
    Ok(Some(Record {
        seq: header.seq,
        time_ms: header.time_ms,
        launch: header.launch,
        entry: inflate(header.kind, payload).ok_or(DAMAGED)?,
    }))
}
