//! The file that tells a bridge what to be, and so keeps secrets out of its arguments.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

/// What `<program> __core-bridge FILE` does. `FILE` holds it as JSON, with mode 0600.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ticket {
    /// Be the agent's way to one of the host's own MCP servers.
    Host {
        /// Where this host, and every later one, listens.
        socket: PathBuf,
        /// The session whose agent starts the bridge.
        session: String,
        /// The server's name.
        server: String,
        /// Proves that this session may use this server.
        token: String,
        /// For each [`DELIVERY_MARK`](crate::DELIVERY_MARK) that the bridge passes on to the agent, it creates a
        /// file of that name in this folder. So a host that died just then still learns what the agent has got.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        deliveries: Option<PathBuf>,
    },
    /// Become an external MCP server.
    Exec {
        /// The program and its arguments.
        command: Vec<String>,
        /// Added to the environment that the agent gave the bridge.
        variables: BTreeMap<String, String>,
        /// The bridge stays, and writes the cause to this file if the server ends before its first output.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure_file: Option<PathBuf>,
    },
    /// Relay to an MCP server over HTTP.
    Remote(Remote),
}

/// The variables that name further roots of trust.
pub const ROOT_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

/// A remote server, and how to reach it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remote {
    /// An `http` or `https` URL.
    pub url: String,
    /// Sent with every request.
    pub headers: BTreeMap<String, String>,
    /// The session's variables for proxies and roots of trust. An agent may not pass them on.
    pub variables: BTreeMap<String, String>,
    /// If the server does not take the agent's `initialize`, the bridge writes the cause to this file.
    pub failure_file: Option<PathBuf>,
}

impl Ticket {
    pub(crate) fn read(path: &Path) -> io::Result<Self> {
        // Without NONBLOCK, opening a FIFO would wait for ever.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o077 != 0
        {
            return Err(io::Error::other("it must be a file of this user's with mode 0600"));
        }
        // The parser's own message may quote a secret.
        serde_json::from_reader(io::BufReader::new(file)).map_err(|error| {
            io::Error::other(format!("it is malformed at line {}, column {}", error.line(), error.column()))
        })
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host { socket, session, server, token: _, deliveries: _ } => formatter
                .debug_struct("Host")
                .field("socket", socket)
                .field("session", session)
                .field("server", server)
                .finish_non_exhaustive(),
            Self::Remote(remote) => {
                formatter.debug_struct("Remote").field("headers", &remote.headers.keys()).finish_non_exhaustive()
            }
            Self::Exec { command, variables, .. } => formatter
                .debug_struct("Exec")
                .field("program", &command.first())
                .field("variables", &variables.keys())
                .finish_non_exhaustive(),
        }
    }
}
