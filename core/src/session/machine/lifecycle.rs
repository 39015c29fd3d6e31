//! The life of the agent's process: launch, handshake, stop and loss.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::{
    Machine,
    commands::Resume,
    state::{DesiredState, End, State},
};
use crate::{
    driver::{Conversation, Input, Running, Setup},
    error::{Error, ErrorCode, Result},
    event::{Body, DroppedItem, RequestOutcome, TaskState},
    model::PauseReason,
    session::records::{Action, Effect, Start},
    store::Change,
    trust::Verdict,
    types::to_json,
};

pub(crate) struct Prepared {
    pub(crate) driver: Box<dyn Running>,
    pub(crate) conversation: Conversation,
    pub(crate) start: Start,
    pub(crate) dropped: Vec<DroppedItem>,
    pub(crate) trust: Verdict,
    pub(crate) renew_at: Option<u64>,
    pub(crate) surroundings: Surroundings,
}

/// What a launch found around the agent. `Launched` explains the fields that it keeps.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub(crate) directory: Option<(u64, u64)>,
    pub(crate) servers: BTreeSet<String>,
    pub(crate) watches_servers: bool,
    pub(crate) warnings: Vec<String>,
}

impl Machine {
    pub(super) fn wants_agent(&self) -> bool {
        let unsent = self.state.work.open_turn().is_some_and(|turn| turn.is_unsent());
        (self.state.process.is_wanted() || unsent || self.state.operations.any(|pending| !pending.sent))
            && !self.is_lent()
    }

    pub(crate) fn launch(&mut self, prepared: Prepared, now: u64) {
        self.now = now;
        let Prepared { driver, conversation, start, dropped, trust, renew_at, surroundings } = prepared;
        let Surroundings { directory, servers, watches_servers, warnings } = surroundings;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        self.account_launched(renew_at);
        if !dropped.is_empty() {
            self.emit(None, &Body::ContextDegraded { dropped });
        }
        self.take_trust(&trust);
        let agent = self.state.process.start(driver);
        (agent.fingerprint, agent.context) = (self.wanted.fingerprint.clone(), self.wanted.context.clone());
        (agent.trusted, agent.resumes) = (Some(trust.trusted), conversation.id.clone().filter(|_| conversation.saved));
        (agent.directory, agent.servers, agent.watches_servers) = (directory, servers, watches_servers);
        self.record.conversation = conversation;
        self.effect(Action::Start(start));
        self.drive(Input::Start);
    }

    pub(super) fn effect(&mut self, action: Action) {
        let effect = Effect { number: self.state.journal.next_effect(), launch: self.state.process.number(), action };
        self.next.changes.push(Change::Effect { number: effect.number, json: to_json(&effect) });
        self.next.effects.push(effect);
        self.next.synced = true;
    }

    pub(super) fn ready(&mut self) {
        if !self.state.process.is_starting() {
            return;
        }
        let conversation = &mut self.record.conversation;
        if let Some(saved) = self
            .state
            .process
            .launched()
            .and_then(|agent| agent.resumes.clone())
            .filter(|saved| conversation.id.as_ref() != Some(saved))
        {
            let message = format!("the agent did not resume conversation {saved}");
            conversation.id = Some(saved);
            return self.fail(Error::new(ErrorCode::ResumeIdentityChanged, message));
        }
        if conversation.fork_of.as_ref().is_some_and(|source| conversation.id.as_ref() == Some(&source.id)) {
            (conversation.id, conversation.saved) = (None, false);
            return self.fail(Error::new(ErrorCode::ForkIdentityUnchanged, "the agent did not fork the conversation"));
        }
        self.state.process.mark_ready();
        if std::mem::take(&mut self.record.adopted) {
            (self.wanted.setup.adopted, self.state.last_turn.ended_at) = (false, Some(self.now));
        }
        self.record.error = None;
        self.record.reopening = false;
    }

    pub(super) fn stop_agent(&mut self) {
        if self.state.process.mark_stopping() {
            self.effect(Action::Stop);
        }
    }

    /// Gives up a handshake and launches again.
    pub(super) fn restart(&mut self) {
        if !self.state.process.count_restart() {
            return self.fail(Error::new(ErrorCode::AgentError, "the agent could not open its conversation"));
        }
        self.state.process.set_wanted(true);
        self.stop_agent();
    }

