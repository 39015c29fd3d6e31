//! Puts a session's commits on a newer one. It only writes objects, so it can be dropped at any point.

use super::{Git, git::names};
use crate::error::Result;

/// More commits than this land as one.
const MAX_REPLAYED: usize = 500;

/// A merged tree. Its files with conflicts have markers, where they are text.
pub(super) struct Merged {
    pub(super) tree: String,
    pub(super) conflicts: Vec<String>,
}

impl Git {
    /// Replays each commit after `from` through `head`. `None` if one of them conflicts or is a merge.
    pub(super) fn replay(&self, from: &str, head: &str, onto: &str) -> Result<Option<String>> {
        let listed = self.text(&["rev-list", "--reverse", "--parents", &format!("{from}..{head}")])?;
        let commits: Vec<Vec<_>> = listed.lines().map(|line| line.split(' ').collect()).collect();
        if commits.len() > MAX_REPLAYED {
            return Ok(None);
        }
        let mut tip = onto.to_owned();
        for commit in commits {
            let [commit, parent] = commit[..] else { return Ok(None) };
            let Merged { tree, conflicts } = self.merge_trees(parent, &tip, commit, None)?;
            if !conflicts.is_empty() {
                return Ok(None);
            }
            // One whose change the target has already is left out.
            if tree != self.tree_of(&tip)? {
                tip = self.copy_commit(commit, &tree, &tip)?;
            }
        }
        Ok(Some(tip))
    }

    /// With `labels`, markers name the two sides as references under that one.
    pub(super) fn merge_trees(&self, base: &str, ours: &str, theirs: &str, labels: Option<&str>) -> Result<Merged> {
        // Git before 2.40 cannot be told the base, but finds it as the parent of both.
        let side = |name: &str, commit: &str| {
            let own = self.scratch_commit(&format!("{commit}^{{tree}}"), base)?;
            let Some(label) = labels.map(|labels| format!("{labels}/{name}")) else { return Ok(own) };
            self.run(&["update-ref", &label, &own]).map(|_| label)
        };
        let (ours, theirs) = (side("upstream", ours)?, side("session", theirs)?);
        // Of a binary file Git keeps the first side. That must be the session's, which is on no other branch.
        let arguments = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &theirs, &ours];
        let output = self.output(&arguments, None)?;
        let mut fields = names(&output.stdout).into_iter();
        match (output.code, fields.next()) {
            (Some(0), Some(tree)) => Ok(Merged { tree, conflicts: Vec::new() }),
            // A conflict between folders may name no file.
            (Some(1), Some(tree)) if fields.len() == 0 => Ok(Merged { tree, conflicts: vec![".".into()] }),
            (Some(1), Some(tree)) => Ok(Merged { tree, conflicts: fields.collect() }),
            _ => Err(output.error(&arguments)),
        }
    }

    fn copy_commit(&self, commit: &str, tree: &str, parent: &str) -> Result<String> {
        let format = "--format=%an%x00%ae%x00%ad%x00%B";
        let shown = self.text(&["rev-list", "-1", "--no-commit-header", "--date=raw", format, commit])?;
        let mut parts = shown.splitn(4, '\0');
        let with_part = |git: Self, what| git.with(&format!("GIT_AUTHOR_{what}"), parts.next().unwrap_or_default());
        ["NAME", "EMAIL", "DATE"].into_iter().fold(self.clone(), with_part).commit(
            tree,
            parent,
            parts.next().unwrap_or_default(),
        )
    }

    /// The messages of the commits after `from` through `head`, for one that stands for them all.
    pub(super) fn messages(&self, from: &str, head: &str) -> Result<String> {
        let range = format!("{from}..{head}");
        let all = self.text(&["rev-list", "--reverse", "--no-merges", "--no-commit-header", "--format=%B", &range])?;
        Ok(all[..all.floor_char_boundary(16 << 10)].trim().to_owned())
    }

    /// A commit in the user's name, signed if they sign theirs.
    pub(super) fn commit(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        let mut git = self.clone();
        for role in ["AUTHOR", "COMMITTER"] {
            if git.output(&["var", &format!("GIT_{role}_IDENT")], None)?.code != Some(0) {
                git = git.with_own_name(role);
            }
        }
        let signs = git.maybe(&["config", "--type=bool", "commit.gpgSign"])?.is_some_and(|value| value == "true");
        let arguments = ["commit-tree", if signs { "--gpg-sign" } else { "--no-gpg-sign" }, "-p", parent, tree];
        let made = git.feed(&arguments, Some(format!("{}\n", message.trim_end()).as_bytes()))?;
        Ok(String::from_utf8_lossy(&made).trim().to_owned())
    }
}
