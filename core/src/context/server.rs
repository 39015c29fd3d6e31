//! The MCP servers of a context.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::{TEAM_SERVER, check_server_name, invalid};
use crate::{
    error::{Error, Result},
    model::{ToolSpec, check_tool},
    types::to_json,
};

const MAX_SERVER_BYTES: usize = 64 << 10;
const MAX_TOOLS: usize = 256;
const MAX_TOOLS_BYTES: usize = 1 << 20;

/// An MCP server of a [`Context`](super::Context): a program, a remote server, the tools of a client, or one of the
/// host's own.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct McpServer {
    /// 1 to 64 ASCII letters, digits, `_` or `-`.
    pub name: String,
    /// The program and its arguments, which are stored and are no place for a secret. Without
    /// them, a URL or tools, it is the host's server of that name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// The program's further variables. They are never given back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) env: BTreeMap<String, String>,
    /// Where a remote server is. It is stored too, and is no place for a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// What is sent to it with every request. They are never given back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) headers: BTreeMap<String, String>,
    /// The tools that a client runs for the session. Only their names are given back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tools: Vec<ToolSpec>,
    /// Those names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tool_names: Vec<String>,
    /// Stands for the variables, the headers or the tools once they are in a private file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sealed: Option<String>,
}

impl McpServer {
    /// A program that speaks MCP on stdio.
    pub fn external<S: Into<String>>(name: impl Into<String>, command: impl IntoIterator<Item = S>) -> Self {
        Self { command: Some(command.into_iter().map(Into::into).collect()), ..Self::host(name) }
    }

    /// A server at an `http` or `https` URL.
    pub fn remote(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::host(name) }
    }

    /// The [`HostServer`](crate::mcp::HostServer) that is registered under that name.
    pub fn host(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: None,
            env: BTreeMap::new(),
            url: None,
            headers: BTreeMap::new(),
            tools: Vec::new(),
            tool_names: Vec::new(),
            sealed: None,
        }
    }

    /// Gives the program a variable. Its value is kept in a 0600 file, never in argv or the store.
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Gives a remote server a header. Its value is kept in a 0600 file, and the agent never gets it.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into().trim().to_owned());
        self
    }

    /// Whether a person who typed this means a remote server, and not a program.
    pub fn is_url(text: &str) -> bool {
        text.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|letter| letter.is_ascii_alphabetic()))
    }

    /// Whether its calls come to the host, which applies the policy to each.
    pub(crate) fn is_hosts(&self) -> bool {
        self.command.is_none() && self.url.is_none()
    }

    /// Whether the host passes those calls on to a client.
    pub(crate) fn is_clients(&self) -> bool {
        !self.tools.is_empty() || !self.tool_names.is_empty()
    }

    fn check_tools(&self) -> Result<(), String> {
        let mut names = BTreeSet::new();
        if !self.is_hosts() || !self.env.is_empty() || !self.headers.is_empty() {
            Err("has tools, and takes no command, URL, variables or headers".into())
        } else if self.name == TEAM_SERVER {
            Err("has the name of the server through which agents delegate".into())
        } else if self.tools.is_empty() && self.sealed.is_none() {
            Err("names tools, and does not describe them".into())
        } else if self.tools.len() > MAX_TOOLS || to_json(&self.tools).len() > MAX_TOOLS_BYTES {
            Err(format!("is over the limit of {MAX_TOOLS} tools and 1 MiB"))
        } else if let Some(twice) = self.tools.iter().find(|tool| !names.insert(&tool.name)) {
            Err(format!("has two tools named {:.64}", twice.name))
        } else {
            let check = |tool: &ToolSpec| check_tool(&tool.name, tool.output_schema.iter().chain([&tool.input_schema]));
            self.tools.iter().try_for_each(check).map_err(|why| format!("has a bad tool: {why}"))
        }
    }

    fn check_remote(&self, url: &str) -> Result<(), &'static str> {
        let is_token = |name: &String| {
            !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it))
        };
        let bytes = url.len() + self.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        if self.command.is_some() || !self.env.is_empty() {
            Err("is remote, and takes no command or variables")
        } else if bytes > MAX_SERVER_BYTES {
            Err("is over the limit of 64 KiB")
        } else if !self.headers.keys().all(is_token) {
            Err("has a malformed header name")
        } else if self.headers.values().any(|value| value.contains(char::is_control)) {
            Err("has a line break or another control character in a header")
        } else {
            #[cfg(feature = "mcp")]
            supermux_bridge::Remote::check_url(url)?;
            Ok(())
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_server_name(&self.name)?;
        let refuse = |why: &str| Err(invalid(format!("the MCP server {} {why}", self.name)));
        if (self.is_clients() || self.url.is_some()) && !cfg!(feature = "mcp") {
            return Err(Error::not_built("a remote server or a client's tool", "mcp"));
        }
        if self.is_clients() {
            return self.check_tools().or_else(|why| refuse(&why));
        }
        if let Some(url) = &self.url {
            return self.check_remote(url).or_else(refuse);
        }
        let texts = || self.command.iter().flatten().chain(self.env.keys()).chain(self.env.values());
        match &self.command {
            _ if !self.headers.is_empty() => refuse("is not remote, and takes no headers"),
            None if !self.env.is_empty() || self.sealed.is_some() => refuse("is the host's, and takes no variables"),
            Some(words) if words.first().is_none_or(String::is_empty) => refuse("has an empty command"),
            _ if texts().any(|text| text.contains('\0')) => refuse("has a NUL in its command or variables"),
            _ if texts().map(String::len).sum::<usize>() > MAX_SERVER_BYTES => refuse("is over the limit of 64 KiB"),
            _ if self.env.keys().any(|name| name.is_empty() || name.contains('=')) => {
                refuse("has a malformed variable name")
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("McpServer")
            .field("name", &self.name)
            .field("command", &self.command)
            .finish_non_exhaustive()
    }
}