    /// The agent cannot start or go on. Nothing is left running, but for a keeper with queued tasks.
    pub(crate) fn fail(&mut self, error: Error) {
        if error.code == ErrorCode::ConversationLost && self.state.last_turn.assumed_saved && self.start_over() {
            return self.restart();
        }
        if !self.is_open() || self.suspect_account(&error) {
            return;
        }
        self.emit(None, &Body::SessionFailed { error: error.clone() });
        self.record.error = Some(error.clone());
        self.record.reopening = false;
        self.state.process.end_attempts();
        self.fail_operations(&error, |_| true);
        self.stop_agent();
        self.abandon_children(&End::failed(error.clone()));
        self.end_turn(End::failed(error.clone()));
        if self.state.queue.is_empty() {
            self.end_keeper();
        } else {
            self.hold_queue(PauseReason::TaskFailed, self.state.work.current_task().cloned(), Some(error));
        }
    }

    /// The process has gone. `how` says so for people; `witnessed` means that the journal is whole,
    /// so that a prompt which it does not show was never written.
    pub(super) fn agent_ended(&mut self, how: &str, witnessed: bool, by_itself: bool) {
        let process = &mut self.state.process;
        let (was_starting, was_ready) = (process.is_starting(), process.is_ready());
        let (stderr, restarts) = (process.last_words(self.now), process.restarts());
        process.mark_exited();
        let failed = self.record.error.take();
        if was_ready || (was_starting && by_itself) {
            self.drive(Input::Exited { stderr: &stderr });
        }
        let driver_has_dealt_with_it =
            self.state.process.restarts() != restarts || self.record.error.is_some() || self.has_account_fault();
        self.record.error = self.record.error.take().or(failed);

        let ending = if stderr.is_empty() { String::new() } else { format!("; its stderr ended with: {stderr}") };
        let when = if was_starting { " while starting" } else { "" };
        let lost = Error::new(ErrorCode::AgentLost, format!("{how}{when}{ending}"));
        self.record.agent_pid = None;
        self.close_requests(RequestOutcome::Expired, |_| true);
        self.fail_operations(&lost, |pending| pending.sent);
        self.end_subagents(&lost);
        self.end_leftovers();
        self.state.process.forget();

        if driver_has_dealt_with_it {
            return;
        }
        if was_starting && by_itself {
            self.fail(lost);
        } else if self.state.work.turn().is_some() {
            self.lose_turn(lost, witnessed, was_starting || was_ready);
        } else if was_ready {
            self.warn(format!("{lost}; the next prompt starts it again"));
        }
    }

    /// The driver could not read back its state, so it cannot follow the running agent.
    pub(crate) fn has_unreadable_driver(&self) -> bool {
        self.state.process.is(|agent| agent.driver.is_none()) && self.is_listening()
    }

    pub(super) fn replace_unreadable_agent(&mut self) {
        if self.has_unreadable_driver() {
            self.warn("the running agent was started by an incompatible driver, and is replaced");
            self.stop_agent();
        }
    }

    /// Relaunches an agent that was started with other settings, once that loses nothing.
    pub(super) fn replace_stale_agent(&mut self) {
        let stale_context = !self.has_current_context() && !self.is_updating_live() && self.can_be_replaced();
        let stale_trust =
            self.state.process.is(|agent| agent.trust_changed) && self.wants_agent() && self.can_be_replaced();
        let stale = stale_context || stale_trust || self.runs_on_old_account() || !self.has_current_settings();
        // A task's subagents are spared, and others until a prompt needs the new agent.
        let spared =
            || self.awaits_subagents() || (self.state.work.turn().is_none() && self.state.subagents.any_runs());
        if stale && self.state.process.is_ready() && self.is_between_turns() && !spared() {
            self.state.process.set_wanted(true);
            self.record.reopening = true;
            self.stop_agent();
        }
    }

    /// Stopping the agent would lose nothing, and the next prompt would bring it back.
    pub(super) fn is_dispensable(&self) -> bool {
        let State { process, work, operations, context_update, host_calls, .. } = &self.state;
        process.is_ready()
            && work.is_idle()
            && operations.pending().is_empty()
            && context_update.is_none()
            && host_calls.is_empty()
            && process.is(|agent| agent.background.is_empty())
            && self.is_between_turns()
            && self.can_be_replaced()
            && !self.state.subagents.any_runs()
    }

    pub(super) fn has_current_settings(&self) -> bool {
        self.state.process.is(|agent| agent.fingerprint == self.wanted.fingerprint)
    }

