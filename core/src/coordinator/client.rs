//! The client of a host in another process.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    pin::Pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::value::RawValue;
use tokio::task::JoinSet;

use super::{
    CoordinatorInfo, RemoteHost, TRUST,
    connection::Connection,
    discovery::{Discovery, WhenAbsent},
    link::Link,
    target::Target,
    wire::STOPPED,
};
use crate::{
    api::{Answered, Api, Transport},
    error::{Error, ErrorCode, Result},
    methods::{AdoptSession, CloseHost, CreateSession, ForkSession, GetOrCreateSession, Method, RunSession},
    model::CloseMode,
    state_dir::default_state_dir,
    stop_notice::StopNotice,
    types::lock,
};

/// A call that outlives this many hosts in quick succession may be what kills them.
const MAX_ATTEMPTS: usize = 100;
const QUICK: Duration = Duration::from_secs(15);
/// An older host would create these sessions without the protection that this version promises.
const CREATING: &[&str] =
    &[CreateSession::NAME, GetOrCreateSession::NAME, RunSession::NAME, AdoptSession::NAME, ForkSession::NAME];

/// A connection to the host of a state directory; see [`Api`] for what it can be asked.
///
/// When the host dies, calls and subscriptions go on with the next one, and nothing is done twice.
/// After a deliberate stop they fail instead. Dropping the client and its handles cancels no work.
#[derive(Clone)]
pub struct Client {
    api: Api,
    remote: Arc<Remote>,
}

impl Client {
    /// Connects, and starts a coordinator with the `supermux` on `PATH` whenever none runs.
    pub async fn connect(state_dir: impl AsRef<Path>) -> Result<Self> {
        Self::connect_with(state_dir, "supermux").await
    }

    /// [`Client::connect`] to the sessions that the `supermux` command sees: those of [`default_state_dir`].
    pub async fn connect_default() -> Result<Self> {
        Self::connect(default_state_dir()?).await
    }

    /// [`Client::connect`] with the path of the `supermux` program.
    pub async fn connect_with(state_dir: impl AsRef<Path>, program: impl Into<PathBuf>) -> Result<Self> {
        Self::require(Target::Local(Discovery::open(state_dir.as_ref(), WhenAbsent::Start, program.into())?)).await
    }

    /// Connects to the sessions of another machine, and starts a coordinator there whenever none runs.
    ///
    /// A dropped line is reconnected. Paths are that machine's, and this process's environment stays here.
    pub async fn connect_remote(host: RemoteHost) -> Result<Self> {
        Self::require(Target::Remote(host, WhenAbsent::Start)).await
    }

    /// [`Client::connect_remote`] with a choice of what to do where no host serves.
    pub async fn find_remote(host: RemoteHost, when_absent: WhenAbsent) -> Result<Option<Self>> {
        Self::open(Target::Remote(host, when_absent)).await
    }

    /// Connects if a host is serving, and never starts one.
    pub async fn find(state_dir: impl AsRef<Path>) -> Result<Option<Self>> {
        Self::open_existing(state_dir.as_ref(), WhenAbsent::GiveUp).await
    }

    /// [`Client::find`] in order to stop the host. If that has just died, this keeps it from coming back by itself.
    pub async fn find_to_stop(state_dir: impl AsRef<Path>) -> Result<Option<Self>> {
        Self::open_existing(state_dir.as_ref(), WhenAbsent::KeepAway).await
    }

    async fn open_existing(path: &Path, when_absent: WhenAbsent) -> Result<Option<Self>> {
        match Discovery::is_in_vain(path, when_absent) {
            true => Ok(None),
            false => Self::open(Target::Local(Discovery::open(path, when_absent, PathBuf::new())?)).await,
        }
    }

    /// Connects in order to shut sessions down. Where no host runs, this process stands in for one
    /// until the client is dropped, also for a program that embeds supermux. It can then read and
    /// shut down, and nothing else.
    pub async fn for_shutdown(state_dir: impl AsRef<Path>) -> Result<Self> {
        Self::require(Target::Local(Discovery::open(state_dir.as_ref(), WhenAbsent::StandIn, PathBuf::new())?)).await
    }

    async fn require(target: Target) -> Result<Self> {
        Self::open(target).await?.ok_or_else(|| lost("no coordinator is running"))
    }

