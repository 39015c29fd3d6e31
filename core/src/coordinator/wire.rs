//! JSON-RPC 2.0, one message a line.

use std::{borrow::Cow, fmt::Display, num::NonZeroU64, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{CoordinatorInfo, PROTOCOL, WhenAbsent};
use crate::error::{Error, ErrorCode, Result};

pub(crate) const HELLO: &str = "hello";
pub(crate) const CANCEL: &str = "$/cancel";
/// Withdraws the `stopping` of a [`ProxyHello`].
pub(super) const STOPPED: &str = "$/stopped";
pub(super) const MAX_REQUEST_BYTES: usize = 64 << 20;

pub(super) const RESPONSE_START: &str = r#"{"jsonrpc":"2.0","id":"#;
const RESPONSE_END: &str = "}\n";

/// JSON-RPC leaves this number to the application. The code that matters is in `data`.
const APPLICATION_ERROR: i32 = -32000;

#[derive(Deserialize)]
pub(crate) struct Request<'a> {
    #[serde(borrow, default)]
    pub(crate) id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) method: Cow<'a, str>,
    #[serde(borrow, default)]
    params: Option<&'a RawValue>,
}

impl<'a> Request<'a> {
    pub(crate) fn parse(line: &'a str) -> Result<Self> {
        serde_json::from_str(line)
            .map_err(|error| Error::invalid_input(format!("the line is not a JSON-RPC request: {error}")))
    }

    pub(crate) fn params(&self) -> &'a RawValue {
        self.params.unwrap_or(RawValue::NULL)
    }
}

/// The first call on every connection.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Hello {
    /// The one in `coordinator.json`.
    pub(super) token: String,
    /// The version that the client speaks: 1.
    pub(super) protocol: u32,
    /// Asks a coordinator to exit, because the client will start one under fewer limits.
    #[serde(default, rename = "giveWay")]
    pub(super) give_way: bool,
    /// The client is behind a line that may drop. A merge's check then outlives the connection, for a repeat to take up.
    #[serde(default)]
    pub(super) remote: bool,
}

impl Hello {
    pub(super) fn new(token: String) -> Self {
        Self { token, protocol: PROTOCOL, give_way: false, remote: false }
    }
}

/// The first call to a proxy. It needs no token: whoever can run the proxy can read that.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProxyHello {
    pub(super) protocol: u32,
    pub(super) when_absent: Option<WhenAbsent>,
    pub(super) state_dir: Option<PathBuf>,
    /// Of the connection that this one replaces.
    pub(super) store_id: Option<String>,
    pub(super) heartbeat_ms: Option<NonZeroU64>,
    /// The proxy is to give a [`StopNotice`](crate::StopNotice).
    #[serde(default)]
    pub(super) stopping: bool,
}

/// The proxy's answer, which is `null` if no host runs and none was to be started.
#[derive(Serialize, Deserialize)]
pub(super) struct ProxyGreeting {
    #[serde(flatten)]
    pub(super) info: CoordinatorInfo,
    #[serde(flatten)]
    pub(super) folders: Folders,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Folders {
    pub(super) home: PathBuf,
    pub(super) state_dir: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Cancel<'a> {
    #[serde(borrow)]
    pub(super) id: &'a RawValue,
}

pub(crate) struct Response {
    pub(super) id: Option<u64>,
    /// As JSON.
    pub(super) result: Result<String>,
}

impl Response {
    pub(super) fn from_bytes(line: Vec<u8>) -> Option<Self> {
        Self::parse(String::from_utf8(line).ok()?)
    }

    pub(crate) fn parse(mut line: String) -> Option<Self> {
        // A result can be megabytes, so where the line is laid out like ours it is cut out unread.
        if let Some((id, length)) = id_and_result_length(&line) {
            line.truncate(line.len() - RESPONSE_END.len());
            line.drain(..line.len() - length);
            return Some(Self { id: Some(id), result: Ok(line) });
        }
        let AnyResponse { id, result, error } = serde_json::from_str(&line).ok()?;
        let result = result.unwrap_or(RawValue::NULL).get().to_owned();
        Some(Self { id, result: error.map_or(Ok(result), |failure| Err(failure.data)) })
    }
}

fn id_and_result_length(line: &str) -> Option<(u64, usize)> {
    let (id, rest) = line.strip_prefix(RESPONSE_START)?.strip_suffix(RESPONSE_END)?.split_once(',')?;
    Some((id.parse().ok()?, rest.strip_prefix("\"result\":")?.len()))
}

#[derive(Deserialize)]
struct AnyResponse<'a> {
    id: Option<u64>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    data: Error,
}

/// `method` is one of ours, and needs no escaping.
pub(super) fn request(id: impl Display, method: &str, params: &RawValue) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n")
}

pub(super) fn notification(method: &str) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "method": method}))
}

pub(super) fn cancel(id: u64) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "method": CANCEL, "params": {"id": id}}))
}

pub(crate) fn response(id: Option<&RawValue>, result: Result<&RawValue, &Error>) -> String {
    let id = id.unwrap_or(RawValue::NULL);
    match result {
        Ok(result) => format!("{RESPONSE_START}{id},\"result\":{result}{RESPONSE_END}"),
        Err(error) => {
            let error = json!({"code": APPLICATION_ERROR, "message": error.message, "data": error});
            format!("{RESPONSE_START}{id},\"error\":{error}{RESPONSE_END}")
        }
    }
}

pub(super) fn oversized() -> Error {
    Error::invalid_input("a request must be one line of UTF-8, of at most 64 MiB")
}

pub(super) fn incompatible(host: u32, client: u32) -> Error {
    let message = format!(
        "the coordinator speaks protocol {host} and this client {client}; \
         stop it with the supermux that started it, which leaves the agents running"
    );
    Error::new(ErrorCode::CoordinatorIncompatible, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_reads_the_same_in_any_layout_and_a_cut_one_not_at_all() {
        let ours = response(Some(&RawValue::from_string("7".into()).unwrap()), Ok(RawValue::TRUE));
        for line in [&ours, "{\"result\": true, \"id\": 7}\r\n"] {
            let Response { id, result } = Response::parse(line.to_owned()).unwrap();
            assert_eq!((id, result), (Some(7), Ok("true".into())));
        }
        assert!((0..ours.trim_end().len()).all(|length| Response::parse(ours[..length].to_owned()).is_none()));
    }
}
