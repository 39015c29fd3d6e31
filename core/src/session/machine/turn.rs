//! A turn, from the queue to its end.

use super::{
    Machine,
    state::{End, Process, PromptStage, Stop, Turn},
};
use crate::{
    driver::{Input, Message, TurnEnd},
    error::{Error, ErrorCode},
    event::{Body, RequestOutcome, TaskState},
    id::TaskId,
    output,
    prompt::Prompt,
    session::records::{Action, TaskRecord},
    store::Change,
};

impl Machine {
    pub(super) fn begin_next_task(&mut self) {
        if self.state.work.turn().is_some() || !self.host.has_environment || self.host.held {
            return;
        }
        let (id, continuation) = match self.state.work.waiting() {
            Some(_) => self.take_continuation().unzip(),
            None if !self.has_slot_for_task() => return,
            None => {
                let (id, mut again) = (self.state.queue.pop(), None);
                id.iter()
                    .for_each(|id| self.tasks.update(id, self.now, |task| again = task.recovery.next_prompt.take()));
                (id, again)
            }
        };
        let Some((prompt, id)) = id.and_then(|id| Some((self.tasks.prompt(&id)?, id))) else { return };
        let (message, is_first) = (user_message(continuation.as_ref().unwrap_or(prompt)), continuation.is_none());
        self.begin_turn(Some(id.clone()), continuation, false);
        self.state.process.update(|agent| agent.gives_way = false);
        self.tasks.update(&id, self.now, |task| _ = task.dispatched_at.get_or_insert(self.now));
        self.follow_requests();
        if is_first {
            self.emit(None, &Body::MessageStarted);
        }
        self.emit(None, &message);
    }

    pub(super) fn begin_turn(&mut self, task: Option<TaskId>, continuation: Option<Prompt>, follows_up: bool) {
        // Text that trailed the last turn is no part of this one.
        self.end_message(None);
        self.state.work.begin_turn(Turn::new(self.ids.id(), task, continuation, follows_up));
        self.emit(None, &Body::TurnStart);
    }

    /// Work that the agent began by itself is a turn too.
    pub(super) fn follow_activities(&mut self) {
        let active = self.state.process.has_activities();
        match self.state.work.turn() {
            None if active && self.is_listening() => {
                let has_begun = self.begin_follow_up();
                if !has_begun {
                    self.begin_turn(None, None, false);
                }
            }
            Some(turn) if !active && turn.is_unprompted() => self.end_turn_as_told(TurnEnd::Completed(None)),
            _ => {}
        }
    }

    pub(super) fn send_prompt(&mut self) {
        let free = self.state.process.is_ready() && !self.state.process.has_activities();
        let unsent = self.state.work.open_turn().filter(|turn| free && turn.is_unsent());
        let Some(prompt) = unsent.and_then(|turn| self.tasks.prompt(turn.task.as_ref()?)) else { return };
        if self.host.held || self.is_changing_settings() || self.needs_staging() || self.runs_on_old_account() {
            return;
        }
        if self.awaits_preparation() {
            return;
        }
        if self.state.last_turn.assumed_saved && !self.record.conversation.saved {
            let lost =
                Error::new(ErrorCode::ConversationLost, "the agent kept nothing of the conversation to go on with");
            return if self.start_over() { self.send_prompt() } else { self.end_turn(End::failed(lost)) };
        }
        let mut prompt = unsent.and_then(|turn| turn.continuation.as_ref()).unwrap_or(prompt).clone();
        let schema = self.current_task().and_then(|task| Some(task.output.as_ref()?.schema.clone()));
        let is_capped = self.current_task().is_some_and(|task| !task.budget.is_unlimited());
        prompt = self.with_worktree_note(prompt);
        if let Some(handover) = &self.state.handover {
            prompt = Prompt::from(format!("{handover}\n\n")).followed_by(prompt);
        }
        if let Some(schema) = &schema {
            prompt = prompt.with_paragraph(&output::request(schema));
        }
        self.end_message(None);
        self.state.process.clear_stderr();
        self.set_prompt_stage(PromptStage::Written);
        self.state
            .work
            .active_task()
            .into_iter()
            .for_each(|id| self.tasks.update(id, self.now, |it| it.recovery.unsent = false));
        self.state.last_turn.assumed_saved = false;
        let (before, uuid) = (self.next.effects.len(), self.ids.uuid());
        self.step(Input::Prompt(Message { uuid: &uuid, prompt: &prompt, output_schema: schema.as_ref(), is_capped }));
        let write = self.next.effects[before..].iter().find(|effect| matches!(effect.action, Action::Write(_)));
        if let Some(number) = write.map(|effect| effect.number) {
            self.set_prompt_stage(PromptStage::InFlight(number));
        }
        let early = self.state.work.turn_mut().map(|turn| std::mem::take(&mut turn.early_steers));
        for steer in early.unwrap_or_default() {
            self.send_steer(&steer);
        }
    }

