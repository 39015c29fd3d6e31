//! The host that a client or a proxy connects to, on this machine or on another.

use super::{RemoteHost, WhenAbsent, discovery::Discovery, link::Link};
use crate::{error::Result, stop_notice::StopNotice};

pub(super) enum Target {
    Local(Discovery),
    Remote(RemoteHost, WhenAbsent),
}

impl Target {
    /// `None` if no host runs, and none was to be started.
    pub(super) async fn connect(&self) -> Result<Option<Link>> {
        match self {
            Self::Local(discovery) => discovery.connect().await,
            Self::Remote(host, when_absent) => host.connect(*when_absent).await,
        }
    }

    /// In place of a link to that store. It fails if the host was stopped on purpose.
    pub(super) async fn reconnect(&self, store_id: &str) -> Result<Link> {
        match self {
            Self::Local(discovery) => discovery.reconnect().await,
            Self::Remote(host, when_absent) => host.reconnect(*when_absent, store_id).await,
        }
    }

    pub(super) fn give_stop_notice(&self) -> Result<StopNotice> {
        match self {
            Self::Local(discovery) => StopNotice::give_in(&discovery.state),
            Self::Remote(host, _) => Ok(StopNotice::give_on(host)),
        }
    }

    pub(super) fn remote_host(&self) -> Option<&RemoteHost> {
        if let Self::Remote(host, _) = self { Some(host) } else { None }
    }
}
