//! Lets a stop overtake the work that a new host would take up.

use std::{path::Path, time::Duration};

use supermux_environment::Lock;
use tokio::sync::watch;

use crate::{
    coordinator::RemoteHost,
    error::Result,
    state_dir::{STOP_LOCK, StateDir},
};

/// A caller that hangs must not hold up all work for ever.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Says that its holder is about to stop some work. A host that opens the state directory meanwhile
/// allows nothing and begins no task until the notice is dropped, or for 30 seconds at most.
///
/// Give it before [`Client::connect`](crate::Client::connect) if you connect in order to cancel. A
/// client that is connected already gives it by itself, in case that the host has died since.
#[derive(Debug)]
pub struct StopNotice {
    _held: Held,
}

#[derive(Debug)]
#[expect(dead_code, reason = "it acts by being dropped")]
enum Held {
    Lock(Lock),
    /// While there is one, a proxy that is started holds the lock.
    Token(watch::Receiver<()>),
}

impl StopNotice {
    /// Gives notice in that state directory.
    pub fn give(state_dir: impl AsRef<Path>) -> Result<Self> {
        Self::give_in(&StateDir::open(state_dir.as_ref())?)
    }

    /// Gives notice on that machine, with each connection that is made to it meanwhile.
    pub fn give_on(host: &RemoteHost) -> Self {
        Self { _held: Held::Token(host.stops().subscribe()) }
    }

    pub(crate) fn give_in(state: &StateDir) -> Result<Self> {
        Ok(Self { _held: Held::Lock(state.root.share(STOP_LOCK)?) })
    }
}

/// For a host that opens: true until those who have given notice are done.
pub(crate) fn hold(state: &StateDir) -> Result<watch::Receiver<bool>> {
    let (release, held) = watch::channel(state.root.is_shared(STOP_LOCK)?);
    if *held.borrow() {
        let root = state.root.clone();
        tokio::spawn(async move {
            let withdrawn = async {
                while root.is_shared(STOP_LOCK).unwrap_or(false) {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            };
            let _ = tokio::time::timeout(PATIENCE, withdrawn).await;
            release.send_replace(false);
        });
    }
    Ok(held)
}
