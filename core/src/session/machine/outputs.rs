//! Runs the driver, and carries out what it decided.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Machine, state::Turn};
use crate::{
    driver::{AccountSecret, Input, Output, Step, TurnEnd},
    drivers::is_reply,
    error::{Error, ErrorCode},
    event::Body,
    session::{records::Action, refusals::driver_panicked},
};

impl Machine {
    pub(super) fn drive(&mut self, input: Input<'_>) {
        self.step(input);
        self.settle();
    }

    /// Tells the driver of requests that were settled, which may settle more.
    pub(super) fn answer_driver(&mut self) {
        while let Some((memo, answer)) = self.state.requests.take_answer() {
            if self.is_listening() {
                self.step(Input::Answer { memo: &memo, answer: answer.as_ref() });
            }
        }
    }

    pub(super) fn step(&mut self, input: Input<'_>) {
        let Some(driver) = self.state.process.launched_mut().and_then(|agent| agent.driver.as_mut()) else { return };
        let mut outputs = Vec::new();
        let conversation = &mut self.record.conversation;
        let mut step = Step {
            now_ms: self.now,
            setup: &self.wanted.setup,
            conversation,
            subagents: self.state.subagents.loaded(),
            outputs: &mut outputs,
        };
        // A frame that is never got past would be replayed for ever, even by a shutdown.
        if catch_unwind(AssertUnwindSafe(|| driver.handle(input, &mut step))).is_err() {
            self.state.process.drop_driver();
            return self.fail(driver_panicked());
        }

        let frame = if let Input::Frame(frame) = input { Some(frame) } else { None };
        let first_event = self.log.seq();
        let keeps_native = !outputs.iter().any(|output| matches!(output, Output::DropNative));
        for output in outputs {
            self.carry_out(output, frame);
        }
        let is_secret = std::mem::take(&mut self.state.open.frame_is_secret);
        if let Some(frame) = frame.filter(|_| keeps_native && !is_secret) {
            if self.record.all_frames && self.log.seq() == first_event && !is_reply(frame) {
                self.emit(None, &Body::Frame);
            }
            self.log.attribute(first_event, frame);
        }
    }

    fn carry_out(&mut self, output: Output, frame: Option<&str>) {
        match output {
            Output::Write(_) | Output::WriteSecret { .. } | Output::Interrupt | Output::Http(_) | Output::Ask(_)
                if !self.is_listening() => {}
            Output::Write(line) => self.effect(Action::Write(line)),
            Output::WriteSecret { frame, pointer, occasion } => {
                let secret = AccountSecret { account: self.launched_account(), occasion };
                self.effect(Action::WriteSecret { frame, pointer, secret });
            }
            Output::Interrupt => self.effect(Action::Sigint),
            Output::Http(request) => self.next.http.push((self.state.process.number(), request)),
            Output::Ask(ask) => self.ask(*ask),
            Output::Withdraw(key) => self.withdraw(&key),
            Output::StopAgent => self.stop_agent(),
            Output::Emit { speaker, body } => self.publish(speaker.as_deref(), body),
            Output::Retell(body) => self.retell(&body),
            Output::EndMessage { speaker } => self.end_message(speaker.as_deref()),
            Output::ContinueMessage => self.continue_answer(),
            Output::Retract { speaker } => self.retract(speaker.as_deref()),
            Output::RestartAnswer => self.note_call(),
            Output::Answer(text) => self.set_answer(text),
            Output::KeepPermissions(permissions) => self.keep_permissions(permissions),
            Output::ExpectTurn(expected) => self.state.process.update(|agent| agent.expects_turn = expected),
            Output::Unreadable => self.junk(frame.unwrap_or_default()),
            Output::DropNative => {}
            Output::Ready => self.ready(),
            Output::Capabilities(mut capabilities) => {
                // These two were relied on before the launch.
                capabilities.detach = self.record.capabilities.detach;
                capabilities.context = self.record.capabilities.context;
                // The host may have declared these, or the agent shown them.
                capabilities.token_usage |= self.record.capabilities.token_usage;
                capabilities.cost_usage |= self.record.capabilities.cost_usage;
                self.record.capabilities = capabilities;
            }
            // An agent that is being stopped may complain as it likes.
            Output::Restart | Output::Fail(_) | Output::Activity { .. } | Output::ServerFailed { .. }
                if self.state.process.is_stopping() => {}
            Output::Restart => self.restart(),
            Output::Fail(error) => self.fail(error),
            Output::Activity { id, started } => self.activity(id, started),
            Output::ActivityEnd(end) => self.activity_ended(end),
            Output::ServerFailed { name, reason } => self.server_failed(&name, &reason),
            Output::Bookmark(bookmark) => {
                if let Some(turn) = self.state.work.turn_mut() {
                    turn.bookmark = Some(bookmark);
                }
            }
            Output::EndTurn(end) => self.driver_ended_turn(end),
            Output::Reply(id, reply) => self.operation_replied(id, reply),
        }
    }

    fn driver_ended_turn(&mut self, end: TurnEnd) {
        if self.state.work.open_turn().is_some_and(|turn| !turn.is_unsent() && !turn.is_unprompted()) {
            self.end_turn_as_told(end);
        }
    }

    /// An activity that slipped in beside a prompt is no turn of its own.
    fn activity_ended(&mut self, end: TurnEnd) {
        if self.state.work.open_turn().is_some_and(Turn::is_unprompted)
            && self.state.process.is(|agent| agent.activities.len() == 1)
        {
            self.end_turn_as_told(end);
        } else if let TurnEnd::Failed(error) = end {
            self.warn(format!("a turn that the agent began by itself failed: {error}"));
        }
    }

    fn activity(&mut self, id: String, started: bool) {
        let Some(activities) = self.state.process.launched_mut().map(|agent| &mut agent.activities) else { return };
        if !started {
            activities.remove(&id);
        } else if !id.is_empty() && activities.insert(id) && activities.len() > self.limits.outstanding_activity {
            let message = format!(
                "the agent has over {} activities of its own (outstanding_activity)",
                self.limits.outstanding_activity
            );
            return self.fail(Error::new(ErrorCode::ActivityOverflow, message));
        }
        self.follow_activities();
    }

    /// What the driver emits for a speaker ends with it.
    pub(super) fn speaker_ended(&mut self, speaker: Option<&str>) {
        self.close_requests_of(speaker);
        self.end_message(speaker);
        self.cancel_open_calls(speaker);
    }
}
