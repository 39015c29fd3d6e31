//! What the targets in `fuzz/` run. Each panics where a property does not hold.

use std::iter::from_fn;

use bytes::BytesMut;
use supermux_environment::PrivateDir;

use crate::journal::split_record;
use crate::wire::{self, Reply, Request};
use crate::{Error, Remains};

/// Reads a dead keeper's journal. The first byte says where its second segment begins, and whether
/// the checksums are put right first, which no fuzzer could do.
pub fn journal(input: &[u8], scratch: &PrivateDir) {
    let Some((first, bytes)) = input.split_first() else { return };
    let mut bytes = bytes.to_vec();
    if first % 2 == 0 {
        mend_checksums(&mut bytes);
    }
    let (one, two) = bytes.split_at(bytes.len().min(usize::from(*first)));
    for (name, segment) in [("0.seg", one), ("1.seg", two)] {
        let mut file = scratch.open_file(name).unwrap();
        std::io::Write::write_all(&mut file, segment).and_then(|()| file.set_len(segment.len() as u64)).unwrap();
    }
    let mut remains = Remains::open(Some(scratch.clone()), 1, 0).unwrap();
    let read: Vec<_> = from_fn(|| remains.read().unwrap()).flatten().collect();
    assert!(read.windows(2).all(|pair| pair[0].seq + 1 == pair[1].seq));

    let mut bytes = BytesMut::from(&bytes[..]);
    let all = from_fn(|| split_record(&mut bytes).ok().flatten()).filter(|record| record.seq > 0);
    assert!(all.collect::<Vec<_>>().starts_with(&read));
}

fn mend_checksums(mut bytes: &mut [u8]) {
    while let Some((header, rest)) = bytes.split_first_chunk_mut::<37>()
        && let length = u32::from_le_bytes(*header.first_chunk().unwrap())
        && let Some((payload, rest)) = rest.split_at_mut_checked(length as usize)
    {
        header[29..33].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let checksum = crc32fast::hash(&header[..33]);
        header[33..].copy_from_slice(&checksum.to_le_bytes());
        bytes = rest;
    }
}

/// Reads messages of both directions. What is understood is written back as it came.
pub fn messages(input: &[u8]) {
    let _ = wire::check_preamble(input);
    let mut inbox = BytesMut::from(input);
    while let Ok(Some(message)) = wire::split_message(&mut inbox, 1 << 16) {
        let mut again = BytesMut::new();
        match (Request::decode(message.clone()), Reply::decode(message.clone())) {
            (Ok(request), _) => request.encode(&mut again),
            // Only its kind and its text are kept.
            (_, Ok(Reply::Failed(Error::Io(_))) | Err(_)) => continue,
            (_, Ok(reply)) => reply.encode(&mut again),
        }
        assert!(message.starts_with(&again[4..]));
    }
}
