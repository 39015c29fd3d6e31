//! What a bridge and a host say to each other.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The version of this protocol. Bridges outlive upgrades of their host.
pub const PROTOCOL_VERSION: u32 = 1;

/// The longest line on the socket, with its number and without its line feed.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// The longest message from an agent: it leaves room for any number and a space.
pub(crate) const MAX_MESSAGE_BYTES: usize = MAX_LINE_BYTES - (u64::MAX.ilog10() as usize + 2);

/// The bridge's first line on each connection.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The bridge's [`PROTOCOL_VERSION`].
    pub protocol: u32,
    /// The session, from the ticket.
    pub session: String,
    /// The server's name, from the ticket.
    pub server: String,
    /// The token, from the ticket.
    pub token: String,
    /// Random, one per bridge process. With a request's number it names a call for good.
    pub bridge: String,
    /// The agent's `initialize` was answered on an earlier connection, and is about to be replayed.
    pub resumed: bool,
}

impl fmt::Debug for Hello {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Hello")
            .field("protocol", &self.protocol)
            .field("session", &self.session)
            .field("server", &self.server)
            .field("bridge", &self.bridge)
            .field("resumed", &self.resumed)
            .finish_non_exhaustive()
    }
}

/// The host's first line, in answer to [`Hello`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Welcome {
    /// MCP follows.
    Accepted,
    /// Not now. The bridge keeps trying.
    Retry {
        /// Quoted to the agent if one of its requests expires meanwhile.
        reason: String,
    },
    /// Not ever. The bridge exits with status 1.
    Refused {
        /// Printed on the bridge's stderr.
        reason: String,
    },
}

/// Splits a line from a bridge into its number and its JSON-RPC message.
///
/// Requests count from 1 and keep their number when they are resent. Anything else has 0.
///
/// ```
/// assert_eq!(supermux_bridge::split_line(b"7 {}\n"), Some((7, &b"{}"[..])));
/// assert_eq!(supermux_bridge::split_line(b"{}"), None);
/// ```
pub fn split_line(line: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = line.split_at(line.iter().position(|byte| !byte.is_ascii_digit())?);
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    Some((number, rest.strip_prefix(b" ")?.trim_ascii_end()))
}
