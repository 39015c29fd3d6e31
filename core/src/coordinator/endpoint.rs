//! The file that tells clients where a host listens.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use supermux_keeper::ProcessLimits;

use super::CoordinatorInfo;
use crate::{
    error::{Error, ErrorCode, Result},
    state_dir::{ENDPOINT, SOCKET, StateDir},
    types::to_json,
};

#[derive(Serialize, Deserialize)]
pub(super) struct Endpoint {
    #[serde(flatten)]
    pub(super) info: CoordinatorInfo,
    /// For clients in other languages. Ours work it out, and so cannot be sent elsewhere.
    socket: String,
    pub(super) token: String,
    /// Its process's limits, if it gives way to a client that has fewer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) limits: Option<String>,
}

impl Endpoint {
    pub(super) fn publish(
        state: &StateDir,
        info: &CoordinatorInfo,
        token: &SecretString,
        gives_way: bool,
    ) -> Result<()> {
        let socket = Self::socket(state)?.to_string_lossy().into_owned();
        let limits = gives_way.then(|| ProcessLimits::current().to_string());
        let endpoint = Self { info: info.clone(), socket, token: token.expose_secret().to_owned(), limits };
        Ok(state.root.write(ENDPOINT, (to_json(&endpoint) + "\n").as_bytes())?)
    }

    pub(super) fn read(state: &StateDir) -> Result<Option<Self>> {
        let malformed = |_| {
            let message =
                format!("{} is malformed; delete it if no host is running", state.path().join(ENDPOINT).display());
            Error::new(ErrorCode::InvalidConfig, message)
        };
        state.root.read(ENDPOINT)?.map(|bytes| serde_json::from_slice(&bytes).map_err(malformed)).transpose()
    }

    /// Whether a host that this process starts could give every agent all that this one can, and more.
    pub(super) fn is_more_limited(&self) -> bool {
        self.limits.as_deref().map(ProcessLimits::parse).is_some_and(|its| {
            let ours = ProcessLimits::current();
            !ours.beyond(&its).is_empty() && its.beyond(&ours).is_empty()
        })
    }

    pub(super) fn socket(state: &StateDir) -> Result<PathBuf> {
        Ok(state.root.socket_path(SOCKET)?)
    }
}
