//! Conversations as Codex saves them: one file each, in a folder for its day.

use std::path::PathBuf;

use serde_json::Value;

use super::policy::Policy;
use crate::{
    driver::{Setup, Workdir},
    drivers::{
        archive::{self, Archive},
        json::Lenient,
        transcript::{self, entries},
    },
    event::Body,
    model::SavedConversation,
};

pub(super) const ARCHIVE: Archive = Archive { resume, list, turns_since };

/// A thread remembers our permission profile, which only our launches define. So it needs a sandbox by name.
fn resume(setup: &Setup) -> &'static [&'static str] {
    match Policy::of(setup).is_read_only() {
        true => &["resume", "--sandbox=read-only"],
        false => &["resume", "--sandbox=workspace-write"],
    }
}

fn files(workdir: &Workdir<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    let home = workdir.variable("CODEX_HOME").map(PathBuf::from).or_else(|| Some(workdir.home()?.join(".codex")));
    let years = home.into_iter().flat_map(|home| entries(&home.join("sessions")));
    years.flat_map(|year| entries(&year)).flat_map(|month| entries(&month)).flat_map(|day| entries(&day))
}

fn list(workdir: &Workdir<'_>) -> Vec<SavedConversation> {
    let identify: archive::Identify = |_, entry| {
        let meta = Some(&entry["payload"]).filter(|_| entry["type"] == "session_meta")?;
        // A subagent's thread is of no directory, as far as people are concerned.
        let cwd = meta["cwd"].text().filter(|_| meta["source"]["subagent"].is_null());
        Some((meta["id"].string()?, cwd.unwrap_or_default().into()))
    };
    archive::list(workdir, files(workdir), identify, read)
}

fn turns_since(workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
    let ending = format!("-{conversation}.jsonl");
    let file = files(workdir).find(|file| file.to_string_lossy().ends_with(&ending));
    file.map(|file| transcript::turns_since(&file, since_ms, read)).unwrap_or_default()
}

fn read(entry: &Value) -> Option<(u64, Vec<Body>)> {
    let event = Some(&entry["payload"]).filter(|_| entry["type"] == "event_msg")?;
    let parts = || event["item"]["content"].list().iter().filter_map(|part| part["text"].text()).collect::<Vec<_>>();
    let said = match (event["type"].text()?, event["item"]["type"].text()) {
        ("item_completed", Some(kind @ ("UserMessage" | "AgentMessage"))) => {
            transcript::message(kind == "UserMessage", &parts().join("\n"))
        }
        // As earlier versions wrote them.
        (kind @ ("user_message" | "agent_message"), _) => {
            transcript::message(kind == "user_message", event["message"].text()?)
        }
        _ => return None,
    };
    Some((transcript::time(&entry["timestamp"])?, said.into_iter().collect()))
}
