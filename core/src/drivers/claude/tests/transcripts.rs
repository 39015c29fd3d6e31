//! Every recording of the real Claude Code, replayed with the host's part played through the driver.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::{
    driver::{
        Operation,
        rig::{Recorded, transcript},
    },
    event::Answer,
    settings::Configuration,
};

macro_rules! transcripts {
    ($($name:ident),*) => {
        pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(replay(stringify!($name)));
            });
        })*
    };
}

transcripts!(
    api_errors,
    background_bash,
    bash_permission,
    configure,
    file_edits,
    interrupt,
    mcp,
    plugins,
    question,
    steer,
    subagent_background,
    subagent_foreground,
    subagent_stop,
    text_turn
);

#[test]
fn none_is_left_out() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/transcripts/claude");
    let stem = |entry: std::fs::DirEntry| entry.path().file_stem().unwrap().to_str().unwrap().replace('-', "_");
    let found: BTreeSet<String> = std::fs::read_dir(directory).unwrap().flatten().map(stem).collect();
    // That one is between Claude Code and an MCP server.
    assert_eq!(found, NAMES.iter().chain(&["mcp_server"]).map(|name| name.to_string()).collect());
}

pub(super) fn recording(name: &str) -> Vec<Recorded> {
    transcript(&format!("claude/{}", name.replace('_', "-")))
}

fn replay(name: &str) -> String {
    // The recordings list no rules.
    let rig = Rig::start(Claude { honor_allow_rules: true, ..Claude::default() });
    let mut host = Host { rig, ids: BTreeMap::new(), prompts: BTreeSet::new(), turns: 0 };
    for line in recording(name) {
        match line {
            Recorded::ToAgent(frame) => host.act(&frame),
            Recorded::FromAgent(mut frame) => {
                if let Some(id) = frame["response"]["request_id"].as_str().and_then(|id| host.ids.get(id)) {
                    frame["response"]["request_id"] = id.clone();
                }
                host.rig.frame(&frame);
            }
        }
    }
    assert_eq!(ends(&host.rig).len(), host.turns);
    host.rig.render()
}

struct Host {
    rig: Rig,
    /// The driver's id for each recorded request.
    ids: BTreeMap<String, Value>,
    prompts: BTreeSet<String>,
    turns: usize,
}

impl Host {
    fn act(&mut self, frame: &Value) {
        match frame["type"].as_str().unwrap() {
            "user" => {
                self.say(frame["uuid"].as_str().unwrap(), frame["message"]["content"][0]["text"].as_str().unwrap())
            }
            "control_response" => self.answer(&frame["response"]["response"]),
            _ => {
                if self.request(&frame["request"]).is_some() {
                    let ours =
                        self.rig.written().into_iter().rfind(|frame| frame["type"] == "control_request").unwrap();
                    assert_eq!(ours["request"]["subtype"], frame["request"]["subtype"]);
                    self.ids.insert(frame["request_id"].as_str().unwrap().into(), ours["request_id"].clone());
                }
            }
        }
    }

    fn say(&mut self, uuid: &str, text: &str) {
        // A session never sends a uuid twice.
        if !self.prompts.insert(uuid.into()) {
            return;
        }
        if ends(&self.rig).len() < self.turns {
            return self.rig.steer(uuid, text);
        }
        self.turns += 1;
        self.rig.prompt(uuid, text);
    }

    fn answer(&mut self, response: &Value) {
        let questions = &self.rig.pending[0].questions;
        let answer = match (questions.is_empty(), response["behavior"] == "allow") {
            (true, true) if response["updatedPermissions"].is_array() => Answer::action("allow-session"),
            (true, true) => Answer::action("allow"),
            (true, false) => {
                let message = response["message"].as_str().map(Into::into);
                Answer::Action { action_id: "deny".into(), grants: None, message }
            }
            (false, true) => {
                let given = |question: &str| response["updatedInput"]["answers"][question].as_str().unwrap();
                let labels = |question: &str| given(question).split(", ").map(Into::into).collect();
                Answer::Answers {
                    answers: questions.iter().map(|one| (one.id.clone(), labels(&one.question))).collect(),
                }
            }
            (false, false) => Answer::Decline,
        };
        self.rig.answer(0, Some(&answer));
    }

    /// `None` for a request that the driver never makes.
    fn request(&mut self, request: &Value) -> Option<()> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let old = self.rig.setup.configuration.clone();
        let operation = match request["subtype"].as_str()? {
            "initialize" => return Some(()),
            "interrupt" => {
                self.rig.interrupt();
                return Some(());
            }
            "set_permission_mode" => {
                Operation::SetPermissions(super::super::permissions::parse(request["mode"].as_str()?).ok()?)
            }
            "set_model" => Operation::Configure(Configuration { model: text(&request["model"]), ..old }),
            "apply_flag_settings" => Operation::Configure(Configuration {
                reasoning_effort: text(&request["settings"]["effortLevel"]),
                ..old
            }),
            "stop_task" => Operation::StopSubagent { subagent_id: text(&request["task_id"])? },
            _ => return None,
        };
        self.rig.operation(operation);
        Some(())
    }
}
