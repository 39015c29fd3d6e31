//! How a command reaches its sessions. Every command is a client of the coordinator, and holds no session itself.
//!
//! [`Context`] connects, and starts a coordinator if none runs. `global` has the options that say which `machine`,
//! state directory and group are meant, `ids` resolves abbreviated ids, and `live` follows a session for a long-lived view.

pub(crate) mod global;
pub(crate) mod ids;
pub(crate) mod live;
pub(crate) mod machine;

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    time::Duration,
};

use futures_util::{TryStreamExt, future::join_all};
use supermux_core::{
    Client, Error, ErrorCode, RemoteHost, Session, SessionFilter, SessionSnapshot, StopNotice, TaskId, WhenAbsent,
};
use tokio::{
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};

use self::{global::Global, machine::Machine};
use crate::{
    failure::{Exit, Failure, Result},
    terminal::{
        interrupt::{self, CancelScope},
        output::Output,
        style,
        waiting::Waiting,
    },
};

/// How long a list of several machines waits for one of them.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a command's handler is given.
pub(crate) struct Context {
    pub(crate) global: Global,
    pub(crate) output: Output,
    pub(crate) cancel_scope: CancelScope,
    /// One, except for the commands that take several.
    pub(crate) machines: Vec<Machine>,
    /// A connection to another machine costs a login, so it is kept.
    kept: RefCell<Option<Client>>,
    /// They say on stderr when a line is down.
    reporters: JoinSet<()>,
    /// Held until the command ends.
    stop_notice: Option<StopNotice>,
}

impl Context {
    pub(crate) fn new(global: Global, cancel_scope: CancelScope) -> Self {
        let (machines, kept, reporters, stop_notice) = Default::default();
        Self { output: Output::new(global.wants_json()), global, cancel_scope, machines, kept, reporters, stop_notice }
    }

    /// Every command that has to do with sessions begins with this.
    pub(crate) fn choose_machines(&mut self) -> Result<()> {
        self.global.check_group()?;
        self.machines = self.global.machines()?;
        if let [machine] = &self.machines[..] {
            let is_named = machine.remote().is_some() || !self.global.host.is_empty();
            self.output.host = is_named.then(|| machine.name().to_owned());
        }
        self.output.state_dir.clone_from(&self.global.state_dir);
        for host in self.machines.iter().filter_map(Machine::remote).filter(|_| !self.output.is_json()) {
            self.reporters.spawn(report_trouble(host.clone()));
        }
        Ok(())
    }

    /// For a full-screen view, which shows that by itself.
    pub(crate) fn stop_reporting_trouble(&mut self) {
        self.reporters.abort_all();
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.machines[0]
    }

    /// The machine, once it can make paths absolute.
    pub(crate) async fn paths(&self) -> Result<&Machine> {
        if self.machine().remote().is_some() {
            self.connect().await?;
        }
        Ok(self.machine())
    }

    /// The one that `option` gave, or else the current one, which another machine does not have.
    pub(crate) async fn directory(&self, given: Option<&Path>, option: &str) -> Result<PathBuf> {
        if let (None, Some(host)) = (given, self.machine().remote()) {
            return Err(Failure::usage(format!("{option} is needed, to name a directory on {}", host.name())));
        }
        Ok(self.paths().await?.absolute(given.unwrap_or(Path::new(".")))?)
    }

    /// Connects to the coordinator. Starts one if none runs, unless `--no-start` was given.
    pub(crate) async fn connect(&self) -> Result<Client> {
        if let Some(client) = self.kept.borrow().clone().filter(Client::is_connected) {
            return Ok(client);
        }
        let _waiting = self.waiting_to_connect();
        let client = self.machine().connect(!self.global.no_start).await?;
        self.kept.replace(self.machine().remote().map(|_| client.clone()));
        Ok(client)
    }

    /// A progress line would overwrite what ssh asks.
    fn waiting_to_connect(&self) -> Waiting {
        match self.machines.iter().any(|machine| machine.remote().is_some()) {
            true => Waiting::silently(),
            false => Waiting::on("the coordinator to start or answer"),
        }
    }

    /// Reads a list from every machine. Those that fail are reported, and decide the exit code.
    pub(crate) async fn gather<T>(
        &mut self,
        read: impl AsyncFn(Client) -> Result<Vec<T>, Error>,
    ) -> Result<(Vec<OnHost<T>>, Exit)> {
        if self.machines.len() == 1 {
            let host = self.output.host.clone();
            let items = read(self.connect().await?).await?;
            return Ok((items.into_iter().map(|item| OnHost { host: host.clone(), item }).collect(), Exit::Done));
        }
        let ask = async |machine: &Machine| {
            let late = || {
                Error::new(ErrorCode::HostUnreachable, format!("{} did not answer within {PATIENCE:?}", machine.name()))
            };
            let list = async { read(machine.connect(!self.global.no_start).await?).await };
            timeout(PATIENCE, list).await.unwrap_or_else(|_| Err(late()))
        };
        let lists = {
            let _waiting = self.waiting_to_connect();
            join_all(self.machines.iter().map(ask)).await
        };
        let (mut all, mut exit) = (Vec::new(), Exit::Done);
        for (machine, list) in self.machines.iter().zip(lists) {
            match list {
                Ok(items) => {
                    all.extend(items.into_iter().map(|item| OnHost { host: Some(machine.name().into()), item }))
                }
                Err(error) => {
                    self.output.host = Some(machine.name().into());
                    exit = exit.and(self.output.report(error.into()));
                    self.output.host = None;
                }
            }
        }
        Ok((all, exit))
    }

    /// Announces that this command will stop work, so that a coordinator that starts now does not resume that work
    /// first.
    pub(crate) fn give_stop_notice(&mut self) {
        self.stop_notice = self.machine().give_stop_notice();
    }

    /// Connects in order to stop work. A broken config file must not prevent that.
    pub(crate) async fn connect_to_stop(&mut self) -> Result<Client> {
        self.give_stop_notice();
        match self.connect().await {
            Err(failure) if failure.is(ErrorCode::InvalidConfig) => {
                self.find(WhenAbsent::StandIn).await?.ok_or(failure)
            }
            connected => connected,
        }
    }

    /// `None` if no host runs.
    pub(crate) async fn find(&self, when_absent: WhenAbsent) -> Result<Option<Client>> {
        let _waiting = self.machine().remote().map(|_| Waiting::silently());
        Ok(self.machine().find(when_absent).await?)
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

/// An entry of a list, with the machine that it is from if `--host` named any.
#[derive(serde::Serialize)]
pub(crate) struct OnHost<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<String>,
    #[serde(flatten)]
    pub(crate) item: T,
}

async fn report_trouble(host: RemoteHost) {
    let mut trouble = host.trouble();
    while trouble.changed().await.is_ok() {
        let Some(words) = trouble.borrow_and_update().clone() else { continue };
        // Ctrl-C ends ssh too, which is no news. Its signal may be seen here a moment later.
        sleep(Duration::from_millis(50)).await;
        if !interrupt::is_interrupted() {
            // A stalled reader of stderr must not stop the reconnecting.
            spawn_blocking(move || Output::new(false).note(style::NOTICE, &words));
        }
    }
}

/// The task that runs or is about to, else the one that pauses the session.
pub(crate) fn task_to_cancel(session: &SessionSnapshot) -> Option<&TaskId> {
    // While the agent starts, the task that it is starting for is still first in the queue.
    let next = session.pause.as_ref().map_or(session.queued.first(), |pause| pause.blocked_by_task_id.as_ref());
    session.active_task_id.as_ref().or(next)
}
