//! Turns bodies into stored events, and keeps track of what they leave open.

use serde::{Deserialize, Serialize};

use super::{Machine, answer::Denier, state::Envelope};
use crate::{
    event::{BackgroundTask, Body, Decision, Event, SubagentPhase, ToolCall, ToolCategory, ToolStatus},
    id::TaskId,
    store::Change,
};

/// Past this many open calls or background tasks, the further ones are not followed.
const MAX_OPEN: usize = 256;
/// Ordinary words often end in a secret's first few letters, which tell nothing.
const TELLING_BYTES: usize = 4;

/// The messages and tool calls that have begun and not ended.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OpenItems {
    messages: Vec<OpenMessage>,
    calls: Vec<OpenCall>,
    /// The frame at hand holds a piece of a secret, so it is not kept with its events.
    #[serde(skip)]
    pub(super) frame_is_secret: bool,
}

/// A message whose deltas have begun. Its text is rebuilt from them after a restart.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenMessage {
    speaker: Option<String>,
    reasoning: bool,
    from_seq: u64,
    #[serde(skip)]
    text: String,
    /// Its newest text, which is in no delta yet because it could be the start of a secret.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    held: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenCall {
    speaker: Option<String>,
    call_id: String,
    name: String,
    category: ToolCategory,
}

