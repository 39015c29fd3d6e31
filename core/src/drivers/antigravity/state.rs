//! What the driver remembers, and what each input means for the process.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{failure, launch, turn::Turn};
use crate::{
    driver::{Input, Operation, Reply, Step, TurnEnd},
    drivers::{
        context::Instructions,
        json::{self, Lenient},
    },
    error::Error,
};

/// What the driver remembers during one launch of Antigravity.
#[derive(Debug, Default, Serialize, Deserialize)]
#[allow(unreachable_pub, reason = "the driver trait names it")]
pub struct State {
    /// Its `init` has come.
    started: bool,
    #[serde(default)]
    instructions: Instructions,
    turn: Option<Turn>,
    /// `num_turns` of the last turn's result, a running total.
    turns_done: Option<u64>,
}

impl State {
    pub(super) fn new(instructions: Instructions) -> Self {
        Self { instructions, ..Self::default() }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.interrupted)
    }

    pub(super) fn handle(&mut self, input: Input<'_>, step: &mut Step<'_>) {
        match input {
            Input::Frame(line) => self.frame(&json::parse(line), step),
            Input::Prompt(message) => {
                let text = self.instructions.lead(message.prompt, step).text();
                let content = json!([{ "type": "text", "text": text }]);
                step.write(&json!({ "event": "user", "message": { "role": "user", "content": content } }));
                self.turn = Some(Turn::default());
            }
            Input::Interrupt => {
                if let Some(turn) = &mut self.turn {
                    turn.interrupted = true;
                    step.send_sigint();
                }
            }
            // Some versions ignore a SIGINT that comes before the first call of the model.
            Input::Tick if self.is_interrupted() => self.end_turn(TurnEnd::Interrupted, step),
            Input::Exited { stderr } => self.exited(stderr, step),
            Input::Operation(
                id,
                Operation::Configure(_) | Operation::SetPermissions(_) | Operation::UpdateContext { .. },
            ) => {
                step.reply(id, Ok(Reply::Relaunch));
            }
            Input::Operation(id, _) => step.reply(id, Err(Error::unsupported("do that"))),
            Input::Start | Input::Steer(_) | Input::Answer { .. } => {}
            Input::Tick | Input::Http { .. } | Input::Reattached => {}
        }
    }

    fn frame(&mut self, frame: &Value, step: &mut Step<'_>) {
        match frame["event"].text() {
            None => step.unreadable(),
            Some("init") if !self.started => {
                self.started = true;
                match launch::accept(frame, step) {
                    Ok(()) => step.ready(),
                    Err(error) => step.fail(error),
                }
            }
            Some("result") if !self.started => step.fail(failure::of_result(&frame["result"])),
            Some("result") => self.result(&frame["result"], step),
            Some("step_update") if self.started => self.step_update(&frame["step_update"], step),
            Some(_) => {}
        }
    }

    fn step_update(&mut self, update: &Value, step: &mut Step<'_>) {
        step.conversation().saved = true;
        match (&mut self.turn, update["text_delta"].text()) {
            // Until Antigravity acknowledges the prompt, what it says trails the turn before.
            (Some(turn), Some(text)) if !turn.acknowledged && self.turns_done.is_some() => {
                step.warn(format!("Antigravity said after its turn: {text}"));
            }
            (Some(turn), _) => turn.update(update, step),
            (None, _) => Turn::default().update(update, step),
        }
    }

    fn result(&mut self, result: &Value, step: &mut Step<'_>) {
        let succeeded = result["status"] == "SUCCESS" && result["error"].text().is_none();
        let turns_done = Some(result["num_turns"].as_u64().unwrap_or_default());
        let Some(turn) = &mut self.turn else {
            if !succeeded {
                step.warn(failure::of_result(result).message);
                step.stop_agent();
            }
            return;
        };
        let is_repeat = succeeded && !turn.acknowledged && turns_done == self.turns_done;
        if is_repeat {
            return;
        }
        self.turns_done = turns_done;
        turn.conclude(result, step);
        let was_cut_short = turn.interrupted
            || matches!(result["status"].text(), Some("CANCELED" | "INTERRUPTED"))
            || result["error"] == "interrupted";
        let end = match (was_cut_short, succeeded) {
            (true, _) => TurnEnd::Interrupted,
            (false, true) => TurnEnd::Completed(None),
            (false, false) => TurnEnd::Failed(failure::of_result(result)),
        };
        self.end_turn(end, step);
    }

    /// After anything but a success the process may be about to exit, and would take the next prompt
    /// with it. Stopping it also ends the commands that it leaves behind.
    fn end_turn(&mut self, end: TurnEnd, step: &mut Step<'_>) {
        self.turn = None;
        let goes_on = matches!(end, TurnEnd::Completed(_));
        step.end_turn(end);
        if !goes_on {
            step.stop_agent();
        }
    }

    fn exited(&mut self, stderr: &str, step: &mut Step<'_>) {
        match (self.turn.take(), failure::of_exit(stderr)) {
            (Some(turn), _) if turn.interrupted => step.end_turn(TurnEnd::Interrupted),
            (Some(_), Some(error)) => step.end_turn(TurnEnd::Failed(error)),
            (None, Some(error)) if !self.started => step.fail(error),
            _ => {}
        }
    }
}
