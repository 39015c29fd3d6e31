//! Several logins per coding agent.
//!
//! A [`Registry`] lists the accounts, keeps their secrets in a [`Vault`] and their logins in homes
//! of their own, and turns an account into the [`Credentials`] of one launch. It holds no state in
//! memory, so any number of threads and processes can share one directory. Every call blocks.

mod access;
mod account;
mod builders;
mod connection;
mod credentials;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod home;
#[cfg(feature = "refresh")]
mod https;
mod identity;
mod launch;
mod lock;
mod login;
mod own_login;
mod records;
mod refresh;
mod registry;
mod secret;
mod settings;
mod tokens;
mod usage;
mod variables;
mod vault;
mod vendor;

pub use self::{
    account::{Account, AccountId, AccountMethod, Identity, NewAccount},
    connection::{Connection, ConnectionKind, WireApi},
    credentials::{Change, Credentials, Occasion, SignIn},
    error::{Error, ErrorKind},
    login::{Instructions, Login, LoginOptions, Progress},
    own_login::OwnLogin,
    records::SwitchPolicy,
    registry::Registry,
    usage::{AccountUsage, Unavailable, UsageWindow},
    vault::{FileVault, MemoryVault, Vault},
    vendor::ANTIGRAVITY_CLI_DIR,
};

fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

fn random_hex(bytes: usize) -> error::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| Error::new(ErrorKind::StorageFailed, error.to_string()))?;
    Ok(hex::encode(random))
}
