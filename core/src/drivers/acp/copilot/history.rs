//! A conversation as Copilot saves it.

use serde_json::Value;

use crate::{
    driver::Workdir,
    drivers::{
        archive::{self, Archive},
        json::Lenient,
        transcript,
    },
    event::Body,
    model::SavedConversation,
};

pub(super) const ARCHIVE: Archive = Archive { resume: |_| &["--resume"], list, turns_since };

fn list(workdir: &Workdir<'_>) -> Vec<SavedConversation> {
    let folders = super::guards::user_folder(workdir)
        .into_iter()
        .flat_map(|home| transcript::entries(&home.join("session-state")));
    let identify: archive::Identify =
        |_, entry| Some((entry["data"]["sessionId"].string()?, entry["data"]["context"]["cwd"].text()?.into()));
    archive::list(workdir, folders.map(|folder| folder.join("events.jsonl")), identify, read)
}

pub(super) fn turns_since(workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
    let file = super::guards::user_folder(workdir)
        .map(|home| home.join("session-state").join(conversation).join("events.jsonl"));
    file.map(|file| transcript::turns_since(&file, since_ms, read)).unwrap_or_default()
}

fn read(entry: &Value) -> Option<(u64, Vec<Body>)> {
    let speaker = entry["type"].text()?.strip_suffix(".message").filter(|speaker| *speaker != "system")?;
    let said = transcript::message(speaker == "user", entry["data"]["content"].text()?);
    Some((transcript::time(&entry["timestamp"])?, said.into_iter().collect()))
}
