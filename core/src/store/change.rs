//! What one transaction can write.

use std::sync::{Arc, LazyLock};

use rusqlite::{Connection, OptionalExtension, Params, Result, params};

use super::{
    Batch,
    packed::pack,
    reader::{FORGOTTEN, NEWEST_EVENT_KEY, NEWEST_SEQ, WHOLE_ANSWER},
};
use crate::id::{RequestId, SessionId, TaskId};

/// How many rows of events one transaction drops at most, so that other sessions do not wait long.
const SLICE: usize = 64;

static INSERT_EVENTS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "INSERT INTO events (key, session, first_seq, last_seq, bytes, lines, natives, cursor)
         VALUES ({NEWEST_EVENT_KEY} + 1, ?, ?, ?, ?, ?, ?, ?)"
    )
});

/// One session's changes, which are stored together or not at all.
#[derive(Debug)]
pub(crate) struct Commit {
    pub(crate) session: SessionId,
    pub(crate) changes: Vec<Change>,
    /// It must survive a power cut, because someone is about to act on it.
    pub(crate) synced: bool,
    /// It stops or frees something, and may use the space that is held back for a full disk.
    pub(crate) urgent: bool,
}

#[derive(Debug)]
pub(crate) enum Change {
    Session {
        open: bool,
        listed: bool,
        agent: String,
        group: Option<String>,
        json: String,
    },
    /// `cursor` says how far the journal is read once these events are stored.
    Events {
        batch: Arc<Batch>,
        cursor: String,
    },
    /// Comes after `Events` in a commit. It counts all events up to `seq`, and drops the oldest if they are
    /// too many, but none from `keep_from` on.
    State {
        seq: u64,
        cursor: String,
        json: String,
        keep_from: u64,
    },
    /// `None` deletes it.
    Child {
        ticket: String,
        json: Option<String>,
    },
    Effect {
        number: u64,
        json: String,
    },
    EffectsDone {
        through: u64,
    },
    Task {
        id: TaskId,
        parent: Option<TaskId>,
        open: bool,
        json: String,
    },
    /// Keeps the task's answer as it is now.
    Response {
        task: TaskId,
        ordinal: u32,
    },
    Prompt {
        task: TaskId,
        json: String,
    },
    Answer {
        task: TaskId,
        text: String,
    },
    /// Adds to the task's answer.
    AnswerPiece {
        task: TaskId,
        text: String,
    },
    /// A correction to the task, or a message from outside the session.
    Message {
        task: Option<TaskId>,
        text: String,
    },
    Request {
        id: RequestId,
        pending: bool,
        json: String,
    },
    Subagent {
        id: String,
        json: String,
    },
    Receipt {
        key: String,
        digest: String,
        json: String,
    },
    /// Drops a slice of the oldest events.
    DropEvents,
    /// Stores the event that tells of a `Forget`, which follows. The event outlives the session.
    Forgotten {
        ts: u64,
    },
    /// Leaves out the keys that rows of events may have had before a power cut took them.
    SkipEventKeys,
    /// How far the events have been announced. `None` while nobody wants notifications.
    Notified(Option<u64>),
    /// Drops everything of the session.
    Forget,
    /// Notes that what this commit deletes is to be erased from the files.
    EraseLater,
}

impl Commit {
    /// It holds a few events, and nobody waits for more than to read them.
    pub(super) fn is_only_text(&self) -> bool {
        !self.synced && matches!(&self.changes[..], [Change::Events { batch, .. }] if batch.bytes() < 4096)
    }

    pub(super) fn apply(&self, db: &Connection, max_event_bytes: u64) -> Result<()> {
        self.changes.iter().try_for_each(|change| change.apply(db, self.session.as_str(), max_event_bytes))
    }
}

