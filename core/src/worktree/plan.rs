//! Checks a request for a worktree, and decides all about it. Nothing is created yet.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::{Git, Worktree, failed, git::names, io_failed, notes_of};
use crate::{
    config::file::{File, Folders, Value},
    error::{Error, ErrorCode, Result},
    id::SessionId,
    model::Environment,
    settings::check_name,
    state_dir::directory_name,
};

/// In the main checkout. It has the key `setup`.
const SETUP_FILE: &str = ".supermux/worktree.toml";
/// The first with `merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];
const KEPT_VARIABLES: [&str; 6] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
/// The settings that name a program which a checkout, a merge or a fetch would run.
const PROGRAM_KEYS: &str = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|gpg\..*(program|command)|core\.(sshcommand|gitproxy)|remote\..*\.uploadpack|credential\..*helper)$";

pub(crate) struct Request<'a> {
    pub(crate) session: &'a SessionId,
    /// The caller's working directory, a real path.
    pub(crate) cwd: &'a Path,
    pub(crate) base: Option<&'a str>,
    pub(crate) source: Source<'a>,
    pub(crate) environment: &'a Environment,
    pub(crate) state_dir: &'a Path,
    /// The repository's main checkout.
    pub(crate) repository: Option<&'a Path>,
    pub(crate) is_trusted: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    /// The worktree that `cwd` is in, if it is one of ours.
    pub(crate) worktree: Option<&'a Worktree>,
    /// Without a `base`, the new one begins with the files as they are.
    pub(crate) is_forked: bool,
}

/// The folder that holds a folder of worktrees for each repository.
pub(crate) fn root_of(environment: &Environment) -> Option<PathBuf> {
    let folder = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(folder("XDG_DATA_HOME").or_else(|| Some(folder("HOME")?.join(".local/share")))?.join("supermux/worktrees"))
}

