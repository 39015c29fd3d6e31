//! Turns a session's events into the lines of a pane, and tracks the running task and the settled requests.

use std::collections::{HashMap, HashSet};

use supermux_core::{
    RequestId, TaskId,
    event::{Action, Body, Event, SlashCommand},
};

use super::pane::Pane;
use crate::{
    failure::Result,
    terminal::{
        progress::Progress,
        style,
        table::name,
        text::brief,
        transcript::{Transcript, View},
    },
};

const MAX_BYTES: usize = 64 << 20;

pub(super) struct Conversation {
    pub(super) pane: Pane,
    pub(super) progress: Progress,
    /// A snapshot may lag behind the events, and keys act on what is shown.
    pub(super) running: Option<TaskId>,
    pub(super) settled: HashSet<RequestId>,
    /// Oldest first.
    pub(super) prompts: Vec<String>,
    pub(super) commands: Option<Vec<SlashCommand>>,
    transcript: Transcript,
    /// A request has a place of its own while it waits, and joins the conversation once it is settled.
    waiting: HashMap<RequestId, (String, Vec<Action>)>,
}

impl Conversation {
    pub(super) fn new() -> Self {
        let (pane, transcript) = (Pane::new(MAX_BYTES), Transcript::new(View::Log));
        Self {
            pane,
            progress: Progress::default(),
            running: None,
            settled: HashSet::new(),
            prompts: Vec::new(),
            commands: None,
            transcript,
            waiting: HashMap::new(),
        }
    }

    pub(super) fn apply(&mut self, event: Event) -> Result<()> {
        self.progress.apply(&event);
        match event.body {
            Body::MessageStarted => self.running = event.task_id,
            Body::CommandsUpdate { commands, .. } => self.commands = Some(commands),
            Body::PermissionRequest { request_id, message, actions, .. } => {
                self.waiting.insert(request_id, (message, actions));
            }
            Body::UserQuestion { request_id, questions, .. } => {
                let questions: Vec<_> = questions.into_iter().map(|it| it.question).collect();
                self.waiting.insert(request_id, (questions.join(" "), Vec::new()));
            }
            Body::RequestResolved { request_id, outcome, action_id, .. } => {
                let (message, actions) = self.waiting.remove(&request_id).unwrap_or_default();
                self.settled.insert(request_id);
                let chosen = actions.into_iter().find(|action| Some(&action.id) == action_id.as_ref());
                let outcome = chosen.map_or_else(|| name(&outcome), |action| action.label);
                self.pane.push(style::QUIET, &format!("  ? {} → {}", brief(&message), brief(&outcome)));
            }
            body => {
                match &body {
                    Body::UserMessage { text, .. } => {
                        self.pane.paragraph();
                        self.prompts.extend(Some(text.clone()).filter(|text| !text.starts_with("[supermux")));
                    }
                    Body::MessageCompleted { .. } if self.running == event.task_id => self.running = None,
                    _ => {}
                }
                self.transcript.body(&mut self.pane, event.subagent_id.as_deref(), &body)?;
            }
        }
        Ok(())
    }
}
