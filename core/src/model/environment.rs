//! Environment variables, which are secrets until proven otherwise.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fmt,
    os::unix::ffi::{OsStrExt, OsStringExt},
};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use supermux_keeper::{LIMITS_VARIABLE, ProcessLimits};

use crate::program::find_program;

/// Travels with an inherited environment, and is removed before an agent starts.
pub(crate) const INHERITED_MARK: &str = "SUPERMUX_INHERITED";

/// These belong to one login, and are of no use once that has ended. None is a secret.
const LOGIN_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GIT_ASKPASS",
    "GPG_TTY",
    "KRB5CCNAME",
    "PATH",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "VSCODE_GIT_ASKPASS_MAIN",
    "VSCODE_GIT_ASKPASS_NODE",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
    "WAYLAND_DISPLAY",
    "WINDOWID",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
];

/// The variables that a session's agent starts with. The session's keeper holds them in memory. They are stored,
/// in the vault, only for a session whose tasks go on by themselves. `Debug` does not show them.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(from = "Vec<(Text, Text)>", into = "Vec<(Text, Text)>")]
pub struct Environment(pub(crate) Vec<(OsString, OsString)>);

impl Environment {
    /// This process's variables.
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    /// The same where the caller chose none. It never stands in for an environment that was chosen.
    pub(crate) fn inherited() -> Self {
        let mut environment = Self::current();
        environment.set(INHERITED_MARK, "1");
        environment
    }

    pub(crate) fn is_chosen(&self) -> bool {
        self.get(INHERITED_MARK).is_none()
    }

    /// This process's umask and limits, as the value of `SUPERMUX_LIMITS` for a client in another language.
    pub fn current_limits() -> String {
        ProcessLimits::current().to_string()
    }

    /// Whether that program is sure not to be found. A relative path depends on where a session works.
    pub(crate) fn lacks_program(&self, program: &str) -> bool {
        let is_relative = program.contains('/') && !program.starts_with('/');
        !is_relative && self.get("PATH").is_some_and(|folders| find_program(program, folders).is_none())
    }

    /// Adds this process's umask and limits, for an agent that another process is to start.
    pub(crate) fn add_limits(&mut self) {
        self.set(LIMITS_VARIABLE, Self::current_limits());
    }

    /// The caller's limits that an agent of this process may be unable to get.
    pub(crate) fn limits_out_of_reach(&self) -> Vec<&'static str> {
        let wanted = self.get(LIMITS_VARIABLE).map(|text| ProcessLimits::parse(&text.to_string_lossy()));
        wanted.map(|wanted| wanted.beyond(&ProcessLimits::current())).unwrap_or_default()
    }

    /// The login variables in which `caller` differs. `None` is one that it lacks, but a `PATH` is never removed.
    pub(crate) fn login_changes(&self, caller: &Self) -> BTreeMap<String, Option<String>> {
        let change = |name: &&str| match caller.get(name) {
            new if new == self.get(name) => None,
            Some(new) => Some(((*name).to_owned(), Some(new.to_str()?.to_owned()))),
            None => (*name != "PATH").then(|| ((*name).to_owned(), None)),
        };
        LOGIN_VARIABLES.iter().filter_map(change).collect()
    }

    pub(crate) fn with_changes(mut self, changes: &BTreeMap<String, Option<String>>) -> Self {
        self.0.retain(|(name, _)| name.to_str().is_none_or(|name| !changes.contains_key(name)));
        self.0.extend(changes.iter().filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into()))));
        self
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.retain(|(held, _)| held != name);
        self.0.push((name.into(), value.into()));
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsString> {
        self.0.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Environment({} variables)", self.0.len())
    }
}

/// In JSON a name or value is a string, or an array of bytes where it is not UTF-8.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
enum Text {
    Utf8(String),
    Bytes(Vec<u8>),
}

impl From<Environment> for Vec<(Text, Text)> {
    fn from(environment: Environment) -> Self {
        let text =
            |text: OsString| text.into_string().map_or_else(|raw| Text::Bytes(raw.as_bytes().into()), Text::Utf8);
        environment.0.into_iter().map(|(name, value)| (text(name), text(value))).collect()
    }
}

impl From<Vec<(Text, Text)>> for Environment {
    fn from(pairs: Vec<(Text, Text)>) -> Self {
        let raw = |text| match text {
            Text::Utf8(text) => OsString::from(text),
            Text::Bytes(bytes) => OsString::from_vec(bytes),
        };
        pairs.into_iter().map(|(name, value)| (raw(name), raw(value))).collect()
    }
}

/// A named way to sign one agent in. Sessions store only the name.
#[derive(Clone, Debug)]
pub struct AuthProfile {
    pub(crate) agent: String,
    pub(crate) variables: BTreeMap<String, Option<SecretString>>,
    pub(crate) args: Vec<String>,
    pub(crate) method: Option<String>,
}

impl AuthProfile {
    /// An empty profile for that agent.
    pub fn new(agent: impl Into<String>) -> Self {
        Self { agent: agent.into(), variables: BTreeMap::new(), args: Vec::new(), method: None }
    }

    /// Sets a variable, over the session's and the agent's.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), Some(value.into().into()));
        self
    }

    /// Removes a variable.
    pub fn without_variable(mut self, name: impl Into<String>) -> Self {
        self.variables.insert(name.into(), None);
        self
    }

    /// Appends an argument after the driver's. Other users can see it: never put a secret here.
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Signs in that way during each handshake.
    pub fn method(mut self, id: impl Into<String>) -> Self {
        self.method = Some(id.into());
        self
    }
}
