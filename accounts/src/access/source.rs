//! Finds a connection's secret.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use secrecy::{ExposeSecret, SecretString};

use crate::{
    connection::{Connection, ConnectionKind},
    error::{Error, ErrorKind, Result},
    now_ms, secret,
    variables::Variables,
};

const MAX_FILE_BYTES: u64 = 1 << 20;
const ISSUER: &str = "https://oidc.vercel.com";

pub(super) fn read(connection: &Connection, usual: &str, variables: Variables<'_>, cwd: &Path) -> Result<SecretString> {
    let name = connection.env.as_deref().unwrap_or(usual);
    let in_project = |path: &PathBuf| project_root(cwd).join(path);
    let project = connection.project.as_ref().map(in_project);
    let value = match connection.env_file.as_ref().map(in_project).or(project.as_ref().map(|it| it.join(".env.local")))
    {
        Some(file) => from_file(&file, name)?,
        None => {
            variables.get(name).ok_or_else(|| missing(format!("{name} is not set")))?.to_string_lossy().into_owned()
        }
    };
    let secret = secret::one_word(&value).map_err(|error| missing(format!("{name}: {error}")))?;
    if connection.kind == ConnectionKind::VercelOidc {
        check_oidc(secret.expose_secret(), name, project.as_deref())?;
    }
    Ok(secret)
}

fn from_file(file: &Path, name: &str) -> Result<String> {
    let text =
        supermux_environment::read_text(file, MAX_FILE_BYTES).map_err(|error| missing(format!("{file:?}: {error}")))?;
    let text = text.replace("\r\n", "\n");
    // A line that cannot be read may be another program's, and its error would quote it.
    let lines: Vec<_> = dotenvy::from_read_iter(text.as_bytes()).map(Result::ok).collect();
    let hint = if lines.contains(&None) { ", and has a line that is not NAME=VALUE" } else { "" };
    let found = lines.into_iter().flatten().rfind(|(key, _)| key == name);
    found.map(|(_, value)| value).ok_or_else(|| missing(format!("{file:?} does not set {name}{hint}")))
}

/// Catches a mix-up before a prompt is spent on it. The signature is the gateway's to check.
fn check_oidc(token: &str, name: &str, project: Option<&Path>) -> Result<()> {
    let claims = secret::claims(token);
    let team = claims["iss"].as_str().and_then(|issuer| issuer.strip_prefix(ISSUER));
    if !team.is_some_and(|team| team.is_empty() || team.starts_with('/')) {
        return Err(missing(format!("{name} is not an OIDC token of Vercel's")));
    }
    if secret::expiry(token).is_none_or(|end| end <= now_ms()) {
        return Err(Error::new(ErrorKind::Expired, format!("{name} has expired; run `vercel env pull`")));
    }
    let Some(project) = project else { return Ok(()) };
    match secret::read_json(&project.join(".vercel/project.json"))["projectId"].as_str() {
        None => Err(missing(format!("{project:?} is not linked to a project; run `vercel link`"))),
        Some(linked) if claims["project_id"].as_str().is_some_and(|claimed| claimed != linked) => {
            Err(missing(format!("{name} is for another project than {project:?}; run `vercel env pull`")))
        }
        Some(_) => Ok(()),
    }
}

/// Ignored files are not in a linked worktree, so that leads to its main checkout.
fn project_root(cwd: &Path) -> PathBuf {
    let Some(checkout) = cwd.ancestors().find(|directory| is_our_repository(&directory.join(".git"))) else {
        return cwd.to_owned();
    };
    let line =
        |path: PathBuf| supermux_environment::read_text(&path, MAX_FILE_BYTES).ok().map(|text| text.trim().to_owned());
    let main = || {
        let own = checkout.join(line(checkout.join(".git"))?.strip_prefix("gitdir: ")?);
        let common = own.join(line(own.join("commondir"))?).canonicalize().ok()?;
        common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned)
    };
    main().unwrap_or_else(|| checkout.to_owned())
}

/// As for git, a stray `.git` or another user's, in `/tmp` say, makes no project.
fn is_our_repository(git: &Path) -> bool {
    let is_ours = git.symlink_metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
    is_ours && (git.is_file() || git.join("HEAD").is_file())
}

fn missing(message: String) -> Error {
    Error::new(ErrorKind::SecretMissing, message)
}
