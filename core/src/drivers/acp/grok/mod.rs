//! Grok, through `grok agent stdio` and its `_x.ai` extensions.

mod history;
mod requests;
mod rules;
mod skills;
mod subagents;
mod tools;
mod turns;

use std::{collections::BTreeSet, io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::{Client, Extension, Shared},
    context::InstructionChannel,
    failure,
    settings::{Method, Setting},
    subagents::{Run, at_rest},
    tools::ToolUpdate,
    vendor::{Dispatch, Profile, Vendor, WriteGuard, acp_driver},
    wire::Outcome,
};
use crate::{
    context::Takes,
    driver::{Agent, ForkPoint, Input, Launch, Operation},
    drivers::{context::plugins, json::Lenient, registry::BuiltIn},
    error::{Error, Result},
    event::{Subagent, SubagentActions, ToolCall},
};

const FORK: &str = "_x.ai/session/fork";
const LIST_SERVERS: &str = "_x.ai/mcp/list";
/// How long the handshake waits for MCP servers, which start in the background.
const SERVER_PATIENCE: Duration = Duration::from_secs(15);

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "grok",
    agent: |name| Agent::new(name, Grok::default()),
    tested_release: Some(("@xai-official/grok", "1.0.41")),
    parent_markers: &[],
};

/// The driver for xAI's Grok CLI.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Grok {}

acp_driver!(
    Grok,
    Quirks,
    fn orphan_actions(&self, _subagent: &Subagent) -> SubagentActions {
        at_rest(Ok(()))
    }
);

impl Grok {
    fn profile(&self) -> &'static Profile {
        const {
            &Profile {
                program: Some("grok"),
                sign_in: "run `grok login`, or set XAI_API_KEY",
                takes_output_schema: true,
                capabilities: |can| {
                    can.token_usage = true;
                    (can.steer, can.fork, can.fork_at, can.questions) = (true, true, true, true);
                    can.fork_cwd = true;
                    (can.subagents, can.message_subagent, can.stop_subagent) = (true, true, true);
                    (can.context.skills, can.context.plugins) = (Takes::AtLaunch, Takes::AtLaunch);
                },
                instruction_channel: InstructionChannel::Meta("rules"),
                writes: WriteGuard::Asked,
                project_settings: rules::project_settings,
                unread_instructions: |_| &["AGENTS.md", "AGENT.md", "CLAUDE.md", ".claude/CLAUDE.md"],
                lifting_commands: &["always-approve", "auto", "hooks-add", "hooks-trust", "plugins", "yolo"],
                writing_commands: &["deep-research", "dream", "feedback", "flush", "remember", "share", "workflow"],
                turns_since: history::turns_since,
                archive: Some(&history::ARCHIVE),
                hides_server_failures: false,
                modes: &["default", "plan"],
                more_modes: false,
                session_options: &["allow-edits-session"],
                setup_timeout: Duration::from_secs(30),
                ..Profile::PLAIN
            }
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<Quirks> {
        let variable = |name| launch.variable(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let user = rules::user_folder(&launch.workdir());
        let user = user.ok_or_else(|| Error::invalid_input("Grok needs HOME or GROK_HOME in its environment"))?;
        let login = variable("GROK_AUTH_PATH").unwrap_or_else(|| user.join("auth.json"));

        let home = launch.directory()?.child("grok")?;
        supermux_environment::prepare_grok_home(&home, &user, &rules::for_launch(launch)?).map_err(
            |error| match &error {
                supermux_environment::Error::Io { source, .. } if source.kind() == io::ErrorKind::InvalidData => {
                    Error::invalid_input(format!("Grok's settings cannot be used: {error}"))
                }
                _ => error.into(),
            },
        )?;
        launch.set_variable("GROK_HOME", home.path().to_string_lossy());
        launch.set_variable("GROK_AUTH_PATH", login.to_string_lossy());
        // Its flag `--trust` would be saved for good.
        launch.set_variable("GROK_FOLDER_TRUST", if launch.setup().trusted { "0" } else { "1" });
        launch.args(["--permission-mode", "default", "agent", "--no-leader"]);
        let plugins = plugins::flags(launch)?;
        launch.args(plugins);
        launch.args(["stdio"]);
        Ok(Quirks { overruled: rules::overruled(launch), skills: skills::note(launch.context()), ..Quirks::default() })
    }
}

/// What Grok's extensions need remembered.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// The calls whose subagents have not appeared yet.
    spawns: Vec<subagents::Spawn>,
    /// The subagents whose results Grok has yet to take up in a turn of its own.
    wakes: BTreeSet<String>,
    cannot_stop: bool,
    /// The newest response lacks its usage, which comes last. Grok takes such a response for a whole one.
    stream_ended_early: bool,
    /// See [`rules::overruled`].
    overruled: Vec<String>,
    /// The turn that Grok made of a correction that came too late. Ours is held for it.
    late_steer: Option<String>,
    /// Kept only until the conversation is open.
    skills: Option<String>,
    servers_started: bool,
    /// The handshake waits until the MCP servers have started, so that the first turn has their tools.
    awaits_servers: bool,
    /// Grok tells of each in two ways, and one report is enough.
    failed_servers: Vec<String>,
}

impl Quirks {
    /// Grok announces a server's failure only some time after they have all started, when the prompt would be out.
    fn check_servers(&self, client: &mut Client<'_, '_>) {
        if self.awaits_servers && self.servers_started {
            let params = json!({"sessionId": client.state.session});
            client.extension(LIST_SERVERS, params, None);
        }
    }

