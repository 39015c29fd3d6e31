//! Who gets to be the host.

use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use rustix::process::Signal;
use supermux_environment::PrivateDir;
use supermux_keeper::{Action, Error, PROTOCOL_VERSION};

use crate::rig::*;

fn connect(rig: &Rig) -> UnixStream {
    let stream = UnixStream::connect(rig.dir.socket_path("socket").unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn preamble(version: u32) -> Vec<u8> {
    [*b"SMXK", version.to_le_bytes()].concat()
}

async fn assert_still_the_host(host: &mut Host) {
    host.write("still here\n").await;
    host.until_stdout("still here\n").await;
}

#[tokio::test]
async fn the_newest_host_wins_and_the_older_is_told_even_if_it_had_stalled() {
    let rig = Rig::new();
    let mut older = rig.run("seq 500000; touch printed; cat").await;
    rig.until_file("printed").await;
    let mut newer = rig.attach(None).await;
    older.number = 100;
    older.queue(Action::Write("from the older\n".into()));
    let end = loop {
        match timely(older.link.receive()).await {
            Ok(Some(_)) => {}
            end => break end,
        }
    };
    assert!(matches!(end, Err(Error::Replaced)), "{end:?}");
    assert_still_the_host(&mut newer).await;
    assert_eq!(newer.applied(), [1, 2]);
}

#[tokio::test]
async fn a_wrong_token_is_refused_and_replaces_nobody() {
    let rig = Rig::new();
    let mut host = rig.run("cat").await;
    let right = rig.dir.read("identity").unwrap().unwrap();
    let mut wrong = right.clone();
    *wrong.last_mut().unwrap() ^= 1;
    rig.dir.write("identity", &wrong).unwrap();
    let attached = rig.keeper.attach(None, PATIENCE).await;
    let shut_down = rig.keeper.shut_down(SHORT, PATIENCE).await;
    rig.dir.write("identity", &right).unwrap();
    assert!(matches!(attached, Err(Error::Unauthorized)), "{attached:?}");
    assert!(matches!(shut_down, Err(Error::Unauthorized)), "{shut_down:?}");
    assert_still_the_host(&mut host).await;
}

#[tokio::test]
async fn another_version_or_nonsense_gets_our_version_and_is_dropped() {
    let rig = Rig::new();
    let mut host = rig.run("cat").await;
    let huge_message = [preamble(PROTOCOL_VERSION), vec![0, 0, 0, 1]].concat();
    for opening in [preamble(PROTOCOL_VERSION + 1), b"GET / HTTP/1.1\r\n".into(), huge_message] {
        let (mut stream, mut answer) = (connect(&rig), Vec::new());
        stream.write_all(&opening).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        assert!(answer.starts_with(&preamble(PROTOCOL_VERSION)));
    }
    assert_still_the_host(&mut host).await;
}

#[tokio::test]
async fn a_host_names_the_version_of_a_keeper_that_it_cannot_speak_to() {
    let rig = Rig::new();
    let _lock = rig.dir.try_lock("lock").unwrap().unwrap();
    rig.dir.write("identity", &[0; 40]).unwrap();
    let listener = rig.dir.listen("socket").unwrap();
    let future_keeper = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(&preamble(99)).unwrap();
        stream
    });
    let attached = rig.keeper.attach(None, PATIENCE).await;
    assert!(matches!(attached, Err(Error::Version { keeper: 99 })), "{attached:?}");
    future_keeper.join().unwrap();
}

#[tokio::test]
async fn silent_connections_lock_no_host_out() {
    let rig = Rig::new();
    drop(rig.run("cat").await);
    let _silent: Vec<_> = (0..40).map(|_| connect(&rig)).collect();
    until(|| rig.journal_bytes() > 100).await;
    assert_still_the_host(&mut rig.attach(None).await).await;
}

#[tokio::test]
async fn a_keeper_that_holds_its_lock_and_does_not_answer_is_unconfirmed() {
    let rig = Rig::new();
    let host = rig.spawn().await;
    signal(host.keeper_pid(), Signal::STOP);
    let attached = rig.keeper.attach(None, SHORT).await;
    signal(host.keeper_pid(), Signal::CONT);
    assert!(matches!(attached, Err(Error::Unconfirmed)), "{attached:?}");
}

#[tokio::test]
async fn a_long_directory_with_spaces_and_accents_works() {
    let work = tempfile::tempdir().unwrap();
    let root = PrivateDir::open_root(&work.path().join("état é".repeat(10))).unwrap();
    let rig = Rig::at(root.child(&"clé $x %n ".repeat(8)).unwrap(), work);
    assert!(rig.dir.path().as_os_str().len() > 150);
    assert_still_the_host(&mut rig.run("cat").await).await;
    let socket = rig.dir.socket_path("socket").unwrap();
    assert_eq!(socket.metadata().unwrap().mode() & 0o777, 0o600);
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
    assert!(!socket.exists());
}
