//! An HTTPS request that trusts the same roots, and takes the same proxy, as the Codex CLI would.

use std::{io::Read, time::Duration};

use attohttpc::{Method, RequestBuilder};
use serde_json::Value;

use crate::variables::Variables;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: u64 = 1 << 20;
const ROOT_VARIABLES: [&str; 2] = ["CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"];

/// The response's status, and its body if that is JSON.
pub(crate) fn post_json(url: &str, variables: Variables<'_>, body: &Value) -> Result<(u16, Value), String> {
    // The client's own `post` panics on a bad URL.
    RequestBuilder::try_new(Method::POST, url).map_err(|error| error.to_string())?;
    let client = supermux_environment::https::client(&ROOT_VARIABLES, |name| variables.get(name))?;
    let request = client.post(url).connect_timeout(TIMEOUT / 2).timeout(TIMEOUT);
    let request = request.header("content-type", "application/json").text(body.to_string());
    let response = request.send().map_err(|error| error.to_string())?;
    let (status, mut reply) = (response.status().as_u16(), Vec::new());
    response.take(MAX_REPLY_BYTES).read_to_end(&mut reply).map_err(|error| error.to_string())?;
    Ok((status, serde_json::from_slice(&reply).unwrap_or_default()))
}