    fn servers_listed(&mut self, client: &mut Client<'_, '_>, outcome: Outcome<'_>) {
        for server in outcome.iter().flat_map(|result| result["result"]["servers"].list()) {
            if server["session"]["enabled"] == true && server["session"]["status"] == "unavailable" {
                self.server_failed(client, server["name"].text().unwrap_or_default(), "");
            }
        }
        self.stop_awaiting_servers(client);
    }

    fn server_failed(&mut self, client: &mut Client<'_, '_>, name: &str, detail: &str) {
        if self.failed_servers.iter().all(|known| known != name) {
            self.failed_servers.push(name.to_owned());
            client.step.server_failed(name, detail);
        }
    }

    fn stop_awaiting_servers(&mut self, client: &mut Client<'_, '_>) {
        if std::mem::take(&mut self.awaits_servers) {
            client.apply_setup();
        }
    }
}

impl Vendor for Quirks {
    fn input(&mut self, client: &mut Client<'_, '_>, input: Input<'_>) -> Dispatch {
        match input {
            Input::Tick if self.awaits_servers => {
                client.step.warn("Grok goes on without waiting for its MCP servers to start");
                self.stop_awaiting_servers(client);
            }
            // A new task is not to wait for a turn that an earlier one was promised.
            Input::Prompt(_) if client.state.subagents.runs.is_empty() && !self.wakes.is_empty() => {
                self.wakes.clear();
                client.step.expect_turn(false);
                return Dispatch::Unhandled;
            }
            // It waits in Grok's queue until the turn that Grok began by itself has ended.
            Input::Steer(message) if client.state.turn.is_none() => client.prompt(message),
            Input::Steer(message) => turns::steer(client, message.prompt),
            Input::Answer { memo, answer } if memo["via"].is_string() => requests::answer(client, memo, answer),
            Input::Operation(id, Operation::StopSubagent { subagent_id }) => {
                return subagents::stop(client, id, subagent_id);
            }
            _ => return Dispatch::Unhandled,
        }
        Dispatch::Handled
    }

