//! A HOME of the session's own for Cursor.

use std::path::PathBuf;

use secrecy::ExposeSecret;
use serde_json::json;

use crate::credential::{AUTH_FILE, Freshness, Login, SessionCredential};
use crate::dir::PrivateDir;
use crate::error::{At, Error};
use crate::prepared::{McpServer, Prepared, Servers, check_apart, read_users};

const COPIED_SETTINGS: [&str; 2] = ["cli-config.json", "agent-cli-state.json"];

/// What [`prepare_cursor`] gives a session.
#[derive(Clone, Debug)]
pub struct CursorSpec {
    /// The session's MCP servers.
    pub mcp_servers: Vec<McpServer>,
    /// The user's settings, usually `~/.cursor`.
    pub user_dir: PathBuf,
    /// The user's login, usually `~/.config/cursor/auth.json`.
    pub user_login: PathBuf,
    /// What it signs in with.
    pub login: Login,
    /// An installed `.local/share/cursor-agent` to link to, so that each home need not have its own.
    pub shared_runtime: Option<PathBuf>,
}

/// Makes `home` a HOME with `.cursor/mcp.json`, a copy of the user's settings, and a login.
pub fn prepare_cursor(home: &PrivateDir, spec: &CursorSpec) -> Result<Prepared, Error> {
    let config = json!({"mcpServers": Servers::check(&spec.mcp_servers)?.to_json()});
    let runtime = spec.shared_runtime.as_ref().map(|path| path.canonicalize().at(path)).transpose()?;
    check_apart(&home.path().join(".cursor"), &spec.user_dir)?;

    let mut xdg = home.child(".config")?;
    let canonical = spec.user_login.clone();
    let credential = SessionCredential { dir: xdg.child("cursor")?, canonical, freshness: Freshness::of_cursor };
    let mut prepared = Prepared { credentials: credential.arrange(&spec.login)?, ..Prepared::default() };
    if !matches!(spec.login, Login::User) {
        // Cursor trades a key for tokens and stores them as a login. Those must never be promoted, nor
        // outrank the next key.
        xdg = home.child(".config-for-keys")?;
        xdg.child("cursor")?.remove(AUTH_FILE)?;
    }
    if let Login::ApiKey(key) = &spec.login {
        prepared.variables.insert("CURSOR_API_KEY".into(), key.expose_secret().into());
    }

    let settings = home.child(".cursor")?;
    prepared.write(&settings, "mcp.json", config.to_string().as_bytes())?;
    for name in COPIED_SETTINGS {
        if let Some(contents) = read_users(&spec.user_dir.join(name))? {
            prepared.write(&settings, name, &contents)?;
        }
    }
    if let Some(runtime) = runtime {
        home.child(".local")?.child("share")?.symlink("cursor-agent", &runtime)?;
    }
    for (variable, dir) in [("HOME", home), ("XDG_CONFIG_HOME", &xdg), ("CURSOR_CONFIG_DIR", &settings)] {
        prepared.point(variable, dir.path())?;
    }
    Ok(prepared)
}
