//! GitHub Copilot CLI, through `copilot --acp`.

mod context;
mod guards;
mod history;

use std::mem;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::{Client, Extension},
    context::InstructionChannel,
    failure::MAX_MESSAGE_BYTES,
    policy,
    subagents::{self, Run},
    tools::ToolUpdate,
    updates::Thread,
    vendor::{Dispatch, Profile, Vendor, WriteGuard, acp_driver},
    wire::{Chunk, ChunkKind, Outcome},
};
use crate::{
    context::Takes,
    driver::{Agent, Launch},
    drivers::{
        json::{self, Lenient},
        registry::BuiltIn,
    },
    error::Result,
    event::{
        ActionsSource, Body, ChangeKind, Messaging, SubagentActions, SubagentPhase, ToolCategory, ToolStatus, Usage,
    },
};

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "copilot",
    agent: |name| Agent::new(name, Copilot::default()),
    tested_release: Some(("@github/copilot", "1.0.102")),
    parent_markers: &["COPILOT_CLI"],
};

/// The driver for GitHub Copilot CLI.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Copilot {}

acp_driver!(Copilot, Quirks);

impl Copilot {
    fn profile(&self) -> &'static Profile {
        &Profile {
            program: Some("copilot"),
            sign_in: "run `copilot login`",
            capabilities: |can| {
                can.token_usage = true;
                (can.subagents, can.resume_cwd, can.context.live_tools) = (true, true, true);
                (can.context.skills, can.context.plugins) = (Takes::AtLaunch, Takes::AtLaunch);
            },
            instruction_channel: InstructionChannel::Launch,
            // It drops the protocol's stdio servers without a word.
            servers_at_launch: true,
            writes: WriteGuard::Asked,
            project_settings: guards::project_settings,
            lifting_commands: &[
                "add-dir",
                "allow-all",
                "autopilot",
                "cd",
                "cwd",
                "mcp",
                "permissions",
                "plugin",
                "remote",
                "sandbox",
                "yolo",
            ],
            writing_commands: &["chronicle", "export", "memory", "session", "share", "skills", "subconscious"],
            turns_since: history::turns_since,
            archive: Some(&history::ARCHIVE),
            unasking_mode: Some("autopilot"),
            modes: &["agent", "plan", "autopilot"],
            more_modes: false,
            configured_at_launch: true,
            cancel_lingers_ms: 1000,
            ..Profile::PLAIN
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<Quirks> {
        let configuration = launch.setup().configuration.clone();
        launch.args(["--acp"]);
        launch.args(configuration.model.map(|model| format!("--model={model}")));
        launch.args(configuration.reasoning_effort.map(|effort| format!("--reasoning-effort={effort}")));
        launch.unset_variable("COPILOT_ALLOW_ALL");
        guards::pass_on_trust(launch)?;
        if launch.setup().is_read_only() {
            guards::keep_from_writing(launch)?;
        } else {
            launch.args(guards::saved_approvals(&launch.workdir()));
        }
        context::give(launch)?;
        Ok(Quirks::default())
    }
}

/// Copilot sends its own notices as the model's text, and counts tokens across turns. This state separates both.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// The tokens reported so far.
    total: Usage,
    /// Text that reads like a failure, held until it is clear that nothing follows.
    suspect: Option<String>,
    /// The same for text that reads like a notice of the CLI's.
    notice: Option<String>,
    /// The model is in the middle of a message.
    speaking: bool,
    called_tools: bool,
}

impl Quirks {
    /// Copilot does not mark a subagent's text, so text counts as a subagent's while its parent waits for it.
    fn say(client: &mut Client<'_, '_>, text: String, kind: ChunkKind) {
        let is_awaited = |run: &&Run| client.state.tools.iter().any(|open| run.call.as_ref() == Some(&open.id));
        let mut awaited = client.state.subagents.runs.iter().filter(is_awaited).map(|run| run.id.clone());
        let (speaker, None) = (awaited.next(), awaited.next()) else { return };
        client.note_progress();
        match kind {
            ChunkKind::Thought => client.step.think(speaker.as_deref(), text),
            _ => client.step.say(speaker.as_deref(), text),
        }
    }

    fn clear_suspect(&mut self, client: &mut Client<'_, '_>) {
        if let Some(text) = self.suspect.take() {
            Self::say(client, text, ChunkKind::Message);
        }
    }

    /// Settles the held text, now that it shows whether the model wrote it.
    fn clear_notice(&mut self, client: &mut Client<'_, '_>, is_the_models: impl FnOnce(&str) -> bool) {
        let Some(text) = self.notice.take() else { return };
        let (_, words) = text.split_once(": ").unwrap_or_default();
        if is_the_models(words) {
            self.speaking = true;
            Self::say(client, text, ChunkKind::Message);
        } else {
            client.step.warn(json::clip(words, MAX_MESSAGE_BYTES));
        }
    }

