//! A conversation as Claude Code saves it. Its protocol has no way to list one.

use std::path::PathBuf;

use serde_json::Value;

use super::tools;
use crate::{
    driver::Workdir,
    drivers::{
        archive::{self, Archive},
        json::Lenient,
        transcript,
    },
    event::{Body, ToolCall, ToolStatus},
    model::SavedConversation,
};

pub(super) const ARCHIVE: Archive = Archive { resume: |_| &["--resume"], list, turns_since };

fn projects(workdir: &Workdir<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    let folder =
        workdir.variable("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(workdir.home()?.join(".claude")));
    folder.into_iter().flat_map(|folder| transcript::entries(&folder.join("projects")))
}

fn list(workdir: &Workdir<'_>) -> Vec<SavedConversation> {
    let files = projects(workdir).flat_map(|project| transcript::entries(&project));
    let files = files.filter(|file| file.extension() == Some("jsonl".as_ref()));
    archive::list(workdir, files, |file, entry| Some((archive::name_of(file)?, entry["cwd"].text()?.into())), read)
}

pub(super) fn turns_since(workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
    let projects = projects(workdir).filter(|_| !conversation.contains('/'));
    // After a move there is a copy under each directory.
    let files = projects.map(|project| project.join(format!("{conversation}.jsonl")));
    let newest = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file))).max();
    newest.map(|(_, file)| transcript::turns_since(&file, since_ms, read)).unwrap_or_default()
}

fn read(entry: &Value) -> Option<(u64, Vec<Body>)> {
    let (message, is_users) = (&entry["message"], entry["type"] == "user");
    let is_own_note = ["isSidechain", "isMeta", "isCompactSummary"].iter().any(|flag| entry[flag] == true);
    if (!is_users && entry["type"] != "assistant") || is_own_note || message["model"] == "<synthetic>" {
        return None;
    }
    let blocks = message["content"].list();
    let texts = message["content"].text().into_iter().chain(blocks.iter().filter_map(|block| block["text"].text()));
    let call = |block: &Value| {
        let call = tools::card(block["id"].name()?, block["name"].name()?, &block["input"]);
        Some(Body::ToolCall(Box::new(ToolCall { status: ToolStatus::Completed, ..call })))
    };
    let said = transcript::message(is_users, &texts.collect::<Vec<_>>().join("\n"));
    Some((transcript::time(&entry["timestamp"])?, said.into_iter().chain(blocks.iter().filter_map(call)).collect()))
}
