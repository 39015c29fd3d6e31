//! A disk that has no room, or refuses even what was reserved.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::process::{Resource, Rlimit, prlimit};
use supermux_environment::PrivateDir;
use supermux_keeper::{Entry, Error};

use crate::rig::*;

const SMALL_DISK: &str = r#"mount -t tmpfs -o size=4m tmpfs "$SCRATCH""#;

fn rig_on(disk: &Path) -> Rig {
    Rig::at(PrivateDir::open_root(&disk.join("keeper")).unwrap(), tempfile::tempdir().unwrap())
}

fn fill(disk: &Path) {
    let mut ballast = File::options().create(true).append(true).open(disk.join("ballast")).unwrap();
    let refusal = io::copy(&mut io::repeat(1), &mut ballast).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::StorageFull);
}

/// An agent that has more to print than the full disk can take.
async fn stalled_agent(rig: &Rig, disk: &Path) -> Host {
    let mut host = rig.run("read go; seq 1000000; touch finished").await;
    fill(disk);
    host.write("go\n").await;
    host.receive_until(|host| host.stdout().len() > 32 << 10).await;
    until_asleep(&[host.keeper_pid()]).await;
    assert!(rig.journal_bytes() < 200 << 10 && !rig.has_file("finished"));
    // Takes whatever the keeper may have let go of.
    fill(disk);
    host
}

#[tokio::test]
#[ignore = "needs user and mount namespaces"]
async fn on_a_full_disk_the_agent_waits_and_goes_on_when_there_is_room() {
    let Some(disk) = rerun_after(OWN_MOUNTS, SMALL_DISK) else { return };
    let rig = rig_on(&disk);
    let mut host = stalled_agent(&rig, &disk).await;
    fs::remove_file(disk.join("ballast")).unwrap();
    // The output is larger than the disk, so this also takes the room that acks make.
    assert_eq!(host.ack_until_end().await, SUCCESS);
    assert_counts_to(1_000_000, &host.stdout());
}

#[tokio::test]
#[ignore = "needs user and mount namespaces"]
async fn on_a_full_disk_effects_and_the_exit_are_still_journaled() {
    let Some(disk) = rerun_after(OWN_MOUNTS, SMALL_DISK) else { return };
    let rig = rig_on(&disk);
    let mut host = stalled_agent(&rig, &disk).await;
    let number = host.write("more\n").await;
    host.receive_until(|host| host.applied().contains(&number)).await;
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
    let (mut records, whole) = rig.remains(None).await;
    assert!(whole && matches!(records.pop().unwrap().entry, Entry::Exited(_)));
    let output = stdout(&records);
    assert_counts_to(output.matches('\n').count(), &output[..=output.rfind('\n').unwrap()]);
}

#[tokio::test]
#[ignore = "needs user and mount namespaces"]
async fn on_a_full_disk_no_keeper_starts_and_the_error_says_why() {
    let Some(disk) = rerun_after(OWN_MOUNTS, SMALL_DISK) else { return };
    let rig = rig_on(&disk);
    fill(&disk);
    match rig.keeper.spawn(options()).await {
        Err(Error::Io(error)) => assert_eq!(error.kind(), ErrorKind::StorageFull),
        other => panic!("{other:?}"),
    }
    assert!(!rig.keeper.is_alive().unwrap());
}

/// Makes the keeper's writes fail past this offset in any file, or work again.
fn limit_files(host: &Host, current: Option<u64>) {
    let limit = Rlimit { current, maximum: None };
    prlimit(Some(pid(host.keeper_pid())), Resource::Fsize, limit).unwrap();
}

#[tokio::test]
async fn while_the_disk_fails_no_write_goes_out_unrecorded_and_nothing_is_lost() {
    let rig = Rig::new();
    let mut host = rig.run("echo 1; read go; touch written; seq 2 100000").await;
    host.until_stdout("1\n").await;
    limit_files(&host, Some(1));
    host.write("go\n").await;
    until_asleep(&[host.keeper_pid()]).await;
    assert!(!rig.has_file("written"));

    limit_files(&host, Some(1000));
    rig.until_file("written").await;
    until_asleep(&[host.keeper_pid()]).await;
    limit_files(&host, None);
    assert_eq!(host.until_end().await, SUCCESS);
    assert_eq!(host.applied(), [1, 2]);
    assert_counts_to(100_000, &host.stdout());
}

#[tokio::test]
async fn a_shutdown_that_could_not_be_journaled_leaves_remains_that_say_so() {
    let rig = Rig::new();
    let mut host = rig.run("echo up; cat").await;
    host.until_stdout("up\n").await;
    limit_files(&host, Some(1));
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
    assert_eq!(rig.remains(None).await, (host.records, false));
}
