//! Finds the host of a state directory, or starts one.
//!
//! Only the state directory's lock says whether a host lives. One that holds it and does not answer
//! is waited for, and never replaced.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use supermux_environment::Lock;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::UnixStream,
    process::Command,
};

use super::{
    PROTOCOL,
    endpoint::Endpoint,
    link::Link,
    login_path,
    server::Server,
    wire::{self, Hello},
};
use crate::{
    core::{Core, Role},
    error::{Error, ErrorCode, Result},
    state_dir::{Owner, START_LOCK, StateDir},
};

const DEADLINE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(10);

pub(super) struct Discovery {
    pub(super) state: StateDir,
    when_absent: WhenAbsent,
    /// The `supermux` that a coordinator is started with.
    program: PathBuf,
    /// The client is on another machine, and this process has the short `PATH` of a command that ssh runs.
    pub(super) is_for_proxy: bool,
}

/// What a client does where no host serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum WhenAbsent {
    /// Starts a coordinator.
    Start,
    /// Gives up.
    GiveUp,
    /// Gives up too, and keeps a coordinator that has just died from coming back by itself.
    KeepAway,
    /// Stands in for one, as [`Client::for_shutdown`](super::Client::for_shutdown) does.
    StandIn,
}

enum Attempt {
    Connected(Box<Link>),
    Again,
    /// There is no host, and this client may not start one.
    Absent,
}

