//! The `PATH` that the user has after logging in. A command that ssh runs gets a short one, without their agents.
//!
//! A login shell can take a second, so its answer is kept in the state directory for the calls that should be quick.

use std::{collections::HashSet, env, ffi::OsString, os::unix::ffi::OsStringExt, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{process::Command, time::timeout};

use super::link::LineReader;
use crate::{program::detached, state_dir::StateDir};

const FILE: &str = "login-path";
const PATIENCE: Duration = Duration::from_secs(5);
/// Sets the answer apart from whatever the shell's own files print.
const MARK: &str = "supermux-path";

/// Where installers put programs. A relative one is below the home directory.
pub(super) const USUAL_FOLDERS: [&str; 6] =
    [".local/bin", ".cargo/bin", ".npm-global/bin", ".opencode/bin", "/usr/local/bin", "/opt/homebrew/bin"];

/// As the shell last gave it.
pub(super) async fn remembered(state: &StateDir) -> OsString {
    match state.root.read(FILE) {
        Ok(Some(of_login)) => with_others(of_login),
        _ => current(state).await,
    }
}

pub(super) async fn current(state: &StateDir) -> OsString {
    let last = state.root.read(FILE).ok().flatten();
    let of_login = ask_shell().await.or(last.clone()).unwrap_or_default();
    if last.as_ref() != Some(&of_login) {
        // If it cannot be kept, the shell is asked again.
        let _ = state.root.write(FILE, &of_login);
    }
    with_others(of_login)
}

/// The shell is interactive, since `.bashrc` sets up Node's version managers only then.
async fn ask_shell() -> Option<Vec<u8>> {
    let mut command = Command::new(env::var_os("SHELL")?);
    command.arg("-ilc").arg(format!("echo {MARK}; exec printenv PATH"));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    detached(command.as_std_mut());
    let mut shell = command.spawn().ok()?;
    let mut lines = LineReader::new(shell.stdout.take()?);
    lines.limit = 1 << 20;
    let answer = async {
        while !lines.next().await?.trim_ascii_end().ends_with(MARK.as_bytes()) {}
        Some(lines.next().await?.trim_ascii().to_vec())
    };
    let answer = timeout(PATIENCE, answer).await;
    if answer.is_err() {
        let _ = kill_process_group(Pid::from_raw(shell.id()?.cast_signed())?, Signal::KILL);
    }
    answer.ok()?
}

/// After the login's folders come this process's, and then the usual ones.
fn with_others(of_login: Vec<u8>) -> OsString {
    let (of_login, own) = (OsString::from_vec(of_login), env::var_os("PATH").unwrap_or_default());
    let home = env::home_dir().unwrap_or_default();
    let usual = USUAL_FOLDERS.iter().map(|folder| home.join(folder)).filter(|folder| folder.is_dir());
    let mut seen = HashSet::new();
    let all = env::split_paths(&of_login).chain(env::split_paths(&own)).chain(usual);
    env::join_paths(all.filter(|folder| folder.is_absolute() && seen.insert(folder.clone()))).unwrap_or(own.clone())
}
