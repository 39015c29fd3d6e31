//! Gemini CLI, through `gemini --acp`.

mod context;
mod guards;
mod history;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::Client,
    tools::ToolUpdate,
    updates::Thread,
    vendor::{Dispatch, Profile, Vendor, WriteGuard, acp_driver},
    wire::{Chunk, ChunkKind},
};
use crate::{
    context::Takes,
    driver::{Agent, Launch},
    drivers::{
        json::{self, Lenient},
        registry::BuiltIn,
    },
    error::{Error, ErrorCode, Result},
    event::{ToolCategory, Usage},
};

const MODES: &[&str] = &["default", "autoEdit", "yolo", "plan"];

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "gemini",
    agent: |name| Agent::new(name, Gemini::default()),
    tested_release: Some(("@google/gemini-cli", "0.72.0")),
    parent_markers: &["GEMINI_CLI"],
};

/// The driver for Google's Gemini CLI.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gemini {}

acp_driver!(Gemini, Quirks);

impl Gemini {
    fn profile(&self) -> &'static Profile {
        &Profile {
            program: Some("gemini"),
            sign_in: "run `gemini` and sign in, or set GEMINI_API_KEY",
            capabilities: |can| {
                can.token_usage = true;
                (can.context.skills, can.context.plugins) = (Takes::AtLaunch, Takes::AtLaunch);
                // It lists changed tools again, but offers them to the model only some time later.
                can.context.maps_plugins = true;
            },
            writes: WriteGuard::Asked,
            project_settings: guards::project_settings,
            unread_instructions: |launch| if guards::distrusts(launch) { &["GEMINI.md"] } else { &[] },
            lifting_commands: &["extensions", "permissions"],
            writing_commands: &["init", "memory", "restore"],
            turns_since: history::turns_since,
            archive: Some(&history::ARCHIVE),
            unasking_mode: Some("yolo"),
            modes: MODES,
            more_modes: false,
            session_options: &["proceed_always", "proceed_always_server", "proceed_always_tool"],
            takes_effort: false,
            ..Profile::PLAIN
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<Quirks> {
        launch.args(["--acp"]);
        guards::pass_on_trust(launch);
        // Gemini CLI would silently ignore the servers.
        if guards::distrusts(launch) && !launch.context().mcp_servers.is_empty() {
            let message = "Gemini CLI starts no MCP server in a folder that it does not trust: run `supermux trust`, \
                           and do not set GEMINI_CLI_TRUST_WORKSPACE=false";
            return Err(Error::new(ErrorCode::ContextUnsupported, message));
        }
        if launch.setup().is_read_only() {
            guards::keep_from_writing(launch)?;
        }
        context::give(launch)?;
        Ok(Quirks::default())
    }
}

/// What Gemini CLI does not say again at the end of a turn.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// Why it last tried again, unless the model has answered since.
    retry: Option<String>,
}

impl Vendor for Quirks {
    /// Filters out the CLI's own notices, which come as the model's text or the user's.
    fn chunk(&mut self, client: &mut Client<'_, '_>, chunk: &Chunk<'_>) -> Dispatch {
        let text = &*chunk.text;
        let mode = text.strip_prefix("[MODE_UPDATE] ").filter(|mode| MODES.contains(mode));
        match (chunk.kind, mode) {
            (ChunkKind::Message, Some(mode)) => client.follow_mode(mode),
            (ChunkKind::Thought, _) if text.starts_with("[Retry ") => {
                self.retry = Some(json::clip(text, 200).to_owned());
                client.retry(None, text);
            }
            (ChunkKind::User, _)
                if text.starts_with("<session_context>") || text.starts_with("[Function Response: ") => {}
            _ => {
                self.retry = None;
                return Dispatch::Unhandled;
            }
        }
        Dispatch::Handled
    }

    /// When its retries run out, it ends the turn as if all were well.
    fn finish(&mut self, client: &mut Client<'_, '_>, usage: &mut Usage) -> Result<()> {
        // Neither its output nor its total holds the reasoning.
        usage.output_tokens =
            usage.output_tokens.map(|output| output.saturating_add(usage.reasoning_tokens.unwrap_or(0)));
        match self.retry.take().filter(|_| client.stop_reason() == Some("end_turn")) {
            Some(why) if why.contains("_BLOCKED") => client.set_stop_reason(Some("refusal")),
            Some(why) if why.contains("MAX_TOKENS") => client.set_stop_reason(Some("max_tokens")),
            Some(why) => return Err(client.failure_in(&format!("the model gave no usable answer: {why}"))),
            None => {}
        }
        Ok(())
    }

    fn tool_changed(&mut self, _client: &mut Client<'_, '_>, _update: &Value, _report: &ToolUpdate) {
        self.retry = None;
    }

    /// A call that its own policy refuses is never opened, and has no title.
    fn message(&mut self, client: &mut Client<'_, '_>, method: &str, frame: &Value) -> Dispatch {
        let update = &frame["params"]["update"];
        let is_unopened = || client.state.tools.iter().all(|open| update["toolCallId"] != open.id);
        if method == "session/update"
            && update["status"] == "failed"
            && client.state.turn.is_some()
            && is_unopened()
            && let Some(name) = tool_name(update)
        {
            let mut update = update.clone();
            update["title"] = update.get("title").cloned().unwrap_or_else(|| name.into());
            client.tool(self, &Thread::Main, &update);
            return Dispatch::Handled;
        }
        Dispatch::Unhandled
    }

    /// Calls have no input: whatever is known of it is in the id and the title.
    fn read_tool(&self, update: &Value, report: &mut ToolUpdate) {
        let (Some(name), call) = (tool_name(update), &mut report.call) else { return };
        name.clone_into(&mut call.name);
        let title = update["title"].as_str().filter(|title| *title != name);
        match name {
            // A replayed call has only the tool's label.
            "run_shell_command" => {
                call.input = title.filter(|title| *title != "Shell").map(|title| json!({"command": title}));
            }
            "google_web_search" => {
                call.category = ToolCategory::WebSearch;
                let query = title.and_then(|title| title.split_once('"')?.1.strip_suffix('"'));
                call.input = query.map(|query| json!({"query": query}));
            }
            _ if name.starts_with("mcp_") => call.category = ToolCategory::Mcp,
            _ => call.input = update["locations"][0]["path"].string().map(|path| json!({"path": path})),
        }
        // A card has no other place for an edit that is not made yet.
        if let [diff] = report.diffs.as_slice() {
            call.input = Some(json!({"path": diff.path, "diff": diff.diff}));
        }
        let mcp = &update["_meta"]["gemini-cli"]["mcp"];
        if let (Some(server), Some(tool)) = (mcp["server_name"].name(), mcp["tool_name"].name()) {
            report.mcp = Some((server.to_owned(), tool.to_owned()));
        }
    }
}

fn tool_name(update: &Value) -> Option<&str> {
    Some(update["toolCallId"].name()?.split_once("__")?.0)
}
