//! The machine in virtual time.

use proptest::prelude::*;

use super::*;
use crate::{PROTOCOL_VERSION, split_line};

struct Rig {
    machine: Machine,
    now: Instant,
}

fn call(id: u64) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call" })
}

fn answer(id: impl Into<Value>) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": {} })
}

fn cancel(id: impl Into<Value>) -> Value {
    json!({ "method": message::CANCELLED, "params": { "requestId": id.into() } })
}

fn initialize() -> Value {
    json!({ "id": 0, "method": message::INITIALIZE })
}

fn initialized() -> Value {
    json!({ "method": message::INITIALIZED })
}

fn drain(outbox: &mut Outbox) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| outbox.front().map(<[u8]>::to_vec).inspect(|line| outbox.advance(line.len()))).collect()
}

impl Rig {
    fn new() -> Self {
        let [session, server, token, bridge] = ["s", "orders", "t", "b"].map(String::from);
        let now = Instant::now();
        let hello = Hello { protocol: PROTOCOL_VERSION, session, server, token, bridge, resumed: false };
        Self { machine: Machine::new(hello, now), now }
    }

    /// Past the handshake, which took the number 1.
    fn ready() -> Self {
        let mut rig = Self::new();
        rig.accept();
        rig.agent(initialize());
        rig.host(answer(0));
        rig.agent(initialized());
        assert_eq!((rig.host_got(), rig.agent_got()), (vec![(1, initialize()), (0, initialized())], vec![answer(0)]));
        rig.now += Duration::from_secs(3600);
        rig
    }

    fn agent(&mut self, message: Value) {
        self.machine.handle_agent(format!("{message}\n").as_bytes(), self.now);
    }

    fn host(&mut self, message: Value) {
        self.machine.handle_host(format!("{message}\n").as_bytes(), self.now);
    }

    fn agent_got(&mut self) -> Vec<Value> {
        drain(&mut self.machine.to_agent).iter().map(|line| serde_json::from_slice(line).unwrap()).collect()
    }

    fn host_got(&mut self) -> Vec<(u64, Value)> {
        let parse = |(number, json)| (number, serde_json::from_slice(json).unwrap());
        drain(&mut self.machine.to_host).iter().map(|line| parse(split_line(line).unwrap())).collect()
    }

    fn kill(&mut self) {
        self.machine.handle_disconnect("gone", self.now);
    }

    /// Lets time pass until the next attempt to connect.
    fn attempt(&mut self) -> Hello {
        while !self.machine.poll_connect(self.now) {
            self.now = self.machine.deadline().unwrap();
            self.machine.handle_time(self.now);
        }
        serde_json::from_slice(&drain(&mut self.machine.to_host)[0]).unwrap()
    }

    fn accept(&mut self) -> Hello {
        let hello = self.attempt();
        self.host(json!(Welcome::Accepted));
        hello
    }

    /// A new host takes the replayed handshake. Returns what it gets after that.
    fn resume(&mut self) -> Vec<(u64, Value)> {
        assert!(self.accept().resumed);
        assert_eq!(self.host_got(), [(1, initialize())]);
        self.host(answer(0));
        let mut got = self.host_got();
        assert_eq!(got.remove(0), (0, initialized()));
        got
    }

    /// The milliseconds before each of so many attempts that fail.
    fn pauses(&mut self, count: usize) -> Vec<u128> {
        let fail = |_| {
            let start = self.now;
            self.attempt();
            self.kill();
            (self.now - start).as_millis()
        };
        (0..count).map(fail).collect()
    }
}

#[test]
fn a_new_host_gets_the_handshake_and_then_what_is_still_wanted_under_the_same_numbers() {
    let mut rig = Rig::ready();
    [call(10), call(11), call(12), call(13), cancel(12)].into_iter().for_each(|message| rig.agent(message));
    assert_eq!(rig.host_got().last(), Some(&(0, cancel(12))));
    rig.host(answer(11));
    rig.kill();
    [call(14), call(15), cancel(14), json!({ "method": "notifications/progress" })]
        .into_iter()
        .for_each(|message| rig.agent(message));
    assert_eq!(rig.resume(), [(2, call(10)), (5, call(13)), (7, call(15))]);
    assert_eq!(rig.agent_got(), [answer(11)]);
    assert_eq!(rig.machine.deadline(), None);
}

#[test]
fn an_agent_that_still_waits_for_initialize_gets_its_answer() {
    let mut rig = Rig::new();
    rig.accept();
    [initialize(), initialized(), call(1)].into_iter().for_each(|message| rig.agent(message));
    rig.kill();
    assert!(!rig.accept().resumed);
    assert_eq!(rig.host_got(), [(1, initialize()), (0, initialized()), (2, call(1))]);
    rig.host(answer(0));
    assert_eq!(rig.agent_got(), [answer(0)]);
}

