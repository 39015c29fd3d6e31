//! JSON-RPC 2.0, one message a line.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use crate::error::{Error, ErrorCode, Result};

pub(super) const HELLO: &str = "hello";
pub(super) const CANCEL: &str = "$/cancel";
pub(super) const MAX_REQUEST_BYTES: usize = 64 << 20;

/// JSON-RPC leaves this number to the application. The code that matters is in `data`.
const APPLICATION_ERROR: i32 = -32000;

#[derive(Deserialize)]
pub(super) struct Request<'a> {
    #[serde(borrow, default)]
    pub(super) id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) method: Cow<'a, str>,
    #[serde(borrow, default)]
    params: Option<&'a RawValue>,
}

impl<'a> Request<'a> {
    pub(super) fn parse(line: &'a str) -> Result<Self> {
        serde_json::from_str(line)
            .map_err(|error| Error::invalid_input(format!("the line is not a JSON-RPC request: {error}")))
    }

    pub(super) fn params(&self) -> &'a RawValue {
        self.params.unwrap_or(RawValue::NULL)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) token: String,
    pub(super) protocol: u32,
}

#[derive(Deserialize)]
pub(super) struct Cancel<'a> {
    #[serde(borrow)]
    pub(super) id: &'a RawValue,
}

#[derive(Deserialize)]
pub(super) struct Response {
    pub(super) id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    data: Error,
}

impl Response {
    pub(super) fn into_result(self) -> Result<Box<RawValue>> {
        match self.error {
            Some(failure) => Err(failure.data),
            None => Ok(self.result.unwrap_or_default()),
        }
    }
}

/// `method` is one of ours, and needs no escaping.
pub(super) fn request(id: u64, method: &str, params: &RawValue) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n")
}

pub(super) fn cancel(id: u64) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "method": CANCEL, "params": {"id": id}}))
}

pub(super) fn response(id: Option<&RawValue>, result: Result<&RawValue, &Error>) -> String {
    let id = id.unwrap_or(RawValue::NULL);
    match result {
        Ok(result) => format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{result}}}\n"),
        Err(error) => {
            let error = json!({"code": APPLICATION_ERROR, "message": error.message, "data": error});
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"error\":{error}}}\n")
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