/// Runs a coordinator that says on its first line whether it serves.
pub(super) fn serve_command(program: &Path, state: &StateDir) -> std::process::Command {
    let mut command = std::process::Command::new(program);
    command.arg0("supermux").args(["coordinator", "serve", "--on-demand", "--json", "--state-dir"]).arg(state.path());
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

/// Asks a coordinator that a client started to exit as if it had died. No other starts while the lock is held.
pub(super) async fn displace(state: &StateDir) -> Result<Lock> {
    let starting = loop {
        match state.root.try_lock(START_LOCK)? {
            Some(starting) => break starting,
            None => tokio::time::sleep(RETRY).await,
        }
    };
    if let Some(endpoint) = Endpoint::read(state)?
        && let Ok(stream) = UnixStream::connect(Endpoint::socket(state)?).await
    {
        let _ = Link::greet(stream, Hello { give_way: true, ..Hello::new(endpoint.token) }).await;
    }
    Ok(starting)
}

impl Discovery {
    pub(super) fn open(state_dir: &Path, when_absent: WhenAbsent, program: PathBuf) -> Result<Self> {
        Ok(Self { state: StateDir::open(state_dir)?, when_absent, program, is_for_proxy: false })
    }

    /// Whether there can be no host, because its directory is missing and is not to be made.
    pub(super) fn is_in_vain(state_dir: &Path, when_absent: WhenAbsent) -> bool {
        when_absent != WhenAbsent::Start
            && !state_dir.as_os_str().is_empty()
            && matches!(state_dir.try_exists(), Ok(false))
    }

    pub(super) async fn connect(&self) -> Result<Option<Link>> {
        self.within_deadline(async {
            self.replace_limited_host().await?;
            loop {
                match self.attempt().await? {
                    Attempt::Connected(link) => return Ok(Some(*link)),
                    Attempt::Again => tokio::time::sleep(RETRY).await,
                    Attempt::Absent if matches!(self.when_absent, WhenAbsent::GiveUp | WhenAbsent::KeepAway) => {
                        return Ok(None);
                    }
                    Attempt::Absent => return Err(self.state.embedder_refusal()),
                }
            }
        })
        .await
    }

    /// After a crash. A host that this client may not start is given the time to come back.
    pub(super) async fn reconnect(&self) -> Result<Link> {
        self.within_deadline(async {
            loop {
                if Endpoint::read(&self.state)?.is_none() {
                    return Err(crate::store::closed());
                }
                match self.attempt().await? {
                    Attempt::Connected(link) => return Ok(*link),
                    Attempt::Again | Attempt::Absent => tokio::time::sleep(RETRY).await,
                }
            }
        })
        .await
    }

    async fn within_deadline<T>(&self, search: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(DEADLINE, search).await.unwrap_or_else(|_| {
            let message = format!("no host of {} answered within {DEADLINE:?}", self.state.path().display());
            Err(Error::new(ErrorCode::CoordinatorUnavailable, message))
        })
    }

    async fn attempt(&self) -> Result<Attempt> {
        if let Some(endpoint) = Endpoint::read(&self.state)?
            && let Ok(stream) = UnixStream::connect(Endpoint::socket(&self.state)?).await
        {
            if endpoint.info.protocol != PROTOCOL {
                return Err(wire::incompatible(endpoint.info.protocol, PROTOCOL));
            }
            return Ok(Link::greet(stream, Hello { remote: self.is_for_proxy, ..Hello::new(endpoint.token) })
                .await?
                .map_or(Attempt::Again, |link| Attempt::Connected(link.into())));
        }
        let embedders = self.state.owner()? == Some(Owner::Embedder);
        match &self.when_absent {
            // An embedder that is alive need not ever serve, so this waits only for a dying one.
            WhenAbsent::StandIn if embedders => self.stand_in().await,
            _ if embedders => Ok(Attempt::Absent),
            _ if self.state.is_locked()? => Ok(Attempt::Again),
            WhenAbsent::GiveUp => Ok(Attempt::Absent),
            WhenAbsent::KeepAway => match self.state.root.try_lock(START_LOCK)? {
                Some(_starting) if !self.state.is_locked()? => self.state.retract_endpoint().map(|()| Attempt::Absent),
                _ => Ok(Attempt::Again),
            },
            WhenAbsent::StandIn => match self.stand_in().await {
                Err(error) if error.code == ErrorCode::StateLocked => Ok(Attempt::Again),
                attempt => attempt,
            },
            WhenAbsent::Start => self.start().await.map(|()| Attempt::Again),
        }
    }

    /// No process can raise its hard limits, so a coordinator that a confined caller started would
    /// confine everyone's agents. Its other clients take the change for a crash, which costs them nothing.
    async fn replace_limited_host(&self) -> Result<()> {
        if self.when_absent != WhenAbsent::Start {
            return Ok(());
        }
        let (_starting, endpoint) = loop {
            let Some(endpoint) = Endpoint::read(&self.state)?.filter(Endpoint::is_more_limited) else { return Ok(()) };
            match self.state.root.try_lock(START_LOCK)? {
                Some(starting) => break (starting, endpoint),
                None => tokio::time::sleep(RETRY).await,
            }
        };
        let Ok(stream) = UnixStream::connect(Endpoint::socket(&self.state)?).await else { return Ok(()) };
        if !matches!(Link::greet(stream, Hello { give_way: true, ..Hello::new(endpoint.token) }).await, Ok(None)) {
            return Ok(());
        }
        while self.state.is_locked()? && Endpoint::read(&self.state)?.is_some_and(|now| now.info == endpoint.info) {
            tokio::time::sleep(RETRY).await;
        }
        self.spawn().await
    }

    async fn start(&self) -> Result<()> {
        let Some(_starting) = self.state.root.try_lock(START_LOCK)? else { return Ok(()) };
        self.spawn().await
    }

    async fn spawn(&self) -> Result<()> {
        if self.state.is_locked()? {
            return Ok(());
        }
        let program = &self.program;
        let failed = |why: String| Error::new(ErrorCode::StartupFailed, format!("the coordinator {program:?} {why}"));
        // Made absolute, because the coordinator must not keep the caller's directory busy.
        let is_bare = program.parent() == Some(Path::new(""));
        let path = if is_bare { Ok(program.to_owned()) } else { std::path::absolute(program) };
        let path = path.map_err(|error| failed(format!("cannot be found: {error}")))?;
        let mut command = Command::from(serve_command(&path, &self.state));
        if self.is_for_proxy {
            command.env("PATH", login_path::remembered(&self.state).await);
        }
        let spawned = supermux_keeper::spare_this_process(command.as_std_mut()).and_then(|()| command.spawn());
        let mut child = spawned.map_err(|error| failed(format!("cannot be started: {error}")))?;

        // Its first line says that it serves, or why not.
        let mut line = String::new();
        if let Some(stdout) = child.stdout.take() {
            let _ = BufReader::new(stdout).read_line(&mut line).await;
        }
        match serde_json::from_str::<Error>(&line) {
            Ok(error) if error.code != ErrorCode::StateLocked => Err(error),
            _ if !line.is_empty() => Ok(()),
            // One that was killed is tried again, like one that is killed a moment later.
            _ => match child.wait().await.map(|status| status.code()) {
                Ok(Some(code)) => Err(failed(format!("exited with status {code} before it served"))),
                _ => Ok(()),
            },
        }
    }

    /// Opens the core in this process, and talks to it as to any host.
    async fn stand_in(&self) -> Result<Attempt> {
        let core = Core::builder(self.state.path()).open_as(Role::Cleanup).await?;
        let (ours, theirs) =
            UnixStream::pair().map_err(|error| Error::new(ErrorCode::StartupFailed, error.to_string()))?;
        let server = Server::new(core.backend.clone());
        let token = server.token().expose_secret().to_owned();
        let mut serving = tokio::task::JoinSet::new();
        serving.spawn(server.attend_alone(theirs));
        let Some(mut link) = Link::greet(ours, Hello::new(token)).await? else { return Ok(Attempt::Again) };
        link.tasks.spawn(async move {
            serving.join_next().await;
            drop(core);
        });
        Ok(Attempt::Connected(link.into()))
    }
}
