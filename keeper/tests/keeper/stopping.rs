//! A stop ends every descendant, and nothing else.

use std::process::Command;

use rustix::process::Signal;
use supermux_environment::PrivateDir;
use supermux_keeper::{Action, Entry, Error, Exit};

use crate::rig::*;

/// Prints four pids: of an orphan in its own session, of a child with no environment, of one that
/// is suspended, and its own. All ignore SIGTERM and the end of stdin.
const STUBBORN: &str = r#"trap '' TERM HUP
    (setsid sh -c 'echo $$; exec sleep 600' &)
    env -i /bin/sh -c 'echo $$; exec sleep 600' &
    sleep 600 & kill -STOP $!; echo $!
    echo $$; exec sleep 600"#;

/// Prints the pids of a marked server and its unmarked child.
const STARTS_A_COORDINATOR: &str = r#"(SUPERMUX_SPARE=1 setsid sh -c '
    env -i /bin/sh -c "echo \$\$; exec sleep 600" & echo $$; exec sleep 600' &); exec sleep 600"#;

#[track_caller]
fn assert_gone(pids: &[u32]) {
    assert!(!pids.iter().copied().any(is_running), "some of {pids:?} run");
}

/// Checks that they run, and ends them.
#[track_caller]
fn assert_spared(pids: &[u32]) {
    let running: Vec<_> = pids.iter().copied().filter(|&pid| is_running(pid)).collect();
    running.iter().for_each(|&pid| signal(pid, Signal::KILL));
    assert_eq!(running, pids);
}

#[tokio::test]
async fn a_stop_delivers_the_cancel_and_then_closes_stdin() {
    let rig = Rig::new();
    let mut host = rig.run("cat; echo closed").await;
    host.queue(Action::Write("cancel\n".into()));
    host.queue(Action::Stop { step: PATIENCE });
    host.write("too late\n").await;
    assert_eq!(host.until_end().await, SUCCESS);
    assert_eq!(host.stdout(), "cancel\nclosed\n");
    assert!(rig.keeper.is_alive().unwrap());
}

#[tokio::test]
async fn sigterm_comes_before_sigkill() {
    let rig = Rig::new();
    let mut host = rig.run("echo up; exec sleep 600").await;
    host.until_stdout("up\n").await;
    host.send(Action::Stop { step: SHORT }).await;
    assert_eq!(host.until_end().await, killed_by(libc::SIGTERM));
}

#[tokio::test]
async fn a_stop_ends_stubborn_descendants_with_no_host_there() {
    let rig = Rig::new();
    let mut host = rig.run(STUBBORN).await;
    let pids = host.pids(4).await;
    host.send(Action::Stop { step: SHORT }).await;
    drop(host);
    until(|| !pids.iter().copied().any(is_running)).await;
    assert_eq!(rig.attach(None).await.until_end().await, killed_by(libc::SIGKILL));
}

#[tokio::test]
async fn an_agent_that_exits_takes_its_descendants_with_it() {
    let rig = Rig::new();
    let mut host = rig.run("trap '' TERM; setsid sleep 600 & echo $!; exit 3").await;
    assert_eq!(host.until_end().await, Entry::Exited(Exit::Code(3)));
    assert_gone(&host.pids(1).await);
}

#[tokio::test]
async fn an_agent_that_signals_its_own_group_does_not_hit_the_keeper() {
    let rig = Rig::new();
    assert_eq!(rig.run("kill -KILL 0").await.until_end().await, killed_by(libc::SIGKILL));
}

#[tokio::test]
async fn a_shutdown_effect_is_finished_alone() {
    let rig = Rig::new();
    let mut host = rig.run(STUBBORN).await;
    let pids = host.pids(4).await;
    host.launch = 0;
    host.send(Action::ShutDown { step: SHORT }).await;
    let position = host.position();
    drop(host);
    rig.until_dead().await;
    assert_gone(&pids);
    let (rest, whole) = rig.remains(Some(position)).await;
    let entries: Vec<_> = rest.into_iter().map(|record| record.entry).collect();
    assert_eq!(entries, [Entry::Applied { number: 2 }, killed_by(libc::SIGKILL)]);
    assert!(whole);
}

#[tokio::test]
async fn shut_down_works_beside_an_attached_host_and_twice() {
    let rig = Rig::new();
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
    let mut host = rig.run(STUBBORN).await;
    let pids = host.pids(4).await;
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
    assert_gone(&pids);
    assert!(!rig.keeper.is_alive().unwrap());
    while timely(host.link.receive()).await.unwrap().is_some() {}
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
}

#[tokio::test]
async fn sigterm_to_the_keeper_is_a_shutdown() {
    let rig = Rig::new();
    let mut host = rig.run("echo up; cat").await;
    host.until_stdout("up\n").await;
    signal(host.keeper_pid(), Signal::TERM);
    rig.until_dead().await;
    assert_eq!(rig.remains(None).await.0.pop().unwrap().entry, SUCCESS);
}

#[tokio::test]
async fn a_sweep_ends_what_a_killed_keeper_left_and_no_stranger() {
    let (rig, neighbour) = (Rig::new(), Rig::new());
    let strangers = neighbour.run("echo $$; exec sleep 600").await.pids(1).await;
    let mut host = rig.run(STUBBORN).await;
    let pids = host.pids(4).await;
    assert!(matches!(rig.keeper.sweep(SHORT).await, Err(Error::AlreadyRunning)));
    signal(host.keeper_pid(), Signal::KILL);
    rig.until_dead().await;
    assert!(pids.iter().copied().all(is_running));
    rig.keeper.sweep(SHORT).await.unwrap();
    assert_gone(&pids);
    assert_spared(&strangers);
}

#[tokio::test]
async fn sweeping_a_copy_of_the_directory_spares_the_originals_agent() {
    let rig = Rig::new();
    let agent = rig.run("echo $$; exec sleep 600").await.pids(1).await;
    let work = tempfile::tempdir().unwrap();
    let copy = work.path().join("copy");
    assert!(Command::new("cp").arg("-R").arg(rig.dir.path()).arg(&copy).status().unwrap().success());
    let copy = Rig::at(PrivateDir::open_root(&copy).unwrap(), work);
    copy.keeper.sweep(SHORT).await.unwrap();
    assert_spared(&agent);
}

#[tokio::test]
async fn a_stop_spares_a_coordinator_although_it_holds_the_pipes() {
    let rig = Rig::new();
    let mut host = rig.run(STARTS_A_COORDINATOR).await;
    let pids = host.pids(2).await;
    until_asleep(&pids).await;
    host.send(Action::Stop { step: SHORT }).await;
    host.until_end().await;
    assert_spared(&pids);
}

#[tokio::test]
async fn a_sweep_spares_a_coordinator() {
    let rig = Rig::new();
    let mut host = rig.run(STARTS_A_COORDINATOR).await;
    let pids = host.pids(2).await;
    until_asleep(&pids).await;
    signal(host.keeper_pid(), Signal::KILL);
    rig.keeper.shut_down(SHORT, PATIENCE).await.unwrap();
    let Entry::Started { pid: agent } = host.records[1].entry else { panic!("not started") };
    assert_spared(&pids);
    assert_gone(&[agent]);
}
