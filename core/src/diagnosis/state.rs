//! The state directory: whether a host would trust it, and how large it is.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use bytesize::ByteSize;
use supermux_environment::PrivateDir;

use super::{Finding, Level};
use crate::{
    error::{ErrorCode, Result},
    state_dir::{ACCOUNTS, ENDPOINT, KEEPERS, SESSIONS, STORE, StateDir},
    store::file::{self, Contents},
};

const SUBJECT: &str = "state";
const LARGE: ByteSize = ByteSize::gib(5);
const LITTLE_ROOM: ByteSize = ByteSize::mib(256);
const PRUNE: &str = "`supermux prune --older-than 7d` deletes old closed sessions";

pub(super) struct Survey {
    pub(super) path: PathBuf,
    opened: Result<Option<StateDir>>,
    /// `None` if the directory cannot be opened.
    pub(super) store: Option<Result<Contents>>,
}

impl Survey {
    pub(super) fn of(path: &Path) -> Self {
        let opened: Result<_> =
            PrivateDir::existing_root(path).map(|root| root.map(|root| StateDir { root })).map_err(Into::into);
        let store = opened.iter().flatten().next().map(|state: &StateDir| file::examine(&state.root));
        Self { path: path.canonicalize().unwrap_or_else(|_| path.to_owned()), opened, store }
    }

    pub(super) fn child(&self, name: &str) -> Option<PrivateDir> {
        self.directory()?.root.existing_child(name).ok()?
    }

    pub(super) fn has_host(&self) -> bool {
        self.directory().is_some_and(|state| state.is_locked().unwrap_or(false))
    }

    pub(super) fn serving_since(&self) -> Option<SystemTime> {
        self.path.join(ENDPOINT).metadata().ok().filter(|_| self.has_host())?.modified().ok()
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let shown = self.path.display();
        let unusable = |message: &str, advice| vec![Finding::new(SUBJECT, Level::Problem, message, advice)];
        let checked = self.opened.clone().and_then(|state| state.as_ref().map(check).transpose());
        match checked {
            Err(error) if error.code == ErrorCode::StateUnsafe => {
                unusable(&error.message, "find out who put it there and move it away, or use another --state-dir")
            }
            Err(error) => {
                unusable(&error.message, "make it a directory that you can write, or use another --state-dir")
            }
            Ok(None) => vec![Finding::ok(SUBJECT, format!("{shown} will be created on first use"))],
            Ok(Some(())) => {
                [Some(self.size()), self.damage(), self.openness(), self.room()].into_iter().flatten().collect()
            }
        }
    }

    fn directory(&self) -> Option<&StateDir> {
        self.opened.as_ref().ok()?.as_ref()
    }

    fn damage(&self) -> Option<Finding> {
        let store = self.path.join(STORE);
        Some(match self.store.as_ref()? {
            Err(error) => Finding::new(
                SUBJECT,
                Level::Problem,
                format!("{} is damaged: {error}", store.display()),
                "`supermux close --shutdown` still ends the agents; then put a backup in the directory's place",
            ),
            Ok(Contents { unreadable, .. }) if unreadable.is_empty() => return None,
            Ok(Contents { unreadable, .. }) => {
                let counts = Vec::from_iter(unreadable.iter().map(|(table, count)| format!("{count} of {table}")));
                let message = format!("{} has rows that cannot be read: {}", store.display(), counts.join(", "));
                Finding::new(
                    SUBJECT,
                    Level::Warning,
                    message,
                    "lists leave them out; `supermux forget` removes a session",
                )
            }
        })
    }

    fn size(&self) -> Finding {
        let size = ByteSize(disk_usage(&self.path));
        let host = if self.has_host() { "a host runs on it" } else { "no host runs on it" };
        let message = format!("{} takes {size}; {host}", self.path.display());
        if size < LARGE { Finding::ok(SUBJECT, message) } else { Finding::new(SUBJECT, Level::Warning, message, PRUNE) }
    }

    fn openness(&self) -> Option<Finding> {
        let mode = self.path.metadata().ok()?.mode() & 0o777;
        let message = format!("{} has mode {mode:o}, which lets other users in", self.path.display());
        let advice = format!("run `chmod 700 {}`", shell_words::quote(&self.path.to_string_lossy()));
        (mode & 0o077 != 0).then(|| Finding::new(SUBJECT, Level::Warning, message, advice))
    }

    fn room(&self) -> Option<Finding> {
        let disk = rustix::fs::statvfs(&self.path).ok()?;
        let free = ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize));
        let message = format!("its disk has {free} left, and agents stall when that is full");
        (free < LITTLE_ROOM).then(|| Finding::new(SUBJECT, Level::Warning, message, format!("make room; {PRUNE}")))
    }
}

/// Applies the checks that a host would, to all that it would open first.
fn check(state: &StateDir) -> Result<()> {
    StateDir::OWN_FILES.iter().try_for_each(|name| state.root.check_file(name))?;
    state.root.existing_child(ACCOUNTS)?;
    for name in [KEEPERS, SESSIONS] {
        if let Some(folder) = state.root.existing_child(name)? {
            folder.names()?.iter().try_for_each(|name| folder.existing_child(name).map(drop))?;
        }
    }
    Ok(())
}

/// Follows no link: a session's home has links to the user's own files.
fn disk_usage(root: &Path) -> u64 {
    let (mut bytes, mut unseen) = (0, vec![root.to_owned()]);
    while let Some(folder) = unseen.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += metadata.blocks() * 512;
            unseen.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