    async fn open(target: Target) -> Result<Option<Self>> {
        let Some(link) = target.connect().await? else { return Ok(None) };
        let connection = Mutex::new(connection_on(link, &target));
        let remote = Arc::new(Remote { target, connection, turn: <_>::default() });
        Ok(Some(Self { api: Api::remote(Arc::new(remote.clone())), remote }))
    }

    /// False from the end of a connection until a call has made the next.
    pub fn is_connected(&self) -> bool {
        !self.remote.connection().has_ended()
    }

    /// The process that it was last connected to.
    pub async fn coordinator(&self) -> CoordinatorInfo {
        self.remote.connection().info.clone()
    }

    /// Closes the host's core as [`Core::close`](crate::Core::close) does, and waits until the host
    /// has stopped serving. With [`CloseMode::Detach`] the agents keep running.
    pub async fn close_host(&self, mode: CloseMode) -> Result<()> {
        self.api.call(CloseHost { mode }).await?;
        self.remote.connection().ended().await;
        Ok(())
    }
}

impl Deref for Client {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.remote.target {
            Target::Local(discovery) => {
                formatter.debug_struct("Client").field("state_dir", &discovery.state.path()).finish()
            }
            Target::Remote(host, _) => formatter.debug_struct("Client").field("host", &host.name()).finish(),
        }
    }
}

struct Remote {
    target: Target,
    connection: Mutex<Arc<Connection>>,
    /// Held while reconnecting. It has the last failure to do so, which all share who were waiting by then.
    turn: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

fn connection_on(link: Link, target: &Target) -> Arc<Connection> {
    let mut connection = Connection::new(link);
    if let Some(stops) = target.remote_host().map(|host| host.stops().clone()) {
        connection.notify_when(async move { stops.closed().await }, STOPPED);
    }
    Arc::new(connection)
}

impl Remote {
    fn connection(&self) -> Arc<Connection> {
        lock(&self.connection).clone()
    }

    async fn live_connection(self: &Arc<Self>) -> Result<Arc<Connection>> {
        let connection = self.connection();
        if !connection.has_ended() {
            return Ok(connection);
        }
        // In a task of its own: a call that its caller sets aside must not keep the turn from all others.
        let mut task = JoinSet::new();
        task.spawn(self.clone().reconnect());
        task.join_next().await.and_then(Result::ok).ok_or_else(|| lost("reconnecting was cut short"))?
    }

    async fn reconnect(self: Arc<Self>) -> Result<Arc<Connection>> {
        let asked_at = Instant::now();
        let mut failure = self.turn.lock().await;
        let last = self.connection();
        if last.has_ended() {
            if let Some((_, error)) = failure.as_ref().filter(|(failed_at, _)| *failed_at > asked_at) {
                return Err(error.clone());
            }
            let link = self.target.reconnect(&last.info.store_id).await;
            let link = link.inspect_err(|error| *failure = Some((Instant::now(), error.clone())))?;
            *lock(&self.connection) = connection_on(link, &self.target);
        }
        Ok(self.connection())
    }
}

impl Transport for Arc<Remote> {
    fn give_stop_notice(&self) -> Result<StopNotice> {
        self.target.give_stop_notice()
    }

    fn remote_host(&self) -> Option<&RemoteHost> {
        self.target.remote_host()
    }

    fn call<'a>(
        &'a self,
        method: &'static str,
        params: Box<RawValue>,
    ) -> Pin<Box<dyn Future<Output = Answered> + Send + 'a>> {
        Box::pin(async move {
            let (mut losses, mut repeated) = (0, false);
            while losses < MAX_ATTEMPTS {
                let sent_at = Instant::now();
                let result = match self.live_connection().await {
                    Ok(connection) if !connection.info.has(TRUST) && CREATING.contains(&method) => {
                        Some(Err(outdated()))
                    }
                    Ok(connection) => connection.call(method, &params).await,
                    Err(error) => Some(Err(error)),
                };
                if let Some(result) = result {
                    return Answered { result, repeated };
                }
                (losses, repeated) = (if sent_at.elapsed() < QUICK { losses + 1 } else { 0 }, true);
            }
            Answered { result: Err(lost("the coordinator keeps dying")), repeated: true }
        })
    }
}

fn outdated() -> Error {
    let message = "the running host is of an older version, which trusts every repository; run `supermux \
                   coordinator stop`, which leaves its agents running, and try again";
    Error::new(ErrorCode::CoordinatorIncompatible, message)
}

fn lost(message: &str) -> Error {
    Error::new(ErrorCode::CoordinatorUnavailable, message)
}
