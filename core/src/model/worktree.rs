//! A session's Git worktree, and what has changed in it.

use std::{borrow::Cow, fmt, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use super::Environment;
use crate::{event::is_false, id::TaskId};

/// The Git worktree that a session has to itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorktreeInfo {
    /// Its top folder.
    pub path: PathBuf,
    /// Its branch, `supermux/` and the session's id.
    pub branch: String,
    /// The commit that it began at.
    pub base: String,
    /// The branch that a merge lands on. There is none if it began at a detached HEAD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Of all that is not merged, as of the newest task, merge or rewind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diffstat: Option<Diffstat>,
    /// It was discarded.
    #[serde(default, skip_serializing_if = "is_false")]
    pub removed: bool,
}

/// Where a task works, in a session that has a worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskWorktree {
    /// The worktree's top folder.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
}

/// How much has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diffstat {
    /// Files that were added, changed, renamed or deleted.
    pub files: u64,
    /// Lines that were added.
    pub insertions: u64,
    /// Lines that were removed.
    pub deletions: u64,
}

impl fmt::Display for Diffstat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { files, insertions, deletions } = self;
        match files {
            0 => formatter.write_str("no changes"),
            1 => write!(formatter, "1 file +{insertions} -{deletions}"),
            _ => write!(formatter, "{files} files +{insertions} -{deletions}"),
        }
    }
}

/// One file of a [`Diff`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the top of the worktree.
    pub path: String,
    /// Its earlier path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Lines that were added.
    pub insertions: u64,
    /// Lines that were removed.
    pub deletions: u64,
    /// It is not text, so it has no lines.
    #[serde(default, skip_serializing_if = "is_false")]
    pub binary: bool,
}

/// What a session or a task has changed: commits, uncommitted edits and new files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diff {
    /// The totals.
    pub diffstat: Diffstat,
    /// Each file.
    pub files: Vec<ChangedFile>,
    /// A patch that `git apply` takes, unless only the counts were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// The patch is in base64, because some file in it is text but not UTF-8.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_base64: bool,
}

impl Diff {
    /// The patch as `git apply` takes it, in whatever encoding its files have.
    pub fn patch_bytes(&self) -> Option<Cow<'_, [u8]>> {
        let patch = self.patch.as_ref()?;
        if self.is_base64 { BASE64_STANDARD.decode(patch).ok().map(Cow::Owned) } else { Some(patch.as_bytes().into()) }
    }
}

/// Which changes to show.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct DiffOptions {
    /// Only what this task has changed. Without one, it is all that is not merged.
    pub task_id: Option<TaskId>,
    /// Only the counts, and no patch.
    pub stat: bool,
}

/// How to merge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct MergeOptions {
    /// A program and its arguments. It runs in the worktree after the rebase, and nothing lands unless it exits with 0.
    pub check: Option<Vec<String>>,
    /// For the commit of what is uncommitted. Without one, it is the first line of the prompt that began that work.
    pub message: Option<String>,
    /// The variables of Git and of the check. Without them they get the caller's.
    pub environment: Option<Environment>,
}

/// What a merge has landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MergeResult {
    /// The branch that it landed on.
    pub target: String,
    /// That branch's commit afterwards.
    pub commit: String,
    /// How many commits the branch has gained. With 0 there was nothing to merge.
    pub commits: u64,
    /// What they change.
    pub diffstat: Diffstat,
}

/// What has happened to a worktree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WorktreeAction {
    /// It was made.
    Created,
    /// Its files were put back.
    Rewound,
    /// A merge has committed its work, or put it on the newest commit of its target.
    Rebased,
    /// Its work has landed.
    Merged,
    /// It was removed with its branch.
    Discarded,
}
