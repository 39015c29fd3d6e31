//! Gets a worktree ready for a task. The first time, that makes it.
//!
//! No agent runs in a worktree before it is whole, so one that a crash left half made is removed and made again.

use std::{
    fs,
    time::{Duration, Instant, UNIX_EPOCH},
};

use supermux_environment::PrivateDir;

use super::{Abort, Git, Lock, OWNER, Snapshot, Worktree, command::Run, io_failed, lock::pause, operation};
use crate::{
    crash_point::crash_point,
    error::{Error, ErrorCode, Result},
    model::Environment,
};

/// Among its notes: all files are in place.
const WHOLE: &str = "whole";
/// A checkout that takes longer is large enough for [`settle_index`] to pay.
const LARGE_CHECKOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Preparation {
    /// The files as the task finds them.
    pub(crate) before: Option<Snapshot>,
    pub(crate) warnings: Vec<String>,
    /// The worktree is there, and its setup command has failed.
    pub(crate) setup_error: Option<Error>,
}

impl Worktree {
    /// `pending` has the operations that are not finished. It waits for those, and for any that runs.
    pub(crate) fn prepare(
        &self,
        is_new: bool,
        pending: &operation::Pending,
        environment: &Environment,
        abort: &Abort,
    ) -> Result<Preparation> {
        let lock = loop {
            let lock = self.lock(abort)?;
            if !pending.exists()? {
                break lock;
            }
            drop(lock);
            pause(abort)?;
        };
        abort.check()?;
        let mut prepared = Preparation::default();
        if is_new {
            prepared.warnings = self.create(&lock, environment, abort)?;
            prepared.warnings.extend(self.untrusted_setup.iter().map(|file| {
                let advice = format!("run `supermux trust {}`", shell_words::quote(&self.source.to_string_lossy()));
                format!(
                    "the setup command in {file:?} was not run, because you have not trusted it; if you do, {advice}"
                )
            }));
            prepared.setup_error = self.set_up(environment, abort)?;
            crash_point("worktree-set-up");
        }
        match self.record() {
            Ok(recorded) => prepared.before = Some(recorded),
            Err(error) => prepared.warnings.push(format!("the files before this task were not recorded: {error}")),
        }
        Ok(prepared)
    }

    fn create(&self, lock: &Lock, environment: &Environment, abort: &Abort) -> Result<Vec<String>> {
        let notes = PrivateDir::open_root(&self.notes())?;
        if self.is_ours() && notes.read(WHOLE)?.is_some() {
            return Ok(Vec::new());
        }
        let repository = self.repository(Some(environment))?.holding(lock, abort);
        if self.is_ours() {
            self.remove_from(&repository, abort)?;
        }
        self.refuse_if_taken(&repository)?;
        notes.names()?.iter().try_for_each(|name| notes.remove(name))?;
        notes.write(OWNER, self.owner.as_bytes())?;
        crash_point("worktree-claimed");
        let made = self.fill(&repository, abort).and_then(|warnings| Ok(notes.write(WHOLE, b"").map(|()| warnings)?));
        crash_point("worktree-whole");
        // A host that leaves has no time for this, and the next one begins with it.
        if made.is_err() && !abort.leave.is_cancelled() {
            let _ = self.remove(lock, &Abort::default());
        }
        made
    }

    fn fill(&self, repository: &Git, abort: &Abort) -> Result<Vec<String>> {
        let start = self.seed.as_ref().map_or(&self.base, |seed| &seed.head);
        {
            let lock = self.lock_repository(abort)?;
            let path = self.path.to_string_lossy();
            let add = ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", &self.branch, &path, start];
            repository.holding(&lock, abort).run(&add)?;
        }
        crash_point("worktree-added");
        let (git, began) = (self.inside(repository)?, Instant::now());
        git.run(&["reset", "--quiet", "--hard"])?;
        let is_large = began.elapsed() > LARGE_CHECKOUT;
        crash_point("worktree-checked-out");
        if let Some(seed) = &self.seed {
            git.restore(&self.full_branch(), None, seed)?;
        }
        let mut warnings = git.clone_submodules(&self.common_dir.join("modules"))?;
        warnings.extend(self.take_from_source(repository, &git).unwrap_or_else(|error| Some(error.message)));
        fs::create_dir_all(self.cwd()).map_err(io_failed("create", &self.cwd()))?;
        if is_large {
            settle_index(&git)?;
        }
        Ok(warnings)
    }

    /// Copies the ignored files that are wanted. Gives a warning if uncommitted changes stay behind.
    fn take_from_source(&self, repository: &Git, git: &Git) -> Result<Option<String>> {
        let source = self.checkout(repository, &self.source);
        source.copy_included(git)?;
        if self.seed.is_some() {
            return Ok(None);
        }
        let changes = source.run(&["status", "--porcelain", "--ignore-submodules=dirty"])?;
        let warning = format!("the uncommitted changes in {:?} stay behind, and are not in the worktree", self.source);
        Ok((!changes.is_empty()).then_some(warning))
    }

    /// Git in another checkout of the repository.
    pub(super) fn checkout(&self, repository: &Git, top: &std::path::Path) -> Git {
        repository.in_checkout(top, super::git_dirs_of(&self.common_dir, top).first().unwrap_or(&self.common_dir))
    }

    fn set_up(&self, environment: &Environment, abort: &Abort) -> Result<Option<Error>> {
        let Some(words) = &self.setup else { return Ok(None) };
        let outcome = Run { stem: self.notes().join("setup"), words, folder: &self.path, environment }.once(abort)?;
        Ok(outcome.err().map(|how| Error::new(ErrorCode::SetupFailed, format!("the setup command {how}"))))
    }
}

/// Git reads every file that is as young as its index, to the second, until the index is written again.
fn settle_index(git: &Git) -> Result<()> {
    let into_second = Duration::from_nanos(UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos().into());
    std::thread::sleep(Duration::from_millis(1020) - into_second);
    git.run(&["update-index", "-q", "--ignore-submodules", "--refresh"]).map(drop)
}
