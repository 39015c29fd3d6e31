//! Grok's homes: one that is apart from the user's, and one that is the user's but asks before every
//! command and edit.
//!
//! Only `config.toml` can tell it to ask, and the user's own must stay as it is. So that home has a copy
//! of the file, among links to everything else in the user's.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use crate::{
    credential::AUTH_FILE,
    dir::{PrivateDir, if_present},
    error::{At, Error},
    prepared::{Credentials, McpServer, Prepared, Servers, check_apart, existing},
};

const CONFIG: &str = "config.toml";
/// What must outlast the session, even if this is the user's first.
const LASTING: [&str; 3] = ["sessions", "memory", "worktrees"];
const ASKED_TOOLS: [&str; 2] = ["Bash", "Edit"];

/// What [`prepare_grok`] gives a session.
#[derive(Clone, Debug)]
pub struct GrokSpec {
    /// The session's MCP servers.
    pub mcp_servers: Vec<McpServer>,
    /// Folders of skills.
    pub skill_dirs: Vec<PathBuf>,
    /// The user's own `GROK_HOME`, usually `~/.grok`.
    pub user_dir: PathBuf,
}

/// Makes `.grok` in `home` a `GROK_HOME` that shares only its login with the user's.
pub fn prepare_grok(home: &PrivateDir, spec: &GrokSpec) -> Result<Prepared, Error> {
    let mut config = Servers::check(&spec.mcp_servers)?.to_toml();
    if !spec.skill_dirs.is_empty() {
        let paths = value(Array::from_iter(existing(&spec.skill_dirs)?));
        config.insert("skills", Table::from_iter([("paths", paths)]).into());
    }
    check_apart(&home.path().join(".grok"), &spec.user_dir)?;
    let (dir, login) = (home.child(".grok")?, spec.user_dir.join(AUTH_FILE));
    let credentials = if login.exists() { Credentials::Canonical } else { Credentials::None };
    let mut prepared = Prepared { credentials, ..Prepared::default() };
    prepared.write(&dir, CONFIG, config.to_string().as_bytes())?;
    prepared.point("GROK_HOME", dir.path())?;
    prepared.point("GROK_AUTH_PATH", &login)?;
    Ok(prepared)
}

/// Makes `home` a `GROK_HOME` with the settings and conversations of `user`, or brings it up to date.
///
/// The login is left out, because a refresh would replace a link with a file and strand the user's
/// token: point `GROK_AUTH_PATH` at it. Settings that cannot be understood are
/// [`InvalidData`](io::ErrorKind::InvalidData).
pub fn prepare_grok_home(home: &PrivateDir, user: &Path) -> Result<(), Error> {
    let path = user.join(CONFIG);
    let settings = if_present(fs::read_to_string(&path).at(&path))?.unwrap_or_default();
    let settings =
        asking(&settings).map_err(|problem| io::Error::new(io::ErrorKind::InvalidData, problem)).at(&path)?;
    home.write(CONFIG, settings.as_bytes())?;

    for path in LASTING.map(|name| user.join(name)) {
        match DirBuilder::new().recursive(true).mode(0o700).create(&path) {
            // Grok supports a home that cannot be written to.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) => {}
            created => created.at(&path)?,
        }
    }
    for name in home.names()? {
        if fs::read_link(home.path().join(&name)).is_ok_and(|target| target != user.join(&name) || !target.exists()) {
            home.remove(&name)?;
        }
    }
    for entry in if_present(fs::read_dir(user).at(user))?.into_iter().flatten() {
        let entry = entry.at(user)?;
        if let Some(name) = entry.file_name().to_str().filter(|name| *name != CONFIG && !name.starts_with(AUTH_FILE)) {
            link(home, name, &entry.path())?;
        }
    }
    Ok(())
}

/// The user's file beats one that Grok made in its place. A directory may hold work, and stays.
fn link(home: &PrivateDir, name: &str, target: &Path) -> Result<(), Error> {
    if fs::symlink_metadata(home.path().join(name)).is_ok_and(|found| !found.is_file()) {
        return Ok(());
    }
    home.remove(name)?;
    home.symlink(name, target)
}

/// Grok ranks `deny` over `ask` over `allow`, so adding rules takes no denial away.
fn asking(settings: &str) -> Result<String, String> {
    let mut document: DocumentMut = settings.parse().map_err(|error: toml_edit::TomlError| {
        // The error's own text quotes the line, which may hold a key.
        let line = settings.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n');
        format!("line {} is not valid TOML: {}", line.count() + 1, error.message())
    })?;
    let ui = table(&mut document, "ui")?;
    ui.insert("permission_mode", "ask".into());
    ui.remove("yolo");

    // Rules have a short form and a long one. Ours go in whichever the user has, so neither hides the other.
    let permission = table(&mut document, "permission")?;
    let has_short_form = ["allow", "ask", "deny"].into_iter().any(|key| permission.contains_key(key));
    if has_short_form || !permission.contains_key("rules") {
        let ask = permission.entry("ask").or_insert(Array::new().into());
        ask.as_array_mut().ok_or("`permission.ask` is not a list")?.extend(ASKED_TOOLS);
    }
    let ours = ASKED_TOOLS.map(|tool| InlineTable::from_iter([("action", "ask"), ("tool", &tool.to_lowercase())]));
    match permission.get_mut("rules") {
        None => {}
        Some(Item::ArrayOfTables(rules)) => rules.extend(ours.map(InlineTable::into_table)),
        Some(rules) => rules.as_array_mut().ok_or("`permission.rules` is not a list")?.extend(ours),
    }
    Ok(document.to_string())
}

fn table<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike, String> {
    let item = document.entry(name).or_insert(Table::new().into());
    item.as_table_like_mut().ok_or_else(|| format!("`{name}` is not a table"))
}
