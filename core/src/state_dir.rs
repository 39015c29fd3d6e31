//! The layout of a state directory.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use hmac::{Hmac, Mac};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sha2::{Digest, Sha256};
use supermux_environment::{Lock, PrivateDir};

use crate::{
    error::{Error, ErrorCode, Result},
    id::SessionId,
};

pub(crate) const STORE: &str = "store.db";
pub(crate) const LOCK: &str = "core.lock";
/// Whoever holds it starts the coordinator, and the others wait for that one.
pub(crate) const START_LOCK: &str = "start.lock";
pub(crate) const STOP_LOCK: &str = "stop.lock";
pub(crate) const OWNER: &str = "owner";
pub(crate) const SECRET: &str = "secret";
pub(crate) const ACCOUNTS: &str = "accounts";
pub(crate) const KEEPERS: &str = "keepers";
pub(crate) const SESSIONS: &str = "sessions";
pub(crate) const WORKTREE_OPERATIONS: &str = "worktree-operations";
pub(crate) const ENDPOINT: &str = "coordinator.json";
pub(crate) const SOCKET: &str = "coordinator.sock";
pub(crate) const MCP_SOCKET: &str = "mcp.sock";

/// A dead host's child may hold its lock for the moment between fork and exec.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Where the `supermux` command keeps its sessions: `$SUPERMUX_STATE_DIR`, else `$XDG_STATE_HOME/supermux`, else
/// `~/.local/state/supermux`.
pub fn default_state_dir() -> Result<PathBuf> {
    let refuse = |why: &str| Error::new(ErrorCode::InvalidOptions, why);
    match env::var_os("SUPERMUX_STATE_DIR") {
        // Falling back to the usual directory would act on the wrong sessions.
        Some(path) if path.is_empty() => Err(refuse("SUPERMUX_STATE_DIR is empty; give it a value, or unset it")),
        Some(path) => Ok(path.into()),
        None => {
            let given = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            let shared =
                given.or_else(|| Some(env::home_dir().filter(|home| home.is_absolute())?.join(".local/state")));
            let homeless =
                || refuse("there is no home directory to keep state in; use --state-dir or SUPERMUX_STATE_DIR");
            Ok(shared.ok_or_else(homeless)?.join("supermux"))
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StateDir {
    pub(crate) root: PrivateDir,
}

/// Who made a state directory. The CLI does not run another program's sessions with its own drivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Cli,
    Embedder,
}

impl StateDir {
    /// Those that a host refuses to start on, if they are not plain files of ours.
    pub(crate) const OWN_FILES: &[&str] =
        &[LOCK, STOP_LOCK, OWNER, SECRET, ENDPOINT, STORE, "store.db-wal", "store.db-shm"];

    pub(crate) fn open(path: &Path) -> Result<Self> {
        if path.as_os_str().is_empty() {
            return Err(Error::new(ErrorCode::InvalidOptions, "the state directory's path is empty"));
        }
        Ok(Self { root: PrivateDir::open_root(path)? })
    }

    pub(crate) fn path(&self) -> &Path {
        self.root.path()
    }

    pub(crate) async fn lock(&self) -> Result<Lock> {
        let started = tokio::time::Instant::now();
        loop {
            if let Some(lock) = self.root.try_lock(LOCK)? {
                return Ok(lock);
            }
            if started.elapsed() > LOCK_PATIENCE {
                let message = format!("another supermux host is using {}", self.path().display());
                return Err(Error::new(ErrorCode::StateLocked, message));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub(crate) fn is_locked(&self) -> Result<bool> {
        Ok(self.root.is_locked(LOCK)?)
    }

    pub(crate) fn owner(&self) -> Result<Option<Owner>> {
        Ok(self.root.read(OWNER)?.map(|name| if name.trim_ascii() == b"cli" { Owner::Cli } else { Owner::Embedder }))
    }

    /// Records the owner, unless there is one, and returns who it is.
    pub(crate) fn claim(&self, owner: Owner) -> Result<Owner> {
        if let Some(first) = self.owner()? {
            return Ok(first);
        }
        self.root.write(OWNER, if owner == Owner::Cli { b"cli\n" } else { b"embedder\n" })?;
        Ok(owner)
    }

    pub(crate) fn embedder_refusal(&self) -> Error {
        let message = format!(
            "{} belongs to a program that embeds supermux and is not serving it now; start that program, \
             or end its agents with `supermux close --shutdown`",
            self.path().display()
        );
        Error::new(ErrorCode::CoordinatorUnavailable, message)
    }

    /// Only the lock's holder may call this.
    pub(crate) fn secrets(&self) -> Result<Secrets> {
        if let Some(key) = self.root.read(SECRET)? {
            if key.len() != 32 {
                let message = format!("{} is damaged", self.path().join(SECRET).display());
                return Err(Error::new(ErrorCode::StateUnsafe, message));
            }
            return Ok(Secrets(key.into()));
        }
        let mut key = vec![0; 32];
        getrandom::fill(&mut key).map_err(|error| Error::new(ErrorCode::StorageFailed, error.to_string()))?;
        self.root.write(SECRET, &key)?;
        Ok(Secrets(key.into()))
    }

    /// Holds one directory for each session that has a keeper, named by [`directory_name`].
    pub(crate) fn keepers(&self) -> Result<PrivateDir> {
        Ok(self.root.child(KEEPERS)?)
    }

    pub(crate) fn session_files(&self, id: &SessionId) -> Result<PrivateDir> {
        Ok(self.root.child(SESSIONS)?.child(&directory_name(id))?)
    }

    pub(crate) fn remove_session_files(&self, id: &SessionId) -> Result<()> {
        Ok(self.root.child(SESSIONS)?.remove(&directory_name(id))?)
    }

    /// An endpoint file that is left behind tells clients of a crash, so a deliberate stop removes it.
    pub(crate) fn retract_endpoint(&self) -> Result<()> {
        self.root.remove(ENDPOINT)?;
        self.root.remove_socket(MCP_SOCKET)?;
        Ok(self.root.remove_socket(SOCKET)?)
    }
}

/// Ids that differ only in case get different names, also where the file system ignores case.
pub(crate) fn directory_name(id: &SessionId) -> String {
    if id.as_str().bytes().any(|byte| byte.is_ascii_uppercase()) {
        format!("{id}.{}", hex::encode(&Sha256::digest(id.as_str())[..6]))
    } else {
        id.to_string()
    }
}

/// The one stored secret, from which every token and password is derived.
pub(crate) struct Secrets(SecretSlice<u8>);

impl Secrets {
    pub(crate) fn derive(&self, parts: &[&str]) -> SecretString {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.0.expose_secret()).expect("HMAC takes keys of any length");
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        hex::encode(mac.finalize().into_bytes()).into()
    }

    /// Streamed text is held back where it could be the start of this. Few words end in an underscore.
    pub(crate) fn coordinator_token(&self) -> SecretString {
        format!("_{}", self.derive(&["coordinator"]).expose_secret()).into()
    }
}
