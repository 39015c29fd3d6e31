//! What is too secret or too large for a session's record, which holds only its name.
//!
//! The name is an HMAC of the content. A file therefore never changes, can be written before the
//! commit that names it, and tells nothing about a secret in it.

use secrecy::ExposeSecret;
use supermux_bridge::{Remote, Ticket};

use super::{Context, invalid};
use crate::{
    error::Result,
    id::SessionId,
    state_dir::{Secrets, StateDir},
    types::to_json,
};

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Sealed {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Sealed {
    pub(crate) const FOLDER: &str = "sealed";

    pub(crate) fn new(secrets: &Secrets, text: String) -> Self {
        Self { name: secrets.derive(&["sealed", &text]).expose_secret()[..32].to_owned(), text }
    }

    pub(crate) fn read(state: &StateDir, session: &SessionId, name: &str) -> Result<Self> {
        let bytes = state.session_files(session)?.child(Self::FOLDER)?.read(name)?;
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        let missing = || invalid(format!("session {session} has lost its private file {name}"));
        Ok(Self { name: name.to_owned(), text: text.ok_or_else(missing)? })
    }

    pub(crate) fn save(&self, state: &StateDir, session: &SessionId) -> Result<()> {
        let folder = state.session_files(session)?.child(Self::FOLDER)?;
        if folder.existing_file(&self.name)?.is_none() {
            folder.write(&self.name, self.text.as_bytes())?;
        }
        Ok(())
    }

    /// The path of a file that was saved.
    pub(crate) fn path(state: &StateDir, session: &SessionId, name: &str) -> Result<String> {
        let folder = state.session_files(session)?.child(Self::FOLDER)?;
        folder.existing_file(name)?.ok_or_else(|| invalid(format!("session {session} has no private file {name}")))?;
        let path = folder.path().join(name).into_os_string().into_string();
        path.map_err(|_| invalid("the state directory's path is not UTF-8, so agents cannot be told of it"))
    }
}

impl std::fmt::Debug for Sealed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Sealed").field(&self.name).finish()
    }
}

impl Context {
    /// Moves its servers' variables, headers and tools into files, which are yet to be saved.
    pub(crate) fn seal(&mut self, secrets: &Secrets) -> Vec<Sealed> {
        let seal = |server: &mut super::McpServer| {
            let (variables, headers) = (std::mem::take(&mut server.env), std::mem::take(&mut server.headers));
            let tools = std::mem::take(&mut server.tools);
            let text = match server.url.clone() {
                _ if !tools.is_empty() => {
                    server.tool_names = tools.iter().map(|tool| tool.name.clone()).collect();
                    to_json(&tools)
                }
                _ if variables.is_empty() && headers.is_empty() => return None,
                Some(url) => to_json(&Ticket::Remote(Remote { url, headers, ..Remote::default() })),
                None => to_json(&Ticket::Exec { command: server.command.clone()?, variables, failure_file: None }),
            };
            let file = Sealed::new(secrets, text);
            server.sealed = Some(file.name.clone());
            Some(file)
        };
        self.mcp_servers.iter_mut().filter_map(seal).collect()
    }

    pub(crate) fn sealed_names(&self) -> impl Iterator<Item = &str> {
        self.mcp_servers.iter().filter_map(|server| server.sealed.as_deref())
    }
}
