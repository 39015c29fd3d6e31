//! Runs a setup command or a check, once, whichever host is there to see it end.
//!
//! A shell stays as the command's parent. It holds a lock on the log, and writes the exit status to a file.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::{
    Abort,
    git::{last_words, without_checkout},
    io_failed,
    lock::{POLL, try_lock},
};
use crate::{error::Result, model::Environment, program::detached};

/// The words reach the program as they are. Whatever it leaves running gets no copy of the lock, which is stdin.
const WRAPPER: &str = r#"stem=$1; shift; echo $$ >"$stem.pid"; "$@" </dev/null; echo $? >"$stem.status""#;

pub(super) struct Run<'a> {
    /// Its files begin with this path. One that has run under it before is not run again.
    pub(super) stem: PathBuf,
    pub(super) words: &'a [String],
    pub(super) folder: &'a Path,
    pub(super) environment: &'a Environment,
}

impl Run<'_> {
    /// The inner error says how it failed, and ends with its output.
    pub(super) fn once(&self, abort: &Abort) -> Result<Result<(), String>> {
        let file = |extension| self.stem.with_extension(extension);
        let open = || File::options().create(true).append(true).read(true).open(file("log"));
        let log = open().map_err(io_failed("open", &file("log")))?;
        let is_over = || try_lock(&log).and_then(|is_free| log.unlock().map(|()| is_free));
        let mut own = None;
        while !is_over().map_err(io_failed("lock", &file("log")))? || (own.is_none() && !file("pid").exists()) {
            if own.is_none() && !file("pid").exists() {
                own = open().and_then(|lock| self.start(lock, &log)).map_err(io_failed("run sh in", self.folder))?;
            }
            if abort.stop.is_cancelled() && kill(&self.stem) {
                own.iter_mut().for_each(|own| drop(own.wait()));
                ["pid", "log", "status"].into_iter().for_each(|extension| drop(fs::remove_file(file(extension))));
            } else if abort.stop.is_cancelled() {
                std::thread::sleep(POLL);
                continue;
            }
            // A command that is left running still has to be reaped.
            abort.check().inspect_err(|_| drop(own.take().map(|mut own| std::thread::spawn(move || own.wait()))))?;
            std::thread::sleep(POLL);
        }
        own.iter_mut().for_each(|own| drop(own.wait()));
        let how = match fs::read_to_string(file("status")).unwrap_or_default().trim() {
            "0" => return Ok(Ok(())),
            "" => "was cut short".to_owned(),
            status => format!("exited with status {status}"),
        };
        let output = last_words(&log).map_err(io_failed("read", &file("log")))?;
        let ending = if output.is_empty() { String::new() } else { format!(":\n{output}") };
        Ok(Err(format!("`{}` {how}{ending}", shell_words::join(self.words))))
    }

    /// `None` if a dead host's has just begun.
    fn start(&self, lock: File, log: &File) -> io::Result<Option<Child>> {
        if !try_lock(&lock)? || self.stem.with_extension("pid").exists() {
            return Ok(None);
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WRAPPER, "supermux"]).arg(&self.stem).args(self.words).current_dir(self.folder);
        command.env_clear().envs(without_checkout(self.environment)).env("PWD", self.folder);
        detached(command.stdin(lock).stdout(log.try_clone()?).stderr(log.try_clone()?)).spawn().map(Some)
    }
}

/// Kills the commands that a dead host has left running, whose files are in that folder.
pub(super) fn kill_all(folder: &Path) {
    let logs = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_held = |log: &PathBuf| File::open(log).is_ok_and(|log| try_lock(&log).is_ok_and(|is_free| !is_free));
    logs.filter(|file| file.extension() == Some("log".as_ref())).filter(is_held).for_each(|log| _ = kill(&log));
}

/// Call it only while the lock is held, for only then is the pid the shell's. False if it has not written that yet.
fn kill(stem: &Path) -> bool {
    let pid = fs::read_to_string(stem.with_extension("pid")).ok().and_then(|text| text.trim().parse().ok());
    pid.and_then(Pid::from_raw).map(|group| kill_process_group(group, Signal::KILL)).is_some()
}
