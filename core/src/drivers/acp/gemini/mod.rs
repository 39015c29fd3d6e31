//! Gemini CLI, through `gemini --acp`.

mod context;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::{Client, Extension},
    failure,
    settings::Setting,
    tools::Report,
    updates::Thread,
    vendor::{Profile, Seen, Vendor, Writes, acp_driver},
    wire::{Chunk, Outcome, Voice},
};
use crate::{
    context::Takes,
    driver::Launch,
    drivers::json::Lenient,
    error::{Error, ErrorCode, Result},
    event::ToolCategory,
};

const MODES: &[&str] = &["default", "autoEdit", "yolo", "plan"];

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
                (can.context.skills, can.context.plugins) = (Takes::AtLaunch, Takes::AtLaunch);
                // It lists changed tools again, but offers them to the model only some time later.
                can.context.maps_plugins = true;
            },
            writes: Writes::Asked,
            modes: MODES,
            more_modes: false,
            session_options: &["proceed_always", "proceed_always_server", "proceed_always_tool"],
            takes_effort: false,
            ..Profile::PLAIN
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<Quirks> {
        launch.args(["--acp"]);
        context::give(launch)?;
        Ok(Quirks::default())
    }
}

/// What it takes to find out whether it trusts the working directory.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// The modes that are yet to be confirmed, last first.
    probes: Vec<String>,
}

impl Quirks {
    fn probe(&self, client: &mut Client<'_, '_>) {
        match self.probes.last() {
            Some(mode) => {
                client.extension("session/set_mode", json!({"sessionId": client.state.session, "modeId": mode}), None)
            }
            None => client.apply_setup(),
        }
    }
}

impl Vendor for Quirks {
    /// In a folder that it does not trust, it ignores MCP servers without a word. The one sign of that
    /// is that it refuses `autoEdit` too, so that mode is entered and left again before any prompt.
    fn opened(&mut self, client: &mut Client<'_, '_>, result: &Value) -> Seen {
        if client.state.given.has_servers() {
            let current = result["modes"]["currentModeId"].name().unwrap_or(MODES[0]);
            self.probes = vec![current.to_owned(), "autoEdit".to_owned()];
        }
        self.probe(client);
        Seen::Handled
    }

    fn replied(&mut self, client: &mut Client<'_, '_>, _call: Extension, outcome: Outcome<'_>) {
        self.probes.pop();
        match outcome {
            Ok(_) => self.probe(client),
            Err(error) if failure::describe(error).contains("untrusted") => {
                let message = "Gemini CLI starts no MCP server in a folder that it does not trust: \
                    trust the folder in `gemini`, or set GEMINI_CLI_TRUST_WORKSPACE=true";
                client.step.fail(Error::new(ErrorCode::ContextUnsupported, message));
            }
            Err(error) => client.step.fail(client.failure(error)),
        }
    }

    /// The CLI speaks in the model's voice, and in the user's.
    fn chunk(&mut self, client: &mut Client<'_, '_>, chunk: &Chunk<'_>) -> Seen {
        let text = &*chunk.text;
        let mode = text.strip_prefix("[MODE_UPDATE] ").filter(|mode| MODES.contains(mode));
        match (chunk.voice, mode) {
            (Voice::Message, Some(_)) if !self.probes.is_empty() => {}
            (Voice::Message, Some(mode)) => client.note_setting(Setting::Mode, mode),
            (Voice::Thought, _) if text.starts_with("[Retry ") => client.warn_of_retry(text),
            (Voice::User, _) if text.starts_with("<session_context>") || text.starts_with("[Function Response: ") => {}
            _ => return Seen::Passed,
        }
        Seen::Handled
    }

    /// A call that its own policy refuses is never opened, and has no title.
    fn message(&mut self, client: &mut Client<'_, '_>, method: &str, frame: &Value) -> Seen {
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
            return Seen::Handled;
        }
        Seen::Passed
    }

    /// Calls have no input: whatever is known of it is in the id and the title.
    fn read_tool(&self, update: &Value, report: &mut Report) {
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
        // A request to edit must show the edit.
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
