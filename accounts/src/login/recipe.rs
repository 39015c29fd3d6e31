//! Each agent's login command, and how it is kept away from the user's own login.

use std::{ffi::OsString, path::Path, process::Command, time::Duration};

use super::staging::Staging;
use crate::{
    credentials::{Change, Credentials},
    error::Result,
    variables::Variables,
    vendor::Vendor,
};

pub(super) struct Recipe {
    pub(super) program: &'static str,
    pub(super) args: &'static [&'static str],
    pub(super) code: Code,
    /// What the sign-in URL starts with.
    pub(super) url: &'static str,
    /// How long the agent itself waits for the user.
    pub(super) patience: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    None,
    /// The agent shows one, for the user to enter on the page.
    Shown,
    /// The page shows one, and the agent reads it from its terminal.
    Typed,
}

impl Recipe {
    pub(super) fn of(vendor: Vendor) -> Option<Self> {
        let plain = |program, args, code| Self { program, args, code, url: "https://", patience: None };
        Some(match vendor {
            Vendor::Antigravity => Self {
                url: "https://accounts.google.com/",
                patience: Some(Duration::from_secs(60)),
                // It has no login command, and signs in when a prompt finds no login.
                ..plain("agy", &["-p=Reply with the single word OK."], Code::Typed)
            },
            Vendor::Claude => plain("claude", &["auth", "login", "--claudeai"], Code::Typed),
            Vendor::Codex => Self {
                // Its issuer can be any server, also one without TLS.
                url: "http",
                ..plain("codex", &["-c", "cli_auth_credentials_store=\"file\"", "login", "--device-auth"], Code::Shown)
            },
            Vendor::Cursor => plain("cursor-agent", &["login"], Code::None),
            Vendor::Grok => plain("grok", &["login", "--device-auth"], Code::Shown),
            _ => return None,
        })
    }
}

pub(super) fn isolate(
    command: &mut Command,
    vendor: Vendor,
    staging: &Staging,
    environment: &[(OsString, OsString)],
) -> Result<()> {
    command.current_dir(staging.home.path()).env_clear().envs(environment.iter().map(|(name, value)| (name, value)));
    for name in Vendor::ALL.into_iter().flat_map(Vendor::key_variables) {
        command.env_remove(name);
    }
    for (name, change) in Credentials::default().in_home(vendor, &staging.home)?.variables {
        if let Change::Text(text) = change {
            command.env(name, text);
        }
    }
    match vendor {
        Vendor::Antigravity => {
            let user = staging.scratch.child("user")?;
            user.child(".gemini")?.symlink("antigravity-cli", staging.home.path())?;
            // In what looks like an SSH session it saves to a file, and not over the keyring's login.
            command.env("HOME", user.path()).env("SSH_CONNECTION", "127.0.0.1 0 127.0.0.1 0");
        }
        Vendor::Cursor => _ = command.env("NO_OPEN_BROWSER", "1"),
        Vendor::Grok => {
            let user = staging.scratch.child("user")?;
            command.env("HOME", user.path()).env("GROK_HOME", user.path());
        }
        _ => {}
    }

    // A browser that the command opened would be killed with it, so the user opens the URL.
    let (openers, nothing) = (staging.scratch.child("bin")?, Path::new("/usr/bin/true"));
    openers.symlink("xdg-open", nothing)?;
    openers.symlink("open", nothing)?;
    let mut path = OsString::from(openers.path());
    path.push(":");
    path.push(Variables(environment).get("PATH").unwrap_or("/usr/bin:/bin".as_ref()));
    command.env("PATH", path).env("BROWSER", nothing);
    Ok(())
}
