//! What can be read.

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::de::DeserializeOwned;

use super::{Batch, packed::Unpacked};
use crate::{
    error::{Error, ErrorCode, Result},
    id::{RequestId, SessionId, TaskId},
};

/// Reads stop after the row that passes this size.
const PAGE_BYTES: usize = 1 << 20;

/// The open tasks below task `?1`.
const BELOW: &str = "WITH RECURSIVE below (json, id, session) AS (
    SELECT json, id, session FROM tasks WHERE parent = ?1 AND open
    UNION ALL SELECT t.json, t.id, t.session FROM below JOIN tasks t ON t.parent = below.id AND t.open)";

/// The answer of task `?1`, to follow `SELECT`.
pub(super) const WHOLE_ANSWER: &str = "text || coalesce(
    (SELECT group_concat(text, '' ORDER BY key) FROM answer_pieces WHERE task = ?1), '') FROM answers WHERE task = ?1";

/// The newest `seq` of a row of `runtimes`. A commit of nothing but events leaves that row as it is.
pub(super) const NEWEST_SEQ: &str =
    "max(seq, coalesce((SELECT max(last_seq) FROM events WHERE events.session = runtimes.session), 0))";

/// The highest key that `events` has ever had.
pub(super) const NEWEST_EVENT_KEY: &str =
    "max((SELECT event_key FROM store), coalesce((SELECT max(key) FROM events), 0))";

/// With its id after this, which no id can begin with, a forgotten session's last event is stored.
pub(super) const FORGOTTEN: &str = "forgotten:";

/// One consistent state of the store. Rows come back as whatever type the caller stored.
pub(crate) struct Reader<'a>(pub(super) &'a Connection);

/// At most `limit` rows, by key, from `after` (exclusive) to `through` (inclusive).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) after: u64,
    pub(crate) through: u64,
    pub(crate) limit: u32,
}

