//! An ACP agent that reads and writes a few bytes at a time. Each turn says some words, asks once,
//! and says the rest.

use std::collections::BTreeMap;

use bytes::BytesMut;
use serde_json::{Value, json};
use supermux_keeper::{Exit, Simulated};

use super::Dice;

pub(super) const WORDS: usize = 6;

/// What agents have got.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) prompts: Vec<String>,
    /// How often each prompt's request was allowed.
    pub(super) allowed: BTreeMap<String, usize>,
}

pub(super) struct Agent {
    pub(super) launch: u64,
    input: Vec<u8>,
    output: BytesMut,
    /// The prompt's id and text.
    turn: Option<(Value, String)>,
}

pub(super) fn word(prompt: &str, index: usize) -> String {
    format!("{prompt}·{index} ")
}

impl Agent {
    pub(super) fn new(launch: u64) -> Self {
        Self { launch, input: Vec::new(), output: BytesMut::new(), turn: None }
    }

    pub(super) fn step(&mut self, keeper: &mut Simulated, dice: &mut Dice, ledger: &mut Ledger) {
        let size = 1 + dice.below(300);
        if !self.output.is_empty() && dice.one_in(2) {
            return keeper.write(self.output.split_to(size.min(self.output.len())).freeze());
        }
        let Some(bytes) = keeper.read(size) else { return keeper.exit(Exit::Code(0)) };
        self.input.extend(bytes);
        if self.input.ends_with(b"\n") {
            let frame =
                serde_json::from_slice(&std::mem::take(&mut self.input)).expect("a whole frame is written once");
            self.take(&frame, ledger);
        }
    }

    fn take(&mut self, frame: &Value, ledger: &mut Ledger) {
        let id = &frame["id"];
        match frame["method"].as_str() {
            Some("initialize") => self
                .send(json!({"id": id, "result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}})),
            Some("session/new" | "session/load") => self.send(json!({"id": id, "result": {"sessionId": "c"}})),
            Some("session/prompt") => {
                let prompt = frame["params"]["prompt"][0]["text"].as_str().unwrap().to_owned();
                assert!(self.turn.replace((id.clone(), prompt.clone())).is_none(), "a prompt came during a turn");
                ledger.prompts.push(prompt.clone());
                self.say(&prompt, 0..WORDS / 2);
                let options = json!([{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]);
                let params = json!({"sessionId": "c", "toolCall": {"toolCallId": prompt}, "options": options});
                self.send(json!({"id": prompt, "method": "session/request_permission", "params": params}));
            }
            Some("session/cancel") => self.end("cancelled"),
            None if frame["result"]["outcome"]["optionId"] == "yes" => {
                let prompt = id.as_str().unwrap();
                *ledger.allowed.entry(prompt.to_owned()).or_default() += 1;
                self.say(prompt, WORDS / 2..WORDS);
                self.end("end_turn");
            }
            _ => {}
        }
    }

    fn say(&mut self, prompt: &str, words: std::ops::Range<usize>) {
        for text in words.map(|index| word(prompt, index)) {
            let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
            self.send(json!({"method": "session/update", "params": {"sessionId": "c", "update": update}}));
        }
    }

    fn end(&mut self, reason: &str) {
        if let Some((id, _)) = self.turn.take() {
            self.send(json!({"id": id, "result": {"stopReason": reason}}));
        }
    }

    fn send(&mut self, mut frame: Value) {
        frame["jsonrpc"] = "2.0".into();
        self.output.extend_from_slice(format!("{frame}\n").as_bytes());
    }
}
