//! What a new process must carry over, and what makes a running one out of date.

use std::collections::BTreeMap;

use super::{Machine, commands::Place};
use crate::{
    error::{Error, Result},
    event::Body,
    model::Environment,
    session::records::Action,
    settings::{Applied, Permissions},
};

/// What to compare with the disk before a prompt goes to an agent that has been idle.
pub(crate) struct Checkpoint {
    /// The working directory of the running agent.
    pub(crate) directory: Option<(u64, u64)>,
    /// The conversation, and the end of its newest turn that the session knows of.
    pub(crate) conversation: Option<(String, u64)>,
    pub(crate) was_lent: bool,
}

impl Machine {
    /// `None` while the agent works, for then its files change.
    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        let since = self.state.last_turn.ended_at.or(self.record.adopted.then_some(0));
        (self.is_between_turns() && !self.is_lent()).then(|| Checkpoint {
            was_lent: self.state.last_turn.was_lent,
            directory: self.state.process.launched().filter(|_| self.is_listening()).and_then(|agent| agent.directory),
            conversation: self.record.conversation.id.clone().filter(|_| self.record.conversation.saved).zip(since),
        })
    }

    /// Has the agent replaced between turns.
    pub(crate) fn mark_stale(&mut self) {
        self.state.process.update(|agent| agent.fingerprint.clear());
    }

    /// Logs turns that were taken in the agent's own interface. Only a new process has them.
    pub(crate) fn add_outside_turns(&mut self, turns: &[Body]) {
        self.state.last_turn.was_lent = false;
        if turns.is_empty() {
            return;
        }
        for body in turns {
            let masked = serde_json::from_str(&self.mask.apply(&crate::types::to_json(body)));
            masked.iter().for_each(|body| self.log_outside_turn(body));
        }
        (self.state.last_turn.ended_at, self.record.bookmark) = (Some(self.now), None);
        self.mark_stale();
    }

    pub(super) fn keep_permissions(&mut self, permissions: Permissions) {
        if self.wanted.setup.permissions.as_ref() == Some(&permissions) || self.check_permissions(&permissions).is_err()
        {
            return;
        }
        self.change_with_agent(|machine| machine.store_permissions(permissions, Applied::Now));
    }

    /// The next process gets the login variables of `caller`, and not those that the keeper holds.
    pub(crate) fn follow_login(&mut self, held: &Environment, caller: &Environment) {
        self.state.login = held.login_changes(caller);
    }

    pub(crate) fn login(&self) -> &BTreeMap<String, Option<String>> {
        &self.state.login
    }

    /// Whether resuming must start afresh. A failure may come from a login, whatever the agent's words
    /// were, and only a new process reads a new one.
    pub(crate) fn resumes_afresh(&self) -> bool {
        let is_quiet = self.state.work.is_idle() && !self.state.subagents.any_runs();
        self.state.last_turn.failed && self.is_open() && is_quiet && self.can_be_replaced()
    }

    /// Ends the keeper and its agent. The next keeper holds the caller's environment, with any new key.
    pub(crate) fn retire_keeper(&mut self) {
        if self.state.journal.retire() {
            (self.state.last_turn.failed, self.record.reopening) = (false, true);
            self.effect(Action::ShutDown);
            self.state.process.set_wanted(true);
            self.state.process.mark_stopping();
        }
    }

    pub(super) fn check_move(&self) -> Result<()> {
        if !self.state.work.is_idle() {
            return Err(self.busy());
        }
        let can = &self.record.capabilities;
        if self.record.conversation.saved && !can.resume_cwd {
            let advice = if can.fork_cwd { "fork it there" } else { "move the folder back" };
            return Err(Error::unsupported(format!("take up its conversation in another directory; {advice}")));
        }
        Ok(())
    }

    pub(super) fn move_to(&mut self, Place { cwd, repository }: Place) {
        (self.record.cwd, self.record.repository) = (cwd, repository);
        self.record.worktree.take_if(|worktree| worktree.state.removed);
        self.settings_changed();
        self.mark_stale();
    }

    /// It was made for a delegated task, and its agent is running with nothing to do.
    pub(crate) fn is_idle_child(&self) -> bool {
        self.record.parent_session_id.is_some() && self.state.queue.is_empty() && self.is_dispensable()
    }

    pub(super) fn stop_if_idle(&mut self) {
        let is_dispensable = self.is_dispensable();
        self.state.process.update(|agent| agent.idle = is_dispensable);
    }

    /// Takes the answer to [`Need::Commands`](super::Need::Commands). A stop would end the agent's commands too.
    pub(crate) fn commands_checked(&mut self, commands_run: bool) {
        self.state.process.update(|agent| agent.idle = false);
        if !commands_run && self.is_dispensable() {
            self.stop_agent();
        }
    }
}