    /// A subagent's calls carry an id that its `task` call lacks, so the two match only if one subagent is new.
    fn run_of(client: &mut Client<'_, '_>, agent: &str) -> Option<String> {
        if let Some(run) = client.state.subagents.in_session(agent) {
            return Some(run.id.clone());
        }
        let mut newcomers = client.state.subagents.runs.iter_mut().filter(|run| run.session.is_none());
        let (Some(run), None) = (newcomers.next(), newcomers.next()) else { return None };
        run.session = Some(agent.to_owned());
        Some(run.id.clone())
    }
}

impl Vendor for Quirks {
    fn chunk(&mut self, client: &mut Client<'_, '_>, chunk: &Chunk<'_>) -> Dispatch {
        if chunk.kind == ChunkKind::User || client.thread(chunk.session) != Thread::Main {
            return Dispatch::Unhandled;
        }
        self.clear_suspect(client);
        // A notice is a whole sentence, and the model's next message would not begin with a space.
        let goes_on = chunk.kind == ChunkKind::Message && chunk.text.starts_with([' ', '\n', ',', '.', ';']);
        self.clear_notice(client, |words| goes_on || words.starts_with(char::is_lowercase) || words.ends_with(' '));
        let label =
            chunk.text.split_once(": ").filter(|(_, rest)| chunk.kind == ChunkKind::Message && !rest.is_empty());
        match label {
            Some(("Error", _)) if client.state.turn.is_some() && chunk.text.len() <= 16 * MAX_MESSAGE_BYTES => {
                self.suspect = Some(chunk.text.to_string());
            }
            Some(("Info" | "Warning", notice)) if notice.ends_with("Retrying...") => {
                self.speaking = false;
                client.retry(None, notice);
            }
            Some(("Info", "Operation cancelled by user")) => {}
            // A file's creation has an event of its own.
            Some(("Info", path))
                if client.state.tools.iter().any(|open| open.category == ToolCategory::Edit)
                    && path.starts_with('/') => {}
            Some(("Info" | "Warning", notice)) if client.state.turn.is_none() || client.state.cancel.is_some() => {
                client.step.warn(json::clip(notice, MAX_MESSAGE_BYTES));
            }
            Some(("Info" | "Warning", _)) if !self.speaking && chunk.text.len() <= 16 * MAX_MESSAGE_BYTES => {
                self.notice = Some(chunk.text.to_string());
            }
            _ => {
                if !mem::replace(&mut self.speaking, true) && chunk.text.starts_with("Compacted conversation history") {
                    client.step.emit(None, Body::Compaction { status: ToolStatus::Completed, tokens_before: None });
                }
                Self::say(client, chunk.text.to_string(), chunk.kind);
            }
        }
        Dispatch::Handled
    }

    fn message(&mut self, client: &mut Client<'_, '_>, method: &str, frame: &Value) -> Dispatch {
        let update = &frame["params"]["update"];
        self.speaking = false;
        if method != "session/update" || update["toolCallId"].is_null() || client.state.replaying {
            return Dispatch::Unhandled;
        }
        self.clear_suspect(client);
        self.clear_notice(client, |_| false);
        self.called_tools = true;
        let agent = update["_meta"]["github.com/copilot"]["agentId"].name();
        let is_mains = client.state.tools.iter().any(|open| open.speaker.is_none() && update["toolCallId"] == open.id);
        let Some(id) = agent.filter(|_| !is_mains).and_then(|agent| Self::run_of(client, agent)) else {
            return Dispatch::Unhandled;
        };
        client.tool(self, &Thread::Subagent(id), update);
        Dispatch::Handled
    }

    /// A conversation remembers `/allow-all`, under which no policy would see a request.
    fn opened(&mut self, client: &mut Client<'_, '_>, result: &Value) -> Dispatch {
        let allows_all = |option: &Value| option["id"] == "allow_all" && option["currentValue"] == "on";
        let setup = client.step.setup();
        let mode = policy::mode(client.profile, setup.permissions.as_ref(), setup.approve);
        if mode.as_deref() == Some("autopilot") || !result["configOptions"].list().iter().any(allows_all) {
            return Dispatch::Unhandled;
        }
        let params = json!({"sessionId": client.state.session, "configId": "allow_all", "value": "off"});
        client.extension("session/set_config_option", params, None);
        Dispatch::Handled
    }

    fn replied(&mut self, client: &mut Client<'_, '_>, _call: Extension, outcome: Outcome<'_>) {
        match outcome {
            Ok(_) => client.apply_setup(),
            Err(error) => client.step.fail(client.failure(error)),
        }
    }

