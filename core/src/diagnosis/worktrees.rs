//! Worktrees that no session has. They hold work, or they would have gone with their sessions.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Finding, Level, state::Survey};
use crate::{model::Environment, worktree};

pub(super) fn findings(state: &Survey) -> Vec<Finding> {
    let known = match &state.store {
        Some(Ok(contents)) => &contents.worktrees[..],
        Some(Err(_)) => return Vec::new(),
        None => &[],
    };
    let root = worktree::root_of(&Environment::inherited()).and_then(|root| root.canonicalize().ok());
    let is_orphan = |path: &PathBuf| match worktree::state_dir_of(path) {
        Some(owner) if owner == state.path => !known.iter().any(|known| Path::new(known) == path),
        Some(owner) => !owner.exists(),
        None => false,
    };
    let mut orphans: Vec<_> =
        root.iter().flat_map(|root| entries(root)).flat_map(|it| entries(&it)).filter(is_orphan).collect();
    orphans.sort();
    let finding = |path: &PathBuf| {
        let quoted = shell_words::quote(&path.to_string_lossy()).into_owned();
        let advice = format!(
            "save what you need; then, in its repository, run `git worktree remove --force {quoted}` and delete its branch"
        );
        Finding::new("worktrees", Level::Warning, format!("{} has no session", path.display()), advice)
    };
    orphans.iter().map(finding).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
