//! Claude Code's command line, and which conversation it opens.

use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Claude, permissions, project};
use crate::{
    driver::{Conversation, Launch},
    drivers::context::utf8,
    error::{Error, ErrorCode, Result},
    settings::{Approve, Configuration},
};

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
const TIERS: [&str; 2] = ["fast", "standard"];

/// Whether a launch starts, resumes or forks its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Opening {
    New,
    Resume,
    Fork,
}

pub(super) fn prepare(options: &Claude, launch: &mut Launch<'_>) -> Result<Opening> {
    launch.args(["--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
    launch.args(["--include-partial-messages", "--forward-subagent-text", "--permission-prompt-tool", "stdio"]);
    launch.set_variable("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1");

    let permissions = launch.setup().permissions.clone();
    launch.args(permissions::args(permissions.as_ref(), permissions::is_root())?);
    if launch.setup().approve != Approve::All {
        let state = escape_glob(&utf8(launch.state_directory())?);
        let closed = Launch::CLOSED_STATE.iter().flat_map(|glob| [(*glob).to_owned(), format!("{glob}/**")]);
        launch.args(closed.map(|glob| format!("--disallowedTools=Read(/{state}/{glob})")));
        launch.args([format!("--disallowedTools=Edit(/{state}/**)")]);
    }
    let granted =
        if launch.setup().is_read_only() { Default::default() } else { launch.conversation().allowed.clone() };
    launch.args(options.allowed_tools.iter().chain(&granted).map(|rule| format!("--allowedTools={rule}")));
    launch.args(options.disallowed_tools.iter().map(|rule| format!("--disallowedTools={rule}")));
    launch.args(options.tools.iter().map(|tools| format!("--tools={}", tools.join(","))));
    if !launch.setup().trusted {
        project::leave_out(launch)?;
    }

    let configuration = launch.setup().configuration.clone();
    if let Some(model) = &configuration.model {
        launch.args(["--model", model]);
    }
    if let Some(effort) = &configuration.reasoning_effort {
        launch.args(["--effort", effort]);
    }
    if configuration.service_tier.is_some() {
        launch.args(["--settings", &json!({ "fastMode": fast_mode(&configuration) }).to_string()]);
    }

    let (opening, args) = open(launch.conversation())?;
    launch.args(args);
    Ok(opening)
}

/// Claude Code saves a conversation at some point during its first turn, so after a crash we cannot
/// know whether it did. Only `--resume` finds out without loss: every id that was launched before
/// is tried that way first, and given up if it is unknown and we never saw it answer.
fn open(conversation: &mut Conversation) -> Result<(Opening, Vec<String>)> {
    if let Some(id) = &conversation.id {
        return Ok((Opening::Resume, vec!["--resume".into(), uuid(id)?]));
    }
    let id = conversation.id.insert(Uuid::new_v4().to_string());
    let mut args = vec!["--session-id".into(), id.clone()];
    let Some(source) = &conversation.fork_of else { return Ok((Opening::New, args)) };
    args.extend(["--resume".into(), uuid(&source.id)?, "--fork-session".into()]);
    if let Some(at) = &source.at {
        args.extend(["--resume-session-at".into(), uuid(at)?]);
    }
    Ok((Opening::Fork, args))
}

/// `?` stands in for whatever has a meaning in a rule or in a list of them.
fn escape_glob(path: &str) -> String {
    path.replace(['*', '[', ']', '\\', '(', ')', ','], "?")
}

/// Anything else would be read as a flag, or as a title to search for.
fn uuid(id: &str) -> Result<String> {
    match Uuid::try_parse(id) {
        Ok(_) => Ok(id.to_owned()),
        Err(_) => Err(Error::new(ErrorCode::ConversationLost, format!("Claude Code's ids are UUIDs, unlike {id:?}"))),
    }
}

/// The `fastMode` setting. It is never `null`, which would fall back to the one on the command line.
pub(super) fn fast_mode(configuration: &Configuration) -> bool {
    configuration.service_tier.as_deref() == Some("fast")
}

/// Claude Code would ignore an unknown value without a word.
pub(super) fn check_configuration(configuration: &Configuration) -> Result<()> {
    let check = |what: &str, value: &Option<String>, valid: &[&str]| match value {
        Some(value) if !valid.contains(&value.as_str()) => {
            Err(Error::invalid_input(format!("Claude Code has no {what} {value:?}: use {}", valid.join(", "))))
        }
        _ => Ok(()),
    };
    check("reasoning effort", &configuration.reasoning_effort, &EFFORTS)?;
    check("service tier", &configuration.service_tier, &TIERS)
}
