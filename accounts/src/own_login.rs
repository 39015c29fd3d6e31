//! Looks for the login that an agent would find by itself. It runs nothing and writes nothing.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::{identity, secret::read_json, variables::Variables, vendor::Vendor};

/// What shows of an agent's own login. Whether its service would accept that is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnLogin {
    /// The variable or the file that holds it.
    pub place: Option<String>,
    /// One may also be where we cannot look, such as in a keychain.
    pub may_be_hidden: bool,
    /// How to sign in, as an instruction.
    pub advice: &'static str,
}

impl OwnLogin {
    /// `None` for an agent that we do not know. Homes below `ours` are accounts', and not the user's.
    pub fn find(agent: &str, environment: &[(OsString, OsString)], ours: &Path) -> Option<Self> {
        use Vendor::*;
        let (vendor, variables) = (Vendor::of(agent)?, Variables(environment));
        let (keys, advice): (&[&str], _) = match vendor {
            Antigravity => (&[], "run `agy` and sign in"),
            Claude => (vendor.key_variables(), "run `claude auth login`, or set ANTHROPIC_API_KEY"),
            // Its app-server reads no key from the environment.
            Codex => (&[], "run `codex login`, unless its model provider needs none"),
            Copilot => (
                &["COPILOT_PROVIDER_BASE_URL", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
                "run `copilot login`",
            ),
            Cursor => (vendor.key_variables(), "run `cursor-agent login`"),
            Fx => (vendor.key_variables(), "run `fx login`, or set AI_GATEWAY_API_KEY"),
            Gemini => (
                &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"],
                "run `gemini` and sign in, or set GEMINI_API_KEY",
            ),
            Grok => (vendor.key_variables(), "run `grok login`, or set XAI_API_KEY"),
            OpenCode => (vendor.key_variables(), "run `opencode auth login`"),
        };
        let key = keys.iter().find(|name| variables.get(name).is_some()).map(|name| format!("${name}"));
        let is_filled = |file: &PathBuf| read_json(file).as_object().is_some_and(|fields| !fields.is_empty());
        let file = || login_file(vendor, variables, ours).filter(is_filled).map(|file| file.display().to_string());
        let may_be_hidden = match vendor {
            Antigravity | Copilot | Fx | Gemini | OpenCode => true,
            Claude | Cursor => cfg!(target_os = "macos"),
            Codex | Grok => false,
        };
        Some(Self { place: key.or_else(file), may_be_hidden, advice })
    }
}

fn login_file(vendor: Vendor, variables: Variables<'_>, ours: &Path) -> Option<PathBuf> {
    let home = || variables.path("HOME", ours);
    match vendor {
        Vendor::Gemini => Some(variables.path("GEMINI_CLI_HOME", ours).or_else(home)?.join(".gemini/oauth_creds.json")),
        Vendor::OpenCode => {
            let data = variables.path("XDG_DATA_HOME", ours).or_else(|| Some(home()?.join(".local/share")))?;
            Some(data.join("opencode/auth.json"))
        }
        _ => identity::system_login_file(vendor, variables, ours),
    }
}
