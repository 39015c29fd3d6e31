//! Asks a program for its version, and leaves nothing of it running.

use std::{path::Path, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncReadExt, process::Command};

const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// Dotted numbers, which compare as numbers.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(Vec<u64>);

impl Version {
    /// The first one in a text such as `codex-cli 0.177.3`.
    pub(super) fn find(text: &str) -> Option<Self> {
        let words = text.split(|character: char| !character.is_ascii_digit() && character != '.');
        let numbers = |word: &str| word.trim_matches('.').split('.').map(|number| number.parse().ok()).collect();
        words.filter_map(numbers).find(|numbers: &Vec<u64>| numbers.len() > 1).map(Self)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.iter().map(u64::to_string).collect::<Vec<_>>().join("."))
    }
}

/// A CLI is often a script around the real program, so its whole group is ended.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

/// The error completes the sentence "`PROGRAM --version` …".
pub(super) async fn ask(program: &Path, arguments: &[String], patience: Duration) -> Result<Version, String> {
    let mut command = Command::new(program);
    command.args(arguments).arg("--version").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| format!("cannot be started: {error}"))?;
    let group = Group(child.id().and_then(|pid| Pid::from_raw(pid.try_into().ok()?)));
    let (stdout, mut printed) = (child.stdout.take(), Vec::new());
    let read = async {
        let _ = stdout?.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await;
        Some(())
    };
    // A child that it leaves behind would hold the pipe open.
    let exit = async { (child.wait().await, drop(group)).0 };
    match tokio::time::timeout(patience, async { tokio::join!(exit, read).0 }).await {
        Err(_) => Err(format!("gave no answer within {}", humantime::format_duration(patience))),
        Ok(Err(error)) => Err(format!("was lost: {error}")),
        Ok(Ok(status)) if !status.success() => Err(format!("failed ({status})")),
        Ok(Ok(_)) => Version::find(&String::from_utf8_lossy(&printed)).ok_or_else(|| "printed no version".into()),
    }
}

#[test]
fn a_version_is_found_among_words_and_compared_by_number() {
    for (text, wanted) in [
        ("2.1.358 (Claude Code)", Some("2.1.358")),
        ("GitHub Copilot CLI 1.0.102.\nRun it to update.", Some("1.0.102")),
        ("x86_64 v0.9.1-beta.2", Some("0.9.1")),
        ("version 7 ... 1..2 99999999999999999999999.1", None),
    ] {
        assert_eq!(Version::find(text).map(|version| version.to_string()).as_deref(), wanted);
    }
    assert!(Version::find("0.99.0") < Version::find("0.177.3"));
}
