//! What the agent prints reaches some host, once and in order.

use supermux_keeper::{Action, Entry, Position};

use crate::rig::*;

#[tokio::test]
async fn hosts_that_come_and_go_see_every_byte_once() {
    let rig = Rig::new();
    drop(rig.run("seq 1000000").await);
    let (mut records, mut position) = (Vec::new(), None);
    loop {
        let mut host = rig.attach(position).await;
        host.receive_until(|host| !host.records.is_empty()).await;
        // It dies having stored only half of what it received.
        host.records.truncate(host.records.len().div_ceil(2));
        position = Some(host.position());
        host.link.ack(host.position().seq);
        host.link.flush().await.unwrap();
        records.extend(host.records);
        if records.last().unwrap().entry == SUCCESS {
            break;
        }
    }
    assert!(records.iter().map(|record| record.seq).eq(1..=records.len() as u64));
    assert_counts_to(1_000_000, &stdout(&records));
}

#[tokio::test]
async fn a_position_in_another_keepers_journal_replays_from_the_start() {
    let rig = Rig::new();
    let mut first = rig.run("echo hello").await;
    first.until_end().await;
    let instance = first.position().instance ^ 1;
    let mut second = rig.attach(Some(Position { instance, seq: 3 })).await;
    second.until_end().await;
    assert_eq!(second.records, first.records);
}

#[tokio::test]
async fn acked_segments_are_deleted() {
    let rig = Rig::new();
    let mut host = rig.run("seq 1000000").await;
    host.until_end().await;
    assert!(rig.journal_bytes() > 6 << 20);
    host.link.ack(host.position().seq);
    host.link.flush().await.unwrap();
    until(|| rig.journal_bytes() < 2 << 20).await;
}

#[tokio::test]
async fn at_the_limit_the_agent_waits_and_loses_nothing() {
    let rig = Rig::new();
    let mut options = options();
    options.journal_max_bytes = 100_000;
    let mut host = rig.spawn_with(options).await;
    host.start("seq 300000; touch finished").await;
    until(|| rig.journal_bytes() >= 100_000).await;
    until_asleep(&[host.keeper_pid()]).await;
    assert!(rig.journal_bytes() < 140_000 && !rig.has_file("finished"));
    assert_eq!(host.ack_until_end().await, SUCCESS);
    assert_counts_to(300_000, &host.stdout());
}

#[tokio::test]
async fn at_the_limit_an_exit_still_follows_all_the_output() {
    let rig = Rig::new();
    let mut options = options();
    options.journal_max_bytes = 1;
    let mut host = rig.spawn_with(options).await;
    host.start("echo 1; read go; seq 2 5000; cat").await;
    host.until_stdout("1\n").await;
    host.write("go\n").await;
    host.send(Action::Stop { step: PATIENCE }).await;
    assert_eq!(host.until_end().await, SUCCESS);
    assert_counts_to(5000, &host.stdout());
}

#[tokio::test]
async fn stderr_never_stalls_an_agent_and_its_end_is_kept() {
    let rig = Rig::new();
    let mut options = options();
    options.journal_max_bytes = 1000;
    let mut host = rig.spawn_with(options).await;
    host.start("head -c 8000000 /dev/zero >&2; printf last >&2; echo out; touch finished").await;
    drop(host);
    rig.until_file("finished").await;

    let mut host = rig.attach(None).await;
    assert_eq!(host.until_end().await, SUCCESS);
    let (mut kept, mut cut) = (Vec::new(), 0);
    for record in &host.records {
        match &record.entry {
            Entry::Stderr(bytes) => kept.extend_from_slice(bytes),
            Entry::StderrCut { bytes } => cut += *bytes as usize,
            _ => {}
        }
    }
    assert_eq!(kept.len() + cut, 8_000_004);
    assert!(kept.len() < 2 << 20 && kept.ends_with(b"last"));
    assert_eq!(host.stdout(), "out\n");
}

#[tokio::test]
async fn a_killed_keepers_journal_is_read_to_its_end() {
    let rig = Rig::new();
    let mut host = rig.run("seq 500000; cat").await;
    host.until_stdout("\n500000\n").await;
    signal(host.keeper_pid(), rustix::process::Signal::KILL);
    assert!(timely(host.link.receive()).await.unwrap().is_none());
    assert!(rig.remains(None).await == (host.records.clone(), true));
    let after = Position { seq: 10, ..host.position() };
    assert!(rig.remains(Some(after)).await == (host.records[10..].to_vec(), true));

    std::fs::write(rig.journal().join("boot"), "an earlier boot").unwrap();
    assert!(rig.remains(None).await == (host.records, false));
}
