//! A host on another machine, which is reached through the pipes of a command such as `ssh`.
//!
//! `command` makes that command's words, `pipe` runs it, and `failure` explains why it has ended.

mod command;
mod failure;
mod pipe;

use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    PROTOCOL, WhenAbsent,
    link::Link,
    wire::{Folders, ProxyHello},
};
use crate::error::{Error, ErrorCode, Result};

const HEARTBEAT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(600);
/// For one attempt to reconnect. The first connection has no limit but ssh's own, as the user may be typing.
const ATTEMPT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Another machine, and the way to it. Give it to [`Client::connect_remote`](crate::Client::connect_remote).
#[derive(Clone)]
pub struct RemoteHost {
    name: String,
    command: Vec<String>,
    state_dir: Option<PathBuf>,
    heartbeat: Duration,
    patience: Duration,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// Known from the first connection on.
    folders: OnceLock<Folders>,
    trouble: watch::Sender<Option<String>>,
    /// It has a receiver for each stop notice.
    stops: watch::Sender<()>,
}

impl RemoteHost {
    /// Through the user's own `ssh`, or the command in `SUPERMUX_SSH`. `host` is whatever that takes, such as `me@box`.
    pub fn ssh(host: &str) -> Result<Self> {
        Ok(Self::new(host, command::for_host(host)?))
    }

    /// Through any command whose stdin and stdout are those of a `supermux proxy`. Messages call it by its program.
    pub fn command(words: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let words: Vec<String> = words.into_iter().map(Into::into).collect();
        let name = words.first().cloned().ok_or_else(|| Error::invalid_input("the command has no words"))?;
        Ok(Self::new(&name, words))
    }

    fn new(name: &str, command: Vec<String>) -> Self {
        let (name, shared) = (name.to_owned(), Arc::default());
        Self { name, command, state_dir: None, heartbeat: HEARTBEAT, patience: PATIENCE, shared }
    }

    /// Uses that state directory of the other machine, and not its default one.
    #[must_use]
    pub fn state_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { state_dir: Some(path.into()), ..self }
    }

    /// How often each end writes to an idle line: 5 seconds by default. After six silent beats, it counts as dropped.
    #[must_use]
    pub fn heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat: heartbeat.max(Duration::from_millis(1)), ..self }
    }

    /// How long a dropped line is tried again before calls fail: 10 minutes by default.
    #[must_use]
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The absolute form of one of its paths, once it has been connected to. A relative path, or one that begins with
    /// `~`, is below the home directory there.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        Self::below(&self.folders().home, path)
    }

    /// Its state directory, once it has been connected to.
    pub fn found_state_dir(&self) -> PathBuf {
        self.folders().state_dir
    }

    /// Why calls are waiting, for as long as the line is down or slow to come up.
    pub fn trouble(&self) -> watch::Receiver<Option<String>> {
        self.shared.trouble.subscribe()
    }

    pub(super) fn below(home: &Path, path: &Path) -> PathBuf {
        home.join(path.strip_prefix("~").unwrap_or(path)).components().collect()
    }

    pub(super) fn folders(&self) -> Folders {
        self.shared.folders.get().cloned().unwrap_or_default()
    }

    pub(crate) fn stops(&self) -> &watch::Sender<()> {
        &self.shared.stops
    }

    pub(super) async fn connect(&self, when_absent: WhenAbsent) -> Result<Option<Link>> {
        let link = pipe::open(self, &self.hello(when_absent, None)).await;
        self.report(None);
        link
    }

    /// Only a machine that cannot be reached is tried again. A refused login, repeated, could get the user locked out.
    pub(super) async fn reconnect(&self, when_absent: WhenAbsent, store_id: &str) -> Result<Link> {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        self.report(Some(format!("the line to {} has dropped; reconnecting", self.name)));
        let link = loop {
            let attempt = timeout(ATTEMPT, pipe::open(self, &self.hello(when_absent, Some(store_id)))).await;
            match attempt.unwrap_or_else(|_| Err(failure::silent(&self.name))) {
                Err(error) if error.code == ErrorCode::HostUnreachable && began.elapsed() < self.patience => {}
                outcome => break outcome,
            }
            sleep(pause).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        };
        self.report(None);
        link?.ok_or_else(crate::store::closed)
    }

    fn hello(&self, when_absent: WhenAbsent, store_id: Option<&str>) -> ProxyHello {
        ProxyHello {
            protocol: PROTOCOL,
            when_absent: Some(when_absent),
            state_dir: self.state_dir.clone(),
            store_id: store_id.map(str::to_owned),
            heartbeat_ms: NonZeroU64::new(self.heartbeat.as_millis().try_into().unwrap_or(u64::MAX)),
            stopping: !self.shared.stops.is_closed(),
        }
    }

    fn report(&self, trouble: Option<String>) {
        self.shared.trouble.send_if_modified(|last| std::mem::replace(last, trouble) != *last);
    }
}

/// The command may hold a token, so it is left out.
impl std::fmt::Debug for RemoteHost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("RemoteHost").field("name", &self.name).finish_non_exhaustive()
    }
}
