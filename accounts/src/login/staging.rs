//! The throwaway directory of one login.

use std::fs;

use supermux_environment::{Lock, PrivateDir};

use crate::{
    error::{Error, ErrorKind, Result},
    lock, random_hex,
    registry::Registry,
};

const LOCK: &str = "lock";

/// It is removed when it is dropped, or by the next sweep if its owner was killed.
pub(super) struct Staging {
    pending: PrivateDir,
    name: String,
    _lock: Lock,
    pub(super) scratch: PrivateDir,
    /// Where the agent saves its login.
    pub(super) home: PrivateDir,
}

impl Staging {
    pub(super) fn create(registry: &Registry) -> Result<Self> {
        let (pending, name) = (registry.directory.child("pending")?, random_hex(16)?);
        // Held until the new directory has its own lock, so that no sweep takes it for abandoned.
        let _sweeping = sweep(registry, &pending)?;
        let scratch = pending.child(&name)?;
        let lock = lock::wait_for(&scratch, LOCK, ErrorKind::StorageFailed)?;
        Ok(Self { home: scratch.child("home")?, pending, name, _lock: lock, scratch })
    }

    /// Makes the home an entry of `homes`.
    pub(super) fn keep_home(&self, homes: &PrivateDir, name: &str) -> Result<()> {
        require_no_home(homes, name)?;
        let target = homes.path().join(name);
        fs::rename(self.home.path(), &target)
            .and_then(|()| fs::File::open(homes.path())?.sync_all())
            .map_err(Error::io(&target))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Err(error) = self.pending.remove(&self.name) {
            tracing::warn!("a login's directory is left for the next sweep: {error}");
        }
    }
}

impl Registry {
    /// Removes what the logins of killed processes left. Starting a login does that too.
    pub fn sweep_logins(&self) -> Result<()> {
        self.directory.existing_child("pending")?.map_or(Ok(()), |pending| sweep(self, &pending).map(drop))
    }
}

fn sweep(registry: &Registry, pending: &PrivateDir) -> Result<Lock> {
    let lock = lock::wait_for(&registry.directory, "pending.lock", ErrorKind::StorageFailed)?;
    for name in pending.names()? {
        let scratch = pending.existing_child(&name).ok().flatten();
        if !scratch.is_some_and(|scratch| scratch.is_locked(LOCK).unwrap_or(false)) {
            pending.remove(&name)?;
        }
    }
    Ok(lock)
}

pub(super) fn require_no_home(homes: &PrivateDir, name: &str) -> Result<()> {
    let path = homes.path().join(name);
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let message =
        format!("{path:?} may hold an earlier login; add a subscription {name} to use it, or choose another id");
    Err(Error::new(ErrorKind::HomeConflict, message))
}
