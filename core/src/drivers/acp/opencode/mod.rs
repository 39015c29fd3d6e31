//! OpenCode, through `opencode acp` and the HTTP server in the same process.
//!
//! The protocol says nothing of a subagent until it ends, not even that it waits for a permission.
//! That, stopping it, how a turn ended, and the conversation's history are the server's part.
//! OpenCode 2 shares little with that, and is in [`v2`].

mod context;
mod database;
mod ending;
mod history;
mod permissions;
mod project;
mod queries;
mod rules;
mod server;
mod spending;
mod subagents;
mod tools;
mod v2;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, TcpListener},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::{
    ending::Ending,
    server::{ApiCall, Server},
    spending::Spending,
};
use super::{
    client::{Client, Shared},
    context::InstructionChannel,
    subagents::{NO_CONVERSATION, Run, at_rest},
    tools::ToolUpdate,
    updates::{self, Thread},
    vendor::{Dispatch, Profile, Vendor, WriteGuard, acp_driver},
    wire::{self, Chunk},
};
use crate::{
    context::Takes,
    driver::{Agent, ForkPoint, Input, Launch, Operation},
    drivers::{json, registry::BuiltIn},
    error::{Error, ErrorCode, Result},
    event::{Subagent, SubagentActions, SubagentPhase, ToolStatus, Usage},
};

const SUBAGENT_POLL: Duration = Duration::from_millis(500);
const COMMANDS_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_POLL: Duration = Duration::from_secs(2);

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "opencode",
    agent: |name| Agent::new(name, OpenCode::default()),
    tested_release: Some(("opencode-ai", "1.19.5")),
    parent_markers: &["OPENCODE", "OPENCODE_PID"],
};

/// The driver for OpenCode.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpenCode {}

acp_driver!(
    OpenCode,
    Quirks,
    fn orphan_actions(&self, subagent: &Subagent) -> SubagentActions {
        at_rest(subagent.facts.native_id.as_ref().map(drop).ok_or(NO_CONVERSATION))
    }
);

impl OpenCode {
    fn profile(&self) -> &'static Profile {
        &Profile {
            program: Some("opencode"),
            sign_in: "run `opencode auth login`",
            capabilities: |can| {
                (can.token_usage, can.cost_usage) = (true, true);
                (can.steer, can.fork, can.fork_at, can.history) = (true, true, true, true);
                (can.resume_cwd, can.fork_cwd) = (true, true);
                (can.subagents, can.message_subagent, can.stop_subagent) = (true, true, true);
                (can.context.skills, can.context.plugins) = (Takes::AtLaunch, Takes::AtLaunch);
                (can.context.maps_plugins, can.context.live_tools) = (true, true);
            },
            instruction_channel: InstructionChannel::Launch,
            writes: WriteGuard::Asked,
            project_settings: project::settings,
            archive: Some(&database::ARCHIVE),
            expands_shell: true,
            drops_unknown_commands: true,
            client_meta: Some(v2::CHILD_UPDATES),
            modes: &["build", "plan"],
            ..Profile::PLAIN
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<Quirks> {
        if !launch.setup().trusted {
            project::leave_out(launch);
        }
        if queries::is_version_2(launch) {
            return Ok(Quirks { v2: Some(v2::launch(launch)?), ..Quirks::default() });
        }
        context::skip_install_retries(launch);
        let warning = rules::configure(launch)?;
        // It never says which port it chose, so we choose.
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let no_port = |error| Error::new(ErrorCode::AgentError, format!("there is no port for OpenCode: {error}"));
        let port = address.map_err(no_port)?.port();
        launch.args(["acp", "--hostname", "127.0.0.1", "--port", &port.to_string()]);
        launch.set_variable("OPENCODE_SERVER_USERNAME", server::USER);
        launch.set_secret("OPENCODE_SERVER_PASSWORD", server::password());
        Ok(Quirks { server: Server::at(port), warning, ..Quirks::default() })
    }
}

/// What is known through OpenCode's server, and what is asked of it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    server: Server,
    /// A warning from the launch, which is emitted once the conversation is open.
    warning: Option<String>,
    /// The subagents' permission requests, by the server's ids.
    requests: BTreeMap<String, permissions::Progress>,
    /// The subagents' sessions that were loaded for a message. Their requests come over the protocol.
    loaded: BTreeSet<String>,
    /// The MCP servers' names, with which their tools' names begin.
    mcp_servers: Vec<String>,
    /// A digest of the newest retry that was warned of.
    retry: Option<u64>,
    ending: Ending,
    spending: Spending,
    /// The running task has a cap, so its usage is read at each tool call too.
    is_capped: bool,
    /// The handshake waits for the list of commands, without which a command would pass for text.
    awaits_commands: bool,
    /// It also waits until a loaded conversation is known to work in the session's directory.
    awaits_directory: bool,
    /// It is OpenCode 2, for which the other fields mean nothing.
    v2: Option<v2::Quirks>,
}

impl Quirks {
    fn finish_opening(&self, client: &mut Client<'_, '_>) {
        if !self.awaits_commands && !self.awaits_directory {
            client.apply_setup();
        }
    }
}

impl Vendor for Quirks {
    fn active(&mut self) -> &mut dyn Vendor {
        match self.v2 {
            Some(ref mut v2) => v2,
            None => self,
        }
    }

