//! How a command reaches its sessions. Every command is a client of the coordinator, and holds no session itself.
//!
//! [`Context`] connects, and starts a coordinator if none runs. `global` has the options that say which state
//! directory and group are meant, `ids` resolves abbreviated ids, and `live` follows a session for a long-lived view.

pub(crate) mod global;
pub(crate) mod ids;
pub(crate) mod live;
pub(crate) mod programs;

use futures_util::TryStreamExt;
use supermux_core::{Client, ErrorCode, Session, SessionFilter, SessionSnapshot, StopNotice, TaskId};

use self::global::Global;
use crate::{
    failure::{Failure, Result},
    platform,
    terminal::{interrupt::CancelScope, output::Output, waiting::Waiting},
};

/// What a command's handler is given.
pub(crate) struct Context {
    pub(crate) global: Global,
    pub(crate) output: Output,
    pub(crate) cancel_scope: CancelScope,
    /// Held until the command ends.
    pub(crate) stop_notice: Option<StopNotice>,
}

impl Context {
    /// Connects to the coordinator. Starts one if none runs, unless `--no-start` was given.
    pub(crate) async fn connect(&self) -> Result<Client> {
        if self.global.no_start {
            return self.running_host().await;
        }
        let _waiting = Waiting::on("the coordinator to start or answer");
        let program = platform::own_program().map_err(|error| Failure::io("find this program", &error))?;
        Ok(Client::connect_with(self.global.state_dir()?, program).await?)
    }

    /// Announces that this command will stop work, so that a coordinator that starts now does not resume that work
    /// first.
    pub(crate) fn give_stop_notice(&mut self) -> Result<()> {
        // If the notice cannot be written, as on a full disk, the stop is still worth trying.
        self.stop_notice = StopNotice::give(self.global.state_dir()?).ok();
        Ok(())
    }

    /// Connects in order to stop work. A broken config file must not prevent that.
    pub(crate) async fn connect_to_stop(&mut self) -> Result<Client> {
        self.give_stop_notice()?;
        match self.connect().await {
            Err(failure) if failure.is(ErrorCode::InvalidConfig) => {
                Ok(Client::for_shutdown(self.global.state_dir()?).await?)
            }
            connected => connected,
        }
    }

    pub(crate) async fn running_host(&self) -> Result<Client> {
        let state = self.global.state_dir()?;
        Client::find(&state).await?.ok_or_else(|| {
            let message = format!(
                "no coordinator is running for {}; `supermux coordinator serve` starts one, and so does `supermux ls`",
                state.display()
            );
            Failure::new(ErrorCode::CoordinatorUnavailable, message)
        })
    }

    /// Every session, if no group is named.
    pub(crate) async fn sessions_of_group(&self, client: &Client) -> Result<Vec<SessionSnapshot>> {
        let mut filter = SessionFilter::default();
        filter.group = self.global.group();
        Ok(client.sessions().list(filter).try_collect().await?)
    }

    pub(crate) async fn session(&self, id: &str) -> Result<Session> {
        Ok(self.connect_to(id).await?.1)
    }

    pub(crate) async fn connect_to(&self, session: &str) -> Result<(Client, Session)> {
        let id = session.parse()?;
        let client = self.connect().await?;
        let session = ids::session(&client, &self.global, &id).await?;
        Ok((client, session))
    }
}

/// The task that runs or is about to, else the one that pauses the session.
pub(crate) fn task_to_cancel(session: &SessionSnapshot) -> Option<&TaskId> {
    // While the agent starts, the task that it is starting for is still first in the queue.
    let next = session.pause.as_ref().map_or(session.queued.first(), |pause| pause.blocked_by_task_id.as_ref());
    session.active_task_id.as_ref().or(next)
}
