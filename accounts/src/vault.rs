//! Where secrets are kept.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use secrecy::{ExposeSecret, SecretString};
use supermux_environment::{Lock, PrivateDir};

use crate::{
    account::AccountId,
    error::{Error, ErrorKind, Result},
    lock,
};

/// Holds one secret for each account. Implement it to use a keychain or a secret manager.
pub trait Vault: Send + Sync + 'static {
    /// The secret, if there is one.
    fn get(&self, id: &AccountId) -> Result<Option<SecretString>, Error>;

    /// Replaces the secret. After a crash the old one or the new one must be there, and after this
    /// returns, the new one: it may be the only copy of a login.
    fn put(&self, id: &AccountId, secret: &SecretString) -> Result<(), Error>;

    /// Removes the secret. An absent one is fine.
    fn delete(&self, id: &AccountId) -> Result<(), Error>;
}

/// One file for each secret, with mode 0600 and no encryption.
#[derive(Debug)]
pub struct FileVault {
    parent: PrivateDir,
}

impl FileVault {
    /// The vault in the subdirectory `vault` of `parent`.
    pub fn new(parent: PrivateDir) -> Self {
        Self { parent }
    }

    /// With no other writer at work, an unfinished file is a killed writer's, and may hold a secret.
    fn for_writing(&self) -> Result<(PrivateDir, Lock)> {
        let lock = lock::wait_for(&self.parent, "vault.lock", ErrorKind::StorageFailed)?;
        let directory = self.parent.child("vault")?;
        directory.remove_unfinished()?;
        Ok((directory, lock))
    }
}

impl Vault for FileVault {
    fn get(&self, id: &AccountId) -> Result<Option<SecretString>> {
        let Some(bytes) = self.parent.child("vault")?.read(id.check()?)? else { return Ok(None) };
        let damaged = |_| Error::new(ErrorKind::SecretMissing, format!("the vault's secret for {id} is not text"));
        Ok(Some(String::from_utf8(bytes).map_err(damaged)?.into()))
    }

    fn put(&self, id: &AccountId, secret: &SecretString) -> Result<()> {
        let (directory, _lock) = self.for_writing()?;
        Ok(directory.write(id.check()?, secret.expose_secret().as_bytes())?)
    }

    fn delete(&self, id: &AccountId) -> Result<()> {
        let (directory, _lock) = self.for_writing()?;
        Ok(directory.remove(id.check()?)?)
    }
}

/// Secrets that last as long as the process, for tests.
#[derive(Debug, Default)]
pub struct MemoryVault(Mutex<BTreeMap<AccountId, SecretString>>);

impl MemoryVault {
    fn secrets(&self) -> MutexGuard<'_, BTreeMap<AccountId, SecretString>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Vault for MemoryVault {
    fn get(&self, id: &AccountId) -> Result<Option<SecretString>> {
        Ok(self.secrets().get(id).cloned())
    }

    fn put(&self, id: &AccountId, secret: &SecretString) -> Result<()> {
        self.secrets().insert(id.clone(), secret.clone());
        Ok(())
    }

    fn delete(&self, id: &AccountId) -> Result<()> {
        self.secrets().remove(id);
        Ok(())
    }
}
