//! A conversation as Grok saves it.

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
    let projects =
        super::rules::user_folder(workdir).into_iter().flat_map(|home| transcript::entries(&home.join("sessions")));
    let files = projects.flat_map(|project| transcript::entries(&project)).map(|folder| folder.join("updates.jsonl"));
    let identify: archive::Identify = |file, _| {
        let text = supermux_environment::read_text(&file.with_file_name("summary.json"), 1 << 20).ok()?;
        let info = &serde_json::from_str::<Value>(&text).ok()?["info"];
        Some((info["id"].string()?, info["cwd"].text()?.into()))
    };
    archive::list(workdir, files, identify, read)
}

pub(super) fn turns_since(workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
    let projects =
        super::rules::user_folder(workdir).into_iter().flat_map(|home| transcript::entries(&home.join("sessions")));
    let files = projects.map(|project| project.join(conversation).join("updates.jsonl"));
    files.flat_map(|file| transcript::turns_since(&file, since_ms, read)).collect()
}

fn read(entry: &Value) -> Option<(u64, Vec<Body>)> {
    let update = &entry["params"]["update"];
    let speaker = update["sessionUpdate"].text()?.strip_suffix("_message_chunk")?;
    let said = transcript::message(speaker == "user", update["content"]["text"].text()?);
    Some((entry["params"]["_meta"]["agentTimestampMs"].as_u64()?, said.into_iter().collect()))
}
