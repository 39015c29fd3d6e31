//! What an idle keeper costs, whatever has passed through it.

use std::time::Duration;

use crate::rig::*;

/// An optimised build has less to relocate and a shallower stack.
const MAX_ANONYMOUS_KIB: u64 = if cfg!(debug_assertions) { 512 } else { 256 };

async fn idle_kib(host: &Host) -> u64 {
    until_asleep(&[host.keeper_pid()]).await;
    proc_value(host.keeper_pid(), "smaps_rollup", "Anonymous").unwrap().parse().unwrap()
}

/// Receives and acks this much stdout without keeping it.
async fn swallow(host: &mut Host, mut bytes: usize) {
    while bytes > 0 {
        host.receive_until(|host| !host.records.is_empty()).await;
        host.link.ack(host.position().seq);
        bytes -= stdout(&std::mem::take(&mut host.records)).len();
    }
    host.link.flush().await.unwrap();
}

#[tokio::test]
async fn memory_stays_small_after_a_huge_line_many_writes_and_a_million_frames() {
    let rig = Rig::new();
    let mut host = rig.run("head -n 5002; yes 'a small frame' | head -n 1000000; cat").await;
    let fresh = idle_kib(&host).await;
    host.write([vec![b'x'; 20 << 20], vec![b'\n']].concat()).await;
    for _ in 0..5001 {
        host.queue(supermux_keeper::Action::Write("write\n".into()));
    }
    swallow(&mut host, (20 << 20) + 1 + 5001 * 6 + 14_000_000).await;
    let used = idle_kib(&host).await;
    println!("anonymous memory: {fresh} KiB when fresh, {used} KiB after use");
    assert!(used <= MAX_ANONYMOUS_KIB && used <= fresh + 96);
}

#[tokio::test]
async fn an_idle_keeper_is_never_woken() {
    let rig = Rig::new();
    let mut host = rig.run("(true &); exec 2>&-; echo up; cat").await;
    host.until_stdout("up\n").await;
    let keeper = host.keeper_pid();
    for attached in [Some(host), None] {
        until_asleep(&[keeper]).await;
        let before = activity(keeper);
        // That nothing happens can only be seen by letting time pass.
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(activity(keeper), before);
        drop(attached);
    }
}