#[test]
fn it_backs_off_unless_a_request_is_held() {
    let mut rig = Rig::ready();
    rig.kill();
    assert_eq!(rig.pauses(8), [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
    rig.agent(call(1));
    assert_eq!(rig.pauses(3), [0, 250, 250]);
    rig.resume();
    rig.now += Duration::from_secs(1);
    rig.kill();
    assert_eq!(rig.pauses(3), [0, 200, 250]);
}

#[test]
fn a_host_that_drops_every_connection_causes_no_spin() {
    let mut rig = Rig::ready();
    rig.agent(call(1));
    let start = rig.now;
    for _ in 0..11 {
        rig.kill();
        rig.resume();
    }
    assert_eq!(rig.now - start, 10 * FIRST_PAUSE);
}

#[test]
fn a_request_expires_after_thirty_seconds_without_a_host_and_says_how_far_it_got() {
    let mut rig = Rig::ready();
    rig.agent(call(1));
    rig.now += 10 * HOLD;
    rig.machine.handle_time(rig.now);
    rig.kill();
    let death = rig.now;
    rig.now += Duration::from_secs(1);
    rig.agent(call(2));
    rig.attempt();
    rig.host(json!(Welcome::Retry { reason: "no server is named orders".into() }));
    for (id, seconds, fate) in [(1, 30, "outcome is unknown"), (2, 31, "never sent")] {
        let expiry = death + Duration::from_secs(seconds);
        rig.machine.handle_time(expiry - Duration::from_millis(1));
        assert!(rig.agent_got().is_empty());
        rig.machine.handle_time(expiry);
        let [got] = &rig.agent_got()[..] else { panic!("expected one answer") };
        assert_eq!((&got["id"], &got["error"]["code"]), (&json!(id), &json!(-32000)));
        let text = got["error"]["message"].as_str().unwrap();
        assert!(text.contains(fate) && text.contains("no server is named orders"), "{text}");
    }
    assert_eq!(rig.resume(), []);
}

#[test]
fn a_host_that_is_silent_or_rejects_the_replay_is_tried_again() {
    let mut rig = Rig::ready();
    rig.kill();
    rig.attempt();
    rig.accept();
    rig.host(json!({ "id": 0, "error": { "code": -32603 } }));
    assert_eq!((rig.resume(), rig.agent_got()), (vec![], vec![]));
}

#[test]
fn a_reply_to_a_dead_host_is_dropped_even_if_the_next_one_asks_under_the_same_id() {
    let ping = json!({ "id": 0, "method": "ping" });
    let mut rig = Rig::ready();
    rig.host(ping.clone());
    rig.kill();
    rig.resume();
    [ping, json!({ "id": 1, "method": "ping" }), cancel(1)].into_iter().for_each(|message| rig.host(message));
    let [old, new, withdrawn, cancellation] = &rig.agent_got()[..] else { panic!("expected four messages") };
    assert_eq!(*cancellation, cancel(withdrawn["id"].clone()));
    [old, withdrawn].into_iter().for_each(|question| rig.agent(answer(question["id"].clone())));
    assert_eq!(rig.host_got(), []);
    rig.agent(answer(new["id"].clone()));
    assert_eq!(rig.host_got(), [(0, answer(0))]);
}

#[test]
fn untidy_lines_pass_and_malformed_ones_are_refused() {
    let mut rig = Rig::ready();
    rig.machine.handle_agent(format!("\u{feff}{}\r\n\r\n\n", call(1)).as_bytes(), rig.now);
    rig.machine.handle_agent(b"{\n[1,\"ping\",null,null]\n\xff\n", rig.now);
    assert_eq!(rig.host_got(), [(2, call(1))]);
    let codes: Vec<_> = rig.agent_got().iter().map(|got| got["error"]["code"].clone()).collect();
    assert_eq!(codes, [-32700; 3]);
}

#[test]
fn a_line_that_is_too_long_fails_its_own_request_wherever_the_id_stands() {
    let mut rig = Rig::ready();
    (rig.machine.from_agent, rig.machine.from_host) = (Lines::new(1000), Lines::new(1000));
    let bulk = json!({ "a": 1, "id": 99, "text": "x,\"id\":98}".repeat(500), "z": { "y": 0, "id": 97 } });
    rig.machine.handle_agent(format!("{{\"id\":1,\"method\":\"m\",\"params\":{bulk}}}\n").as_bytes(), rig.now);
    rig.machine.handle_agent(format!("{{\"method\":\"m\",\"params\":{bulk},\"id\":2}}\n").as_bytes(), rig.now);
    rig.agent(call(3));
    rig.host(json!({ "id": 3, "result": bulk }));
    let got = rig.agent_got();
    assert_eq!(got.iter().map(|got| got["id"].clone()).collect::<Vec<_>>(), [1, 2, 3]);
    assert!(got.iter().all(|got| got["error"]["message"].as_str().unwrap().contains("longer than the limit")));
    assert_eq!(rig.host_got(), [(2, call(3))]);
}

#[test]
fn only_so_many_requests_are_held() {
    let mut rig = Rig::ready();
    rig.kill();
    (0..=MAX_HELD_REQUESTS as u64).for_each(|id| rig.agent(call(id)));
    let [refused] = &rig.agent_got()[..] else { panic!("expected one answer") };
    assert_eq!((&refused["id"], &refused["error"]["code"]), (&json!(MAX_HELD_REQUESTS), &json!(-32000)));
    assert_eq!(rig.resume().len(), MAX_HELD_REQUESTS);
}

proptest! {
    #[test]
    fn every_call_is_answered_once_wherever_hosts_die(cuts in prop::collection::vec(0..150usize, 0..8)) {
        let mut rig = Rig::ready();
        (1..=5).for_each(|id| rig.agent(call(id)));
        let mut calls = rig.host_got();
        for cut in cuts.into_iter().chain([usize::MAX]) {
            prop_assert!(calls.iter().all(|(number, message)| *message == call(number - 1)));
            let output: String = calls.iter().map(|(_, call)| format!("{}\n", answer(call["id"].clone()))).collect();
            rig.machine.handle_host(&output.as_bytes()[..cut.min(output.len())], rig.now);
            rig.kill();
            calls = rig.resume();
        }
        prop_assert_eq!(rig.agent_got(), (1..=5).map(answer).collect::<Vec<_>>());
    }
}
