//! Claude Code, over its `stream-json` protocol.

mod context;
mod control;
mod frame;
mod launch;
mod messages;
mod permissions;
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
    driver::{Agent, AgentContext, Capabilities, Description, Driver, Input, Launch, PrivateDir, Step},
    error::Result,
    event::Subagent,
    prompt::Prompt,
    settings::{ClaudeMode, Configuration, Permissions},
};

pub(super) fn agents() -> Vec<Agent> {
    vec![Agent::new("claude", Claude::default())]
}

/// The driver for Claude Code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Claude {
    /// Rules for what may run unasked, such as `Bash(cargo test *)`.
    pub allowed_tools: Vec<String>,
    /// Rules for what must never run.
    pub disallowed_tools: Vec<String>,
    /// Lets the allow rules in the user's and the project's settings files hold in the `default` and
    /// `plan` modes too. Otherwise whatever they would let write asks first.
    pub honor_allow_rules: bool,
}

impl Driver for Claude {
    type State = State;

    fn describe(&self) -> Description {
        Description {
            program: Some("claude"),
            setup_timeout: Duration::from_secs(60),
            capabilities: Capabilities {
                resume: true,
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
            ..Description::new("claude-stream-json")
        }
    }

    fn prepare(&self, launch: &mut Launch<'_>) -> Result<State> {
        Ok(State::new(launch::prepare(self, launch)?, context::prepare(launch)?))
    }

    fn handle(&self, state: &mut State, input: Input<'_>, step: &mut Step<'_>) {
        state.handle(self, input, step);
    }

    fn check_configuration(&self, configuration: &Configuration) -> Result<()> {
        launch::check_configuration(configuration)
    }

    fn check_permissions(&self, permissions: &Permissions) -> Result<()> {
        permissions::check(permissions, permissions::is_root())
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
