//! `context`, and the context that other commands' arguments describe.

use std::{env, fs::File, path::PathBuf};

use serde_json::json;
use supermux_core::{Context as SessionContext, ContextPatch, McpServer};

use super::sessions::{absolute, command_words};
use crate::{
    args::{ChangeContext, ContextItems, NewContext, OtherContext},
    context::Context,
    failure::{Exit, Failure, Result},
    prompt::read_text,
    render::context as render,
    style,
};

pub(super) async fn show_or_change(context: &mut Context, args: ChangeContext) -> Result {
    let mut patch = ContextPatch::adding(args.add.read()?);
    (patch.remove_skills, patch.remove_plugins) = (folders(&args.remove_skills)?, folders(&args.remove_plugin)?);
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
        update.applied.iter().try_for_each(|item| output.line(style::PLAIN, &render::change(item)))?;
    } else {
        render::whole(output, &own)?;
    }
    Ok(Exit::Done)
}

impl NewContext {
    pub(super) fn read(&self) -> Result<SessionContext> {
        let mut context = self.items.read()?;
        context.instructions.clone_from(&self.instructions);
        for path in &self.instructions_file {
            let name = format!("the instructions file {}", path.display());
            context.instructions.push(read_text(&name, File::open(path))?);
        }
        Ok(context)
    }
}

impl OtherContext {
    /// `None` keeps the one that there is.
    pub(super) fn read(&self) -> Result<Option<SessionContext>> {
        Ok(Some(self.items.read()?).filter(|context| self.no_context || !context.is_empty()))
    }
}

impl ContextItems {
    fn read(&self) -> Result<SessionContext> {
        let mut context = SessionContext::default();
        (context.skills, context.plugins) = (folders(&self.skills)?, folders(&self.plugin)?);
        for entry in &self.mcp {
            context.mcp_servers.push(match entry.split_once('=') {
                Some((name, line)) => McpServer::external(name, command_words(&format!("--mcp {name}"), line)?),
                None => McpServer::host(entry),
            });
        }
        for entry in &self.mcp_env {
            // What was typed may be the secret itself, so it is not repeated.
            let (name, variable) = entry.split_once('=').unwrap_or_default();
            let server = context.mcp_servers.iter_mut().find(|server| server.name == name);
            let server =
                server.ok_or_else(|| Failure::usage("--mcp-env takes NAME=VARIABLE, with the NAME of an --mcp"))?;
            let unset = |_| Failure::usage(format!("--mcp-env {name}: give the name of a variable that is set here"));
            *server = server.clone().with_variable(variable, env::var(variable).map_err(unset)?);
        }
        Ok(context)
    }
}

fn folders(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let folder = |path: &PathBuf| match absolute(path)? {
        path if path.to_str().is_none() => Err(Failure::usage(format!("the path {path:?} is not UTF-8"))),
        path => Ok(path.components().collect()),
    };
    paths.iter().map(folder).collect()
}
