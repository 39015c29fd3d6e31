//! Rewrites the JSON of a version 1 store as version 2 has it.
//!
//! It works on plain JSON, so later changes to our types do not change what it does. A row that cannot be read
//! is left as it is, and then costs only its own session.

use rusqlite::{Connection, Result, params};
use serde_json::{Value, json};

use super::change::add_message;

pub(super) fn migrate_rows(db: &Connection) -> Result<()> {
    copy_messages(db)?;
    rewrite(db, "sessions", "key", |_, record| Ok(session(record)))?;
    rewrite(db, "tasks", "key", |_, task| Ok(flatten(task, "summary")))?;
    rewrite(db, "receipts", "json_array(session, name)", |_, outcome| Ok(response(outcome)))?;
    rewrite(db, "runtimes", "session", |id, mut runtime| {
        for old in runtime["children"].as_array().into_iter().flatten() {
            let row = params![id, old["ticket"].as_str().unwrap_or_default(), child(old).to_string()];
            db.execute("INSERT INTO children (session, ticket, json) VALUES (?, ?, ?)", row)?;
        }
        if let Some(cursor) = runtime.pointer("/keeper/cursor") {
            db.execute("UPDATE runtimes SET cursor = ? WHERE session = ?", params![cursor.to_string(), id])?;
        }
        Ok(state(&mut runtime))
    })
}

/// Version 1 had retold turns and corrections only as events. A correction is a turn's second message of the user's.
fn copy_messages(db: &Connection) -> Result<()> {
    let mut events = db.prepare(
        r#"SELECT session, CAST(lines AS BLOB) FROM events
           WHERE instr(lines, '"user-message"') OR instr(lines, '"replay":true') ORDER BY session, last_seq"#,
    )?;
    let (mut rows, mut last_turn) = (events.query([])?, Value::Null);
    while let Some(row) = rows.next()? {
        let (session, lines): (String, Vec<u8>) = (row.get(0)?, row.get(1)?);
        for event in serde_json::Deserializer::from_slice(&lines).into_iter::<Value>().map_while(|event| event.ok()) {
            let (is_retold, turn) = (event["replay"] == true, &event["turnId"]);
            let is_wanted = match event["kind"].as_str() {
                Some("user-message") => {
                    is_retold || (turn.is_string() && std::mem::replace(&mut last_turn, turn.clone()) == *turn)
                }
                Some("assistant-message") => is_retold,
                _ => false,
            };
            if let Some(text) = event["text"].as_str().filter(|_| is_wanted) {
                add_message(db, &session, event["taskId"].as_str(), text)?;
            }
        }
    }
    Ok(())
}

/// Changes each row's `json`, one at a time. `key` is SQL that names a row.
fn rewrite(
    db: &Connection,
    table: &str,
    key: &str,
    change: impl Fn(&rusqlite::types::Value, Value) -> Result<Value>,
) -> Result<()> {
    // An expression has no index, so a table with a key of two columns is looked up by its parts.
    let same = if key.contains(',') { "session = ?1 ->> 0 AND name = ?1 ->> 1".into() } else { format!("{key} = ?1") };
    let mut list = db.prepare(&format!("SELECT {key} FROM {table}"))?;
    let mut read = db.prepare(&format!("SELECT CAST(json AS BLOB) FROM {table} WHERE {same}"))?;
    let mut write = db.prepare(&format!("UPDATE {table} SET json = ?2 WHERE {same}"))?;
    for id in list.query_map([], |row| row.get(0))?.collect::<Result<Vec<rusqlite::types::Value>>>()? {
        let old = serde_json::from_slice::<Value>(&read.query_row([&id], |row| row.get::<_, Vec<u8>>(0))?);
        if let Some(old) = old.ok().filter(|old| old.is_object() || table == "receipts") {
            write.execute(params![id, change(&id, old)?.to_string()])?;
        }
    }
    Ok(())
}

/// Version 1 stored the public snapshot inside each record.
fn flatten(mut record: Value, part: &str) -> Value {
    if let Some(fields) = record.as_object_mut()
        && let Some(Value::Object(inner)) = fields.remove(part)
    {
        fields.extend(inner);
    }
    record
}

fn session(record: Value) -> Value {
    flatten(record, "snapshot")
}

/// The table also holds the results of tickets, which stay as they are.
fn response(outcome: Value) -> Value {
    let reply = ["admitted", "interrupting", "pending"].iter().find_map(|tag| outcome.get(tag));
    match reply {
        Some(reply) => json!({"now": reply}),
        None if outcome == "done" => json!({"now": null}),
        None => outcome,
    }
}

fn child(old: &Value) -> Value {
    let stage = if old["result"].is_string() {
        json!({"ended": {"result": old["result"]}})
    } else if old["task"].is_string() {
        json!({"admitted": {"task": old["task"], "seen": old["seen"]}})
    } else {
        let mut spec = old["order"][0].clone();
        spec.get_mut("create").into_iter().for_each(|record| *record = session(record.take()));
        json!({"requested": [spec, old["order"][1]]})
    };
    json!({"ticket": old["ticket"], "session": old["session"], "cancelled": old["cancelled"], "stage": stage})
}

fn state(old: &mut Value) -> Value {
    let mut take = |name: &str| old[name].take();
    let phase = match take("phase") {
        Value::String(phase) if phase != "down" => json!({phase: take("process")}),
        down => down,
    };
    let work = match (turn(take("turn")), take("waiting")) {
        (Value::Null, Value::Null) => json!("idle"),
        (turn, Value::Null) => json!({"turn": turn}),
        (turn, waiting) => json!({"waiting": [waiting, turn]}),
    };
    let mut account = take("account");
    for (before, now) in [("news", "report"), ("trouble", "fault")] {
        if let Some(value) = account.as_object_mut().and_then(|fields| fields.remove(before)) {
            account[now] = value;
        }
    }
    json!({
        "desired": if take("wish") == "run" { "open" } else { "closed" },
        "journal": {"keeper": take("keeper"), "lastEffect": take("lastEffect"), "effectsDone": take("effectsDone")},
        "process": {"launch": take("launch"), "restarts": take("restarts"), "wanted": take("launchWanted"), "phase": phase},
        "queue": {"tasks": take("queue"), "admitted": take("admitted"), "pause": take("hold")},
        "work": work,
        "operations": {"last": take("lastOperation"), "pending": take("operations")},
        "children": {"sessions": take("childSessions")},
        "account": account,
        "open": {"messages": take("openMessages"), "calls": take("openCalls")},
        "contextUpdate": take("contextUpdate"),
        "hostCalls": take("hostCalls"),
    })
}

fn turn(mut turn: Value) -> Value {
    if turn.is_object() {
        let stop = turn["stop"].take();
        turn["stage"] = match (turn["end"].take(), &stop["end"]) {
            (Value::Null, Value::Null) => json!("running"),
            (Value::Null, end) if stop["force"] == true => json!({"stopping": ["forced", end]}),
            (Value::Null, end) if stop["unconfirmed"] == true => json!({"stopping": ["unconfirmed", end]}),
            (Value::Null, end) => json!({"stopping": ["asked", end]}),
            (end, _) => json!({"ended": end}),
        };
    }
    turn
}