    fn input(&mut self, client: &mut Client<'_, '_>, input: Input<'_>) -> Dispatch {
        let direct = client.state.subagents.runs.iter().filter(|run| run.direct);
        self.loaded.extend(direct.filter_map(|run| run.session.clone()));
        match input {
            Input::Prompt(message) => {
                self.is_capped = message.is_capped;
                self.ending = Ending::of_turn_at(client.step.now_ms());
                return Dispatch::Unhandled;
            }
            Input::Tick if std::mem::take(&mut self.awaits_commands) => self.finish_opening(client),
            Input::Steer(message) => client.join_turn(message.prompt),
            Input::Answer { memo, answer } if memo["via"].is_string() => self.answer(client, memo, answer),
            Input::Operation(operation, Operation::StopSubagent { subagent_id }) => {
                return self.stop(client, operation, subagent_id);
            }
            Input::Operation(operation, Operation::History { cursor, limit }) => {
                self.send(client, ApiCall::History { operation, cursor: cursor.clone(), limit: *limit });
            }
            Input::Http { tag, response } => self.responded(client, tag, response),
            Input::Reattached => self.send_again(client),
            Input::Tick => {
                self.poll(client);
                return Dispatch::Unhandled;
            }
            // Somebody took the port between our choice and its start.
            Input::Exited { stderr } if !client.state.ready && stderr.contains("ServeError") => client.step.restart(),
            _ => return Dispatch::Unhandled,
        }
        Dispatch::Handled
    }

    /// Any message of a turn will do to fork after that turn.
    fn chunk(&mut self, client: &mut Client<'_, '_>, chunk: &Chunk<'_>) -> Dispatch {
        if let Some(id) = chunk.message_id.filter(|id| client.state.message != Some(wire::digest(id)))
            && client.state.turn.is_some()
            && client.thread(chunk.session) == Thread::Main
        {
            client.step.bookmark(json::clip(id, 1024));
            self.ending.parts = self.ending.parts.saturating_add(2);
        }
        Dispatch::Unhandled
    }

    fn message(&mut self, client: &mut Client<'_, '_>, _method: &str, frame: &Value) -> Dispatch {
        let kind = &frame["params"]["update"]["sessionUpdate"];
        self.ending.parts = self.ending.parts.saturating_add((kind == "tool_call").into());
        if kind == "tool_call" && self.is_capped && client.state.turn.is_some() {
            self.poll_spending(client);
        }
        if kind == "available_commands_update" && std::mem::take(&mut self.awaits_commands) {
            client.update(self, &frame["params"]);
            self.finish_opening(client);
            return Dispatch::Handled;
        }
        Dispatch::Unhandled
    }

    fn fork(&mut self, client: &mut Client<'_, '_>, source: &ForkPoint) -> Dispatch {
        let Some(at) = source.at.clone() else { return Dispatch::Unhandled };
        self.send(client, ApiCall::FindCut { source: source.id.clone(), at });
        Dispatch::Handled
    }

    fn opened(&mut self, client: &mut Client<'_, '_>, _result: &Value) -> Dispatch {
        if let Some(warning) = self.warning.take() {
            client.step.warn(warning);
        }
        self.send(client, ApiCall::Requests);
        self.send(client, ApiCall::McpServers);
        self.awaits_commands = client.state.command_names.is_none();
        let conversation = client.step.conversation();
        self.awaits_directory = conversation.saved || conversation.fork_of.is_some();
        if self.awaits_directory {
            self.send(client, ApiCall::SubagentsSpent { is_final: false });
            self.send(client, ApiCall::Directory);
        } else {
            self.spending = Spending::of_new_conversation();
        }
        if self.awaits_commands || self.awaits_directory { Dispatch::Handled } else { Dispatch::Unhandled }
    }

    fn read_tool(&self, update: &Value, report: &mut ToolUpdate) {
        tools::read(update, report, &self.mcp_servers);
    }

    fn tool_changed(&mut self, client: &mut Client<'_, '_>, update: &Value, report: &ToolUpdate) {
        let (call, todos) = (&report.call, &update["rawOutput"]["metadata"]["todos"]);
        if call.name == "task" {
            self.follow_task(client, update, call);
        } else if call.name == "todowrite" && call.status == ToolStatus::Completed && client.state.turn.is_some() {
            client.step.emit(None, updates::plan(todos));
        }
    }

    fn finish(&mut self, client: &mut Client<'_, '_>, usage: &mut Usage) -> Result<()> {
        client.end_runs(self, SubagentPhase::Cancelled);
        self.check_ending(client, usage);
        Ok(())
    }

    fn reports_cost(&self) -> bool {
        true
    }

    fn actions(&self, run: Option<&Run>) -> SubagentActions {
        subagents::actions(run, &self.server)
    }

    fn tick_interval(&self, shared: &Shared) -> Option<Duration> {
        if self.awaits_commands || self.v2.is_some() {
            return self.awaits_commands.then_some(COMMANDS_PATIENCE);
        }
        let has_subagents = shared.subagents.runs.iter().any(|run| !run.direct);
        let interval = if has_subagents || self.has_requests() { Some(SUBAGENT_POLL) } else { None };
        interval.or(shared.turn.as_ref().map(|_| RETRY_POLL)).filter(|_| !self.server.is_unknown)
    }
}
