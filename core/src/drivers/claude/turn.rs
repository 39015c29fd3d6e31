//! Which of Claude Code's turns belong to a prompt, and how they end.
//!
//! One turn of ours can span several of Claude Code's: a steering message that meets no tool call
//! gets a turn of its own, and a turn that Claude Code begins by itself can slip in before ours.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::state::mark_saved;
use crate::{
    driver::{Message, Step, TurnEnd},
    drivers::json::Lenient,
    error::{Error, ErrorCode},
    event::Body,
    prompt::Block,
};

/// Claude Code runs one turn at a time, so its activities need only one name.
const ACTIVITY: &str = "turn";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Turns {
    /// The prompt and its steering messages. Empty between our turns.
    messages: Vec<Sent>,
    /// How our turn would end if it ended now.
    outcome: Option<Outcome>,
    /// Claude Code is between an `init` and its `result`.
    working: bool,
    /// And it began that with no prompt of ours outstanding.
    activity: bool,
    /// What an error message during that turn said of its kind.
    error_code: Option<ErrorCode>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Sent {
    uuid: String,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    Written,
    Queued,
    Started,
    /// Done with or dropped. A `result` may still name it.
    Closed,
    Answered,
}

#[derive(Debug, Serialize, Deserialize)]
enum Outcome {
    Completed(Option<String>),
    Interrupted,
    Failed(Error),
}

impl Turns {
    pub(super) fn send(&mut self, message: Message<'_>, step: &mut Step<'_>) {
        let block = |block: &Block| match block {
            // The API refuses a blank text block.
            Block::Text { text } => (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text })),
            Block::Image { mime_type, data } => {
                Some(json!({ "type": "image", "source": { "type": "base64", "media_type": mime_type, "data": data } }))
            }
        };
        let content: Value = message.prompt.blocks().iter().filter_map(block).collect();
        step.write(&json!({
            "type": "user",
            "uuid": message.uuid,
            "parent_tool_use_id": null,
            "message": { "role": "user", "content": content },
        }));
        self.messages.push(Sent { uuid: message.uuid.to_owned(), stage: Stage::Written });
    }

    pub(super) fn begin(&mut self, step: &mut Step<'_>) {
        self.working = true;
        self.error_code = None;
        if self.messages.is_empty() && !self.activity {
            self.activity = true;
            step.begin_activity(ACTIVITY);
        }
    }

    /// Takes the `error` field of an API error message.
    pub(super) fn note_error(&mut self, kind: Option<&str>) {
        self.error_code = match kind {
            Some("authentication_failed") => Some(ErrorCode::AuthRequired),
            Some("rate_limit") => Some(ErrorCode::RateLimited),
            _ => None,
        };
    }

    /// A message that is dropped from the queue gets no `result`, only this.
    pub(super) fn lifecycle(&mut self, frame: &Value, step: &mut Step<'_>) {
        let named = |sent: &&mut Sent| frame["command_uuid"] == sent.uuid && !sent.stage.is_over();
        let Some(sent) = self.messages.iter_mut().find(named) else { return };
        sent.stage = match frame["state"].text() {
            Some("queued") => Stage::Queued,
            Some("started") => Stage::Started,
            Some("completed") => Stage::Closed,
            Some("cancelled") => {
                if !matches!(self.outcome, Some(Outcome::Failed(_))) {
                    self.outcome = Some(Outcome::Interrupted);
                }
                Stage::Closed
            }
            _ => return,
        };
        self.end_if_done(step);
    }

    /// Whether this `result` ends a turn that is under way, and is no repeat of an earlier one.
    pub(super) fn expects(&self, result: &Value) -> bool {
        self.activity
            || (self.working && result["origin"].is_object())
            || self.messages.iter().any(|sent| sent.is_answered_by(result, self.working))
    }

    pub(super) fn result(&mut self, result: &Value, step: &mut Step<'_>) {
        mark_saved(step);
        let mut ours = false;
        for sent in &mut self.messages {
            if sent.is_answered_by(result, self.working) {
                (sent.stage, ours) = (Stage::Answered, true);
            }
        }
        match outcome(result, self.error_code.take()) {
            outcome if ours => {
                if let Some(Outcome::Failed(earlier)) = self.outcome.replace(outcome) {
                    step.warn(earlier.message);
                }
            }
            Outcome::Failed(Error { code, message }) if self.activity => {
                step.emit(None, Body::Error { code, message, error_type: None });
            }
            Outcome::Failed(error) => step.warn(error.message),
            _ => {}
        }
        self.rest(step);
        // Nothing can come of this process, and the next one may find a login.
        if result["api_error"] == "no_credential" && self.messages.is_empty() {
            step.stop_agent();
        }
    }

    /// Claude Code's turn is over.
    pub(super) fn rest(&mut self, step: &mut Step<'_>) {
        self.working = false;
        if std::mem::take(&mut self.activity) {
            step.end_activity(ACTIVITY);
        }
        self.end_if_done(step);
    }

    fn end_if_done(&mut self, step: &mut Step<'_>) {
        if self.working || self.messages.is_empty() || !self.messages.iter().all(|sent| sent.stage.is_over()) {
            return;
        }
        self.messages.clear();
        step.end_turn(match self.outcome.take() {
            Some(Outcome::Completed(reason)) => TurnEnd::Completed(reason),
            Some(Outcome::Interrupted) => TurnEnd::Interrupted,
            Some(Outcome::Failed(error)) => TurnEnd::Failed(error),
            None => TurnEnd::Failed(Error::new(ErrorCode::AgentError, "Claude Code gave the prompt no result")),
        });
    }
}

impl Stage {
    fn is_over(self) -> bool {
        matches!(self, Self::Closed | Self::Answered)
    }
}

impl Sent {
    fn is_answered_by(&self, result: &Value, working: bool) -> bool {
        match result["user_message_uuids"].list() {
            _ if self.stage == Stage::Answered => false,
            // A result that names neither prompts nor another origin is for what has left the queue.
            [] => working && result["origin"].is_null() && self.stage != Stage::Queued,
            uuids => uuids.iter().any(|uuid| *uuid == self.uuid),
        }
    }
}

/// `subtype` alone misleads: it is `success` for an API failure, and an error for an interrupt.
fn outcome(result: &Value, error_code: Option<ErrorCode>) -> Outcome {
    let reason = result["terminal_reason"].text().unwrap_or_default();
    let error_subtype = result["subtype"].text().is_some_and(|subtype| subtype.starts_with("error"));
    if reason.starts_with("aborted") {
        Outcome::Interrupted
    } else if reason == "api_error" || result["is_error"] == true || error_subtype {
        Outcome::Failed(failure(result, error_code))
    } else {
        Outcome::Completed(result["stop_reason"].name().map(str::to_owned))
    }
}

pub(super) fn failure(result: &Value, error_code: Option<ErrorCode>) -> Error {
    let said = result["errors"].list().iter().find_map(Value::as_str).or(result["result"].text());
    let said = said.or(result["terminal_reason"].text()).unwrap_or("Claude Code failed and gave no reason");
    let said: String = said.chars().take(2000).collect();
    let code = match result["api_error_status"].as_u64() {
        Some(401 | 403) => ErrorCode::AuthRequired,
        Some(429) => ErrorCode::RateLimited,
        _ => error_code.unwrap_or(ErrorCode::AgentError),
    };
    if code == ErrorCode::AuthRequired {
        return Error::new(code, format!("{said} (sign in with `claude auth login`, or check ANTHROPIC_API_KEY)"));
    }
    Error::new(code, said)
}
