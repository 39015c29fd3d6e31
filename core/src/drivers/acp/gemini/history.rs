//! A conversation as Gemini CLI saves it.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    driver::Workdir,
    drivers::{
        archive::{self, Archive},
        json::{self, Lenient},
        transcript,
    },
    event::Body,
    model::SavedConversation,
};

pub(super) const ARCHIVE: Archive = Archive { resume: |_| &["--resume"], list, turns_since };

fn chats(workdir: &Workdir<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    let home = workdir.variable("GEMINI_CLI_HOME").map(PathBuf::from).or_else(|| workdir.home());
    let projects = home.into_iter().flat_map(|home| transcript::entries(&home.join(".gemini/tmp")));
    projects.flat_map(|project| transcript::entries(&project.join("chats")))
}

fn list(workdir: &Workdir<'_>) -> Vec<SavedConversation> {
    let identify: archive::Identify = |file, entry| {
        let root = supermux_environment::read_text(&file.parent()?.with_file_name(".project_root"), 4096).ok()?;
        Some((entry["sessionId"].string()?, root.trim_end_matches('\n').into()))
    };
    archive::list(workdir, chats(workdir), identify, read)
}

pub(super) fn turns_since(workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
    let ending = format!("-{}.jsonl", json::clip(conversation, 8));
    let files = chats(workdir).filter(|file| file.to_string_lossy().ends_with(&ending));
    files.flat_map(|file| transcript::turns_since(&file, since_ms, read)).collect()
}

fn read(entry: &Value) -> Option<(u64, Vec<Body>)> {
    let is_users = entry["type"].as_str().filter(|kind| ["user", "gemini"].contains(kind))? == "user";
    let parts = entry["content"].list().iter().filter_map(|part| part["text"].text());
    let text: String = entry["content"].text().into_iter().chain(parts).collect();
    // Its own opening of each chat.
    if is_users && text.starts_with("<session_context>") {
        return None;
    }
    Some((transcript::time(&entry["timestamp"])?, transcript::message(is_users, &text).into_iter().collect()))
}
