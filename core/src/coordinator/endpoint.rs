//! The file that tells clients where a host listens.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::CoordinatorInfo;
use crate::{
    error::{Error, ErrorCode, Result},
    state_dir::{ENDPOINT, SOCKET, StateDir},
    store::to_json,
};

#[derive(Serialize, Deserialize)]
pub(super) struct Endpoint {
    #[serde(flatten)]
    pub(super) info: CoordinatorInfo,
    /// For clients in other languages. Ours work it out, and so cannot be sent elsewhere.
    socket: String,
    pub(super) token: String,
}

impl Endpoint {
    pub(super) fn publish(state: &StateDir, info: &CoordinatorInfo, token: &SecretString) -> Result<()> {
        let socket = Self::socket(state)?.to_string_lossy().into_owned();
        let endpoint = Self { info: info.clone(), socket, token: token.expose_secret().to_owned() };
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

    pub(super) fn socket(state: &StateDir) -> Result<PathBuf> {
        Ok(state.root.socket_path(SOCKET)?)
    }
}
