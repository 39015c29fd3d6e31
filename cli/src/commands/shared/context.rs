//! The options that give a session instructions, skills, plugins and MCP servers, and how their files are read.

use std::{env, fs::File, path::PathBuf};

use clap::Args;
use supermux_core::{Context as SessionContext, ContextPolicy, McpServer};

use super::{
    prompt::read_text,
    values::{command_words, one_of},
};
use crate::{
    client::machine::Machine,
    failure::{Failure, Result},
};

#[derive(Args)]
pub(crate) struct ContextItems {
    /// A folder of skills, each as NAME/SKILL.md; may be repeated
    #[arg(long, value_name = "DIR")]
    skills: Vec<PathBuf>,
    /// A plugin in Claude Code's layout; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin: Vec<PathBuf>,
    /// An MCP server on stdio or at a URL, or with only NAME one of the host's own; may be repeated
    #[arg(long, value_name = "NAME=PROGRAM ARGS|URL")]
    mcp: Vec<String>,
    /// Give that server a variable with the value that it has here, such as a key; may be repeated
    #[arg(long, value_name = "NAME=VARIABLE")]
    mcp_env: Vec<String>,
    /// Send a remote server a header with the value that a variable has here; may be repeated
    #[arg(long, value_name = "NAME=HEADER:VARIABLE")]
    mcp_header: Vec<String>,
}

#[derive(Args)]
pub(crate) struct NewContext {
    /// Add to the agent's system prompt, for the session's whole life; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Vec<String>,
    /// The same from a UTF-8 file; may be repeated
    #[arg(long, value_name = "FILE")]
    instructions_file: Vec<PathBuf>,
    #[command(flatten)]
    items: ContextItems,
    /// Refuse an item that the agent cannot take, or go on without it [default: error]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<ContextPolicy>(&["error", "warn"]))]
    pub(super) context_policy: Option<ContextPolicy>,
}

#[derive(Args)]
#[command(next_help_heading = "Replacing all its skills, plugins and MCP servers")]
pub(crate) struct ReplacementContext {
    #[command(flatten)]
    items: ContextItems,
    /// With none
    #[arg(long, conflicts_with_all = ["skills", "plugin", "mcp"])]
    no_context: bool,
}

impl NewContext {
    pub(crate) fn read(&self, machine: &Machine) -> Result<SessionContext> {
        let mut context = self.items.read(machine)?;
        context.instructions.clone_from(&self.instructions);
        for path in &self.instructions_file {
            let name = format!("the instructions file {}", path.display());
            context.instructions.push(read_text(&name, File::open(path))?);
        }
        Ok(context)
    }
}

impl ReplacementContext {
    /// `None` means that the session keeps its present context.
    pub(crate) fn read(&self, machine: &Machine) -> Result<Option<SessionContext>> {
        Ok(Some(self.items.read(machine)?).filter(|context| self.no_context || !context.is_empty()))
    }
}

impl ContextItems {
    pub(crate) fn read(&self, machine: &Machine) -> Result<SessionContext> {
        let mut context = SessionContext::default();
        (context.skills, context.plugins) = (folders(machine, &self.skills)?, folders(machine, &self.plugin)?);
        for entry in &self.mcp {
            context.mcp_servers.push(match entry.split_once('=') {
                Some((name, url)) if McpServer::is_url(url.trim()) => McpServer::remote(name, url.trim()),
                Some((name, line)) => {
                    McpServer::external(name, command_words(machine, &format!("--mcp {name}"), line)?)
                }
                None => McpServer::host(entry),
            });
        }
        for entry in &self.mcp_env {
            let (server, variable) = named_server(&mut context, entry, "--mcp-env takes NAME=VARIABLE")?;
            *server = server.clone().with_variable(variable, value_of(variable, "--mcp-env", server)?);
        }
        for entry in &self.mcp_header {
            const FORM: &str = "--mcp-header takes NAME=HEADER:VARIABLE";
            let (server, rest) = named_server(&mut context, entry, FORM)?;
            let (header, variable) = rest.split_once(':').ok_or_else(|| Failure::usage(FORM))?;
            *server = server.clone().with_header(header.trim(), value_of(variable.trim(), "--mcp-header", server)?);
        }
        Ok(context)
    }
}

/// The server that an option names, and what follows its `=`.
fn named_server<'a>(
    context: &'a mut SessionContext,
    entry: &'a str,
    form: &str,
) -> Result<(&'a mut McpServer, &'a str)> {
    let (name, rest) = entry.split_once('=').unwrap_or_default();
    let server = context.mcp_servers.iter_mut().find(|server| server.name == name);
    Ok((server.ok_or_else(|| Failure::usage(format!("{form}, with the NAME of an --mcp")))?, rest))
}

/// What was typed may be the secret itself, so an error does not repeat it.
fn value_of(variable: &str, option: &str, server: &McpServer) -> Result<String> {
    let unset = |_| Failure::usage(format!("{option} {}: give the name of a variable that is set here", server.name));
    env::var(variable).map_err(unset)
}

pub(crate) fn folders(machine: &Machine, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let folder = |path: &PathBuf| match machine.absolute(path)? {
        path if path.to_str().is_none() => Err(Failure::usage(format!("the path {path:?} is not UTF-8"))),
        path => Ok(path.components().collect()),
    };
    paths.iter().map(folder).collect()
}
