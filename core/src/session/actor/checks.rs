//! Looking at the disk, for what the machine cannot see in the journal.

use secrecy::ExposeSecret;
use supermux_keeper::{Entry, Record};

use super::Actor;
use crate::{crash_point::crash_point, error::Result, session::refusals::set_aside};

impl Actor {
    /// Applies records from the keeper, after the failures of servers that came before them.
    pub(super) async fn apply(&mut self, records: &[Record]) -> Result<()> {
        if let Some(names) = self.machine.watched_servers().map(|names| names.iter().cloned().collect()) {
            for (name, cause) in self.shared.system.failed_servers(&self.channel.id, names).await? {
                self.machine.server_failed(&name, &cause);
            }
        }
        for record in records {
            if self.machine.begin_attempt(record) {
                if self.machine.is_frame_deadly() && !self.is_stopping {
                    return Err(set_aside(&self.channel.id));
                }
                self.commit().await?;
                crash_point("large-frame");
            }
            if let Entry::Stdout(bytes) | Entry::Stderr(bytes) = &record.entry {
                self.unacked_bytes += bytes.len();
            }
            self.machine.apply(record);
        }
        Ok(())
    }

    /// Takes in the secrets that were added since.
    pub(super) async fn renew_mask(&mut self) -> Result<()> {
        let secrets = self.shared.system.secrets_to_mask(self.machine.record()).await?;
        secrets.iter().for_each(|secret| self.machine.mask.add(secret.expose_secret()));
        Ok(())
    }

    /// Notices that the user has given or taken back trust since the agent was launched.
    pub(super) async fn review_trust(&mut self) {
        let revision = Some(self.system().trust_revision());
        if std::mem::replace(&mut self.trust_revision, revision) != revision
            && let Some(environment) = self.environment.as_ref().filter(|_| self.machine.is_listening())
        {
            let verdict = self.shared.system.judge_trust(&self.machine, environment).await;
            self.machine.review_trust(verdict.ok().as_ref());
        }
    }

    /// Notices that the agent's directory was replaced, or its conversation taken further, while it was idle.
    pub(super) async fn review_disk(&mut self) -> Result<()> {
        let Some((checkpoint, environment)) = self.machine.checkpoint().zip(self.environment.as_ref()) else {
            return Ok(());
        };
        let (is_elsewhere, turns) = self.shared.system.changes_since(checkpoint, &self.machine, environment).await?;
        if is_elsewhere {
            self.machine.mark_stale();
        }
        self.machine.add_outside_turns(&turns);
        Ok(())
    }

    pub(super) async fn check_loan(&mut self) -> Result<()> {
        let Some(lock) = self.machine.loan_to_check() else { return Ok(()) };
        let is_held = self.system().is_locked(lock.clone()).await?;
        self.machine.loan_checked(&lock, is_held);
        self.review_disk().await
    }
}
