//! The accounts file.

use serde::{Deserialize, Serialize};
use supermux_environment::{Lock, PrivateDir};

use crate::{
    account::{Account, AccountId},
    error::{Error, ErrorKind, Result},
    lock,
};

const FILE: &str = "accounts.json";
const VERSION: u32 = 1;

/// What a session does when its account reaches a limit or is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SwitchPolicy {
    /// It moves to the best other account. Off by default.
    pub auto_switch: bool,
    /// It then goes on with the turn that was cut short. On by default.
    pub continue_after_switch: bool,
    /// The prompt for that, in place of ours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continue_prompt: Option<String>,
}

impl Default for SwitchPolicy {
    fn default() -> Self {
        Self { auto_switch: false, continue_after_switch: true, continue_prompt: None }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Records {
    version: u32,
    pub(crate) accounts: Vec<Record>,
    #[serde(default)]
    pub(crate) policy: SwitchPolicy,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub(crate) account: Account,
    /// Its refresh token works once, so a second copy of the login would sign this one out.
    #[serde(default)]
    pub(crate) rotates: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
}

impl Records {
    /// Needs no lock, as the file is only ever replaced whole.
    pub(crate) fn read(directory: &PrivateDir) -> Result<Self> {
        let Some(bytes) = directory.read(FILE)? else {
            return Ok(Self { version: VERSION, accounts: Vec::new(), policy: SwitchPolicy::default() });
        };
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let problem = match serde_json::from_slice::<Self>(json) {
            Ok(records) if records.version != VERSION => format!("has version {}, not {VERSION}", records.version),
            Ok(records) if records.accounts.iter().all(|record| record.account.id.check().is_ok()) => {
                return Ok(records);
            }
            Ok(_) => "has an account with an invalid id".to_owned(),
            Err(error) => format!("is damaged at line {}, column {}", error.line(), error.column()),
        };
        let path = directory.path().join(FILE);
        Err(Error::new(ErrorKind::InvalidRecord, format!("{path:?} {problem}; repair it or move it away")))
    }

    /// Reads in order to write. Keep the lock until then.
    pub(crate) fn lock(directory: &PrivateDir) -> Result<(Self, Lock)> {
        let lock = lock::wait_for(directory, "accounts.lock", ErrorKind::StorageFailed)?;
        Ok((Self::read(directory)?, lock))
    }

    pub(crate) fn write(&self, directory: &PrivateDir) -> Result<()> {
        write_json(directory, FILE, self)
    }

    pub(crate) fn find(&self, id: &AccountId) -> Result<&Account> {
        let mut accounts = self.accounts.iter().map(|record| &record.account);
        accounts.find(|account| account.id == *id).ok_or_else(|| id.unknown())
    }

    /// Case does not tell ids apart, as it does not tell their files apart on macOS.
    pub(crate) fn require_free(&self, id: &AccountId) -> Result<()> {
        let mut ids = self.accounts.iter().map(|record| &record.account.id);
        match ids.find(|taken| taken.as_str().eq_ignore_ascii_case(id.as_str())) {
            Some(taken) => Err(Error::new(ErrorKind::Exists, format!("there is an account {taken} already"))),
            None => Ok(()),
        }
    }
}

pub(crate) fn write_json(directory: &PrivateDir, name: &str, value: &impl Serialize) -> Result<()> {
    let json =
        serde_json::to_string_pretty(value).map_err(|error| Error::new(ErrorKind::StorageFailed, error.to_string()));
    Ok(directory.write(name, (json? + "\n").as_bytes())?)
}
