//! `supermux agents`: lists the agents and definitions. `agents check` and `agents models` start one to look at it.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::json;
use supermux_core::{AgentScope, AgentSummary, Client, NewSession};

use super::shared::{
    help,
    session::{SessionDraft, SessionOptions},
};
use crate::{
    client::Context,
    failure::Result,
    terminal::{output::Output, table},
};

/// List the agents and definitions that sessions can be created for, or look at one
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux agents", "supermux agents check codex", "supermux agents models claude"]))]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<AgentsCommand>,
    /// The directory whose project's definitions are listed
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

#[derive(Subcommand)]
enum AgentsCommand {
    /// Start an agent as `run` would, give it no prompt, and leave nothing behind
    Check(Probe),
    /// Start an agent in the same way, and list the models and efforts that it offers
    Models(Probe),
}

#[derive(clap::Args)]
struct Probe {
    /// The agent or definition
    agent: String,
    #[command(flatten)]
    session: Box<SessionOptions>,
}

pub(super) const WAITS_FOR: &str = "the agents to answer";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    match args.command {
        None => {
            let cwd = context.paths().await?.absolute(args.cwd.as_deref().unwrap_or(Path::new(".")))?;
            let agents = context.connect().await?.agents().list(cwd).await?;
            print(&mut context.output, &agents)
        }
        Some(AgentsCommand::Check(probe)) => {
            let (client, session) = probe.session(context).await?;
            let agent = session.agent.clone();
            client.agents().check(session).await?;
            context.output.done("checked", &json!({"agent": agent}), &format!("{agent} starts"))
        }
        Some(AgentsCommand::Models(probe)) => {
            let (client, session) = probe.session(context).await?;
            let models = client.agents().models(session).await?;
            table::list(&mut context.output, "model", &models, ["MODEL", "NAME", "EFFORTS"], |model| {
                [model.id.clone(), model.name.clone(), model.efforts.join(" ")]
            })
        }
    }
}

impl Probe {
    async fn session(self, context: &mut Context) -> Result<(Client, NewSession)> {
        let draft = SessionDraft::new(context, self.agent, *self.session).await?;
        let client = context.connect().await?;
        draft.complete(&client).await.map(|session| (client, session))
    }
}

fn print(output: &mut Output, agents: &[AgentSummary]) -> Result {
    table::list(output, "agent", agents, ["AGENT", "HARNESS", "ABOUT"], |agent| {
        let capabilities = serde_json::json!(agent.capabilities);
        let has = capabilities.as_object().into_iter().flatten().filter(|(_, value)| **value == true);
        let about = match &agent.error {
            Some(error) => format!("unusable: {error}"),
            None if agent.scope == AgentScope::Harness => {
                has.map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(" ")
            }
            None => agent.description.clone(),
        };
        [agent.name.clone(), agent.harness.clone(), about]
    })
}
