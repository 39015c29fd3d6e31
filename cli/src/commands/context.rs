//! `supermux context`: adds and removes a session's skills, plugins and MCP servers, or lists them.

use std::path::PathBuf;

use serde_json::json;
use supermux_core::{Context as SessionContext, ContextPatch};

use super::shared::{
    context::{ContextItems, folders},
    help,
};
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::{output::Output, sessions, style, table},
};

/// Show or change a session's skills, plugins and MCP servers
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux context fix --skills ./skills --remove-mcp orders"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
    /// Refuse what the running agent cannot take, instead of relaunching it between turns
    #[arg(long)]
    no_reload: bool,
    #[command(flatten, next_help_heading = "Adding")]
    add: ContextItems,
    /// A folder of skills; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Removing")]
    remove_skills: Vec<PathBuf>,
    /// A plugin; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Removing")]
    remove_plugin: Vec<PathBuf>,
    /// An MCP server; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Removing")]
    remove_mcp: Vec<String>,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let machine = context.paths().await?;
    let mut patch = ContextPatch::adding(args.add.read(machine)?);
    (patch.remove_skills, patch.remove_plugins) =
        (folders(machine, &args.remove_skills)?, folders(machine, &args.remove_plugin)?);
    (patch.remove_mcp_servers, patch.never_reload) = (args.remove_mcp, args.no_reload);
    let removals = patch.remove_skills.len() + patch.remove_plugins.len() + patch.remove_mcp_servers.len();
    let session = context.session(&args.session).await?;
    let update = if removals == 0 && patch.add.is_empty() { None } else { Some(session.update_context(patch).await?) };
    let (own, output) = (session.context().await?, &mut context.output);
    if output.is_json() {
        let (applied, effective) = update.map(|update| (update.applied, update.effective)).unzip();
        let line = json!({"sessionId": session.id(), "context": own, "applied": applied, "effective": effective});
        output.json("context", &line)?;
    } else if let Some(update) = update {
        update.applied.iter().try_for_each(|item| output.line(style::PLAIN, &sessions::context_change(item)))?;
    } else {
        print(output, &own)?;
    }
    Ok(Exit::Done)
}

fn print(output: &mut Output, context: &SessionContext) -> Result<()> {
    if context.is_empty() {
        return output.note(style::QUIET, "the session has no context of its own");
    }
    table::fields(output, context.skills.iter().map(|folder| ("skills", folder.display().to_string())))?;
    table::fields(output, context.plugins.iter().map(|folder| ("plugin", folder.display().to_string())))?;
    for server in &context.mcp_servers {
        let target = server.command.as_ref().map(shell_words::join).or_else(|| server.url.clone());
        let command = target.map_or(" (the host's)".into(), |target| format!("={target}"));
        table::fields(output, [("mcp", format!("{}{command}", server.name))])?;
    }
    table::fields(output, context.instructions.iter().map(|text| ("instructions", text.clone())))
}
