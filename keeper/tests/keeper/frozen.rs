//! Version 1 of the protocol and of the journal, written out byte by byte. Keepers outlive upgrades and
//! downgrades, so nothing in here may ever change.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use supermux_keeper::{Action, Attachment, Effect, Entry, Error, Exit, Position, Process, Record, Signal};

use crate::rig::*;

const PREAMBLE: &[u8] = b"SMXK\x01\0\0\0";
const JOURNAL: &[u8] = include_bytes!("../../../fixtures/frozen/journal-1.seg");
/// Instance 5, and its token.
const IDENTITY: &[u8] = b"\x05\0\0\0\0\0\0\0made-up token of thirty-two byte";

/// Effects 1 to 5, for launch 1, each with its bytes.
fn effects() -> [(Action, &'static [u8]); 5] {
    let mut process = Process::new("sh", "/");
    process.args = vec!["-c".into(), "echo $A$B$C; exec cat".into()];
    (process.set, process.unset) = (vec![("B".into(), "b".into())], vec!["C".into()]);
    let step = Duration::from_millis(2000);
    [
        (
            Action::Start(process),
            b"s\x01\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x02\0\0\0sh\x02\0\0\0\x02\0\0\0-c\x15\0\0\0echo $A$B$C; exec cat\
              \x01\0\0\0/\x01\0\0\0\x01\0\0\0B\x01\0\0\0b\x01\0\0\0\x01\0\0\0C",
        ),
        (Action::Write("hi\n".into()), b"w\x02\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x03\0\0\0hi\n"),
        (Action::Signal(Signal::Interrupt), b"k\x03\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x02"),
        (Action::Stop { step }, b"x\x04\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\xd0\x07\0\0"),
        (Action::ShutDown { step }, b"q\x05\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\xd0\x07\0\0"),
    ]
}
/// The kind of record that holds a pid.
const STARTED: u8 = 2;
const ACK: &[u8] = b"A\x03\0\0\0\0\0\0\0";

fn assert_is_the_journal(records: &[Record]) {
    let entries = [
        Entry::Applied { number: 1 },
        Entry::Started { pid: 4242 },
        Entry::Applied { number: 2 },
        Entry::Stdout("out\n".into()),
        Entry::Stderr("err\n".into()),
        Entry::StderrCut { bytes: 70_000 },
        Entry::Stdout(b"\xff\0"[..].into()),
        Entry::Exited(Exit::Code(3)),
        Entry::StartFailed { errno: 2 },
        Entry::Exited(Exit::Signal(9)),
    ];
    let record = |(seq, entry)| Record { seq, time_ms: 1_700_000_000_000 + seq, launch: 1 + seq / 9, entry };
    assert_eq!(records, (1..).zip(entries).map(record).collect::<Vec<_>>());
}

/// One side of version 1.
struct Old(UnixStream);

impl Old {
    fn greet(mut stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(PREAMBLE).unwrap();
        let mut old = Self(stream);
        assert_eq!(old.bytes(8), PREAMBLE);
        old
    }

    fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    fn send(&mut self, message: &[u8]) {
        self.0.write_all(&counted(message)).unwrap();
    }

    fn receive(&mut self) -> Vec<u8> {
        let length = u32::from_le_bytes(self.bytes(4).try_into().unwrap());
        self.bytes(length as usize)
    }

    /// The kind and the payload of the next record, which must be `seq` of launch 1.
    fn record(&mut self, journal: &mut Vec<u8>, seq: u64) -> (u8, Vec<u8>) {
        let end = |journal: &[u8]| journal.first_chunk().map(|length| 37 + u32::from_le_bytes(*length) as usize);
        while end(journal).is_none_or(|end| journal.len() < end) {
            journal.extend(self.receive().strip_prefix(b"J").unwrap());
        }
        let record: Vec<_> = journal.drain(..end(journal).unwrap()).collect();
        assert_eq!([&record[5..13], &record[21..29]], [seq, 1].map(u64::to_le_bytes));
        assert_eq!(
            [&record[29..33], &record[33..37]],
            [&record[37..], &record[..33]].map(|it| crc32fast::hash(it).to_le_bytes())
        );
        (record[4], record[37..].to_vec())
    }
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

#[tokio::test]
async fn a_new_host_speaks_to_an_old_keeper() {
    let rig = Rig::new();
    let (lock, listener) = (rig.dir.try_lock("lock").unwrap().unwrap(), rig.dir.listen("socket").unwrap());
    rig.dir.write("identity", IDENTITY).unwrap();
    let old = std::thread::spawn(move || {
        let mut host = Old::greet(listener.accept().unwrap().0);
        assert_eq!(host.receive(), [b"H", &IDENTITY[8..], &IDENTITY[..8], &[0; 8]].concat());
        host.send(b"W\x05\0\0\0\0\0\0\0\x07\0\0\0\x02\0\0\0\0\0\0\0\x0a\0\0\0\0\0\0\0\x01\0\0\0\x01\0\0\0A\x01\0\0\0a");
        for expected in effects().map(|(_, bytes)| bytes).into_iter().chain([ACK]) {
            assert_eq!(host.receive(), expected);
        }
        JOURNAL.chunks(50).for_each(|piece| host.send(&[b"J", piece].concat()));
        host.send(b"N");
        for refusal in [&b"U"[..], b"F\x1c\0\0\0\x04\0\0\0full"] {
            let mut guest = Old::greet(listener.accept().unwrap().0);
            assert_eq!(guest.receive(), [b"Q", &IDENTITY[8..], b"\x32\0\0\0"].concat());
            guest.send(refusal);
        }
        lock
    });

    let attached = rig.keeper.attach(Some(Position { instance: 5, seq: 0 }), PATIENCE).await;
    let Ok(Attachment::Live(mut link)) = attached else { panic!("{attached:?}") };
    let welcome = link.welcome().clone();
    assert_eq!((welcome.instance, welcome.pid, welcome.accepted, welcome.head), (5, 7, 2, 10));
    assert_eq!(welcome.environment, [("A".into(), "a".into())]);
    (1..).zip(effects()).for_each(|(number, (action, _))| link.send(&Effect { number, launch: 1, action }));
    link.ack(3);
    let mut records = Vec::new();
    let end = loop {
        match timely(link.receive()).await {
            Ok(more) => records.extend(more.unwrap()),
            Err(error) => break error,
        }
    };
    assert_is_the_journal(&records);
    assert!(matches!(end, Error::Replaced), "{end}");
    assert!(matches!(rig.keeper.shut_down(SHORT, PATIENCE).await, Err(Error::Unauthorized)));
    let failed = rig.keeper.shut_down(SHORT, PATIENCE).await;
    assert!(matches!(&failed, Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::StorageFull), "{failed:?}");
    old.join().unwrap();
}

#[tokio::test]
async fn a_new_host_reads_an_old_keepers_remains() {
    let rig = Rig::new();
    rig.dir.write("identity", IDENTITY).unwrap();
    let journal = rig.dir.child("journal-0000000000000005").unwrap();
    let (first, second) = JOURNAL.split_at(2 * 45);
    journal.write("0000000000000000.seg", first).unwrap();
    journal.write("0000000000000001.seg", second).unwrap();
    assert_is_the_journal(&rig.remains(None).await.0);
}

#[tokio::test]
async fn an_old_host_starts_a_new_keeper_speaks_to_it_and_reads_its_remains() {
    let rig = Rig::new();
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut starter =
        Command::new(KEEPER).arg("__core-keeper").arg(rig.dir.path()).stdin(OwnedFd::from(theirs)).spawn().unwrap();
    let environment = b"\x03\0\0\0\x01\0\0\0A\x01\0\0\0a\x01\0\0\0C\x01\0\0\0c\x04\0\0\0PATH\x0d\0\0\0/usr/bin:/bin";
    let (mut stdin, root) = (Old::greet(ours), counted(rig.dir.root().as_os_str().as_bytes()));
    stdin.send(&[b"C", &root[..], b"\x01\0\0\0\x06\0\0\0keeper", b"\0\0\0\x40\0\0\0\0", environment].concat());
    assert_eq!(stdin.receive(), b"R");
    assert!(starter.wait().unwrap().success());

    let identity = rig.dir.read("identity").unwrap().unwrap();
    let (instance, token) = identity.split_at(8);
    let connect = |token: &[u8]| {
        let mut keeper = Old::greet(UnixStream::connect(rig.dir.socket_path("socket").unwrap()).unwrap());
        keeper.send(&[b"H", token, &[0; 16]].concat());
        (keeper.receive(), keeper)
    };
    assert_eq!(connect(&IDENTITY[8..]).0, b"U");
    let ((_, mut replaced), (welcome, mut keeper)) = (connect(token), connect(token));
    assert_eq!(replaced.receive(), b"N");
    assert_eq!(welcome, [b"W", instance, &welcome[9..13], &[0; 16], environment].concat());

    let value = |kind: u8, value: u64| (kind, value.to_le_bytes().to_vec());
    let consequences = [
        vec![value(1, 1), value(STARTED, 0), (4, b"ab\n".to_vec())],
        vec![value(1, 2), (4, b"hi\n".to_vec())],
        vec![value(1, 3), value(8, 2)],
        vec![],
        vec![],
    ];
    let (mut journal, mut seqs, mut bytes) = (Vec::new(), 1.., 0);
    for ((_, effect), records) in effects().into_iter().zip(consequences) {
        keeper.send(ACK);
        keeper.send(effect);
        for ((kind, payload), seq) in records.into_iter().zip(&mut seqs) {
            bytes += 37 + payload.len();
            let record = keeper.record(&mut journal, seq);
            assert!(record.0 == kind && (record.1 == payload || kind == STARTED), "{seq}: {record:?}");
        }
    }
    rig.until_dead().await;
    let name = format!("journal-{:016x}", u64::from_le_bytes(instance.try_into().unwrap()));
    let remains = rig.dir.child(&name).unwrap();
    let mut segment = remains.read("0000000000000000.seg").unwrap().unwrap();
    assert_eq!((segment.len(), remains.read("boot").unwrap().is_some()), (bytes, true));
    assert_eq!((1..=7).map(|seq| keeper.record(&mut segment, seq)).last(), Some(value(8, 2)));
}
