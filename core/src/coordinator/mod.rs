//! A host's API on a private socket, as `docs/protocol.md` describes it, and the client for that.
//!
//! `server` and `calls` are the host's side. A `client` makes its calls on a `connection`, and gets a new `link` for
//! that whenever one ends: from `discovery` on this machine, and from `remote` for another, where `proxy` answers.

mod calls;
mod client;
mod connection;
mod discovery;
mod endpoint;
mod link;
mod login_path;
mod proxy;
mod remote;
mod server;
mod target;
pub(crate) mod watchdog;
pub(crate) mod wire;

use serde::{Deserialize, Serialize};

pub use self::{client::Client, discovery::WhenAbsent, proxy::Proxy, remote::RemoteHost, server::Coordinator};

/// The version of the protocol. It changes only if a client of this one would no longer work.
const PROTOCOL: u32 = 1;
/// Hosts without it know nothing of trust, and have no other feature either.
const TRUST: &str = "trust";
/// What a host can do within its protocol's version, beyond the first release. Each with whether this build has it.
const FEATURES: &[(&str, bool)] = &[
    (TRUST, true),
    ("retries", true),
    ("eventFilters", true),
    ("inlineDefinitions", true),
    ("outputSchemas", cfg!(feature = "output-schemas")),
    ("clientTools", cfg!(feature = "mcp")),
    ("accounts", cfg!(feature = "accounts")),
];

/// The process that serves a state directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CoordinatorInfo {
    /// Its process id.
    pub pid: u32,
    /// Differs after every restart.
    pub instance_id: String,
    /// The version of its protocol.
    pub protocol: u32,
    /// The version of supermux that it runs. The first release gives none of this and the fields below.
    #[serde(default)]
    pub version: String,
    /// What it can do: `trust`, `retries`, `eventFilters`, `inlineDefinitions`, `outputSchemas`, `clientTools`,
    /// `accounts`. Later versions add more.
    #[serde(default)]
    pub features: Vec<String>,
    /// The identity of its store. It holds across restarts and upgrades, and a backup has the same.
    #[serde(default)]
    pub store_id: String,
}

impl CoordinatorInfo {
    fn of_this_process(store_id: &str) -> Self {
        Self {
            pid: std::process::id(),
            instance_id: uuid::Uuid::new_v4().to_string(),
            protocol: PROTOCOL,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            features: FEATURES.iter().filter(|(_, is_built)| *is_built).map(|(name, _)| (*name).to_owned()).collect(),
            store_id: store_id.to_owned(),
        }
    }

    /// Whether it has that one of the [`features`](Self::features).
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|own| own == feature)
    }
}
