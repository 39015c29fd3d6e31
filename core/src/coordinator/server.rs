//! Serves a core to clients.

use std::{path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, future::OptionFuture};
use tokio::{
    io::AsyncWriteExt,
    net::UnixStream,
    sync::{Notify, mpsc},
    task::{JoinHandle, JoinSet},
};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{
    CoordinatorInfo, PROTOCOL,
    calls::{Calls, Interest},
    endpoint::Endpoint,
    watchdog::Watchdog,
    wire::{self, HELLO, Hello, MAX_REQUEST_BYTES, Request},
};
use crate::{
    core::{Core, CoreBuilder, Role},
    error::{Error, ErrorCode, Result},
    methods,
    methods::Backend,
    model::CloseMode,
    session::Life,
    socket::{Listener, is_token},
    state_dir::{ENDPOINT, Owner, SOCKET, StateDir},
};

const MAX_HELLO_BYTES: usize = 4096;
const HELLO_TIMEOUT: Duration = Duration::from_secs(15);
/// After a close, how long clients have to fetch the results that it brought about.
const DRAIN: Duration = Duration::from_secs(1);

impl Core {
    /// Serves this core to [`Client`](super::Client)s and the `supermux` command until it is closed
    /// or dropped. They can do all that this program can, and can close the core.
    pub fn serve(&self) -> Result<CoordinatorInfo> {
        let server = Server::new(self.backend.clone());
        let (listener, info) = (server.listen()?, server.info.clone());
        self.backend.spawn(server.run(listener));
        Ok(info)
    }
}

/// The host that the `supermux` command starts: a core that does nothing but serve.
#[derive(Debug)]
pub struct Coordinator {
    core: Core,
    info: CoordinatorInfo,
    server: JoinHandle<JoinSet<()>>,
    idle_exit: Option<Duration>,
    replaced: Option<Arc<Notify>>,
    watchdog: Option<Watchdog>,
}

impl Coordinator {
    /// Opens the core and serves it. It refuses the state directory of a program that embeds
    /// supermux, whose agents it may not have.
    pub async fn start(core: CoreBuilder) -> Result<Self> {
        Self::open(core, None, None).await
    }

    /// The same in place of one that a client started, whose clients go on with this one. It is for a service.
    pub async fn take_over(core: CoreBuilder) -> Result<Self> {
        let _starting = super::discovery::displace(&StateDir::open(core.state_dir())?).await?;
        Self::start(core).await
    }

    /// The same for one that a client started, and that any client can start again. [`Coordinator::run`]
    /// also returns when a client under fewer process limits is about to do so.
    ///
    /// With the path of the `supermux` command as `restart_with`, it comes back by itself if it dies with work open.
    pub async fn start_on_demand(core: CoreBuilder, restart_with: Option<&Path>) -> Result<Self> {
        Self::open(core, Some(Arc::default()), restart_with).await
    }

    async fn open(core: CoreBuilder, replaced: Option<Arc<Notify>>, restart_with: Option<&Path>) -> Result<Self> {
        // A notification may be due when no keeper is left.
        let notifies = core.notifies();
        let core = core.open_as(Role::Host(Owner::Cli)).await?;
        let server = Server { replaced: replaced.clone(), ..Server::new(core.backend.clone()) };
        // Before the endpoint names this coordinator, for that sends the last one's watchdog away.
        let watch =
            |program| Watchdog::start(program, &core.backend.launcher.state, &server.info.instance_id, notifies);
        let watchdog =
            restart_with.map(watch).and_then(|started| started.inspect_err(|error| tracing::warn!(%error)).ok());
        let (listener, info) = (server.listen()?, server.info.clone());
        Ok(Self { server: core.backend.spawn(server.run(listener)), core, info, idle_exit: None, replaced, watchdog })
    }

    /// Makes [`Coordinator::run`] also return once nothing has needed it for that long: no client, no
    /// login, no running agent, no deadline, no parked task and no notification to deliver. The next client starts another.
    #[must_use]
    pub fn exit_when_idle(self, time: Duration) -> Self {
        Self { idle_exit: Some(time), ..self }
    }

    /// What clients are told of it.
    pub fn info(&self) -> &CoordinatorInfo {
        &self.info
    }

