//! Codex, through `codex app-server`: JSON-RPC lines without the `jsonrpc` field.
//!
//! One process holds the session's thread and those of its subagents. They share one stream, in
//! which every frame names its thread.

mod account;
mod catalog;
mod context;
mod failure;
mod frames;
mod guards;
mod handshake;
mod hiding;
mod history;
mod items;
mod policy;
mod project;
mod questions;
mod requests;
mod rollouts;
mod rpc;
mod skills;
mod state;
mod subagents;
#[cfg(test)]
mod tests;
mod thread;
mod turn;
mod usage;

use std::time::Duration;

use self::{guards::Guards, policy::Policy, rpc::Call, state::State};
use super::commands;
use crate::{
    driver::{
        Agent, AgentContext, Capabilities, Description, Driver, Input, Launch, Operation, OperationId, PrivateDir,
        ProjectSettings, Reply, Setup, Step, Workdir,
    },
    drivers::{registry::BuiltIn, strict_schema::strict},
    error::{Error, Result},
    event::Decision,
    prompt::Prompt,
    settings::{Applied, Configuration, Permissions},
};

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "codex",
    agent: |name| Agent::new(name, Codex::default()),
    tested_release: Some(("@openai/codex", "0.177.3")),
    parent_markers: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID"],
};

/// The driver for OpenAI's Codex CLI.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Codex {
    /// Leaves Codex's model catalog as it is. By default a session runs on a private copy that
    /// selects the first version of Codex's subagents, the only one that takes direct messages.
    pub keep_model_catalog: bool,
}

crate::model::builders!(Codex {
    some: ;
    plain: with_keep_model_catalog(keep_model_catalog: bool);
});

impl Driver for Codex {
    type State = State;

    fn describe(&self) -> Description {
        Description {
            program: Some("codex"),
            setup_timeout: Duration::from_secs(60),
            capabilities: Capabilities {
                resume: true,
                token_usage: true,
                resume_cwd: true,
                fork_cwd: true,
                steer: true,
                configure: true,
                fork: true,
                fork_at: true,
                history: true,
                images: true,
                permission_requests: true,
                questions: true,
                subagents: true,
                message_subagent: true,
                stop_subagent: true,
                context: context::TAKES,
                ..Capabilities::default()
            },
            archive: Some(&rollouts::ARCHIVE),
            ..Description::new("codex-app-server")
        }
    }

    fn project_settings(&self, workdir: &Workdir<'_>) -> Result<ProjectSettings> {
        Ok(project::settings(workdir))
    }

    fn prepare(&self, launch: &mut Launch<'_>) -> Result<State> {
        launch.args(["app-server"]);
        let notice = if self.keep_model_catalog { None } else { catalog::select_first_subagents(launch)? };
        if launch.setup().trusted {
            project::trust(launch);
        }
        let guards = Guards::new(launch)?;
        Ok(State {
            notice,
            guards,
            sign_in: launch.sign_in().cloned(),
            given: context::prepare(launch)?,
            ..State::default()
        })
    }

    fn handle(&self, state: &mut State, input: Input<'_>, step: &mut Step<'_>) {
        match input {
            Input::Start => state.initialize(step),
            Input::Frame(line) => state.frame(line, step),
            Input::Prompt(message) if is_compact(message.prompt) => state.compact(step),
            Input::Prompt(message) => {
                let prompt = state.given.instructions.lead(message.prompt, step);
                state.prompt(&prompt, strict(message.output_schema), step);
            }
            Input::Steer(message) if is_compact(message.prompt) => step.warn("Codex compacts only between turns"),
            Input::Steer(message) => state.steer(message.prompt, step),
            Input::Interrupt => state.interrupt(step),
            Input::Answer { memo, answer } => state.answer(memo, answer, step),
            Input::Operation(id, operation) => state.operate(id, operation, step),
            Input::Tick | Input::Http { .. } | Input::Reattached | Input::Exited { .. } => {}
        }
    }

    fn check_permissions(&self, permissions: &Permissions) -> Result<()> {
        Policy::try_from(permissions).map(drop)
    }

    fn check_prompt(&self, prompt: &Prompt, _setup: &Setup) -> Result<()> {
        if is_compact(prompt) { Ok(()) } else { commands::refuse_common(prompt) }
    }

    fn stage_context(&self, context: &AgentContext, directory: &PrivateDir) -> Result<()> {
        skills::LinkedSkills::stage(&context.skills, directory).map(drop)
    }

    fn modes(&self) -> Vec<String> {
        ["workspace-write", "read-only", "danger-full-access"].map(str::to_owned).into()
    }

    fn decide_host_tools(&self, setup: &Setup) -> Option<Decision> {
        context::approves(Policy::of(setup)).then_some(Decision::Allow)
    }

    fn parse_permissions(&self, text: &str) -> Result<Permissions> {
        text.parse::<Policy>().map(Permissions::from)
    }

    fn read_only_permissions(&self) -> Option<Permissions> {
        Some(Policy::READ_ONLY.into())
    }
}

impl State {
    fn operate(&mut self, id: OperationId, operation: &Operation, step: &mut Step<'_>) {
        // Every turn is started with the session's settings, so a change needs no frame of its own.
        let next_turn = Ok(Reply::Applied(Applied::NextTurn));
        match operation {
            Operation::Configure(new) if clears(&step.setup().configuration, new) => {
                step.reply(id, Ok(Reply::Relaunch));
            }
            Operation::SetPermissions(new) if !self.given.suits(new) => step.reply(id, Ok(Reply::Relaunch)),
            Operation::Configure(_) | Operation::SetPermissions(_) => step.reply(id, next_turn),
            Operation::UpdateContext { context, .. } => self.update_context(id, context, step),
            Operation::History { cursor, limit } => self.list_turns(Call::History(id), cursor.as_deref(), *limit, step),
            Operation::MessageSubagent { subagent_id, prompt } => self.message_child(id, subagent_id, prompt, step),
            Operation::StopSubagent { subagent_id } => self.stop_child(id, subagent_id, step),
            Operation::AuthMethods | Operation::Authenticate { .. } => {
                step.reply(id, Err(Error::unsupported("sign in through supermux")));
            }
        }
    }
}

/// Codex's commands belong to its terminal interface. This one has a request of its own.
fn is_compact(prompt: &Prompt) -> bool {
    commands::leading(prompt).is_some_and(|(name, has_more)| name.eq_ignore_ascii_case("compact") && !has_more)
}

/// A loaded thread keeps its last model and effort, and has no way back to the user's defaults.
fn clears(old: &Configuration, new: &Configuration) -> bool {
    (old.model.is_some() && new.model.is_none()) || (old.reasoning_effort.is_some() && new.reasoning_effort.is_none())
}
