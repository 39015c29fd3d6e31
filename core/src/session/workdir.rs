//! Which working directories are safe.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorCode, Result};

/// The real path of `cwd`. An agent can write there, so it must not reach the state directory.
pub(crate) fn check_workdir(cwd: &Path, state: &Path, allow_state_in_cwd: bool) -> Result<PathBuf> {
    let refuse = |why: &str| Error::new(ErrorCode::InvalidWorkdir, format!("the working directory {cwd:?} {why}"));
    if !cwd.is_absolute() {
        return Err(refuse("is not an absolute path"));
    }
    let real = cwd.canonicalize().map_err(|error| refuse(&format!("cannot be used: {error}")))?;
    if !real.is_dir() {
        Err(refuse("is not a directory"))
    } else if real.to_str().is_none() {
        Err(refuse("is not UTF-8, so agents cannot be told of it"))
    } else if real.starts_with(state) {
        Err(refuse(&format!("is inside the state directory {state:?}")))
    } else if state.starts_with(&real) && !allow_state_in_cwd {
        Err(refuse(&format!(
            "contains the state directory {state:?}, where the agent could then write; \
             work elsewhere, or allow it with --allow-state-in-cwd (`allow_state_in_cwd`)"
        )))
    } else {
        Ok(real)
    }
}

/// The main checkout of the Git repository around `cwd`, so that its worktrees count as one.
pub(crate) fn repository_of(cwd: &Path) -> Option<PathBuf> {
    let checkout = cwd.ancestors().find(|folder| is_checkout(folder))?;
    let link =
        Some(checkout.join(".git")).filter(|link| link.metadata().is_ok_and(|it| it.is_file() && it.len() < 4096));
    let main_checkout = link.and_then(|link| {
        let text = std::fs::read_to_string(link).ok()?;
        checkout.join(text.strip_prefix("gitdir: ")?.rsplit_once("/.git/worktrees/")?.0).canonicalize().ok()
    });
    main_checkout.filter(|path| path.to_str().is_some()).or_else(|| Some(checkout.to_owned()))
}

pub(crate) fn is_checkout(folder: &Path) -> bool {
    folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
}
