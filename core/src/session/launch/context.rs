//! Makes a session's stored context into what its driver gets. It blocks.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use secrecy::ExposeSecret;
use supermux_bridge::{ROOT_VARIABLES, Remote, SUBCOMMAND, Ticket};
use supermux_environment::PROXY_VARIABLES;

use super::Launcher;
use crate::{
    context::{McpServer, Resolved, Sealed, TEAM_SERVER, invalid},
    driver::{AgentContext, McpCommand, Workdir},
    error::Result,
    event::DroppedItem,
    id::SessionId,
    session::{binding::Binding, records::SessionRecord},
    state_dir::MCP_SOCKET,
};

/// The session's folder in which a bridge notes, under its server's name, why that did not start.
const FAILURES: &str = "failed-servers";
/// The session's folder in which the team's bridge notes each result that it has passed on to the agent.
pub(super) const DELIVERIES: &str = "deliveries";

pub(super) fn resolve_context(
    launcher: &Launcher,
    record: &SessionRecord,
    binding: &Binding,
    environment: &[(OsString, OsString)],
) -> Result<(AgentContext, Vec<DroppedItem>)> {
    let (state, id) = (&launcher.state, &record.session_id);
    let mut context = binding.shared.merged_with(record);
    binding.shared.require_servers(&context)?;
    if let Some(name) = &record.instructions {
        context.instructions.push(Sealed::read(state, id, name)?.text);
    }
    let workdir = Workdir { path: &record.cwd, environment };
    let Resolved { mut context, dropped } = Resolved::for_launch(context, &record.capabilities.context, &workdir)?
        .under(binding.shared.policy_of(record))?;
    for file in context.seal(&launcher.secrets).iter().chain(&binding.shared.files) {
        file.save(state, id)?;
    }

    let save = |ticket: &Ticket| {
        let json = serde_json::to_string(ticket).map_err(|error| invalid(error.to_string()))?;
        let file = Sealed::new(&launcher.secrets, json);
        file.save(state, id)?;
        Sealed::path(state, id, &file.name)
    };
    let sealed_ticket = |server: &McpServer| {
        let file = server.sealed.as_ref().map(|name| Sealed::read(state, id, name)).transpose()?;
        Ok::<Option<Ticket>, crate::Error>(file.and_then(|file| serde_json::from_str(&file.text).ok()))
    };
    let failure_file = |server: &McpServer| {
        let folder = state.session_files(id)?.child(FAILURES)?;
        folder.remove(&server.name)?;
        Ok::<_, crate::Error>(Some(folder.path().join(&server.name)))
    };
    let command = |server: &McpServer| {
        let ticket = match (&server.command, &server.sealed) {
            _ if let Some(url) = server.url.clone() => {
                // The headers go only to the URL that they were sealed with.
                let headers = match sealed_ticket(server)? {
                    Some(Ticket::Remote(sealed)) if sealed.url == url => sealed.headers,
                    _ => Default::default(),
                };
                let (variables, failure_file) = (network_variables(&workdir), failure_file(server)?);
                save(&Ticket::Remote(Remote { url, headers, variables, failure_file }))?
            }
            (Some(words), _) if watches_servers(launcher, binding) => {
                let variables = match sealed_ticket(server)? {
                    Some(Ticket::Exec { variables, .. }) => variables,
                    _ => Default::default(),
                };
                save(&Ticket::Exec { command: words.clone(), variables, failure_file: failure_file(server)? })?
            }
            (Some(_), Some(ticket)) => Sealed::path(state, id, ticket)?,
            // Some agents would expand a variable in it.
            (Some(words), None) if words.iter().any(|word| word.contains('$')) => {
                save(&Ticket::Exec { command: words.clone(), variables: Default::default(), failure_file: None })?
            }
            (Some(words), None) => return Ok(words.clone()),
            (None, _) => {
                let token = launcher.bridge_token(id, &server.name).expose_secret().to_owned();
                let (socket, session) = (state.root.socket_path(MCP_SOCKET)?, id.to_string());
                let folder = (server.name == TEAM_SERVER)
                    .then(|| Ok::<_, crate::Error>(state.session_files(id)?.child(DELIVERIES)?));
                let deliveries = folder.transpose()?.map(|folder| folder.path().to_owned());
                save(&Ticket::Host { socket, session, server: server.name.clone(), token, deliveries })?
            }
        };
        Ok::<_, crate::Error>(vec![bridge_program(launcher, record)?, SUBCOMMAND.to_owned(), ticket])
    };
    let mut mcp_servers = Vec::new();
    for server in &context.mcp_servers {
        let mut words = command(server)?.into_iter();
        let trusted = server.is_hosts();
        let (name, command) = (server.name.clone(), words.next().unwrap_or_default());
        mcp_servers.push(McpCommand { name, command, args: words.collect(), trusted });
    }
    let instructions = context.joined_instructions();
    Ok((AgentContext { instructions, skills: context.skills, plugins: context.plugins, mcp_servers }, dropped))
}

/// The session's variables that decide how a remote server is reached.
fn network_variables(workdir: &Workdir<'_>) -> BTreeMap<String, String> {
    let proxies = PROXY_VARIABLES.iter().flat_map(|name| [(*name).to_owned(), name.to_lowercase()]);
    let with_value = |name: String| workdir.variable(&name)?.to_str().map(|value| (name.clone(), value.to_owned()));
    proxies.chain(ROOT_VARIABLES.map(str::to_owned)).filter_map(with_value).collect()
}

/// Whether the bridge runs the context's servers and notes their failure. A host need not ship it for those.
pub(super) fn watches_servers(launcher: &Launcher, binding: &Binding) -> bool {
    binding.agent.description.hides_server_failures && launcher.bridge_program.as_ref().is_none_or(|it| it.is_file())
}

/// Those of these servers whose bridges have noted a failure, each with its cause.
pub(super) fn failed_servers(
    launcher: &Launcher,
    session: &SessionId,
    names: Vec<String>,
) -> Result<Vec<(String, String)>> {
    let folder = launcher.state.session_files(session)?.path().join(FAILURES);
    let cause = |name: &String| supermux_environment::read_text(&folder.join(name), 1 << 20).ok();
    Ok(names.into_iter().filter_map(|name| cause(&name).map(|cause| (name, cause))).collect())
}

/// The agent may start a bridge long after this host has died and its file was replaced. The
/// keeper runs the same program and is there for as long as the agent is.
fn bridge_program(launcher: &Launcher, record: &SessionRecord) -> Result<String> {
    let of_keeper = record.keeper_pid.and_then(supermux_keeper::program_of);
    let program: Option<PathBuf> =
        launcher.bridge_program.clone().or(of_keeper).or_else(|| std::env::current_exe().ok());
    program
        .and_then(|path| path.into_os_string().into_string().ok())
        .ok_or_else(|| invalid("the bridge's program has no path in UTF-8"))
}
