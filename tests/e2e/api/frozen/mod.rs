//! What each release wrote and said, which every later one must still understand.
//! `fixtures/frozen/README.md` says what is there, and how it is recorded.

mod bridge;
mod coordinator;
mod recording;
mod stand_in;
mod state;
mod worktree;

use std::path::{Path, PathBuf};

use serde_json::Value;

/// Stands in for a state directory's secret.
const SECRET: &[u8; 32] = b"a made-up secret of 32 bytes ...";

/// The version of the formats that this code writes.
const UNRELEASED: u8 = 2;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/frozen").join(name)
}

/// A released version is never recorded again.
fn is_recording(version: u8) -> bool {
    version == UNRELEASED && std::env::var_os("RECORD_FROZEN").is_some()
}

/// Where `now` lacks something that `old` has. `agree` compares the plain values, under their field's name.
fn lack(old: &Value, now: &Value, name: &str, agree: &impl Fn(&str, &Value, &Value) -> bool) -> Option<String> {
    match (old, now) {
        (Value::Object(fields), Value::Object(present)) => {
            fields.iter().find_map(|(name, old)| match present.get(name) {
                Some(now) => Some(format!(".{name}{}", lack(old, now, name, agree)?)),
                None => Some(format!(".{name} is gone")),
            })
        }
        (Value::Array(items), Value::Array(present)) => {
            let is_lost = |old: &&Value| present.iter().all(|now| lack(old, now, name, agree).is_some());
            items.iter().find(is_lost).map(|old| format!(" has nothing like {old}"))
        }
        _ => (!agree(name, old, now)).then(|| format!(" was {old} and is {now}")),
    }
}

/// `now` has all that `old` has, with the same values.
#[track_caller]
fn assert_keeps(old: &Value, now: &Value) {
    assert_eq!(lack(old, now, "", &|_, old, now| old == now), None, "in {now}");
}