    /// Makes a change that the running agent has taken too, so that it causes no relaunch.
    pub(super) fn change_with_agent(&mut self, change: impl FnOnce(&mut Self)) {
        let was_current = self.has_current_settings();
        change(self);
        if was_current {
            self.state.process.update(|agent| agent.fingerprint.clone_from(&self.wanted.fingerprint));
        }
    }

    /// A new process would have the same conversation.
    pub(super) fn can_be_replaced(&self) -> bool {
        self.record.capabilities.resume || !self.record.conversation.saved
    }

    /// The agent works on nothing, and waits for nothing.
    pub(super) fn is_between_turns(&self) -> bool {
        self.state.work.turn().is_none_or(|turn| turn.is_unsent())
            && self.state.requests.all().next().is_none()
            && self.state.operations.pending().iter().all(|pending| !pending.sent)
            && !self.state.process.has_activities()
    }

    /// Derives what the driver sees, and the fingerprint, from the record.
    pub(super) fn settings_changed(&mut self) {
        let (record, agent) = (&self.record, &self.binding.agent);
        self.wanted.setup = Setup {
            cwd: record.cwd.clone(),
            configuration: record.configuration.clone().or(&agent.configuration),
            permissions: record.permissions.clone().or_else(|| agent.permissions.clone()),
            approve: record.approve,
            trusted: record.trusted,
            auth_method: self.binding.profile.as_ref().and_then(|profile| profile.method.clone()),
            auth_only: self.record.auth_only,
            adopted: self.record.adopted,
            is_probe: self.record.unlisted,
        };
        let command = record.command.as_ref().unwrap_or(&agent.command);
        let applied = (
            command,
            &record.account,
            &record.auth_profile,
            &self.wanted.setup.configuration,
            &self.wanted.setup.permissions,
        );
        self.wanted.fingerprint = hex::encode(Sha256::digest(to_json(&applied)));
        self.wanted.context = self.binding.shared.fingerprint(&self.record);
    }

    pub(super) fn resume(&mut self, resume: Resume) -> Result<()> {
        let Resume { configuration, permissions, account, context, place } = resume;
        let place = place.filter(|place| place.cwd != self.record.cwd);
        self.check_place(place.as_ref())?;
        place.iter().try_for_each(|_| self.check_move())?;
        let configuration = configuration.map(|patch| self.patched_configuration(&patch)).transpose()?;
        if let Some(permissions) = &permissions {
            self.check_permissions(permissions)?;
        }
        let context = context.filter(|context| *context != self.record.context);
        if context.is_some() && self.state.context_update.is_some() {
            return Err(self.busy());
        }
        if self.resumes_afresh() {
            self.mark_stale();
        }
        self.reopen();
        if let Some(context) = context {
            self.store_context(context);
        }
        if let Some(configuration) = configuration {
            self.store_configuration(configuration);
        }
        if let Some(permissions) = permissions {
            self.store_permissions(permissions, crate::settings::Applied::NextTurn);
        }
        self.state.process.set_wanted(!self.state.process.is_ready());
        place.into_iter().for_each(|place| self.move_to(place));
        account.into_iter().for_each(|account| self.choose_account(account));
        Ok(())
    }

    pub(super) fn reopen(&mut self) {
        if !self.is_open() {
            self.state.desired = DesiredState::Open;
            self.record.error = None;
            if self.is_stored() {
                self.emit(None, &Body::SessionResumed);
            }
        }
    }

    pub(super) fn shut_down(&mut self) {
        const WHY: &str = "the session was shut down";
        self.record.error = None;
        if self.is_open() {
            self.stop_turn(End::stopped(TaskState::Cancelled, WHY), true);
            self.close_requests(RequestOutcome::Cancelled, |_| true);
            self.answer_driver();
            self.end_keeper();
            self.end_turn(End::stopped(TaskState::Cancelled, WHY));
        }
    }

    pub(super) fn end_keeper(&mut self) {
        if !self.is_open() {
            return;
        }
        self.state.desired = DesiredState::Closed;
        self.state.process.set_wanted(false);
        self.record.reopening = false;
        self.next.urgent = true;
        self.forbid_recovery();
        self.forget_fault();
        self.clear_queue("the session was shut down");
        self.fail_operations(&Error::new(ErrorCode::SessionClosed, "the session was shut down"), |_| true);
        if self.state.journal.has_keeper() {
            self.effect(Action::ShutDown);
        }
        self.state.process.mark_stopping();
    }
}