impl Request<'_> {
    pub(crate) fn plan(&self) -> Result<Worktree> {
        let git = self.find_checkout()?;
        let top = git.folder().to_owned();
        let common_dir = real_path(git.text(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?.as_ref())?;
        self.refuse_untrusted_programs(&git)?;
        let (base, target) = self.base_and_target(&git)?;
        let kept = |name: &&str| Some(((*name).to_owned(), self.environment.get(name)?.to_str()?.to_owned()));
        let setup_file =
            self.repository.map(|main| main.join(SETUP_FILE)).filter(|file| crate::config::is_present(file));
        let mut worktree = Worktree {
            path: self.path(&top, &common_dir)?,
            branch: format!("supermux/{}", self.session),
            base,
            target,
            subdirectory: self.cwd.strip_prefix(&top).unwrap_or("".as_ref()).to_owned(),
            common_dir,
            source: top,
            seed: None,
            setup: setup_file
                .as_ref()
                .filter(|_| self.is_trusted)
                .map(|file| self.setup_command(file))
                .transpose()?
                .flatten(),
            untrusted_setup: setup_file.filter(|_| !self.is_trusted),
            owner: format!("{} {}", uuid::Uuid::new_v4(), self.state_dir.display()),
            variables: KEPT_VARIABLES.iter().filter_map(kept).collect(),
        };
        worktree.refuse_if_taken(&git)?;
        if self.source.is_forked && self.base.is_none() {
            let seed = git.snapshot()?.0;
            if let Some(source) = self.source.worktree {
                (worktree.base, worktree.target) = (source.upstream(&git, &seed.head)?, source.target.clone());
            }
            worktree.seed = Some(seed);
        }
        Ok(worktree)
    }

    fn find_checkout(&self) -> Result<Git> {
        if let Some(source) = self.source.worktree {
            return source.inside(&source.repository(Some(self.environment))?);
        }
        let git = Git::new(self.environment, self.cwd)?;
        let version = git.text(&["version"])?;
        let numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
        if numbers.take(2).lt(OLDEST_GIT) {
            return Err(failed(format!("a worktree needs git 2.38 or later, and this is {version}")));
        }
        let find = |what| {
            let found = git.output(&["rev-parse", what], None)?;
            let path = String::from_utf8(found.stdout).ok().filter(|_| found.code == Some(0));
            let cause = found.stderr.trim_start_matches("fatal: ");
            let refusal = format!("a worktree needs a Git repository, and {:?} is in none: {cause}", self.cwd);
            let path = path.ok_or_else(|| Error::new(ErrorCode::InvalidWorkdir, refusal))?;
            real_path(path.strip_suffix('\n').unwrap_or(&path).as_ref())
        };
        Ok(git.in_checkout(&find("--show-toplevel")?, &find("--absolute-git-dir")?))
    }

    /// An unpacked archive brings its `.git/config` along.
    fn refuse_untrusted_programs(&self, git: &Git) -> Result<()> {
        if self.is_trusted {
            return Ok(());
        }
        let found = names(&git.output(&["config", "-z", "--show-scope", "--get-regexp", PROGRAM_KEYS], None)?.stdout);
        let is_lfs = |setting: &str| setting.starts_with("filter.lfs.") && is_lfs_command(setting);
        let is_own = |[scope, setting]: &&[String; 2]| ["local", "worktree"].contains(&&**scope) && !is_lfs(setting);
        let Some([_, setting]) = found.as_chunks().0.iter().find(is_own) else { return Ok(()) };
        let key = setting.lines().next().unwrap_or_default();
        let advice =
            format!("if you trust it, run `supermux trust {}`", shell_words::quote(&self.cwd.to_string_lossy()));
        let message = format!("the repository's own Git config names a program in {key:?}; {advice}");
        Err(Error::new(ErrorCode::WorkdirUntrusted, message))
    }

    /// A base that is a local branch is also where the work is to land. Otherwise that is the caller's branch.
    fn base_and_target(&self, git: &Git) -> Result<(String, Option<String>)> {
        let short = |name: String| name.strip_prefix("refs/heads/").map(str::to_owned);
        let current = git.current_branch()?.and_then(short);
        let Some(base) = self.base else {
            let empty = format!("the repository {:?} has no commit yet, so a worktree has no base", git.folder());
            return Ok((git.commit_of("HEAD")?.ok_or_else(|| Error::new(ErrorCode::InvalidWorkdir, empty))?, current));
        };
        check_name("base", base.trim_start_matches('-'))?;
        let unknown =
            || Error::invalid_input(format!("the base {base:?} is no branch, tag or commit of the repository"));
        let branch = base.strip_prefix("refs/heads/").unwrap_or(base);
        if git.maybe(&["show-ref", "--quiet", "--verify", &format!("refs/heads/{branch}")])?.is_some() {
            return Ok((git.commit_of(&format!("refs/heads/{branch}"))?.ok_or_else(unknown)?, Some(branch.to_owned())));
        }
        Ok((git.commit_of(base).ok().flatten().ok_or_else(unknown)?, current))
    }

    fn path(&self, top: &Path, common_dir: &Path) -> Result<PathBuf> {
        let root =
            root_of(self.environment).ok_or_else(|| failed("a worktree needs HOME or XDG_DATA_HOME to be set"))?;
        let main = common_dir.parent().filter(|_| common_dir.ends_with(".git")).unwrap_or(common_dir);
        let name = main.file_name().unwrap_or_default().to_string_lossy();
        let digest = hex::encode(&Sha256::digest(common_dir.as_os_str().as_encoded_bytes())[..4]);
        // The agent's directory must be known by its real path before it exists.
        let existing = root.ancestors().find(|folder| folder.exists()).unwrap_or(&root);
        let folder = real_path(existing)?.join(root.strip_prefix(existing).unwrap_or("".as_ref()));
        if let Some(around) = [top, main, self.state_dir].into_iter().find(|around| folder.starts_with(around)) {
            return Err(failed(format!(
                "worktrees cannot be kept in {folder:?}, inside {around:?}; set XDG_DATA_HOME"
            )));
        }
        Ok(folder.join(format!("{:.48}-{digest}", name.trim_start_matches('.'))).join(directory_name(self.session)))
    }

    fn setup_command(&self, path: &Path) -> Result<Option<Vec<String>>> {
        // A relative program is the worktree's own copy.
        let folders = Folders { base: ".".as_ref(), home: self.environment.get("HOME").map(Path::new) };
        File::read(path, folders, ErrorCode::InvalidConfig)?.parse()?.fields(&["setup"])?.read("setup", Value::command)
    }
}

impl Worktree {
    pub(super) fn refuse_if_taken(&self, git: &Git) -> Result<()> {
        // A branch also blocks those whose names go on from its own with a slash.
        let found = git.text(&["for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", &self.full_branch()])?;
        let above = git.commit_of("refs/heads/supermux")?.map(|_| "supermux".to_owned());
        if let Some(branch) = above.or(Some(found).filter(|found| !found.is_empty())) {
            return Err(failed(format!(
                "the branch {branch} exists already, so {} cannot be made; choose another session id, or delete that branch",
                self.branch
            )));
        }
        let taken = [self.path.clone(), notes_of(&self.path).join(super::OWNER)];
        match taken.iter().find(|path| path.symlink_metadata().is_ok()) {
            Some(_) if !self.path.exists() && self.git_dirs().is_empty() => Ok(()),
            Some(_) => Err(failed(format!("{:?} exists already; choose another session id", self.path))),
            None => Ok(()),
        }
    }
}

/// What `git lfs install --local` writes.
fn is_lfs_command(setting: &str) -> bool {
    let commands = ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];
    setting.split_once('\n').is_some_and(|(_, value)| commands.contains(&value))
}

fn real_path(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().map_err(io_failed("find", path))?;
    real.to_str().is_some().then_some(real).ok_or_else(|| failed(format!("{path:?} is not UTF-8")))
}