    pub(super) fn steer(&mut self, prompt: Prompt) {
        if let Some(waiting) = self.state.work.waiting_mut() {
            return waiting.steers.push(prompt);
        }
        self.emit(None, &user_message(&prompt));
        match self.state.work.turn_mut() {
            Some(turn) if turn.is_unsent() => turn.early_steers.push(prompt),
            _ => self.send_steer(&prompt),
        }
    }

    fn send_steer(&mut self, prompt: &Prompt) {
        // Sending the prompt again without its correction would lose the correction.
        self.set_prompt_stage(PromptStage::Written);
        self.state.work.turn_mut().into_iter().for_each(|turn| turn.follows_up = false);
        self.restart_answer();
        let uuid = self.ids.uuid();
        self.step(Input::Steer(Message::new(&uuid, prompt)));
    }

    fn set_prompt_stage(&mut self, stage: PromptStage) {
        if let Some(turn) = self.state.work.turn_mut() {
            turn.prompt = stage;
        }
    }

    /// Tells the agent to end its turn, which will then count as `end`. With `force`, an agent that
    /// does not is stopped.
    pub(super) fn stop_turn(&mut self, end: End, force: bool) {
        self.forbid_continuation();
        self.forbid_recovery();
        self.abandon_children(&end);
        let Some(turn) = self.state.work.open_turn_mut() else { return };
        let earlier = turn.stop();
        if earlier.is_none() && turn.is_unsent() {
            return self.end_turn(end);
        }
        turn.ask_to_stop(end, force);
        if earlier.is_none() {
            self.next.stopped = true;
            if self.is_listening() {
                self.step(Input::Interrupt);
            }
            self.close_requests_of(None);
        } else if force && earlier == Some(Stop::Unconfirmed) {
            self.stop_timed_out();
        }
    }

    pub(super) fn stop_timed_out(&mut self) {
        if self.state.work.stop() == Some(Stop::Forced) {
            self.stop_agent();
            // The turn ends as its stop says.
            return self.end_turn(End::completed(None));
        }
        let Some(turn) = self.state.work.turn_mut() else { return };
        turn.mark_unconfirmed();
        let mark = |task: &mut TaskRecord| (task.stop_unconfirmed, task.unconfirmed_at) = (true, Some(self.now));
        turn.task.iter().for_each(|task| self.tasks.update(task, self.now, mark));
    }

    /// The agent is gone. A prompt that it never got waits for the next one; any other is never repeated.
    pub(super) fn lose_turn(&mut self, lost: Error, witnessed: bool, unexpected: bool) {
        let Some(turn) = self.state.work.open_turn_mut() else { return };
        let unwritten = match turn.prompt {
            PromptStage::Unsent => true,
            PromptStage::InFlight(_) => witnessed,
            PromptStage::Written => false,
        };
        turn.lost_launches += u8::from(unexpected);
        if unwritten && turn.is_running() && Process::may_retry(turn.lost_launches) {
            turn.prompt = PromptStage::Unsent;
        } else {
            // After a power cut the agent may or may not have the prompt, and no continuation is right for both.
            if matches!(turn.prompt, PromptStage::InFlight(_)) {
                self.forbid_recovery();
            }
            self.end_turn(End::failed(lost));
        }
    }

