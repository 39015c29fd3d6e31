//! An environment, and the places that it names.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use crate::vendor::Vendor;

#[derive(Clone, Copy)]
pub(crate) struct Variables<'a>(pub(crate) &'a [(OsString, OsString)]);

impl<'a> Variables<'a> {
    /// An empty value counts as none, as it does for the agents.
    pub(crate) fn get(self, name: &str) -> Option<&'a OsStr> {
        let found = self.0.iter().rev().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_os_str()).filter(|value| !value.is_empty())
    }

    /// An absolute path, unless it is one of `ours`: an agent on an account may itself be the caller.
    pub(crate) fn path(self, name: &str, ours: &Path) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute() && !path.starts_with(ours))
    }

    /// Where the agent keeps the user's own login and history.
    pub(crate) fn root(self, vendor: Vendor, ours: &Path) -> Option<PathBuf> {
        let (variable, in_home) = match vendor {
            Vendor::Antigravity => (None, ".gemini/antigravity-cli"),
            Vendor::Claude => (Some("CLAUDE_CONFIG_DIR"), ".claude"),
            Vendor::Codex => (Some("CODEX_HOME"), ".codex"),
            Vendor::Cursor => (Some("XDG_CONFIG_HOME"), ".config"),
            Vendor::Grok => (Some("GROK_HOME"), ".grok"),
            _ => return None,
        };
        variable.and_then(|name| self.path(name, ours)).or_else(|| Some(self.path("HOME", ours)?.join(in_home)))
    }
}
