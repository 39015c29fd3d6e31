//! A `CODEX_HOME` of the session's own.

use std::path::PathBuf;

use secrecy::ExposeSecret;
use serde_json::json;

use crate::credential::{AUTH_FILE, Freshness, Login, SessionCredential};
use crate::dir::PrivateDir;
use crate::error::Error;
use crate::prepared::{McpServer, Prepared, Servers, check_apart};

/// What [`prepare_codex`] gives a session.
#[derive(Clone, Debug)]
pub struct CodexSpec {
    /// The session's MCP servers.
    pub mcp_servers: Vec<McpServer>,
    /// The user's own `CODEX_HOME`, usually `~/.codex`.
    pub user_dir: PathBuf,
    /// What it signs in with.
    pub login: Login,
}

/// Makes `home` a `CODEX_HOME`, with a `config.toml` and a login.
pub fn prepare_codex(home: &PrivateDir, spec: &CodexSpec) -> Result<Prepared, Error> {
    let config = Servers::check(&spec.mcp_servers)?.to_toml();
    check_apart(home.path(), &spec.user_dir)?;
    let canonical = spec.user_dir.join(AUTH_FILE);
    let credential = SessionCredential { dir: home.clone(), canonical, freshness: Freshness::of_codex };
    let mut prepared = Prepared { credentials: credential.arrange(&spec.login)?, ..Prepared::default() };
    if let Login::ApiKey(key) = &spec.login {
        // `codex app-server` ignores `OPENAI_API_KEY` in its environment.
        let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": key.expose_secret()});
        home.write(AUTH_FILE, login.to_string().as_bytes())?;
    }
    prepared.write(home, "config.toml", config.to_string().as_bytes())?;
    prepared.point("CODEX_HOME", home.path())?;
    Ok(prepared)
}
