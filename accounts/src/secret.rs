//! Secrets as people paste them, and the files that hold them.

use std::path::Path;

use secrecy::SecretString;
use serde_json::Value;
use supermux_environment::read_text;

use crate::error::{Error, Result};

/// Half of what Linux allows one variable.
const MAX_SECRET_BYTES: usize = 64 << 10;
const BOM: char = '\u{feff}';

pub(crate) fn trimmed(pasted: &str) -> Result<&str> {
    match pasted.trim_start_matches(BOM).trim() {
        "" => Err(Error::invalid_input("the secret is empty")),
        text if text.len() > MAX_SECRET_BYTES => Err(Error::invalid_input("a secret has at most 64 KiB")),
        text => Ok(text),
    }
}

/// A key or token, which goes into an HTTP header.
pub(crate) fn one_word(pasted: &str) -> Result<SecretString> {
    match trimmed(pasted)? {
        word if word.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(word.into()),
        _ => {
            Err(Error::invalid_input("a key is one word of ASCII, and this has a space, a second line or another sign"))
        }
    }
}

/// The claims of a JWT, unverified, or `Null`.
pub(crate) fn claims(token: &str) -> Value {
    supermux_environment::jwt_claims(token).unwrap_or_default()
}

/// When a JWT expires, in Unix milliseconds.
pub(crate) fn expiry(token: &str) -> Option<u64> {
    claims(token)["exp"].as_f64().map(|seconds| (seconds * 1000.0) as u64)
}

/// A JSON file of an agent's, or `Null`.
pub(crate) fn read_json(path: &Path) -> Value {
    read_text(path, 64 << 20).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}
