//! The store's file, as another process than its host reads it. All of it blocks.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use supermux_environment::PrivateDir;

use super::Reader;
use crate::{
    error::{Error, ErrorCode, Result},
    id::SessionId,
    state_dir::STORE,
};

/// `None` if there is no store yet.
fn open(directory: &PrivateDir) -> Result<Option<Connection>> {
    directory.check_file(STORE)?;
    let (path, flags) =
        (directory.path().join(STORE), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW);
    Ok(path.exists().then(|| Connection::open_with_flags(path, flags)).transpose()?)
}

/// Writes one consistent state of the store into another directory, while a host may be writing.
pub(crate) fn copy(from: &PrivateDir, to: &PrivateDir) -> Result<()> {
    let missing = || Error::invalid_input(format!("{} has no store", from.path().display()));
    let copy = to.open_file(STORE)?;
    let target = to.path().join(STORE);
    open(from)?.ok_or_else(missing)?.execute("VACUUM INTO ?", [as_text(&target)?])?;
    copy.sync_all().map_err(|error| Error::new(ErrorCode::StorageFailed, error.to_string()))
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::invalid_input(format!("{path:?} is not UTF-8")))
}

/// What is in a store whose pages are sound.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) open_sessions: Vec<SessionId>,
    pub(crate) worktrees: Vec<String>,
    /// The tables with rows that are not JSON, each with their number.
    pub(crate) unreadable: Vec<(&'static str, u64)>,
}

/// Fails if the file is damaged.
pub(crate) fn examine(directory: &PrivateDir) -> Result<Contents> {
    let Some(db) = open(directory)? else { return Ok(Contents::default()) };
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Error::new(ErrorCode::StorageFailed, verdict));
    }
    if db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? == 0 {
        return Ok(Contents::default());
    }
    let mut unreadable = Vec::new();
    for table in ["sessions", "runtimes", "tasks", "requests", "subagents"] {
        let count =
            db.query_row(&format!("SELECT count(*) FROM {table} WHERE NOT json_valid(json)"), [], |row| row.get(0))?;
        unreadable.extend((count > 0).then_some((table, count)));
    }
    let open_sessions = Reader(&db).open_sessions()?.into_iter().map(|(id, _)| id).collect();
    Ok(Contents { open_sessions, worktrees: Reader(&db).worktrees()?, unreadable })
}
