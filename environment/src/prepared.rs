//! What every `prepare_*` takes and gives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, InlineTable, Table, value};

use crate::dir::{PrivateDir, if_present};
use crate::error::{At, Error, invalid};

/// How to launch an agent in a prepared environment.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prepared {
    /// To add to the agent's environment. They may hold an API key.
    pub variables: BTreeMap<String, String>,
    /// To add to the agent's command line. Only Claude Code has any.
    pub arguments: Vec<String>,
    /// The settings files that were written.
    pub files: Vec<PathBuf>,
    /// Where the agent finds its login.
    pub credentials: Credentials,
}

/// Where an agent in a prepared environment finds its login.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Credentials {
    /// Nothing was arranged: it looks where it always does, or the user has no login.
    #[default]
    None,
    /// In the user's own file, which it refreshes in place.
    Canonical,
    /// In a copy of the user's file.
    Copied,
    /// It was given an API key.
    ApiKey,
    /// An account supplies it at launch.
    Account,
}

/// A stdio MCP server.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct McpServer {
    /// ASCII letters, digits, `_` and `-`.
    pub name: String,
    /// The program.
    pub command: String,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// Added to its environment.
    pub variables: BTreeMap<String, String>,
}

impl Prepared {
    pub(crate) fn write(&mut self, dir: &PrivateDir, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        dir.write(name, contents)?;
        self.files.push(dir.path().join(name));
        Ok(dir.path().join(name))
    }

    pub(crate) fn point(&mut self, variable: &str, path: &Path) -> Result<(), Error> {
        self.variables.insert(variable.to_owned(), absolute(path)?);
        Ok(())
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Prepared")
            .field("variables", &self.variables.keys())
            .field("arguments", &self.arguments)
            .field("files", &self.files)
            .field("credentials", &self.credentials)
            .finish()
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Servers whose names are well formed and distinct.
pub(crate) struct Servers<'a>(&'a [McpServer]);

impl<'a> Servers<'a> {
    pub(crate) fn check(servers: &'a [McpServer]) -> Result<Self, Error> {
        let mut seen = BTreeSet::new();
        for McpServer { name, command, .. } in servers {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            let reason = match () {
                () if name.is_empty() || !name.bytes().all(is_plain) => "a name is ASCII letters, digits, _ and -",
                () if !seen.insert(name) => "it is given twice",
                () if command.is_empty() => "its command is empty",
                () => continue,
            };
            return Err(Error::McpServer { name: name.clone(), reason });
        }
        Ok(Self(servers))
    }

    /// An object with one `entry` for each name.
    pub(crate) fn by_name(&self, entry: impl Fn(&McpServer) -> Value) -> Value {
        self.0.iter().map(|server| (&server.name, entry(server))).collect()
    }

    /// The `mcpServers` of Claude Code, Cursor and Antigravity.
    pub(crate) fn to_json(&self) -> Value {
        self.by_name(|server| json!({"command": server.command, "args": server.arguments, "env": server.variables}))
    }

    /// A `config.toml` with the `mcp_servers` of Codex and Grok.
    pub(crate) fn to_toml(&self) -> DocumentMut {
        let mut servers = Table::new();
        servers.set_implicit(true);
        for server in self.0 {
            let variables = server.variables.iter().map(|(name, text)| (name.as_str(), text.as_str()));
            let entry = Table::from_iter([
                ("command", value(&server.command)),
                ("args", value(Array::from_iter(&server.arguments))),
                ("env", value(InlineTable::from_iter(variables))),
            ]);
            servers.insert(&server.name, entry.into());
        }
        Table::from_iter([("mcp_servers", servers)]).into()
    }
}

/// A path as text that means the same in the agent's working directory.
pub(crate) fn absolute(path: &Path) -> Result<String, Error> {
    let text = std::path::absolute(path).at(path)?.into_os_string().into_string();
    text.map_err(|_| invalid(path, io::ErrorKind::InvalidInput, "the path is not UTF-8"))
}

/// Each path as [`absolute`] gives it. An agent would skip a missing one in silence.
pub(crate) fn existing(paths: &[PathBuf]) -> Result<Vec<String>, Error> {
    paths.iter().map(|path| path.metadata().at(path).and_then(|_| absolute(path))).collect()
}

/// Keeps a session's files from replacing the user's.
pub(crate) fn check_apart(session: &Path, user: &Path) -> Result<(), Error> {
    match if_present(user.canonicalize().at(user))? {
        Some(user) if user == session => Err(Error::Unsafe { path: user, reason: "it is the user's own" }),
        _ => Ok(()),
    }
}

/// Reads a file of the user's, if there is one. Unlike a session's, it may be a link.
pub(crate) fn read_users(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    if_present(std::fs::read(path).at(path))
}

/// JSON as people save it: it may have a byte order mark, and a blank file is `null`.
pub(crate) fn parse_json(bytes: &[u8], path: &Path) -> Result<Value, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(bytes)
        .map_err(|error| invalid(path, io::ErrorKind::InvalidData, format!("it is not valid JSON: {error}")))
}
