//! Runs the user's own Git, with no shell, no terminal, no prompt and no hook.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read, Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio_util::sync::CancellationToken;

use super::{Abort, Lock, failed};
use crate::{
    error::Result,
    model::Environment,
    program::{detached, find_program},
};

const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: u64 = 32 << 20;
const MAX_MESSAGE_BYTES: usize = 4096;

/// A hook or a monitor can be a file of the worktree. The others would work on in the background, or in submodules.
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "core.safecrlf=false",
];
const VARIABLES: [(&str, &str); 7] = [
    ("LC_ALL", "C"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "false"),
];
/// They tie Git to one checkout. A caller has them if a hook has started it.
pub(crate) const CHECKOUT_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
];

#[derive(Clone)]
pub(crate) struct Git {
    program: PathBuf,
    variables: Vec<(OsString, OsString)>,
    folder: PathBuf,
    lock: Option<Arc<File>>,
    stop: CancellationToken,
}

pub(super) struct Output {
    pub(super) code: Option<i32>,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: String,
}

impl Git {
    /// It finds the repository from `folder`, as it does for the user.
    pub(super) fn new(environment: &Environment, folder: &Path) -> Result<Self> {
        let path = environment.get("PATH").map_or("/usr/bin:/bin".as_ref(), OsString::as_os_str);
        let program = find_program("git", path).ok_or_else(|| failed("a worktree needs git, and none is on PATH"))?;
        let git = Self {
            program,
            variables: without_checkout(environment).collect(),
            folder: folder.to_owned(),
            lock: None,
            stop: CancellationToken::new(),
        };
        // A relative folder would lead into the worktree.
        let path = std::env::join_paths(std::env::split_paths(path).filter(|folder| folder.is_absolute()));
        Ok(VARIABLES
            .iter()
            .fold(git.with("PATH", path.unwrap_or_default()), |git, (name, value)| git.with(name, value)))
    }

