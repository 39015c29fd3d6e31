//! The model catalog, which decides the version of Codex's subagents. Only v1 takes direct messages.

use std::{
    io::Read,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::{driver::Launch, error::Result};

const FILE: &str = "codex-models.json";
const VERSION: &str = "multi_agent_version";
const MAX_BYTES: u64 = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Points the launch at a private copy of the catalog in which every model has v1. Where this
/// Codex has no such catalog, the launch is left alone and the result is a warning.
pub(super) fn select_first_subagents(launch: &mut Launch<'_>) -> Result<Option<String>> {
    match print(launch).and_then(|printed| rewrite(&printed)) {
        Ok(None) => {}
        Ok(Some(catalog)) => {
            let directory = launch.directory()?;
            directory.write(FILE, catalog.as_bytes())?;
            // A JSON string is a TOML string too, once DEL is escaped.
            let path = json!(directory.path().join(FILE).to_string_lossy()).to_string().replace('\x7f', "\\u007f");
            launch.args(["-c".to_owned(), format!("model_catalog_json={path}")]);
        }
        Err(why) => return Ok(Some(format!("Codex's subagents may not take messages: `codex debug models` {why}"))),
    }
    Ok(None)
}

/// The catalog with v1 in place of v2, or `None` if it is that already.
pub(super) fn rewrite(printed: &[u8]) -> Result<Option<String>, &'static str> {
    let mut catalog: Value = serde_json::from_slice(printed).unwrap_or_default();
    let models = catalog.get_mut("models").and_then(Value::as_array_mut).ok_or("printed no catalog")?;
    let mut versions: Vec<_> =
        models.iter_mut().filter_map(|model| model.get_mut(VERSION)).filter(|version| !version.is_null()).collect();
    if versions.is_empty() || versions.iter().any(|version| **version != "v1" && **version != "v2") {
        return Err("names other subagent versions than v1 and v2");
    }
    if versions.iter().all(|version| **version == "v1") {
        return Ok(None);
    }
    versions.iter_mut().for_each(|version| **version = json!("v1"));
    Ok(Some(catalog.to_string()))
}

fn print(launch: &Launch<'_>) -> Result<Vec<u8>, &'static str> {
    const NOT_RUN: &str = "could not be run";
    let (program, args) = launch.command().split_first().ok_or(NOT_RUN)?;
    let mut child = Command::new(program)
        .args(args)
        .args(["debug", "models"])
        .env_clear()
        .envs(launch.environment().iter().cloned())
        .current_dir(&launch.setup().cwd)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|_| NOT_RUN)?;
    let (sender, receiver) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        // A thread that cannot start drops the sender, which ends the wait below.
        let _ = thread::Builder::new().spawn(move || {
            let mut printed = Vec::new();
            let _ = stdout.take(MAX_BYTES).read_to_end(&mut printed);
            sender.send(printed)
        });
    }
    let printed = receiver.recv_timeout(TIMEOUT).map_err(|_| "did not finish in time");
    // The child is not reaped yet, so the group is still ours.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
    printed
}
