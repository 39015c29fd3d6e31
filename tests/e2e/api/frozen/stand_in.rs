//! A keeper of version 1 that is still running after an upgrade, as far as its host can tell.

use std::{
    io::{Read, Write},
    sync::{Arc, Mutex},
    thread,
};

use supermux_core::driver::PrivateDir;

/// A record's kind, its seq, and all its bytes.
pub(super) fn records(mut journal: &[u8]) -> impl Iterator<Item = (u8, u64, &[u8])> {
    std::iter::from_fn(move || {
        let record = journal.split_off(..37 + u32::from_le_bytes(*journal.first_chunk()?) as usize)?;
        Some((record[4], u64::from_le_bytes(*record[5..].first_chunk()?), record))
    })
}

/// The tag and the text of each effect that the host has sent.
pub(super) type Effects = Arc<Mutex<Vec<(char, String)>>>;

/// Serves the journal that is in `directory` to one host, and dies when that leaves.
pub(super) fn serve(directory: &PrivateDir) -> Effects {
    let (lock, listener) = (directory.try_lock("lock").unwrap().unwrap(), directory.listen("socket").unwrap());
    let instance = u64::from_le_bytes(*directory.read("identity").unwrap().unwrap().first_chunk().unwrap());
    let segments = directory.child(&format!("journal-{instance:016x}")).unwrap();
    let journal = segments.read("0000000000000000.seg").unwrap().unwrap();
    let head = records(&journal).last().map_or(0, |(_, seq, _)| seq);
    let welcome =
        [&b"W"[..], &instance.to_le_bytes(), &1u32.to_le_bytes(), &[0; 8], &head.to_le_bytes(), &[0; 4]].concat();

    let effects = Effects::default();
    let received = effects.clone();
    thread::spawn(move || {
        let (_lock, (mut host, _)) = (lock, listener.accept().unwrap());
        let (mut preamble, mut length) = ([0; 8], [0; 4]);
        host.read_exact(&mut preamble).unwrap();
        assert_eq!(&preamble, b"SMXK\x01\0\0\0");
        host.write_all(&preamble).unwrap();
        for message in [welcome, [b"J", &journal[..]].concat()] {
            host.write_all(&[&(message.len() as u32).to_le_bytes(), &message[..]].concat()).unwrap();
        }
        while host.read_exact(&mut length).is_ok() {
            let mut message = vec![0; u32::from_le_bytes(length) as usize];
            host.read_exact(&mut message).unwrap();
            if message[0].is_ascii_lowercase() {
                received.lock().unwrap().push((message[0].into(), String::from_utf8_lossy(&message).into_owned()));
            }
        }
    });
    effects
}
