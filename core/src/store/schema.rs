//! Opening the database, and its tables.

use rusqlite::{Connection, OpenFlags};
use supermux_environment::PrivateDir;

use super::version_2;
use crate::{
    error::{Error, ErrorCode, Result},
    state_dir::STORE,
};

const CHECKPOINT_BYTES: u32 = 8 << 20;

/// SQL for the tables, and then Rust for what is in their rows.
pub(super) type Migration = (&'static str, fn(&Connection) -> rusqlite::Result<()>);

/// Each raises the schema version by one. A released one never changes.
pub(super) const MIGRATIONS: &[Migration] = &[
    ("
    CREATE TABLE store (identity TEXT NOT NULL);
    INSERT INTO store VALUES (hex(randomblob(16)));

    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
        open INTEGER NOT NULL, listed INTEGER NOT NULL, agent TEXT NOT NULL, grouped TEXT, json TEXT NOT NULL);
    CREATE INDEX open_sessions ON sessions (key) WHERE open;

    -- Apart from `sessions`, because every commit rewrites it.
    CREATE TABLE runtimes (
        session TEXT PRIMARY KEY, seq INTEGER NOT NULL, event_bytes INTEGER NOT NULL DEFAULT 0, json TEXT NOT NULL);

    CREATE TABLE events (
        key INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL,
        first_seq INTEGER NOT NULL, last_seq INTEGER NOT NULL, bytes INTEGER NOT NULL,
        lines TEXT NOT NULL, natives TEXT NOT NULL);
    CREATE UNIQUE INDEX events_by_seq ON events (session, last_seq);

    CREATE TABLE effects (session TEXT NOT NULL, number INTEGER NOT NULL, json TEXT NOT NULL, UNIQUE (session, number));

    CREATE TABLE tasks (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, session TEXT NOT NULL,
        parent TEXT, open INTEGER NOT NULL, json TEXT NOT NULL);
    CREATE INDEX tasks_by_session ON tasks (session, key);
    CREATE INDEX tasks_by_parent ON tasks (parent, key) WHERE parent IS NOT NULL;
    CREATE TABLE prompts (task TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE answers (task TEXT PRIMARY KEY, text TEXT NOT NULL);
    -- Those before the last, which is the answer.
    CREATE TABLE responses (task TEXT NOT NULL, ordinal INTEGER NOT NULL, text TEXT NOT NULL, UNIQUE (task, ordinal));

    CREATE TABLE requests (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, session TEXT NOT NULL,
        pending INTEGER NOT NULL, json TEXT NOT NULL);
    CREATE INDEX requests_by_session ON requests (session);
    CREATE INDEX pending_requests ON requests (session, key) WHERE pending;

    CREATE TABLE subagents (
        key INTEGER PRIMARY KEY, session TEXT NOT NULL, id TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (session, id));

    CREATE TABLE receipts (
        session TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (session, name)) WITHOUT ROWID;
", |_| Ok(())),
    ("
    -- Deletions whose bytes may still be in the files. The first release never erased any.
    ALTER TABLE store ADD COLUMN unerased INTEGER NOT NULL DEFAULT 0;

    -- What follows a task's text in `answers`, so that each further piece is written only once.
    CREATE TABLE answer_pieces (key INTEGER PRIMARY KEY, task TEXT NOT NULL, text TEXT NOT NULL);
    CREATE INDEX answer_pieces_by_task ON answer_pieces (task, key);

    -- Messages that are no task's prompt or answer, to be searched: corrections, and turns taken outside the session.
    -- Their keys come from the counter of `tasks`, so that one cursor pages through both.
    CREATE TABLE messages (key INTEGER PRIMARY KEY, session TEXT NOT NULL, task TEXT, text TEXT NOT NULL);
    CREATE INDEX messages_by_session ON messages (session);
    INSERT INTO sqlite_sequence SELECT 'tasks', 0 WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'tasks');

    CREATE TABLE children (
        key INTEGER PRIMARY KEY, session TEXT NOT NULL, ticket TEXT NOT NULL, json TEXT NOT NULL,
        UNIQUE (session, ticket));
    CREATE INDEX subagents_by_session ON subagents (session, key);
    CREATE INDEX running_subagents ON subagents (session) WHERE iif(json_valid(json), json ->> 'status', '') = 'running';

    -- Streamed text is one row of `events` with the journal's cursor, and touches no other table.
    ALTER TABLE runtimes ADD COLUMN cursor TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE events ADD COLUMN cursor TEXT;
    -- So the writer numbers those rows itself. SQLite leaves its own counter alone while that is higher.
    ALTER TABLE store ADD COLUMN event_key INTEGER NOT NULL DEFAULT 0;
    UPDATE store SET event_key = coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'events'), 0);
    DELETE FROM sqlite_sequence WHERE name = 'events';
    INSERT INTO sqlite_sequence VALUES ('events', 1 << 62);

    -- The cursor up to which events have been announced.
    ALTER TABLE store ADD COLUMN notified INTEGER;
    -- A host has it open, or died with it.
    ALTER TABLE store ADD COLUMN in_use INTEGER NOT NULL DEFAULT 0;
", version_2::migrate_rows),
];

/// Opens the writing connection, creating or migrating the database.
pub(super) fn open(directory: &PrivateDir) -> Result<Connection> {
    // SQLite follows links to its side files, and gives them the main file's mode.
    for suffix in ["", "-wal", "-shm", "-journal"] {
        directory.check_file(&format!("{STORE}{suffix}"))?;
    }
    if !directory.path().join(STORE).exists() {
        directory.open_file(STORE)?;
    }
    let mut connection = connect(directory)?;
    let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() {
        let message = format!(
            "{} has schema version {version} and this supermux knows up to {}; upgrade supermux",
            directory.path().join(STORE).display(),
            MIGRATIONS.len()
        );
        return Err(Error::new(ErrorCode::StoreTooNew, message));
    }
    if version == 0 {
        // A commit writes whole pages, and most commits are a few words of text.
        connection.execute_batch("PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL;")?;
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;")?;
    let page_size: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    connection.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_BYTES / page_size)?;
    migrate(&mut connection, version)?;
    Ok(connection)
}

/// In one transaction, so a kill leaves the store as it was.
pub(super) fn migrate(connection: &mut Connection, version: usize) -> Result<()> {
    if version == MIGRATIONS.len() {
        return Ok(());
    }
    let transaction = connection.transaction()?;
    for (sql, migrate_rows) in &MIGRATIONS[version..] {
        transaction.execute_batch(sql)?;
        migrate_rows(&transaction)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(transaction.commit()?)
}

pub(super) fn connect(directory: &PrivateDir) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(directory.path().join(STORE), flags)?;
    // On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore this.
    connection.pragma_update(None, "fullfsync", true)?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(connection)
}