    fn message(&mut self, client: &mut Client<'_, '_>, method: &str, frame: &Value) -> Dispatch {
        match (method, frame["id"].is_null()) {
            ("_x.ai/session_notification", true) => self.notified(client, &frame["params"]),
            ("_x.ai/queue/changed", true) => self.queue_changed(client, &frame["params"]),
            ("_x.ai/mcp_initialized", true) => {
                self.servers_started = true;
                self.check_servers(client);
            }
            ("_x.ai/mcp/server_status", true) if frame["params"]["status"] == "unavailable" => {
                let [name, detail] = ["name", "detail"].map(|key| frame["params"][key].text().unwrap_or_default());
                self.server_failed(client, name, detail);
            }
            (requests::QUESTION, false) => requests::ask(client, self, frame),
            (requests::PLAN, false) => client.review_plan(self, requests::PLAN, frame, "planContent"),
            _ => return Dispatch::Unhandled,
        }
        Dispatch::Handled
    }

    fn replied(&mut self, client: &mut Client<'_, '_>, call: Extension, outcome: Outcome<'_>) {
        match call.method.as_str() {
            subagents::CANCEL => self.cancel_answered(client, call, outcome),
            LIST_SERVERS => self.servers_listed(client, outcome),
            FORK => client.forked(
                outcome
                    .map_err(failure::describe)
                    .and_then(|result| result["newSessionId"].name().ok_or_else(|| "it named no copy".into())),
            ),
            method => turns::replied(client, method, outcome),
        }
    }

    fn true_stop_reason(&mut self, outcome: Outcome<'_>) -> Option<&'static str> {
        let ended_early = std::mem::take(&mut self.stream_ended_early);
        match outcome {
            Ok(result) => (ended_early && result["stopReason"] == "end_turn").then_some("stream_ended"),
            Err(error) => (error["data"]["error_kind"] == "max_tokens_truncation").then_some("max_tokens"),
        }
    }

    /// Grok takes images, though its capabilities deny that.
    fn initialized(&mut self, client: &mut Client<'_, '_>, _result: &Value) {
        client.state.offer.capabilities.images = true;
    }

    fn fork(&mut self, client: &mut Client<'_, '_>, source: &ForkPoint) -> Dispatch {
        let source_cwd = source.cwd.as_ref().map_or_else(|| client.cwd(), |cwd| cwd.to_string_lossy().into_owned());
        let mut params = json!({"sourceSessionId": source.id, "sourceCwd": source_cwd, "newCwd": client.cwd()});
        if let Some(at) = &source.at {
            let Ok(index) = at.parse::<u64>() else {
                client.forked(Err(format!("{at:?} is not one of its turns")));
                return Dispatch::Handled;
            };
            params["targetPromptIndex"] = index.into();
        }
        client.extension(FORK, params, None);
        Dispatch::Handled
    }

    /// It lists neither its modes nor whether it can stop a subagent.
    fn opened(&mut self, client: &mut Client<'_, '_>, _result: &Value) -> Dispatch {
        client.state.settings.mode.method.get_or_insert(Method::Dedicated);
        if !client.step.conversation().saved {
            client.note_setting(Setting::Mode, "default");
        }
        if let Some(note) = self.skills.take().filter(|_| client.state.restored) {
            client.state.given.instructions.add(&note);
        }
        subagents::cancel(client, "none", None);
        self.awaits_servers = client.state.given.has_servers();
        self.check_servers(client);
        if self.awaits_servers { Dispatch::Handled } else { Dispatch::Unhandled }
    }

    fn tick_interval(&self, _shared: &Shared) -> Option<Duration> {
        self.awaits_servers.then_some(SERVER_PATIENCE)
    }

    fn read_tool(&self, update: &Value, report: &mut ToolUpdate) {
        tools::read(update, report);
    }

    fn is_allowed(&self, call: &ToolCall) -> bool {
        rules::is_allowed(call, &self.overruled)
    }

    fn tool_changed(&mut self, _client: &mut Client<'_, '_>, update: &Value, report: &ToolUpdate) {
        self.follow_spawn(update, &report.call);
    }

    fn actions(&self, run: Option<&Run>) -> SubagentActions {
        subagents::actions(run, self.cannot_stop)
    }
}