    /// Serves until a client closes the core, or `stop` comes, which leaves the agents running.
    /// Exit when it returns: that is what the client waits for.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let unneeded = self.core.backend.engine.unneeded_for(self.idle_exit.unwrap_or_default());
        let is_idle = tokio::select! {
            () = unneeded, if self.idle_exit.is_some() => true,
            // The watchdog stays, in case that the successor never comes.
            Some(()) = OptionFuture::from(self.replaced.as_deref().map(Notify::notified)) => return Ok(()),
            Some(never) = OptionFuture::from(self.watchdog.as_mut().map(Watchdog::keep_alive)) => match never {},
            () = self.core.closed() => false,
            () = stop => self.core.close(CloseMode::Detach).await.map(|()| false)?,
        };
        if self.core.backend.was_dropped() {
            return Err(Error::new(ErrorCode::StateUnsafe, "the state directory or its lock was deleted"));
        }
        OptionFuture::from(self.watchdog.map(Watchdog::dismiss)).await;
        // Not a close: a client that comes just now is to take it for a crash, and start another.
        if is_idle {
            return Ok(());
        }
        if let Ok(mut connections) = self.server.await {
            connections.detach_all();
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(super) struct Server {
    backend: Arc<Backend>,
    info: CoordinatorInfo,
    /// Present if it gives way to another.
    replaced: Option<Arc<Notify>>,
}

impl Server {
    pub(super) fn new(backend: Arc<Backend>) -> Self {
        Self { info: CoordinatorInfo::of_this_process(&backend.store_id), backend, replaced: None }
    }

    pub(super) fn token(&self) -> secrecy::SecretString {
        self.backend.launcher.secrets.coordinator_token()
    }

    fn listen(&self) -> Result<Listener> {
        let launcher = &self.backend.launcher;
        if self.backend.engine.life() != Life::Open {
            return Err(crate::store::closed());
        }
        let listener = Listener::open(&launcher.state, SOCKET, &self.backend.tenancy)?;
        self.publish().map(|()| listener)
    }

    fn publish(&self) -> Result<()> {
        Endpoint::publish(&self.backend.launcher.state, &self.info, &self.token(), self.replaced.is_some())
    }

    /// A close removes the endpoint on purpose, and only once the host is no longer open.
    fn publish_again_if_deleted(&self) {
        let is_missing = matches!(Endpoint::read(&self.backend.launcher.state), Ok(None));
        if is_missing && self.backend.engine.life() == Life::Open {
            let _ =
                self.publish().inspect_err(|error| tracing::warn!(%error, "the endpoint could not be written again"));
        }
    }

    /// Returns the connections that are still open.
    async fn run(self, mut listener: Listener) -> JoinSet<()> {
        let mut deletions = self.backend.tenancy.deletions_of(self.backend.launcher.state.path().join(ENDPOINT));
        let (interest, mut interested) = mpsc::channel(1);
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = self.backend.engine.closed() => break,
                Some(_) = connections.join_next() => {}
                Ok(()) = deletions.changed() => self.publish_again_if_deleted(),
                stream = listener.accept() => drop(connections.spawn(self.clone().attend(stream, interest.clone()))),
            }
        }
        drop((listener, interest));
        let _ = tokio::time::timeout(DRAIN, interested.recv()).await;
        connections
    }

    /// Serves one connection, until it ends or has closed the core.
    pub(super) async fn attend_alone(self, stream: UnixStream) {
        let (interest, mut interested) = mpsc::channel(1);
        tokio::select! {
            () = self.attend(stream, interest) => {}
            _ = interested.recv() => {}
        }
    }

    async fn attend(self, stream: UnixStream, interest: Interest) {
        let _claim = self.backend.engine.claim();
        let (reader, mut writer) = stream.into_split();
        let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_HELLO_BYTES));
        let Ok(Some(hello)) = tokio::time::timeout(HELLO_TIMEOUT, lines.next()).await else { return };
        // A client that came too late for this host is to find the next.
        if !self.backend.engine.stays_open().await {
            return;
        }
        let unreadable = |_| Error::invalid_input("the first request must be one line of UTF-8, of at most 4 KiB");
        let (id, greeting) = match hello.as_deref().map_err(unreadable).and_then(Request::parse) {
            Ok(request) => (request.id, self.greet(&request)),
            Err(error) => (None, Err(error)),
        };
        // A login would end with this process.
        if let Some(replaced) = &self.replaced
            && greeting.as_ref().is_ok_and(|hello| hello.give_way)
            && !self.backend.logins.any_running()
        {
            return replaced.notify_one();
        }
        let is_remote = greeting.as_ref().is_ok_and(|hello| hello.remote);
        let greeting = greeting.and_then(|_| methods::encode(&self.info));
        if writer.write_all(wire::response(id, greeting.as_deref()).as_bytes()).await.is_ok() && greeting.is_ok() {
            *lines.decoder_mut() = LinesCodec::new_with_max_length(MAX_REQUEST_BYTES);
            let _ = Calls::new(self.backend, is_remote).serve(lines, writer, Some(interest)).await;
        }
    }

    fn greet(&self, request: &Request<'_>) -> Result<Hello> {
        let hello = serde_json::from_str::<Hello>(request.params().get()).ok().filter(|_| request.method == HELLO);
        let token = self.token();
        let Some(hello) = hello.filter(|hello| is_token(&hello.token, &token)) else {
            let message = "the first call must be `hello`, with the token of coordinator.json and a protocol version";
            return Err(Error::new(ErrorCode::CoordinatorAuthFailed, message));
        };
        if hello.protocol != PROTOCOL {
            return Err(wire::incompatible(PROTOCOL, hello.protocol));
        }
        Ok(hello)
    }
}
