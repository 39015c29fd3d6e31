//! A sandbox's store and files as two files of text, and back.

use std::{
    fs,
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use rusqlite::{Connection, types::ValueRef};
use serde_json::{Map, Value, json};
use supermux_tests::{Sandbox, binary};

/// The paths that differ from machine to machine, each with what stands for it in a fixture.
pub(super) struct Places([(String, &'static str); 2]);

impl Places {
    pub(super) fn of(sandbox: &Sandbox) -> Self {
        let programs = binary("fake-agent").parent().unwrap().display().to_string();
        Self([(sandbox.root().display().to_string(), "/SANDBOX"), (programs, "/PROGRAMS")])
    }

    pub(super) fn hide(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, (path, mark)| text.replace(path, mark));
        assert!(!text.contains("smx-"), "a path is left in {text}");
        text
    }

    pub(super) fn reveal(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (path, mark)| text.replace(mark, path))
    }
}

/// Saves the store and those folders. No host and no keeper may be running.
pub(super) fn save(sandbox: &Sandbox, mut paths: Vec<PathBuf>, fixture: &Path) {
    let (places, mut files) = (Places::of(sandbox), Map::new());
    fs::create_dir_all(fixture).unwrap();
    fs::write(fixture.join("store.sql"), places.hide(&dump(&sandbox.state().join("store.db")))).unwrap();
    while let Some(path) = paths.pop() {
        let name = path.strip_prefix(sandbox.root()).unwrap().display().to_string();
        let kind = fs::symlink_metadata(&path).unwrap().file_type();
        if kind.is_dir() {
            paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            files.insert(name, json!({}));
        } else if kind.is_symlink() {
            files.insert(name, json!({"link": fs::read_link(&path).unwrap()}));
        } else if kind.is_file() && !name.starts_with("state/store.db") && name != "state/reserve" {
            // Where each byte is a character, text stays readable and nothing else is harmed.
            let bytes: String = fs::read(&path).unwrap().into_iter().map(char::from).collect();
            assert!(!name.ends_with(".seg") || places.hide(&bytes) == bytes, "{name} has a path under a checksum");
            files.insert(name, json!({"latin1": bytes}));
        }
    }
    let lines: String = files.into_iter().map(|entry| format!("{}\n", json!(entry))).collect();
    fs::write(fixture.join("files.jsonl"), places.hide(&lines)).unwrap();
}

pub(super) fn restore(sandbox: &Sandbox, fixture: &Path) {
    let read = |name| Places::of(sandbox).reveal(&fs::read_to_string(fixture.join(name)).unwrap());
    let write = |path: &Path, bytes: Vec<u8>| {
        fs::write(path, bytes).and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o600))).unwrap();
    };
    fs::remove_dir_all(sandbox.state()).unwrap();
    for line in read("files.jsonl").lines() {
        let (name, entry): (String, Value) = serde_json::from_str(line).unwrap();
        let path = sandbox.root().join(name);
        match (entry["latin1"].as_str(), entry["link"].as_str()) {
            (Some(bytes), _) => write(&path, bytes.chars().map(|byte| u8::try_from(byte).unwrap()).collect()),
            (_, Some(target)) => symlink(target, path).unwrap(),
            _ => fs::DirBuilder::new().recursive(true).mode(0o700).create(path).unwrap(),
        }
    }
    let store = sandbox.state().join("store.db");
    write(&store, Vec::new());
    Connection::open(store).unwrap().execute_batch(&read("store.sql")).unwrap();
}

fn dump(store: &Path) -> String {
    let store = Connection::open(store).unwrap();
    let rows = |sql: &str, show: fn(ValueRef<'_>) -> String| -> Vec<Vec<String>> {
        let mut statement = store.prepare(sql).unwrap();
        let columns = statement.column_count();
        let cells = |row: &rusqlite::Row<'_>| (0..columns).map(|column| row.get_ref(column).map(show)).collect();
        statement.query_map([], cells).unwrap().map(Result::unwrap).collect()
    };
    let words = |sql| rows(sql, |value| value.as_str().unwrap().to_owned()).concat();

    let mut sql = Vec::new();
    for pragma in ["page_size", "auto_vacuum", "journal_mode", "user_version"] {
        sql.push(format!("PRAGMA {pragma} = {}", rows(&format!("PRAGMA {pragma}"), literal)[0][0]));
    }
    sql.push("BEGIN".into());
    sql.extend(words("SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'"));
    for table in words("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name = 'sqlite_sequence'") {
        sql.extend((table == "sqlite_sequence").then(|| format!("DELETE FROM {table}")));
        let all = rows(&format!("SELECT * FROM {table}"), literal);
        sql.extend(all.iter().map(|row| format!("INSERT INTO {table} VALUES ({})", row.join(", "))));
    }
    sql.join(";\n") + ";\nCOMMIT;\n"
}

fn literal(value: ValueRef<'_>) -> String {
    let quoted = |bytes| format!("'{}'", str::from_utf8(bytes).expect("paths can be found in it").replace('\'', "''"));
    match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(bytes) => quoted(bytes),
        ValueRef::Blob(bytes) => format!("CAST({} AS BLOB)", quoted(bytes)),
    }
}
