//! A turn, from its prompt to its one end, and cancelling it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::{Call, Client, Shared},
    vendor::Vendor,
    wire::Outcome,
};
use crate::{
    driver::TurnEnd,
    drivers::json::Lenient,
    error::{Error, ErrorCode, Result},
    event::{Body, Usage},
    prompt::{Block, Prompt},
};

/// A cancel that overtakes the start of the work is ignored, so it is repeated for ten seconds.
const CANCEL_INTERVAL_MS: u64 = 250;
const MAX_CANCELS: u32 = 40;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turn {
    /// How many things must still end: the prompt, and whatever steering added.
    holds: u32,
    stop_reason: Option<String>,
    failure: Option<Error>,
}

/// The host's wish to stop the main thread.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cancel {
    sent: u32,
    last_ms: u64,
}

impl Shared {
    pub(super) fn cancel_interval(&self) -> Option<Duration> {
        let is_due = self.cancel.as_ref()?.sent < MAX_CANCELS || !self.is_working();
        is_due.then_some(Duration::from_millis(CANCEL_INTERVAL_MS))
    }

    fn is_working(&self) -> bool {
        self.activity.is_some() || self.turn.as_ref().is_some_and(|turn| turn.holds > 0)
    }
}

impl Client<'_, '_> {
    pub(super) fn prompt(&mut self, prompt: &Prompt) {
        // Such as Copilot's `/allow-all`.
        self.state.granted |= prompt.text().trim_start().starts_with('/');
        let led = |client: &mut Self| {
            let prompt = client.state.given.instructions.lead(prompt, client.step);
            client.content(&prompt)
        };
        // A prompt that is refused must not take the instructions with it.
        match self.content(prompt).and_then(|_| led(self)) {
            Ok(content) => {
                self.state.turn = Some(Turn::default());
                self.add_to_turn(content);
            }
            Err(error) => self.step.end_turn(TurnEnd::Failed(error)),
        }
    }

    /// Steers an agent that takes a second prompt without dropping the first.
    pub(super) fn join_turn(&mut self, prompt: &Prompt) {
        match self.content(prompt) {
            Ok(content) => self.add_to_turn(content),
            Err(error) => self.step.warn(format!("the correction was not sent: {error}")),
        }
    }

    /// Sends a prompt whose result the running turn waits for.
    fn add_to_turn(&mut self, content: Value) {
        self.hold_turn();
        self.call(Call::Prompt, "session/prompt", json!({"sessionId": self.state.session, "prompt": content}));
    }

    pub(super) fn content(&self, prompt: &Prompt) -> Result<Value> {
        let block = |block: &Block| match block {
            Block::Text { text } => Ok(json!({"type": "text", "text": text})),
            Block::Image { .. } if !self.state.offer.capabilities.images => Err(Error::unsupported("take images")),
            Block::Image { mime_type, data } => Ok(json!({"type": "image", "mimeType": mime_type, "data": data})),
        };
        prompt.blocks().iter().map(block).collect()
    }

    pub(super) fn prompt_ended(&mut self, vendor: &mut dyn Vendor, outcome: Outcome<'_>) {
        let result = outcome.unwrap_or(&Value::Null);
        // Prompts that ran as one all report the same usage.
        let mut hidden = None;
        if self.state.turn.as_ref().is_some_and(|turn| turn.holds == 1) {
            let mut usage = read_usage(&result["usage"]);
            hidden = vendor.finish(self, &mut usage).err();
            self.report_usage(None, usage);
        }
        let stop_reason = result["stopReason"].name();
        let failure = match (outcome, stop_reason) {
            (Err(error), _) => Some(self.failure(error)),
            (_, Some("error")) => Some(Error::new(ErrorCode::AgentError, "the agent ended its turn with an error")),
            _ => None,
        };
        if let Some(turn) = &mut self.state.turn {
            turn.stop_reason = stop_reason.map(str::to_owned);
            turn.failure = turn.failure.take().or(hidden).or(failure);
            self.step.conversation().saved |= turn.failure.is_none() && stop_reason != Some("cancelled");
        }
        self.release_turn();
    }

