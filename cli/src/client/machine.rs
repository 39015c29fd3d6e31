//! The machine whose sessions a command works on: this one, or one that `--host` names.

use std::path::{self, Path, PathBuf};

use supermux_core::{Client, Error, ErrorCode, RemoteHost, StopNotice, WhenAbsent};

use crate::platform;

/// The name of this machine among several.
pub(crate) const HERE: &str = ".";

#[derive(Clone)]
pub(crate) enum Machine {
    /// With its state directory.
    Here(PathBuf),
    Remote(RemoteHost),
}

impl Machine {
    pub(crate) fn name(&self) -> &str {
        self.remote().map_or(HERE, RemoteHost::name)
    }

    pub(crate) fn remote(&self) -> Option<&RemoteHost> {
        if let Self::Remote(host) = self { Some(host) } else { None }
    }

    /// Connects to its coordinator, and with `may_start` starts one if none runs.
    pub(crate) async fn connect(&self, may_start: bool) -> Result<Client, Error> {
        self.find(if may_start { WhenAbsent::Start } else { WhenAbsent::GiveUp }).await?.ok_or_else(|| {
            let message = match self {
                Self::Here(state) => format!(
                    "no coordinator is running for {}; `supermux coordinator serve` starts one, and so does `supermux ls`",
                    state.display()
                ),
                Self::Remote(host) => format!("no coordinator is running on {}; `supermux ls` starts one", host.name()),
            };
            Error::new(ErrorCode::CoordinatorUnavailable, message)
        })
    }

    pub(crate) async fn find(&self, when_absent: WhenAbsent) -> Result<Option<Client>, Error> {
        match (self, when_absent) {
            (Self::Remote(host), _) => Client::find_remote(host.clone(), when_absent).await,
            (Self::Here(state), WhenAbsent::Start) => {
                let lost = |error| Error::new(ErrorCode::StartupFailed, format!("cannot find this program: {error}"));
                Client::connect_with(state, platform::own_program().map_err(lost)?).await.map(Some)
            }
            (Self::Here(state), WhenAbsent::StandIn) => Client::for_shutdown(state).await.map(Some),
            (Self::Here(state), WhenAbsent::KeepAway) => Client::find_to_stop(state).await,
            (Self::Here(state), _) => Client::find(state).await,
        }
    }

    /// If the notice cannot be written, as on a full disk, the stop is still worth trying.
    pub(crate) fn give_stop_notice(&self) -> Option<StopNotice> {
        match self {
            Self::Here(state) => StopNotice::give(state).ok(),
            Self::Remote(host) => Some(StopNotice::give_on(host)),
        }
    }

    /// Another machine must have been connected to.
    pub(crate) fn state_dir(&self) -> PathBuf {
        match self {
            Self::Here(state) => state.clone(),
            Self::Remote(host) => host.found_state_dir(),
        }
    }

    /// Another machine must have been connected to, since a relative path begins at its home directory.
    pub(crate) fn absolute(&self, path: &Path) -> Result<PathBuf, Error> {
        let failed =
            |error| Error::new(ErrorCode::InvalidWorkdir, format!("the current directory cannot be used: {error}"));
        self.remote().map_or_else(|| path::absolute(path).map_err(failed), |host| Ok(host.absolute(path)))
    }
}
