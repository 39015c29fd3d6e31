//! Antigravity (`agy`), over its `stream-json` protocol: no handshake, no requests, and an
//! interrupt that ends the process.

mod context;
mod failure;
mod images;
mod launch;
mod modes;
mod state;
#[cfg(test)]
mod tests;
mod tools;
mod turn;

use std::time::Duration;

use self::state::State;
use crate::{
    driver::{
        Agent, Capabilities, Description, Driver, Input, Launch, PrivateDir, ProjectSettings, Setup, Step, Workdir,
    },
    drivers::{context::Instructions, registry::BuiltIn},
    error::Result,
    event::Decision,
    prompt::Prompt,
    settings::{AntigravityMode, Permissions},
};

/// Its name in the session's folder.
pub(super) const SHADOW_HOME: &str = "home";
const PROJECT_CODE: &[&str] = &[".agents/hooks.json", ".agents/mcp_config.json", ".agents/plugins"];

pub(super) const BUILT_IN: BuiltIn = BuiltIn {
    name: "antigravity",
    agent: |name| Agent::new(name, Antigravity::default()),
    tested_release: None,
    parent_markers: &[],
};

/// The driver for Antigravity.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Antigravity {
    /// How long it may take to end its turn after SIGINT, before it is stopped. The default is 5 s.
    pub interrupt_grace: Duration,
}

crate::model::builders!(Antigravity {
    some: ;
    plain: with_interrupt_grace(interrupt_grace: Duration);
});

impl Default for Antigravity {
    fn default() -> Self {
        Self { interrupt_grace: Duration::from_secs(5) }
    }
}

impl Driver for Antigravity {
    type State = State;

    fn describe(&self) -> Description {
        Description {
            program: Some("agy"),
            // Without a login it waits 60 s for one, and only then says what is wrong.
            setup_timeout: Duration::from_secs(75),
            capabilities: Capabilities {
                resume: true,
                token_usage: true,
                configure: true,
                images: true,
                context: context::TAKES,
                ..Capabilities::default()
            },
            hides_server_failures: true,
            ..Description::new("antigravity-stream-json")
        }
    }

    fn project_settings(&self, workdir: &Workdir<'_>) -> Result<ProjectSettings> {
        Ok(ProjectSettings { unavoidable: workdir.find(PROJECT_CODE), ..ProjectSettings::default() })
    }

    fn decide_host_tools(&self, setup: &Setup) -> Option<Decision> {
        modes::of(setup.permissions.as_ref())
            .is_ok_and(|mode| mode == AntigravityMode::Bypass)
            .then_some(Decision::Allow)
    }

    fn prepare(&self, launch: &mut Launch<'_>) -> Result<State> {
        launch::prepare(launch)?;
        Ok(State::new(Instructions::due(launch)))
    }

    fn handle(&self, state: &mut State, input: Input<'_>, step: &mut Step<'_>) {
        state.handle(input, step);
    }

    fn tick_interval(&self, state: &State) -> Option<Duration> {
        state.is_interrupted().then_some(self.interrupt_grace)
    }

    fn check_permissions(&self, permissions: &Permissions) -> Result<()> {
        modes::of(Some(permissions)).map(drop)
    }

    fn parse_permissions(&self, text: &str) -> Result<Permissions> {
        modes::parse(text)
    }

    fn read_only_permissions(&self) -> Option<Permissions> {
        Some(Permissions::Antigravity { mode: AntigravityMode::Plan })
    }

    fn stage_images(&self, prompt: Prompt, directory: &PrivateDir) -> Result<Prompt> {
        images::stage(&prompt, directory)
    }
}