    /// Keeps the running turn open until one more [`Client::release_turn`].
    pub(super) fn hold_turn(&mut self) {
        if let Some(turn) = &mut self.state.turn {
            turn.holds += 1;
        }
    }

    pub(super) fn release_turn(&mut self) {
        if let Some(turn) = &mut self.state.turn {
            turn.holds = turn.holds.saturating_sub(1);
        }
        self.end_turn_if_due();
    }

    fn end_turn_if_due(&mut self) {
        let Some(turn) = self.state.turn.as_ref().filter(|turn| turn.holds == 0) else { return };
        let was_cancelled = turn.stop_reason.as_deref() == Some("cancelled");
        // Unless the only cancel is known to have hit this turn, one may be left over for the next.
        let lingers = |cancel: &Cancel| {
            let age_ms = self.step.now_ms().saturating_sub(cancel.last_ms);
            self.profile.cancel_lingers_ms > age_ms && (cancel.sent > 1 || !was_cancelled)
        };
        if self.state.cancel.as_ref().is_some_and(lingers) {
            return;
        }
        let Some(Turn { stop_reason, failure, .. }) = self.state.turn.take() else { return };
        // Agents report a cancelled turn as finished, or as failed, often enough.
        let end = match failure {
            _ if was_cancelled || self.state.cancel.is_some() => TurnEnd::Interrupted,
            Some(error) => TurnEnd::Failed(error),
            None => TurnEnd::Completed(stop_reason),
        };
        self.rest();
        self.step.end_turn(end);
    }

    /// Reports a turn that the agent began by itself.
    pub(super) fn begin_activity(&mut self, id: &str) {
        if self.state.activity.as_deref() != Some(id) {
            self.end_activity();
            self.state.activity = Some(id.to_owned());
            self.step.begin_activity(id);
        }
    }

    pub(super) fn end_activity(&mut self) {
        if let Some(id) = self.state.activity.take() {
            self.rest();
            self.step.end_activity(id);
        }
    }

    /// Once the main thread has stopped, no cancel may follow, for it would hit the next prompt.
    fn rest(&mut self) {
        if self.state.turn.is_none() && self.state.activity.is_none() {
            self.state.cancel = None;
            self.forget_tools(None);
        }
    }

    pub(super) fn interrupt(&mut self) {
        if self.state.is_working() {
            let sent = self.state.cancel.as_ref().map_or(0, |cancel| cancel.sent.min(1));
            self.state.cancel = Some(Cancel { sent, last_ms: 0 });
            self.retry_cancel();
        }
    }

    pub(super) fn retry_cancel(&mut self) {
        if !self.state.is_working() {
            return self.end_turn_if_due();
        }
        if let Some(cancel) = self.state.cancel.as_mut().filter(|cancel| cancel.sent < MAX_CANCELS) {
            (cancel.sent, cancel.last_ms) = (cancel.sent + 1, self.step.now_ms());
            self.send_cancel(self.state.session.clone());
        }
    }

    pub(super) fn send_cancel(&mut self, session: Option<String>) {
        self.step.write(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}));
    }

    pub(super) fn report_usage(&mut self, speaker: Option<&str>, usage: Usage) {
        if usage != Usage::default() {
            self.step.emit(speaker, Body::Usage(Box::new(usage)));
        }
    }
}

pub(super) fn read_usage(usage: &Value) -> Usage {
    let count = |keys: &[&str]| keys.iter().find_map(|key| usage[key].as_u64());
    Usage {
        input_tokens: count(&["inputTokens"]),
        cached_input_tokens: count(&["cachedReadTokens", "cacheReadTokens"]),
        output_tokens: count(&["outputTokens"]),
        reasoning_tokens: count(&["thoughtTokens", "reasoningTokens"]),
        ..Usage::default()
    }
}