    pub(super) fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.variables.push((name.into(), value.as_ref().into()));
        git
    }

    pub(super) fn with_git_dir(&self, git_dir: &Path) -> Self {
        self.with("GIT_DIR", git_dir)
    }

    pub(super) fn in_checkout(&self, top: &Path, git_dir: &Path) -> Self {
        Self { folder: top.to_owned(), ..self.with_git_dir(git_dir).with("GIT_WORK_TREE", top) }
    }

    /// Each command that takes no input holds the lock until it ends.
    pub(crate) fn holding(&self, lock: &Lock, abort: &Abort) -> Self {
        Self { lock: Some(lock.file()), stop: abort.stop.clone(), ..self.clone() }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its Git directory, if it was given one.
    pub(super) fn git_dir(&self) -> Option<&Path> {
        self.variables.iter().rev().find(|(name, _)| name == "GIT_DIR").map(|(_, value)| value.as_ref())
    }

    pub(super) fn run<S: AsRef<OsStr>>(&self, arguments: &[S]) -> Result<Vec<u8>> {
        self.feed(arguments, None)
    }

    pub(super) fn feed<S: AsRef<OsStr>>(&self, arguments: &[S], input: Option<&[u8]>) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        if output.code == Some(0) { Ok(output.stdout) } else { Err(output.error(arguments)) }
    }

    /// Its output without the last line break.
    pub(super) fn text<S: AsRef<OsStr>>(&self, arguments: &[S]) -> Result<String> {
        self.run(arguments).map(|bytes| line(&bytes))
    }

    /// The same for a command that says "no" or "none" by exiting with 1.
    pub(super) fn maybe<S: AsRef<OsStr>>(&self, arguments: &[S]) -> Result<Option<String>> {
        let output = self.output(arguments, None)?;
        match output.code {
            Some(0) => Ok(Some(line(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(output.error(arguments)),
        }
    }

    /// The commit that a name stands for.
    pub(super) fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.maybe(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    pub(super) fn tree_of(&self, commit: &str) -> Result<String> {
        self.text(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }

    pub(super) fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(earlier == later || self.maybe(&["merge-base", "--is-ancestor", earlier, later])?.is_some())
    }

    /// The full name of the branch that is checked out.
    pub(super) fn current_branch(&self) -> Result<Option<String>> {
        self.maybe(&["symbolic-ref", "--quiet", "HEAD"])
    }

    pub(super) fn output<S: AsRef<OsStr>>(&self, arguments: &[S], input: Option<&[u8]>) -> Result<Output> {
        let name = name_of(arguments);
        self.spawn_and_wait(arguments, input).map_err(|error| failed(format!("git {name}: {error}")))
    }

    /// With files and not pipes, so that Git has all of its input, and can finish, if the host dies.
    fn spawn_and_wait<S: AsRef<OsStr>>(&self, arguments: &[S], input: Option<&[u8]>) -> io::Result<Output> {
        let stdin = match (input, &self.lock) {
            (Some(bytes), _) => {
                let mut file = tempfile::tempfile()?;
                file.write_all(bytes).and_then(|()| file.rewind()).map(|()| file.into())?
            }
            (None, Some(lock)) => lock.try_clone()?.into(),
            (None, None) => Stdio::null(),
        };
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new(&self.program);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments).current_dir(&self.folder);
        command.env_clear().envs(self.variables.iter().cloned());
        let mut child =
            detached(command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?)).spawn()?;

        let (group, stop, (ended, has_ended)) = (Pid::from_child(&child), self.stop.clone(), mpsc::channel::<()>());
        let started = Instant::now();
        std::thread::Builder::new().spawn(move || {
            while has_ended.recv_timeout(Duration::from_millis(50)) == Err(mpsc::RecvTimeoutError::Timeout) {
                if stop.is_cancelled() || started.elapsed() > TIMEOUT {
                    // On this signal Git removes its lock files.
                    let _ = kill_process_group(group, Signal::TERM);
                }
            }
        })?;
        let status = child.wait()?;
        drop(ended);
        if started.elapsed() > TIMEOUT {
            return Err(io::Error::other(format!("it has not ended within {TIMEOUT:?}")));
        }
        if stdout.metadata()?.len() > MAX_OUTPUT_BYTES {
            return Err(io::Error::other("its output is over the limit of 32 MiB"));
        }
        Ok(Output { code: status.code(), stdout: tail(&stdout, u64::MAX)?, stderr: last_words(&stderr)? })
    }
}

impl Output {
    pub(super) fn error<S: AsRef<OsStr>>(&self, arguments: &[S]) -> crate::Error {
        failed(format!("git {} failed: {}", name_of(arguments), self.stderr))
    }
}

fn name_of<S: AsRef<OsStr>>(arguments: &[S]) -> String {
    let words = arguments.iter().map(|word| word.as_ref().to_string_lossy());
    words.into_iter().find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default().into_owned()
}

pub(super) fn without_checkout(environment: &Environment) -> impl Iterator<Item = (OsString, OsString)> {
    environment.0.iter().filter(|(name, _)| !CHECKOUT_VARIABLES.iter().any(|tied| name == tied)).cloned()
}

fn tail(mut file: &File, bytes: u64) -> io::Result<Vec<u8>> {
    let mut read = Vec::new();
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    file.take(bytes).read_to_end(&mut read).map(|_| read)
}

/// The end of a command's output, for a message.
pub(super) fn last_words(file: &File) -> io::Result<String> {
    let plain = strip_ansi_escapes::strip(tail(file, MAX_MESSAGE_BYTES as u64)?);
    Ok(String::from_utf8_lossy(&plain).trim().to_owned())
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}

/// The fields of output under `-z`.
pub(super) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn paths(bytes: &[u8]) -> impl Iterator<Item = &Path> {
    fields(bytes).map(|field| OsStr::from_bytes(field).as_ref())
}

pub(super) fn names(bytes: &[u8]) -> Vec<String> {
    fields(bytes).map(|field| String::from_utf8_lossy(field).into_owned()).collect()
}

/// The input for a command under `-z --stdin`.
pub(super) fn joined<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0])).copied().collect()
}
