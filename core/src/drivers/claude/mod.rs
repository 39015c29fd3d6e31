//! Claude Code, over its `stream-json` protocol.

mod context;
mod control;
mod frame;
mod history;
mod launch;
mod messages;
mod permissions;
mod project;
mod read_only;
mod requests;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;
mod turn;
mod usage;

use std::time::Duration;

use self::state::State;
use crate::{
    driver::{
        Agent, AgentContext, Capabilities, Description, Driver, Input, Launch, PrivateDir, ProjectSettings, Setup,
        Step, Workdir,
    },
    drivers::registry::BuiltIn,
    error::Result,
    event::{Body, Decision, Subagent},
    model::builders,
    prompt::Prompt,
    settings::{ClaudeMode, Configuration, Permissions},
};

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "claude",
    agent: |name| Agent::new(name, Claude::default()),
    tested_release: Some(("@anthropic-ai/claude-code", "2.1.358")),
    parent_markers: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        // With it a resumed Claude Code goes on with a cut-off turn by itself, beside our continuation.
        "CLAUDE_CODE_RESUME_INTERRUPTED_TURN",
    ],
};

/// The driver for Claude Code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Claude {
    /// The only built-in tools that the model is offered, such as `Read`. An empty list leaves it those of MCP
    /// servers alone. By default it has all.
    pub tools: Option<Vec<String>>,
    /// Rules for what may run unasked, such as `Bash(cargo test *)`.
    pub allowed_tools: Vec<String>,
    /// Rules for what must never run.
    pub disallowed_tools: Vec<String>,
    /// Lets the allow rules of the user and of a trusted repository hold, as they do by default. Otherwise,
    /// in the `default` and `plan` modes, whatever they would let write asks first.
    pub honor_allow_rules: bool,
}

impl Default for Claude {
    fn default() -> Self {
        Self { tools: None, allowed_tools: Vec::new(), disallowed_tools: Vec::new(), honor_allow_rules: true }
    }
}

builders!(Claude {
    some: with_tools(tools: Vec<String>);
    plain:
        with_allowed_tools(allowed_tools: Vec<String>),
        with_disallowed_tools(disallowed_tools: Vec<String>),
        with_honor_allow_rules(honor_allow_rules: bool);
});

impl Driver for Claude {
    type State = State;

    fn describe(&self) -> Description {
        Description {
            program: Some("claude"),
            setup_timeout: Duration::from_secs(60),
            capabilities: Capabilities {
                resume: true,
                token_usage: true,
                cost_usage: true,
                resume_cwd: true,
                fork_cwd: true,
                steer: true,
                configure: true,
                fork: true,
                fork_at: true,
                images: true,
                permission_requests: true,
                questions: true,
                subagents: true,
                message_subagent: true,
                stop_subagent: true,
                context: context::TAKES,
                ..Capabilities::default()
            },
            archive: Some(&history::ARCHIVE),
            ..Description::new("claude-stream-json")
        }
    }

    fn project_settings(&self, workdir: &Workdir<'_>) -> Result<ProjectSettings> {
        Ok(project::settings(workdir))
    }

    fn prepare(&self, launch: &mut Launch<'_>) -> Result<State> {
        Ok(State::new(launch::prepare(self, launch)?, context::prepare(launch)?))
    }

    fn handle(&self, state: &mut State, input: Input<'_>, step: &mut Step<'_>) {
        state.handle(self, input, step);
    }

    fn tick_interval(&self, state: &State) -> Option<Duration> {
        state.controls.awaits_servers.then_some(Duration::from_millis(100))
    }

    fn modes(&self) -> Vec<String> {
        permissions::MODES.map(|mode| permissions::name(mode).to_owned()).into()
    }

    fn turns_since(&self, workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
        history::turns_since(workdir, conversation, since_ms)
    }

    fn check_configuration(&self, configuration: &Configuration) -> Result<()> {
        launch::check_configuration(configuration)
    }

    fn check_permissions(&self, permissions: &Permissions) -> Result<()> {
        permissions::check(permissions, permissions::is_root())
    }

    fn check_prompt(&self, prompt: &Prompt, setup: &Setup) -> Result<()> {
        if setup.is_read_only() { read_only::check_prompt(prompt) } else { Ok(()) }
    }

    fn decide_host_tools(&self, setup: &Setup) -> Option<Decision> {
        (permissions::mode(setup.permissions.as_ref()) == ClaudeMode::BypassPermissions).then_some(Decision::Allow)
    }

    fn parse_permissions(&self, text: &str) -> Result<Permissions> {
        permissions::parse(text)
    }

    /// Not `plan`, where a classifier rules on commands and the model is told to plan instead of answer.
    fn read_only_permissions(&self) -> Option<Permissions> {
        Some(Permissions::Claude { permission_mode: ClaudeMode::Default })
    }

    fn stage_context(&self, context: &AgentContext, directory: &PrivateDir) -> Result<()> {
        context::stage(context, directory)
    }

    fn relay_prompt(&self, subagent: &Subagent, message: &Prompt) -> Result<Prompt> {
        tasks::relay_prompt(subagent, message)
    }
}
