//! Changes a session's approval policy.

use super::Machine;
use crate::{
    error::{Error, Result},
    event::Body,
    settings::Approve,
};

impl Machine {
    /// An agent is launched with the guards of its policy, so any other policy needs a new process. Only from `ask`
    /// to `all` can the old one go on meanwhile: it asks more than it need, and the core answers.
    pub(super) fn set_policy(&mut self, approve: Approve) -> Result<()> {
        let old = self.record.approve;
        if approve == old {
            return Ok(());
        }
        let only_answers = (old, approve) == (Approve::Ask, Approve::All);
        if !only_answers {
            self.check_new_guards(approve)?;
        }
        let own = self.record.permissions.clone().filter(|_| !old.is_read_only() && !approve.is_read_only());
        // As for a child: the agent's own mode is no way around a policy that was chosen.
        let own = own.filter(|permissions| approve == Approve::All || !permissions.is_lax());
        self.record.permissions = self.binding.permissions_under(approve, own)?;
        (self.record.approve, self.record.policy_binds) = (approve, true);
        self.settings_changed();
        if self.can_be_replaced() {
            self.mark_stale();
        }
        self.emit(None, &Body::PolicyUpdate { approve });
        Ok(())
    }

    fn check_new_guards(&self, approve: Approve) -> Result<()> {
        let (record, state) = (&self.record, &self.state);
        if !self.is_idle() || state.subagents.any_runs() || self.is_changing_settings() {
            let busy = self.busy();
            return Err(Error::new(
                busy.code,
                format!("{}; wait or cancel, as that policy needs a new process", busy.message),
            ));
        }
        if !self.can_be_replaced() && !state.process.is_down() {
            return Err(Error::unsupported("take up its conversation again, which that policy needs"));
        }
        if record.team.is_some() && record.newest_task_id.is_some() && !approve.allows_more_than(record.approve) {
            let why = "a lead's policy cannot be tightened once it has worked, as its children would keep theirs";
            return Err(Error::invalid_input(why));
        }
        Ok(())
    }
}
