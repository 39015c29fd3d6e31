//! What a stream costs the disk, and what a client that does not read costs the host.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
};

use serde_json::{Value, json};
use supermux_tests::{Sandbox, TestAgent};

use super::{ask, open};

/// A figure from a file of the coordinator's in /proc.
fn figure(sandbox: &Sandbox, file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{}/{file}", endpoint(sandbox)["pid"])).unwrap();
    text.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn endpoint(sandbox: &Sandbox) -> Value {
    fs::read_to_string(sandbox.state().join("coordinator.json")).unwrap().parse().unwrap()
}

#[test]
fn a_chunk_costs_a_few_pages() {
    const CHUNKS: u64 = 300;
    let sandbox = Sandbox::new();
    open(&sandbox, TestAgent::FakeAcp, "s");
    let before = figure(&sandbox, "io", "wchar:");
    ask(&sandbox, &format!("[[drip {CHUNKS} 5]]"));
    let each = (figure(&sandbox, "io", "wchar:") - before) / CHUNKS;
    assert!(each < 9000, "{each} bytes for each chunk");
}

#[test]
fn replies_that_nobody_reads_are_bounded_in_bytes() {
    const CALLS: usize = 150;
    let sandbox = Sandbox::new();
    open(&sandbox, TestAgent::FakeAcp, "s");
    ask(&sandbox, "[[big 1]]");
    let idle = figure(&sandbox, "status", "VmHWM:");

    let endpoint = endpoint(&sandbox);
    let mut socket = UnixStream::connect(endpoint["socket"].as_str().unwrap()).unwrap();
    let mut call = |method, params| {
        // In one write: a socket's buffer holds only a few hundred, and the host stops reading when nobody reads it.
        let line = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        socket.write_all(line.as_bytes()).unwrap();
    };
    call("hello", json!({"token": endpoint["token"], "protocol": 1}));
    (0..CALLS).for_each(|_| call("events.read", json!({"sessionId": "s", "query": {"after": 0}})));
    assert_eq!(ask(&sandbox, "[[say served]]"), "served");

    let sizes = BufReader::new(socket).split(b'\n').skip(1).take(CALLS).map(|line| line.unwrap().len());
    assert_eq!(sizes.filter(|size| *size > 1 << 20).count(), CALLS);
    let grown_mib = (figure(&sandbox, "status", "VmHWM:") - idle) >> 10;
    assert!(grown_mib < 100, "the host grew by {grown_mib} MiB");
}