impl Change {
    fn apply(&self, db: &Connection, session: &str, max_event_bytes: u64) -> Result<()> {
        match self {
            Self::Session { open, listed, agent, group, json } => run(
                db,
                "INSERT INTO sessions (id, open, listed, agent, grouped, json) VALUES (?, ?, ?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET open = excluded.open, json = excluded.json",
                params![session, open, listed, agent, group, json],
            ),
            Self::Events { batch, cursor } => {
                let Batch { first_seq, last_seq, lines, natives } = &**batch;
                let row = params![session, first_seq, last_seq, batch.bytes(), pack(lines), pack(natives), cursor];
                run(db, &INSERT_EVENTS, row)
            }
            Self::State { seq, cursor, json, keep_from } => {
                let mut upsert = db.prepare_cached(
                    "INSERT INTO runtimes (session, seq, cursor, json, event_bytes) VALUES (?1, ?2, ?3, ?4,
                         (SELECT coalesce(sum(bytes), 0) FROM events WHERE session = ?1
                          AND last_seq > coalesce((SELECT seq FROM runtimes WHERE session = ?1), 0)))
                     ON CONFLICT (session) DO UPDATE SET seq = ?2, cursor = ?3, json = ?4,
                         event_bytes = event_bytes + excluded.event_bytes
                     RETURNING event_bytes",
                )?;
                let stored: u64 = upsert.query_row(params![session, seq, cursor, json], |row| row.get(0))?;
                drop_oldest(db, session, stored.saturating_sub(max_event_bytes), *keep_from)
            }
            Self::Child { ticket, json: Some(json) } => run(
                db,
                "INSERT INTO children (session, ticket, json) VALUES (?, ?, ?)
                 ON CONFLICT (session, ticket) DO UPDATE SET json = excluded.json",
                params![session, ticket, json],
            ),
            Self::Child { ticket, json: None } => {
                run(db, "DELETE FROM children WHERE session = ? AND ticket = ?", [session, ticket])
            }
            Self::Effect { number, json } => {
                run(db, "INSERT INTO effects (session, number, json) VALUES (?, ?, ?)", params![session, number, json])
            }
            Self::EffectsDone { through } => {
                run(db, "DELETE FROM effects WHERE session = ? AND number <= ?", params![session, through])
            }
            Self::Task { id, parent, open, json } => run(
                db,
                "INSERT INTO tasks (id, session, parent, open, json) VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET open = excluded.open, json = excluded.json",
                params![id.as_str(), session, parent.as_ref().map(TaskId::as_str), open, json],
            ),
            Self::Response { task, ordinal } => run(
                db,
                &format!("INSERT INTO responses (task, ordinal, text) SELECT task, ?2, {WHOLE_ANSWER}"),
                params![task.as_str(), ordinal],
            ),
            Self::Prompt { task, json } => {
                run(db, "INSERT INTO prompts (task, json) VALUES (?, ?)", params![task.as_str(), json])
            }
            Self::AnswerPiece { task, text } => {
                run(db, "INSERT INTO answer_pieces (task, text) VALUES (?, ?)", params![task.as_str(), text])
            }
            Self::Answer { task, text } => {
                run(db, "DELETE FROM answer_pieces WHERE task = ?", [task.as_str()])?;
                run(db, "INSERT OR REPLACE INTO answers (task, text) VALUES (?, ?)", params![task.as_str(), text])
            }
            Self::Message { task, text } => add_message(db, session, task.as_ref().map(TaskId::as_str), text),
            Self::Request { id, pending, json } => run(
                db,
                "INSERT INTO requests (id, session, pending, json) VALUES (?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET pending = excluded.pending, json = excluded.json",
                params![id.as_str(), session, pending, json],
            ),
            Self::Subagent { id, json } => run(
                db,
                "INSERT INTO subagents (session, id, json) VALUES (?, ?, ?)
                 ON CONFLICT (session, id) DO UPDATE SET json = excluded.json",
                params![session, id, json],
            ),
            Self::Receipt { key, digest, json } => run(
                db,
                "INSERT INTO receipts (session, name, digest, json) VALUES (?, ?, ?, ?)",
                params![session, key, digest, json],
            ),
            Self::DropEvents => {
                run(db, &format!("UPDATE runtimes SET seq = {NEWEST_SEQ} WHERE session = ?"), [session])?;
                drop_oldest(db, session, u64::MAX, i64::MAX as u64)
            }
            Self::Forgotten { ts } => run(
                db,
                &format!(
                    "INSERT INTO events (key, session, first_seq, last_seq, bytes, lines, natives)
                     SELECT {NEWEST_EVENT_KEY} + 1, '{FORGOTTEN}' || id, seq + 1, seq + 1, 0, json_object('sessionId', id,
                         'agent', agent, 'seq', seq + 1, 'ts', ?2, 'kind', 'session.forgotten') || char(10), ''
                     FROM sessions JOIN runtimes ON session = id WHERE id = ?1"
                ),
                params![session, ts],
            ),
            Self::SkipEventKeys => skip_event_keys(db),
            Self::Notified(cursor) => run(db, "UPDATE store SET notified = ?", [cursor]),
            Self::Forget => forget(db, session),
            Self::EraseLater => run(db, "UPDATE store SET unerased = unerased + 1", []),
        }
    }
}

