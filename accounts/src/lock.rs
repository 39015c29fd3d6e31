//! Waiting for an flock.

use std::time::{Duration, Instant};

use supermux_environment::{Lock, PrivateDir};

use crate::error::{Error, ErrorKind, Result};

/// Longer than a refresh may take, which is the longest that a lock is held.
const PATIENCE: Duration = Duration::from_secs(30);

/// Fails with `kind` if the holder does not let go, as a suspended process would not.
pub(crate) fn wait_for(directory: &PrivateDir, name: &str, kind: ErrorKind) -> Result<Lock> {
    let start = Instant::now();
    loop {
        if let Some(lock) = directory.try_lock(name)? {
            return Ok(lock);
        }
        if start.elapsed() > PATIENCE {
            let path = directory.path().join(name);
            return Err(Error::new(kind, format!("another process has held {path:?} for {PATIENCE:?}")));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