    /// Decides how the turn ends, unless that is decided. A stop that was asked for comes first.
    pub(super) fn end_turn(&mut self, end: End) {
        let Some(turn) = self.state.work.open_turn_mut() else { return };
        turn.decide(end);
        self.close_requests_of(None);
        self.judge_turn();
        if !self.has_account_fault() {
            self.close_with_task();
        }
    }

    pub(super) fn close_with_task(&mut self) {
        let closes = self.state.work.active_task().and_then(|task| self.tasks.get(task)).is_some_and(|task| task.close);
        let end = self.state.work.decided_end();
        if closes
            && self.state.children.is_empty()
            && (self.state.denial_reasons.is_empty() || end.is_some_and(|end| end.state != TaskState::Completed))
            && !end.is_some_and(|end| {
                self.is_held_by_subagents(end) || self.park_reason(end).is_some() || self.awaits_verdict(end)
            })
        {
            self.end_keeper();
        }
    }

    /// Ends every step. A decided end is published only once whatever is being stopped has gone, so
    /// that a result also means that nothing of it is left running.
    pub(super) fn settle(&mut self) {
        self.enforce_budget();
        if !self.has_work() {
            self.close_requests(RequestOutcome::Cancelled, |record| record.raised_by_core);
        }
        self.answer_driver();
        self.publish_end();
        self.finish_waiting_task();
    }

    fn publish_end(&mut self) {
        let Some(end) = self.state.work.decided_end() else { return };
        if self.state.process.is_stopping() || self.is_closing() || self.has_account_fault() {
            return;
        }
        let end = end.clone();
        let parks = self.park_reason(&end).zip(end.error.clone());
        let Some(turn) = self.close_turn(&end) else { return };
        match (turn.task.clone(), parks) {
            (Some(id), Some((reason, error))) => self.park(id, reason, error, Some(turn), Vec::new()),
            (Some(id), None) => {
                self.hold_queue_after(&id, &end);
                self.conclude(id, end, turn.bookmark);
            }
            (None, _) => {}
        }
        self.follow_activities();
    }

    /// Publishes the turn's decided end, and gives its task a further turn with that prompt.
    pub(super) fn continue_task(&mut self, prompt: Prompt) {
        let Some(end) = self.state.work.decided_end().cloned() else { return };
        let Some(task) = self.close_turn(&end).and_then(|turn| turn.task) else { return };
        self.next.changes.push(Change::Answer { task: task.clone(), text: String::new() });
        let message = user_message(&prompt);
        self.begin_turn(Some(task), Some(prompt), false);
        self.emit(None, &message);
    }

    fn close_turn(&mut self, end: &End) -> Option<Turn> {
        self.speaker_ended(None);
        // A bridge resends no call whose answer it has, or that it gave up while there was no host.
        self.end_host_calls(false, |call| !call.is_watched);
        if let (TaskState::Failed, Some(Error { code, message })) = (end.state, end.error.clone()) {
            let error_type = (code == ErrorCode::AuthRequired).then(|| "account_unavailable".to_owned());
            self.emit(None, &Body::Error { code, message, error_type });
        }
        self.emit(None, &Body::TurnComplete { status: end.state, stop_reason: end.stop_reason.clone() });

        let turn = self.state.work.take_turn()?;
        if !turn.is_unsent() {
            if end.state != TaskState::Failed {
                self.state.handover.take_if(|_| self.record.conversation.saved || end.state == TaskState::Completed);
                self.forget_sent_note();
            }
            self.state.process.update(|agent| agent.watches_servers = false);
            self.state.last_turn.ended_at = Some(self.now);
            self.state.last_turn.task.clone_from(&turn.task);
            self.state.last_turn.was_lost = end.error.as_ref().is_some_and(|error| error.code == ErrorCode::AgentLost);
            self.state.last_turn.failed = end
                .error
                .as_ref()
                .is_some_and(|error| end.state == TaskState::Failed && error.code != ErrorCode::TurnIncomplete);
            self.record.bookmark = turn.bookmark.clone().filter(|_| end.state == TaskState::Completed);
        }
        Some(turn)
    }
}

fn user_message(prompt: &Prompt) -> Body {
    Body::UserMessage { text: prompt.text(), images: prompt.images().count() }
}