/// What an event belongs to.
enum Belongs<'a> {
    Turn { speaker: Option<&'a str> },
    Task(&'a TaskId),
    History,
}

impl OpenItems {
    /// The oldest event that an open message is made of.
    pub(crate) fn first_seq(&self) -> Option<u64> {
        self.messages.iter().map(|open| open.from_seq).min()
    }

    /// Takes the stored events from [`OpenItems::first_seq`] on, to get the open messages' text back.
    pub(crate) fn restore(&mut self, event: &Event) {
        let (Body::AssistantDelta { text } | Body::ReasoningDelta { text }) = &event.body else { return };
        let is_its = |open: &&mut OpenMessage| open.speaker == event.subagent_id && open.from_seq <= event.seq;
        if let Some(open) = self.messages.iter_mut().find(is_its).filter(|_| !event.replay) {
            open.text.push_str(text);
        }
    }
}

impl Machine {
    /// Stores an event of the running turn as it is.
    pub(super) fn emit(&mut self, speaker: Option<&str>, body: &Body) {
        self.append(Belongs::Turn { speaker }, body);
    }

    pub(super) fn emit_for_task(&mut self, task: &TaskId, body: &Body) {
        self.append(Belongs::Task(task), body);
    }

    pub(super) fn retell(&mut self, body: &Body) {
        if self.record.adopted {
            self.log_outside_turn(body);
        }
    }

    pub(super) fn log_outside_turn(&mut self, body: &Body) {
        self.emit_history(body);
        if let Body::UserMessage { text, .. } | Body::AssistantMessage { text } = body {
            self.next.changes.push(Change::Message { task: None, text: text.clone() });
        }
    }

    pub(super) fn emit_history(&mut self, body: &Body) {
        self.append(Belongs::History, body);
    }

    pub(super) fn warn(&mut self, message: impl Into<String>) {
        self.emit(None, &Body::Warning { message: message.into(), source: Some("core".into()) });
    }

    pub(crate) fn warn_at(&mut self, message: String, now: u64) {
        self.now = now;
        self.warn(message);
    }

    fn append(&mut self, belongs: Belongs<'_>, body: &Body) {
        let (record, turn) = (&self.record, self.state.work.turn());
        let waiting = self.state.work.waiting().map(|waiting| &waiting.task);
        let (turn_id, task_id, subagent_id) = match belongs {
            Belongs::Turn { speaker } => {
                (turn.map(|turn| &turn.id), turn.map_or(waiting, |turn| turn.task.as_ref()), speaker)
            }
            Belongs::Task(task) => (None, Some(task), None),
            Belongs::History => (None, None, None),
        };
        let envelope = Envelope {
            session_id: &record.session_id,
            agent: &record.agent,
            seq: self.log.seq() + 1,
            ts: self.now,
            turn_id,
            task_id,
            subagent_id,
            replay: matches!(belongs, Belongs::History),
            body,
        };
        self.log.append(envelope);
    }

    /// Stores an event from the driver, and follows what it opens and ends.
    pub(super) fn publish(&mut self, speaker: Option<&str>, mut body: Body) {
        match &mut body {
            Body::AssistantDelta { text } | Body::ReasoningDelta { text } if text.is_empty() => return,
            Body::AssistantDelta { text } => {
                if speaker.is_none() {
                    self.note_text(text);
                }
                return self.extend_message(speaker, false, std::mem::take(text));
            }
            Body::ReasoningDelta { text } => return self.extend_message(speaker, true, std::mem::take(text)),
            Body::AssistantMessage { text } => {
                self.replace_message(speaker, false);
                if speaker.is_none() {
                    self.note_text(text);
                    self.add_to_answer(text);
                }
            }
            Body::Plan { .. } | Body::Compaction { .. } if speaker.is_none() => self.note_work(),
            Body::Reasoning { .. } => self.replace_message(speaker, true),
            Body::ToolCall(call) => self.follow_call(speaker, call),
            Body::Usage(usage) => {
                self.note_windows(&usage.rate_limits);
                self.count_usage(usage);
            }
            Body::BackgroundTask(task) => self.state.process.update(|agent| {
                if task.status.is_terminal() {
                    agent.background.remove(&task.id);
                } else if agent.background.len() < MAX_OPEN {
                    agent.background.insert(task.id.clone());
                }
            }),
            Body::Subagent(update) => {
                let Some(id) = speaker else { return };
                if update.phase == SubagentPhase::Completed && update.result.is_none() {
                    update.result = self.open_text(speaker);
                }
                self.follow_subagent(id, update);
            }
            Body::PermissionAuto { decision, .. } if *decision != Decision::Allow => {
                self.count_denial();
                self.note_denial(speaker, Denier::Policy);
            }
            Body::Warning { source: source @ None, .. } => *source = Some(self.record.agent.clone()),
            _ => {}
        }
        self.emit(speaker, &body);
    }

    fn open_message(&self, speaker: Option<&str>) -> Option<usize> {
        self.state.open.messages.iter().position(|open| open.speaker.as_deref() == speaker)
    }

    fn extend_message(&mut self, speaker: Option<&str>, reasoning: bool, mut text: String) {
        // The limit keeps an endless message from growing without bound.
        let fits = |open: &OpenMessage| {
            open.reasoning == reasoning && open.text.len() + text.len() <= self.limits.max_frame_bytes
        };
        let index =
            self.open_message(speaker).filter(|index| fits(&self.state.open.messages[*index])).unwrap_or_else(|| {
                let is_split = speaker.is_none() && !reasoning && self.open_text_index(None).is_some();
                if is_split {
                    self.continue_answer()
                } else {
                    self.end_message(speaker)
                }
                let (speaker, from_seq) = (speaker.map(str::to_owned), self.log.seq() + 1);
                self.state.open.messages.push(OpenMessage {
                    speaker,
                    reasoning,
                    from_seq,
                    text: String::new(),
                    held: String::new(),
                });
                self.state.open.messages.len() - 1
            });
        // A model streams a secret in pieces, and no single frame shows it.
        let OpenItems { messages, frame_is_secret, .. } = &mut self.state.open;
        let held = &mut messages[index].held;
        if !held.is_empty() {
            let joined = std::mem::take(held) + &text;
            text = self.mask.apply(&joined).into_owned();
            *frame_is_secret |= text != joined;
        }
        *held = text.split_off(text.len() - self.mask.unfinished(&text));
        *frame_is_secret |= held.len() >= TELLING_BYTES;
        self.emit_delta(index, text);
    }

    fn release_held(&mut self, index: usize) {
        let held = std::mem::take(&mut self.state.open.messages[index].held);
        self.emit_delta(index, held);
    }

    fn emit_delta(&mut self, index: usize, text: String) {
        let open = &mut self.state.open.messages[index];
        if !text.is_empty() {
            open.text.push_str(&text);
            if !self.record.all_frames && self.log.extend_delta(open.speaker.as_deref(), open.reasoning, &text) {
                return;
            }
            let speaker = open.speaker.clone();
            let delta = if open.reasoning { Body::ReasoningDelta { text } } else { Body::AssistantDelta { text } };
            self.emit(speaker.as_deref(), &delta);
        }
    }

    /// A whole message from the driver stands in for the open one of its kind.
    fn replace_message(&mut self, speaker: Option<&str>, reasoning: bool) {
        if let Some(index) =
            self.open_message(speaker).filter(|index| self.state.open.messages[*index].reasoning == reasoning)
        {
            self.release_held(index);
        }
        let open = &mut self.state.open.messages;
        open.retain(|open| open.speaker.as_deref() != speaker || open.reasoning != reasoning);
        if !reasoning {
            self.end_message(speaker);
        }
    }

    pub(super) fn end_message(&mut self, speaker: Option<&str>) {
        let Some(index) = self.open_message(speaker) else { return };
        self.release_held(index);
        let OpenMessage { reasoning, text, .. } = self.state.open.messages.swap_remove(index);
        if reasoning {
            self.emit(speaker, &Body::Reasoning { text, redacted: false });
        } else {
            if speaker.is_none() {
                self.add_to_answer(&text);
            }
            self.emit(speaker, &Body::AssistantMessage { text });
        }
    }

    pub(super) fn open_text_index(&self, speaker: Option<&str>) -> Option<usize> {
        self.open_message(speaker).filter(|index| !self.state.open.messages[*index].reasoning)
    }

    /// The speaker's open message, unless that is reasoning.
    pub(super) fn open_text(&self, speaker: Option<&str>) -> Option<String> {
        let open = &self.state.open.messages[self.open_text_index(speaker)?];
        Some([&*open.text, &open.held].concat())
    }

    pub(super) fn retract(&mut self, speaker: Option<&str>) {
        if let Some(index) = self.open_text_index(speaker) {
            self.state.open.messages.swap_remove(index);
            self.emit(speaker, &Body::AssistantRetracted);
        }
    }

    fn follow_call(&mut self, speaker: Option<&str>, call: &ToolCall) {
        self.note_deliveries(call.output.as_deref().unwrap_or_default());
        if speaker.is_none() {
            let is_new = self.state.open.calls.iter().all(|open| open.call_id != call.call_id);
            if is_new && !call.status.is_terminal() { self.note_call() } else { self.note_work() }
        }
        let open = &mut self.state.open.calls;
        open.retain(|open| open.call_id != call.call_id);
        if !call.status.is_terminal() && open.len() < MAX_OPEN {
            let (call_id, name) = (call.call_id.clone(), call.name.clone());
            open.push(OpenCall { speaker: speaker.map(str::to_owned), call_id, name, category: call.category });
        }
    }

    pub(super) fn cancel_open_calls(&mut self, speaker: Option<&str>) {
        let open: Vec<_> = self.state.open.calls.extract_if(.., |open| open.speaker.as_deref() == speaker).collect();
        for OpenCall { call_id, name, category, .. } in open {
            let call = ToolCall { call_id, name, category, status: ToolStatus::Cancelled, ..ToolCall::default() };
            self.emit(speaker, &Body::ToolCall(Box::new(call)));
        }
    }

    /// Closes all that an agent's process left open, so that no card of a UI spins for ever.
    pub(super) fn end_leftovers(&mut self) {
        self.state.process.update(|agent| agent.activities.clear());
        self.end_host_calls(false, |_| true);
        let background = self.state.process.launched_mut().map(|agent| std::mem::take(&mut agent.background));
        for id in background.unwrap_or_default() {
            let task = BackgroundTask { id, status: ToolStatus::Cancelled, ..BackgroundTask::default() };
            self.emit(None, &Body::BackgroundTask(task));
        }
        let messages = self.state.open.messages.iter().map(|open| open.speaker.clone());
        let speakers: Vec<_> = messages.chain(self.state.open.calls.iter().map(|open| open.speaker.clone())).collect();
        for speaker in speakers {
            self.speaker_ended(speaker.as_deref());
        }
    }
}