impl Reader<'_> {
    /// The session and its newest `seq`.
    pub(crate) fn session<T: DeserializeOwned>(&self, id: &SessionId) -> Result<Option<(T, u64)>> {
        let sql =
            format!("SELECT sessions.json, {NEWEST_SEQ} FROM sessions JOIN runtimes ON session = id WHERE id = ?");
        Ok(self.rows(&sql, [id.as_str()], |row| Ok((json(row)?, row.get(1)?)))?.pop())
    }

    /// Each session with its newest `seq`, under its key. One that cannot be read hides no other:
    /// `damaged` makes something to show of its id, its agent and the error.
    pub(crate) fn sessions<T: DeserializeOwned>(
        &self,
        agent: Option<&str>,
        group: Option<&str>,
        closed_limit: Option<u32>,
        span: Span,
        damaged: impl Fn(String, String, Error) -> Result<T>,
    ) -> Result<Vec<(u64, (T, u64))>> {
        const FITS: &str = "listed AND (?3 IS NULL OR agent = ?3) AND (?4 IS NULL OR grouped = ?4)";
        let recent = closed_limit.map(|limit| {
            format!(
                "AND key IN (SELECT key FROM sessions WHERE open UNION ALL SELECT * FROM (SELECT key FROM sessions
                 WHERE NOT open AND {FITS} ORDER BY iif(json_valid(json), json ->> 'updatedAt', 0) DESC LIMIT {limit}))"
            )
        });
        let recent = recent.unwrap_or_default();
        self.rows(
            &format!(
                "SELECT sessions.json, {NEWEST_SEQ}, key, id, agent FROM sessions JOIN runtimes ON session = id
             WHERE key > ?1 AND key <= ?2 AND {FITS} {recent}
             ORDER BY key LIMIT ?5"
            ),
            params![span.after, span.through, agent, group, span.limit],
            |row| {
                let session = json(row).or_else(|error| damaged(row.get(3)?, row.get(4)?, error))?;
                Ok((row.get(2)?, (session, row.get(1)?)))
            },
        )
    }

    /// The oldest session that holds that conversation of the agent's, and is open or has yet to be used.
    pub(crate) fn session_of_conversation(&self, agent: &str, conversation: &str) -> Result<Option<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE agent = ? AND json_valid(json)
                   AND json ->> '$.conversation.id' = ?
                   AND (open OR json ->> '$.newestTaskId' IS NULL) ORDER BY key LIMIT 1";
        Ok(self.rows(sql, [agent, conversation], |row| row.get::<_, String>(0)?.parse())?.pop())
    }

    pub(crate) fn group_of(&self, session: &str) -> Result<Option<String>> {
        Ok(self.rows("SELECT grouped FROM sessions WHERE id = ?", [session], |row| Ok(row.get(0)?))?.pop().flatten())
    }

    /// The sessions that are not closed, each with whether it is listed.
    pub(crate) fn open_sessions(&self) -> Result<Vec<(SessionId, bool)>> {
        let sql = "SELECT id, listed FROM sessions WHERE open ORDER BY key";
        self.rows(sql, [], |row| Ok((row.get::<_, String>(0)?.parse()?, row.get(1)?)))
    }

    /// The open sessions that work in that folder, or below it.
    pub(crate) fn open_sessions_in<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<T>> {
        let sql = "SELECT json FROM sessions WHERE open AND json_valid(json)
                   AND substr(json ->> '$.cwd' || '/', 1, length(?1) + 1) = ?1 || '/'";
        self.list(sql, [folder])
    }

    /// The path of every worktree that a session has.
    pub(crate) fn worktrees(&self) -> Result<Vec<String>> {
        let sql =
            "SELECT json ->> '$.worktree.plan.path' AS path FROM sessions WHERE json_valid(json) AND path NOT NULL";
        self.rows(sql, [], |row| Ok(row.get(0)?))
    }

    /// The newest `seq` of each session that is listed.
    pub(crate) fn newest_seqs(&self) -> Result<Vec<(SessionId, u64)>> {
        let sql = format!("SELECT id, {NEWEST_SEQ} FROM sessions JOIN runtimes ON session = id WHERE listed");
        self.rows(&sql, [], |row| Ok((row.get::<_, String>(0)?.parse()?, row.get(1)?)))
    }

    /// The ids of sessions, of tasks and of requests that fit a `GLOB` pattern, at most `limit` of each.
    pub(crate) fn ids_like(&self, pattern: &str, group: Option<&str>, limit: usize) -> Result<[Vec<String>; 3]> {
        let find = |table: &str, session: &str| {
            let sql = format!(
                "SELECT found.id FROM {table} found CROSS JOIN sessions owner ON owner.id = found.{session}
                 WHERE found.id GLOB ?1 AND owner.listed AND (?2 IS NULL OR owner.grouped = ?2)
                 ORDER BY found.id LIMIT ?3"
            );
            self.rows(&sql, params![pattern, group, limit], |row| Ok(row.get(0)?))
        };
        Ok([find("sessions", "id")?, find("tasks", "session")?, find("requests", "session")?])
    }

    /// The highest key that `table` has ever given out.
    pub(crate) fn newest_key(&self, table: &str) -> Result<u64> {
        let sql = "SELECT seq FROM sqlite_sequence WHERE name = ?";
        Ok(self.0.prepare_cached(sql)?.query_row([table], |row| row.get(0)).optional()?.unwrap_or(0))
    }

    /// The last `seq` that a forgotten session of that id had, or 0.
    pub(crate) fn seq_of_forgotten(&self, id: &SessionId) -> Result<u64> {
        let sql = "SELECT coalesce(max(last_seq), 0) FROM events WHERE session = ?";
        Ok(self.0.prepare_cached(sql)?.query_row([format!("{FORGOTTEN}{id}")], |row| row.get(0))?)
    }

    pub(crate) fn notified(&self) -> Result<Option<u64>> {
        Ok(self.0.prepare_cached("SELECT notified FROM store")?.query_row([], |row| row.get(0))?)
    }

    pub(crate) fn newest_event_key(&self) -> Result<u64> {
        Ok(self.0.prepare_cached(&format!("SELECT {NEWEST_EVENT_KEY}"))?.query_row([], |row| row.get(0))?)
    }

    /// Differs from store to store.
    pub(crate) fn identity(&self) -> Result<String> {
        Ok(self.0.prepare_cached("SELECT identity FROM store")?.query_row([], |row| row.get(0))?)
    }

    pub(crate) fn state<T: DeserializeOwned>(&self, id: &SessionId) -> Result<Option<T>> {
        Ok(self.rows("SELECT json FROM runtimes WHERE session = ?", [id.as_str()], json)?.pop())
    }

    /// How far the session's journal is read: as its newest events say, unless its state was stored later.
    pub(crate) fn cursor<T: DeserializeOwned>(&self, id: &SessionId) -> Result<Option<T>> {
        let sql = "SELECT coalesce((SELECT cursor FROM events WHERE session = ?1 AND last_seq > runtimes.seq
                                    ORDER BY last_seq DESC LIMIT 1), cursor) FROM runtimes WHERE session = ?1";
        Ok(self.rows(sql, [id.as_str()], json)?.pop())
    }

    /// What the session's current task has delegated, oldest first.
    pub(crate) fn open_children<T: DeserializeOwned>(&self, id: &SessionId) -> Result<Vec<T>> {
        self.rows("SELECT json FROM children WHERE session = ? ORDER BY key", [id.as_str()], json)
    }

    pub(crate) fn effects<T: DeserializeOwned>(&self, id: &SessionId, after: u64) -> Result<Vec<T>> {
        let sql = "SELECT json FROM effects WHERE session = ? AND number > ? ORDER BY number";
        self.rows(sql, params![id.as_str(), after], json)
    }

    pub(crate) fn task<T: DeserializeOwned>(&self, id: &TaskId) -> Result<Option<T>> {
        Ok(self.rows("SELECT json FROM tasks WHERE id = ?", [id.as_str()], json)?.pop())
    }

    /// Each task under its key.
    pub(crate) fn tasks<T: DeserializeOwned>(&self, session: Option<&SessionId>, span: Span) -> Result<Vec<(u64, T)>> {
        let sql = match session {
            Some(_) => "SELECT json, key FROM tasks WHERE session = ?3 AND key > ?1 AND key <= ?2 ORDER BY key",
            None => "SELECT json, key FROM tasks WHERE ?3 IS NULL AND key > ?1 AND key <= ?2 ORDER BY key",
        };
        let parameters = params![span.after, span.through, session.map(SessionId::as_str)];
        self.readable_rows(sql, parameters, span.limit as usize, |row| Ok((row.get(1)?, json(row)?)))
    }

    /// The newest 256, oldest first.
    pub(crate) fn children<T: DeserializeOwned>(&self, task: &TaskId) -> Result<Vec<T>> {
        let sql =
            "SELECT json FROM (SELECT json, key FROM tasks WHERE parent = ? ORDER BY key DESC LIMIT 256) ORDER BY key";
        self.list(sql, [task.as_str()])
    }

    pub(crate) fn open_descendants<T: DeserializeOwned>(&self, task: &TaskId) -> Result<Vec<T>> {
        self.list(&format!("{BELOW} SELECT json FROM below"), [task.as_str()])
    }

    /// The pending requests of the sessions in which the task's descendants run or wait.
    pub(crate) fn requests_below<T: DeserializeOwned>(&self, task: &TaskId) -> Result<Vec<T>> {
        let sql = "SELECT json FROM requests WHERE pending AND session IN (SELECT session FROM below) ORDER BY key";
        self.list(&format!("{BELOW} {sql}"), [task.as_str()])
    }

    pub(crate) fn response(&self, task: &TaskId, ordinal: u32) -> Result<String> {
        let sql = "SELECT text FROM responses WHERE task = ? AND ordinal = ?";
        Ok(self.rows(sql, params![task.as_str(), ordinal], |row| Ok(row.get(0)?))?.pop().unwrap_or_default())
    }

    pub(crate) fn prompt<T: DeserializeOwned>(&self, task: &TaskId) -> Result<Option<T>> {
        Ok(self.rows("SELECT json FROM prompts WHERE task = ?", [task.as_str()], json)?.pop())
    }

    pub(crate) fn answer(&self, task: &TaskId) -> Result<String> {
        Ok(self
            .rows(&format!("SELECT {WHOLE_ANSWER}"), [task.as_str()], |row| Ok(row.get(0)?))?
            .pop()
            .unwrap_or_default())
    }

    pub(crate) fn request<T: DeserializeOwned>(&self, id: &RequestId) -> Result<Option<T>> {
        Ok(self.rows("SELECT json FROM requests WHERE id = ?", [id.as_str()], json)?.pop())
    }

    pub(crate) fn pending_requests<T: DeserializeOwned>(&self, session: Option<&SessionId>) -> Result<Vec<T>> {
        let sql = match session {
            Some(_) => {
                "SELECT json FROM requests INDEXED BY pending_requests WHERE pending AND session = ? ORDER BY key"
            }
            None => "SELECT json FROM requests INDEXED BY pending_requests WHERE pending AND ? IS NULL ORDER BY key",
        };
        self.list(sql, [session.map(SessionId::as_str)])
    }

    pub(crate) fn subagents<T: DeserializeOwned>(&self, session: &SessionId) -> Result<Vec<T>> {
        self.list("SELECT json FROM subagents WHERE session = ? ORDER BY key", [session.as_str()])
    }

    /// Those that run, and that many of the newest.
    pub(crate) fn recent_subagents<T: DeserializeOwned>(&self, session: &SessionId, count: u32) -> Result<Vec<T>> {
        let sql =
            "SELECT json FROM subagents WHERE session = ?1 AND iif(json_valid(json), json ->> 'status', '') = 'running'
                   UNION ALL SELECT * FROM (SELECT json FROM subagents WHERE session = ?1 ORDER BY key DESC LIMIT ?2)";
        self.list(sql, params![session.as_str(), count])
    }

    pub(crate) fn subagent<T: DeserializeOwned>(&self, session: &SessionId, id: &str) -> Result<Option<T>> {
        Ok(self.rows("SELECT json FROM subagents WHERE session = ? AND id = ?", [session.as_str(), id], json)?.pop())
    }

    /// What was answered under that key, and the digest of what was asked.
    pub(crate) fn receipt<T: DeserializeOwned>(&self, session: &SessionId, key: &str) -> Result<Option<(T, String)>> {
        let sql = "SELECT json, digest FROM receipts WHERE session = ? AND name = ?";
        Ok(self.rows(sql, [session.as_str(), key], |row| Ok((json(row)?, row.get(1)?)))?.pop())
    }

    /// A page of the batches that hold events after `seq`.
    pub(crate) fn events(&self, session: &SessionId, seq: u64, natives: bool) -> Result<Vec<Batch>> {
        let sql = "SELECT first_seq, last_seq, lines, CASE WHEN ?3 THEN natives ELSE '' END, key FROM events
                   WHERE session = ?1 AND last_seq > ?2 ORDER BY last_seq";
        let rows = self.batches(sql, params![session.as_str(), seq.min(i64::MAX as u64), natives])?;
        Ok(rows.into_iter().map(|(_, batch)| batch).collect())
    }

    /// A page of every session's batches from `key` on, in the order of their commits, each under its key.
    pub(crate) fn all_events(&self, key: u64) -> Result<Vec<(u64, Batch)>> {
        let sql = "SELECT first_seq, last_seq, lines, '', events.key FROM events LEFT JOIN sessions ON id = session
                   WHERE events.key >= ? AND coalesce(listed, 1) ORDER BY events.key";
        self.batches(sql, [key])
    }

    pub(crate) fn has_events(&self, session: &SessionId) -> Result<bool> {
        Ok(self.0.prepare_cached("SELECT 1 FROM events WHERE session = ?")?.exists([session.as_str()])?)
    }

    /// Leaves out a row that cannot be read, which readers then see as a gap.
    fn batches(&self, sql: &str, parameters: impl Params) -> Result<Vec<(u64, Batch)>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(parameters)?;
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            let (Ok(Unpacked(lines)), Ok(Unpacked(natives))) = (row.get(2), row.get(3)) else { continue };
            let batch = Batch { first_seq: row.get(0)?, last_seq: row.get(1)?, lines, natives };
            bytes += batch.bytes();
            batches.push((row.get(4)?, batch));
        }
        Ok(batches)
    }

    /// A row that cannot be read costs only itself.
    fn list<T: DeserializeOwned>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>> {
        self.readable_rows(sql, parameters, usize::MAX, json)
    }

    fn readable_rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        limit: usize,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let is_damaged =
            |row: &Result<T>| row.as_ref().is_err_and(|error| error.code == ErrorCode::InvalidSessionRecord);
        let mut statement = self.0.prepare_cached(sql)?;
        statement.query_and_then(parameters, read)?.filter(|row| !is_damaged(row)).take(limit).collect()
    }

    fn rows<T>(&self, sql: &str, parameters: impl Params, read: impl FnMut(&Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_and_then(parameters, read)?.collect()
    }
}

/// The row's first column.
fn json<T: DeserializeOwned>(row: &Row<'_>) -> Result<T> {
    serde_json::from_slice(row.get_ref(0)?.as_bytes().unwrap_or_default()).map_err(|error| {
        Error::new(ErrorCode::InvalidSessionRecord, format!("a stored record cannot be read: {error}"))
    })
}
