//! Conversations as OpenCode 1 saves them. Its database is only read, and one of another layout holds none for us.

use std::path::PathBuf;

use rusqlite::{Connection, OpenFlags, Params, Row};

use super::super::turn::TEXT_MARK;
use crate::{
    driver::Workdir,
    drivers::{archive::Archive, transcript},
    event::Body,
    model::SavedConversation,
    prompt::title_of,
};

pub(super) const ARCHIVE: Archive = Archive { resume: |_| &["--session"], list, turns_since };

fn rows<T>(
    workdir: &Workdir<'_>,
    sql: &str,
    parameters: impl Params,
    read: fn(&Row<'_>) -> rusqlite::Result<T>,
) -> Option<Vec<T>> {
    let data =
        workdir.variable("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(workdir.home()?.join(".local/share")))?;
    let db = Connection::open_with_flags(data.join("opencode/opencode.db"), OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    db.prepare(sql).ok()?.query_map(parameters, read).ok()?.collect::<Result<_, _>>().ok()
}

fn list(workdir: &Workdir<'_>) -> Vec<SavedConversation> {
    let sql = "SELECT id, title, time_updated FROM session WHERE directory = ? AND parent_id IS NULL
               AND EXISTS (SELECT 1 FROM message WHERE session_id = session.id)";
    let read = |row: &Row<'_>| {
        Ok(SavedConversation { id: row.get(0)?, title: title_of(&row.get::<_, String>(1)?), updated_at: row.get(2)? })
    };
    rows(workdir, sql, [workdir.path().to_string_lossy()], read).unwrap_or_default()
}

fn turns_since(workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
    let sql = "SELECT message.data ->> 'role' = 'user', part.data ->> 'text' FROM part JOIN message ON message.id = message_id
               WHERE message.session_id = ? AND message.time_created > ? AND part.data ->> 'type' = 'text'
               AND part.data ->> 'synthetic' IS NOT 1 ORDER BY message.time_created, part.id";
    let read =
        |row: &Row<'_>| Ok(transcript::message(row.get(0)?, row.get::<_, String>(1)?.trim_start_matches(TEXT_MARK)));
    rows(workdir, sql, (conversation, since_ms), read).into_iter().flatten().flatten().collect()
}
