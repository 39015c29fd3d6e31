//! What an agent is and can do.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::context::ContextCapabilities;

/// The facts about a driver that do not change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// The protocol's name, as events report it.
    pub protocol: &'static str,
    /// The usual executable. Without one, the host or the session must name a command.
    pub program: Option<&'static str>,
    /// What the agent can do, as far as that is known before it runs.
    pub capabilities: Capabilities,
    /// How long the agent may take from its start to [`Step::ready`](super::Step::ready).
    pub setup_timeout: Duration,
    /// How long a stop waits after closing stdin, and again after SIGTERM.
    pub shutdown_step: Duration,
    /// The agent says nothing when an MCP server does not start, so the core watches the context's
    /// servers. Otherwise the driver calls [`Step::server_failed`](super::Step::server_failed).
    pub hides_server_failures: bool,
    pub(crate) archive: Option<&'static crate::drivers::archive::Archive>,
}

impl Description {
    /// An agent that only takes prompts, with 120 s to start and 2 s for each step of a stop.
    pub fn new(protocol: &'static str) -> Self {
        Self {
            protocol,
            program: None,
            capabilities: Capabilities::default(),
            setup_timeout: Duration::from_secs(120),
            shutdown_step: Duration::from_secs(2),
            hides_server_failures: false,
            archive: None,
        }
    }
}

/// What an agent can do. Anything else is `unsupported_operation`, before any side effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Capabilities {
    /// It outlives the host. The core sets this for every agent behind a keeper.
    pub detach: bool,
    /// It takes up its conversation in a new process.
    pub resume: bool,
    /// It takes up its conversation in another working directory.
    pub resume_cwd: bool,
    /// It takes a correction during a turn.
    pub steer: bool,
    /// It takes a model, an effort or a tier.
    pub configure: bool,
    /// It copies a conversation.
    pub fork: bool,
    /// It copies a conversation up to an earlier turn.
    pub fork_at: bool,
    /// It copies a conversation into another working directory.
    pub fork_cwd: bool,
    /// It lists the turns of its conversation.
    pub history: bool,
    /// It takes images in prompts.
    pub images: bool,
    /// It asks for permissions.
    pub permission_requests: bool,
    /// It asks questions.
    pub questions: bool,
    /// It reports subagents.
    pub subagents: bool,
    /// It takes messages for subagents.
    pub message_subagent: bool,
    /// It stops a subagent on request.
    pub stop_subagent: bool,
    /// It lists ways to sign in, and runs them.
    pub auth: bool,
    /// It reports the tokens that it uses.
    pub token_usage: bool,
    /// It reports what they cost.
    pub cost_usage: bool,
    /// Which items of a session's context it takes.
    pub context: ContextCapabilities,
}
