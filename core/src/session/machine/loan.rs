//! Lends the conversation to the agent's own interface. Meanwhile no agent of ours runs, and prompts wait.
//!
//! The borrower holds a lock on a file. So the loan outlives a host, and ends with the borrower, however that ends.

use std::path::{Path, PathBuf};

use super::Machine;
use crate::{
    error::{Error, Result},
    model::Loan,
};

impl Machine {
    pub(super) fn lend(&mut self, lock: PathBuf) -> Result<Loan> {
        let (record, agent) = (&self.record, &self.binding.agent);
        let archive =
            agent.description.archive.ok_or_else(|| Error::unsupported("be opened in an interface of its own"))?;
        if record.account.is_some() || record.auth_profile.is_some() {
            return Err(Error::unsupported("be opened in its own interface on an account or a profile of supermux's"));
        }
        self.require_worktree()?;
        let is_free = self.is_idle() && (self.state.process.is_down() || self.is_dispensable());
        if record.loan.as_ref().map_or(!is_free, |held| *held != lock) {
            return Err(self.busy());
        }
        let id = record.conversation.id.clone().filter(|id| record.conversation.saved && !id.starts_with('-'));
        let id =
            id.ok_or_else(|| Error::invalid_input("the session has no conversation yet; send it a prompt first"))?;
        let mut command = record.command.clone().unwrap_or_else(|| agent.command.clone());
        command.extend((archive.resume)(&self.wanted.setup).iter().map(|word| (*word).to_owned()).chain([id]));
        self.record.loan = Some(lock);
        self.state.process.set_wanted(false);
        self.stop_agent();
        Ok(Loan { command, cwd: self.record.cwd.clone() })
    }

    pub(crate) fn is_lent(&self) -> bool {
        self.record.loan.is_some()
    }

    /// With the lock of the loan that is to end. Any other goes on.
    pub(super) fn take_back(&mut self, lock: &Path) {
        self.state.last_turn.was_lent |= self.record.loan.take_if(|held| held == lock).is_some();
    }

    pub(crate) fn loan_to_check(&self) -> Option<PathBuf> {
        self.record.loan.clone().filter(|_| self.checks_loan)
    }

    pub(crate) fn loan_checked(&mut self, lock: &Path, is_held: bool) {
        self.checks_loan = false;
        if !is_held {
            self.take_back(lock);
        }
    }
}