    fn read_tool(&self, update: &Value, report: &mut ToolUpdate) {
        let (call, raw) = (&mut report.call, &update["rawOutput"]);
        report.was_refused = update["status"] == "failed" && raw["code"] == "denied";
        if update["kind"] == "other" && update["rawInput"]["agent_type"].is_string() {
            "task".clone_into(&mut call.name);
        } else if let Some((server, tool)) = call.name.rsplit_once('-').filter(|_| update["kind"] == "other") {
            report.mcp = Some((server.to_owned(), tool.to_owned()));
        } else if call.name == "web_search" {
            call.category = ToolCategory::WebSearch;
        }
        if let Some(output) = call.output.as_mut().filter(|_| call.category == ToolCategory::Execute)
            && let Some((length, code)) = exit_line(output)
        {
            output.truncate(length);
            call.exit_code = Some(code);
        }
        if report.diffs.iter().all(|diff| diff.change_kind == ChangeKind::Update) {
            let patch = raw["detailedContent"].as_str().unwrap_or_default();
            report.use_patch(&without_last_blank(patch).as_deref().unwrap_or(patch).into());
        }
    }

    fn tool_changed(&mut self, client: &mut Client<'_, '_>, update: &Value, report: &ToolUpdate) {
        let (call, input) = (&report.call, &update["rawInput"]);
        if call.name != "task" {
            return;
        }
        let output = call.output.as_deref().unwrap_or_default();
        if let Some(rest) = output.strip_prefix("Agent started in background with agent_id: ") {
            if let Some(run) = client.state.subagents.get(&call.call_id) {
                run.session = rest.split('.').next().map(|agent| json::clip(agent, 1024).to_owned());
            }
        } else if call.status.is_terminal() {
            client.end_run(self, &call.call_id, subagents::ending(call.status, call.output.clone()));
        } else {
            let mut start = subagents::starting(input, &input["name"], Messaging::None);
            start.facts.background = Some(input["mode"] == "background");
            client.begin_run(self, Run::of_call(&call.call_id), start);
        }
    }

    fn finish(&mut self, client: &mut Client<'_, '_>, usage: &mut Usage) -> Result<()> {
        for (count, total) in [
            (&mut usage.input_tokens, &mut self.total.input_tokens),
            (&mut usage.cached_input_tokens, &mut self.total.cached_input_tokens),
            (&mut usage.output_tokens, &mut self.total.output_tokens),
            (&mut usage.reasoning_tokens, &mut self.total.reasoning_tokens),
        ] {
            *count = count.map(|now| now.checked_sub(total.replace(now).unwrap_or(0)).unwrap_or(now));
        }
        // The prompt's result waits for those in the background.
        let phase = if client.state.cancel.is_some() { SubagentPhase::Cancelled } else { SubagentPhase::Completed };
        client.end_runs(self, phase);
        // If the model spent tokens and nothing follows, that was its answer.
        self.clear_notice(client, |_| usage.output_tokens > Some(0));
        self.speaking = false;
        // With tokens spent and no tool called, the turn's one request to the model succeeded.
        if !mem::take(&mut self.called_tools) && usage.output_tokens > Some(0) {
            self.clear_suspect(client);
        }
        self.suspect.take().map_or(Ok(()), |text| Err(client.failure_in(text.trim_start_matches("Error: "))))
    }

    fn actions(&self, _run: Option<&Run>) -> SubagentActions {
        let (message, stop) = ("Copilot takes no messages for subagents", "Copilot cannot stop one subagent");
        SubagentActions::new(ActionsSource::Derived, Err(message), Err(stop))
    }
}

/// Where a command's own output ends, and the exit code in the line that Copilot adds.
fn exit_line(output: &str) -> Option<(usize, i32)> {
    let (own, line) = output.rsplit_once("\n<shellId: ")?;
    let code = line.strip_suffix('>')?.rsplit_once(" exit code ")?.1.parse().ok()?;
    Some((if own.is_empty() { 0 } else { own.len() + 1 }, code))
}

/// Copilot's patches count the nothing after a file's last line break as a line of context.
fn without_last_blank(patch: &str) -> Option<String> {
    let (earlier, last) = patch.strip_suffix("\n \n")?.rsplit_once("\n@@ ")?;
    let (ranges, lines) = last.split_once(" @@")?;
    let shorten = |range: &str| {
        let (start, count) = range.split_once(',')?;
        Some(format!("{start},{}", count.parse::<u64>().ok()?.checked_sub(1)?))
    };
    let (old, new) = ranges.split_once(' ')?;
    Some(format!("{earlier}\n@@ {} {} @@{lines}\n", shorten(old)?, shorten(new)?))
}
