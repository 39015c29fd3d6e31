//! Idempotency keys.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{
    error::{Error, Result},
    id::SessionId,
    session::Key,
};

const MAX_KEY_BYTES: usize = 256;

/// Binds a key to a method and its input, which must hold neither the key nor an environment.
pub(super) fn bind(name: Option<String>, method: &str, input: &impl Serialize) -> Result<Option<Key>> {
    let Some(name) = name else { return Ok(None) };
    if name.is_empty() || name.len() > MAX_KEY_BYTES {
        return Err(Error::invalid_input(format!("a key has 1 to {MAX_KEY_BYTES} bytes")));
    }
    let digest = Sha256::new().chain_update(method).chain_update(super::encode(input)?.get()).finalize();
    Ok(Some(Key { name, digest: hex::encode(digest) }))
}

/// Keys are stored with their session, so a repeated creation must come to the same id.
pub(super) fn session_id(chosen: Option<SessionId>, key: Option<&Key>) -> Result<SessionId> {
    match (chosen, key) {
        (Some(id), _) => Ok(id),
        (None, Some(key)) => format!("s{}", hex::encode(&Sha256::digest(&key.name)[..8])).parse(),
        (None, None) => Ok(SessionId::random()),
    }
}
