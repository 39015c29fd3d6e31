//! The steps of one turn, as events.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tools::Calls;
use crate::{
    driver::Step,
    drivers::json::Lenient,
    event::{Body, Usage},
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Turn {
    /// Antigravity has taken up the prompt.
    pub(super) acknowledged: bool,
    /// We have sent SIGINT.
    pub(super) interrupted: bool,
    /// The step that said something last.
    speaking: Option<u64>,
    calls: Calls,
}

impl Turn {
    /// A `checkpoint` is left out: it need not be a compaction.
    pub(super) fn update(&mut self, update: &Value, step: &mut Step<'_>) {
        let index = update["step_index"].as_u64().unwrap_or_default();
        match update["step_type"].text().unwrap_or_default() {
            "user_input" => self.acknowledged = true,
            "agent_response" => self.response(index, update, step),
            "tool" => self.calls.update(index, update, step),
            _ => {}
        }
    }

    fn response(&mut self, index: u64, update: &Value, step: &mut Step<'_>) {
        if let Some(text) = update["text_delta"].text() {
            if self.speaking.replace(index).is_some_and(|earlier| earlier != index) {
                step.end_message(None);
            }
            step.say(None, text);
        }
        if !matches!(update["state"].text(), Some("DONE" | "ERROR")) {
            return;
        }
        step.end_message(None);
        // The result's own figures are running totals.
        let count = |key: &str| update["usage"][key].as_u64();
        let usage = Usage {
            input_tokens: count("input_tokens"),
            cached_input_tokens: count("cache_read_tokens"),
            output_tokens: count("output_tokens"),
            reasoning_tokens: count("thinking_tokens"),
            ..Usage::default()
        };
        if usage != Usage::default() {
            step.emit(None, Body::Usage(Box::new(usage)));
        }
    }

    /// Takes from the result what no step has told.
    pub(super) fn conclude(&mut self, result: &Value, step: &mut Step<'_>) {
        if let Some(text) = result["response"].string().filter(|_| self.speaking.is_none()) {
            step.emit(None, Body::AssistantMessage { text });
        }
        self.calls.report_denials(result["denied_actions"].list(), step);
    }
}
