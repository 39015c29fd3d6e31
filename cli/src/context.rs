//! What every client command works with.

use supermux_core::{Client, ErrorCode, Session, SessionSnapshot, Task, TaskId};

use crate::{
    args::Global,
    failure::{Failure, Result},
    interrupt::Stake,
    output::Output,
    platform,
    waiting::Waiting,
};

pub(crate) struct Context {
    pub(crate) global: Global,
    pub(crate) output: Output,
    pub(crate) stake: Stake,
}

impl Context {
    /// Connects to the coordinator, and starts one unless that is refused.
    pub(crate) async fn connect(&self) -> Result<Client> {
        if self.global.no_start {
            return self.running_host().await;
        }
        let _waiting = Waiting::on("the coordinator to start or answer");
        let program = platform::own_program().map_err(|error| Failure::io("find this program", &error))?;
        Ok(Client::connect_with(self.global.state_dir()?, program).await?)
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

    pub(crate) async fn session(&self, id: &str) -> Result<Session> {
        Ok(self.connect_to(id).await?.1)
    }

    pub(crate) async fn connect_to(&self, session: &str) -> Result<(Client, Session)> {
        let id = session.parse()?;
        let client = self.connect().await?;
        let session = client.sessions().get(&id).await?;
        Ok((client, session))
    }
}

/// What an id on the command line names. Only a whole id names anything.
pub(crate) enum Target {
    Task(Task),
    Session(Box<SessionSnapshot>),
}

impl Target {
    pub(crate) async fn find(client: &Client, id: &str) -> Result<Self> {
        if id.is_empty() {
            return Err(Failure::usage("the id is empty"));
        }
        match client.tasks().get(&TaskId::from(id)).await {
            Err(error) if error.code == ErrorCode::TaskNotFound => {}
            task => return Ok(Self::Task(task?)),
        }
        let session = async { client.sessions().get(&id.parse()?).await?.snapshot().await };
        session.await.map(|snapshot| Self::Session(snapshot.into())).map_err(|error| match error.code {
            ErrorCode::SessionNotFound | ErrorCode::InvalidSessionId => {
                let code = if looks_minted(id) { ErrorCode::TaskNotFound } else { ErrorCode::SessionNotFound };
                Failure::new(code, format!("there is no session or task {id:.140}"))
            }
            _ => error.into(),
        })
    }
}

/// The task that runs or is about to, else the one that pauses the session.
pub(crate) fn task_to_cancel(session: &SessionSnapshot) -> Option<&TaskId> {
    // While the agent starts, the task that it is starting for is still first in the queue.
    let next = session.pause.as_ref().map_or(session.queued.first(), |pause| pause.blocked_by_task_id.as_ref());
    session.active_task_id.as_ref().or(next)
}

fn looks_minted(id: &str) -> bool {
    id.strip_prefix('t').is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