fn run(db: &Connection, sql: &str, parameters: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(parameters).map(drop)
}

pub(super) fn add_message(db: &Connection, session: &str, task: Option<&str>, text: &str) -> Result<()> {
    run(db, "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'tasks'", [])?;
    let insert = "INSERT INTO messages SELECT seq, ?, ?, ? FROM sqlite_sequence WHERE name = 'tasks'";
    run(db, insert, params![session, task, text])
}

fn drop_oldest(db: &Connection, session: &str, excess: u64, keep_from: u64) -> Result<()> {
    if excess == 0 {
        return Ok(());
    }
    keep_event_keys(db)?;
    let mut freed = 0;
    for _ in 0..SLICE {
        if freed >= excess {
            break;
        }
        let dropped: Option<u64> = db
            .prepare_cached(
                "DELETE FROM events WHERE key =
                 (SELECT key FROM events WHERE session = ? AND last_seq < ? ORDER BY last_seq LIMIT 1) RETURNING bytes",
            )?
            .query_row(params![session, keep_from], |row| row.get(0))
            .optional()?;
        let Some(bytes) = dropped else { break };
        freed += bytes;
    }
    if freed > 0 {
        run(
            db,
            "UPDATE runtimes SET event_bytes = max(event_bytes - ?, 0) WHERE session = ?",
            params![freed, session],
        )?;
        release_pages(db)?;
    }
    Ok(())
}

/// Call it before events are deleted, so that their keys are not given out again.
fn keep_event_keys(db: &Connection) -> Result<()> {
    run(db, &format!("UPDATE store SET event_key = {NEWEST_EVENT_KEY}"), [])
}

/// By more rows than the store writes between two syncs.
pub(super) fn skip_event_keys(db: &Connection) -> Result<()> {
    run(db, &format!("UPDATE store SET event_key = {NEWEST_EVENT_KEY} + 8192"), [])
}

fn forget(db: &Connection, session: &str) -> Result<()> {
    keep_event_keys(db)?;
    for table in ["prompts", "answers", "answer_pieces", "responses"] {
        db.execute(&format!("DELETE FROM {table} WHERE task IN (SELECT id FROM tasks WHERE session = ?)"), [session])?;
    }
    for table in ["runtimes", "events", "effects", "tasks", "requests", "subagents", "children", "receipts", "messages"]
    {
        db.execute(&format!("DELETE FROM {table} WHERE session = ?"), [session])?;
    }
    db.execute("DELETE FROM sessions WHERE id = ?", [session])?;
    release_pages(db)
}

/// The pragma gives back one page for each row that is stepped through.
fn release_pages(db: &Connection) -> Result<()> {
    db.prepare_cached("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect()
}
