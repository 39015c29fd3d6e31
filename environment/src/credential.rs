//! A session's copy of the user's login, for agents that look for it only in their own home.
//!
//! A refresh token works once. When an agent refreshes its copy, the user's file is left with a dead
//! token, so the copy is promoted back before it is replaced or removed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use secrecy::SecretString;
use serde_json::Value;

use crate::dir::{Entry, PrivateDir, if_present};
use crate::error::{At, Error};
use crate::prepared::{Credentials, check_apart, parse_json, read_users};

pub(crate) const AUTH_FILE: &str = "auth.json";

/// What Codex or Cursor signs in with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Login {
    /// A copy of the user's own login.
    User,
    /// This key, and no login.
    ApiKey(SecretString),
    /// Whatever an account supplies at launch.
    Account,
}

/// Whose a login is, and how new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Freshness {
    /// Equal for two logins of one person and account.
    pub identity: String,
    /// When its access token expires. A refresh moves this forward.
    pub expires: SystemTime,
}

impl Freshness {
    /// Of Codex's `auth.json`. An API key has none.
    pub fn of_codex(login: &Value) -> Option<Self> {
        let tokens = &login["tokens"];
        let Self { identity, expires } = Self::of_jwt(tokens["access_token"].as_str()?)?;
        Some(Self { identity: format!("{identity} {}", tokens["account_id"]), expires })
    }

    /// Of Cursor's `auth.json`.
    pub fn of_cursor(login: &Value) -> Option<Self> {
        Self::of_jwt(login["accessToken"].as_str()?)
    }

    /// From a token's `sub` and `exp`.
    pub fn of_jwt(token: &str) -> Option<Self> {
        let claims = jwt_claims(token)?;
        let expires = SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?)?;
        Some(Self { identity: claims["sub"].as_str().unwrap_or_default().to_owned(), expires })
    }
}

/// The claims of a JSON Web Token. Its signature is not checked.
pub fn jwt_claims(token: &str) -> Option<Value> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    serde_json::from_slice(&claims).ok()
}

/// A session's `auth.json`, and the user's that it is a copy of.
#[derive(Clone, Debug)]
pub struct SessionCredential {
    /// The directory that holds the copy.
    pub dir: PrivateDir,
    /// The user's file.
    pub canonical: PathBuf,
    /// Reads either file, as [`Freshness::of_codex`] does.
    pub freshness: fn(&Value) -> Option<Freshness>,
}

impl SessionCredential {
    /// Replaces the user's file with the copy if that is a newer login of the same identity, and says
    /// whether it did. A user who has since signed out, or in as someone else, stays so.
    pub fn promote_if_newer(&self) -> Result<bool, Error> {
        check_apart(&self.path(), &self.canonical)?;
        let Some(copy) = self.dir.read(AUTH_FILE)? else { return Ok(false) };
        let Some(ours) = parse_json(&copy, &self.path()).ok().and_then(|login| (self.freshness)(&login)) else {
            return Ok(false);
        };
        let Some(path) = if_present(self.canonical.canonicalize().at(&self.canonical))? else { return Ok(false) };
        let (folder, name) = (path.parent().unwrap_or(Path::new("/")), path.file_name().unwrap_or_default());
        // Two sessions may promote at once. Locking the folder leaves no file behind in it.
        let parent = File::open(folder).at(folder)?;
        parent.lock().at(folder)?;
        let theirs = (self.freshness)(&parse_json(&read_users(&path)?.unwrap_or_default(), &path)?);
        let is_newer = theirs.is_some_and(|theirs| theirs.identity == ours.identity && theirs.expires < ours.expires);
        if is_newer {
            Entry { parent: parent.into(), name: &name.to_string_lossy(), path: path.clone() }.write(&copy)?;
        }
        Ok(is_newer)
    }

    /// Promotes the copy if it is newer, then removes it. After an error the copy is still there.
    pub fn release(&self) -> Result<(), Error> {
        self.promote_if_newer()?;
        self.dir.remove(AUTH_FILE)
    }

    /// Promotes the copy if it is newer, then copies the user's file again. Says whether there is one.
    pub fn refresh(&self) -> Result<bool, Error> {
        self.promote_if_newer()?;
        match read_users(&self.canonical)? {
            Some(login) => self.dir.write(AUTH_FILE, &login).map(|()| true),
            None => self.dir.remove(AUTH_FILE).map(|()| false),
        }
    }

    /// Leaves a copy only if `login` is the user's.
    pub(crate) fn arrange(&self, login: &Login) -> Result<Credentials, Error> {
        match login {
            Login::User => Ok(if self.refresh()? { Credentials::Copied } else { Credentials::None }),
            Login::ApiKey(_) => self.release().map(|()| Credentials::ApiKey),
            Login::Account => self.release().map(|()| Credentials::Account),
        }
    }

    fn path(&self) -> PathBuf {
        self.dir.path().join(AUTH_FILE)
    }
}
