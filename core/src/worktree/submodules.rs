//! A worktree has clones of its own for submodules.

use std::path::{Path, PathBuf};

use super::{
    Git,
    git::{fields, names},
};
use crate::error::Result;

impl Git {
    /// Clones each from the user's own copy under `modules` if there is one, which needs no network and has the commits
    /// that were never pushed. Gives a warning for each that fails.
    pub(super) fn clone_submodules(&self, modules: &Path) -> Result<Vec<String>> {
        let listed =
            self.output(&["config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$"], None)?;
        let mut warnings = Vec::new();
        for setting in names(&listed.stdout) {
            let Some((key, path)) = setting.split_once('\n') else { continue };
            let Some(name) = key.strip_prefix("submodule.").and_then(|key| key.strip_suffix(".path")) else { continue };
            match self.clone_submodule(name, path, modules) {
                Ok(of_nested) => warnings.extend(of_nested),
                Err(error) => warnings.push(format!("the submodule {path:?} is left empty: {error}")),
            }
        }
        Ok(warnings)
    }

    fn clone_submodule(&self, name: &str, path: &str, modules: &Path) -> Result<Vec<String>> {
        let own = modules.join(name);
        let has_own = !name.split('/').any(|part| ["", ".."].contains(&part)) && own.join("HEAD").is_file();
        let (url, active) =
            (format!("--config-env=submodule.{name}.url=URL"), format!("--config-env=submodule.{name}.active=ON"));
        let how: &[&str] = match has_own {
            true => &[&url, &active, "-c", "protocol.file.allow=always", "submodule", "update"],
            false => &["submodule", "update", "--init"],
        };
        let git = self.with("URL", &own).with("ON", "true").with("GIT_LITERAL_PATHSPECS", "1");
        git.run(&[how, &["--quiet", "--checkout", "--", path]].concat())?;
        let Some(inside) = self.submodule(path.as_ref()) else { return Ok(Vec::new()) };
        if has_own
            && let Some(origin) = self.in_checkout(inside.folder(), &own).maybe(&["config", "remote.origin.url"])?
        {
            inside.run(&["config", "--", "remote.origin.url", &origin])?;
        }
        inside.clone_submodules(&own.join("modules"))
    }

    /// Git in that submodule, if its repository is one that Git has put under this one's. Any other has a config that
    /// the agent may have written.
    fn submodule(&self, path: &Path) -> Option<Self> {
        let top = self.folder().join(path);
        let link = supermux_environment::read_text(&top.join(".git"), 4096).ok()?;
        let git_dir = top.join(link.strip_prefix("gitdir: ")?.trim_end_matches('\n')).canonicalize().ok()?;
        git_dir.starts_with(self.git_dir()?.join("modules")).then(|| self.in_checkout(&top, &git_dir))
    }

    /// The submodules that hold files or commits which exist nowhere else.
    pub(super) fn submodules_with_work(&self, base: &str) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let entries = self.run(&["ls-files", "-z", "--stage"])?;
        for entry in fields(&entries).filter(|entry| entry.starts_with(b"160000 ")) {
            let entry = String::from_utf8_lossy(entry);
            let path = entry.split_once('\t').map_or("", |(_, path)| path);
            let is_empty = || self.folder().join(path).read_dir().is_ok_and(|mut entries| entries.next().is_none());
            let has_work = match self.submodule(path.as_ref()) {
                Some(inside) => {
                    inside.has_own_work(self.maybe(&["rev-parse", "-q", "--verify", &format!("{base}:{path}")])?)?
                }
                None => self.folder().join(path).exists() && !is_empty(),
            };
            found.extend(has_work.then(|| path.into()));
        }
        Ok(found)
    }

    /// `base` is the commit that this submodule was checked out at.
    fn has_own_work(&self, base: Option<String>) -> Result<bool> {
        let known = base.as_deref().filter(|base| self.commit_of(base).is_ok_and(|found| found.is_some()));
        let unpushed = [&["rev-list", "-1", "--all", "--not", "--remotes", "--tags"], known.as_slice()].concat();
        Ok(!self.uncommitted()?.is_empty()
            || !self.run(&unpushed)?.is_empty()
            || !self.submodules_with_work(known.unwrap_or("HEAD"))?.is_empty())
    }
}
