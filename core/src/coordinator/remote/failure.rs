//! Says why a line's command has ended before the proxy answered: in that command's own words, and with what to do.

use crate::error::{Error, ErrorCode};

/// How a shell exits when it finds no such program, or cannot run it.
const NOT_RUN: [Option<i32>; 2] = [Some(126), Some(127)];

pub(super) fn explain(host: &str, status: Option<i32>, words: &str) -> Error {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let ssh = format!("ssh {}", shell_words::quote(host));
    let (code, what, advice) = if says(&["Host key verification failed", "HOST IDENTIFICATION HAS CHANGED"]) {
        let advice = format!("Ask its owner whether the key is right, and then let `{ssh}` record it");
        (ErrorCode::HostKeyRejected, "has a host key that is unknown or has changed", advice)
    } else if says(&["Permission denied (", "Too many authentication failures"]) {
        let advice = format!("Make `{ssh}` work without a password, as with `ssh-add` or `ssh-copy-id`");
        (ErrorCode::HostLoginRefused, "refused the login", advice)
    } else if says(&["unrecognized subcommand 'proxy'"]) {
        (ErrorCode::CoordinatorIncompatible, "has a supermux that is too old", "Upgrade it there".into())
    } else if NOT_RUN.contains(&status) {
        let advice = "Install it there, in ~/.local/bin or on the PATH of your login shell".into();
        (ErrorCode::HostProgramMissing, "cannot run supermux", advice)
    } else {
        (ErrorCode::HostUnreachable, "cannot be reached", format!("Check that `{ssh} true` works"))
    };
    let words = match (words.trim(), status) {
        ("", Some(status)) => format!("the command exited with status {status}"),
        ("", None) => "the command was ended".to_owned(),
        (words, _) => words.to_owned(),
    };
    let quoted: String = words.lines().map(|line| format!("  {}\n", line.trim_end())).collect();
    Error::new(code, format!("{host} {what}:\n{quoted}{advice}."))
}

pub(super) fn silent(host: &str) -> Error {
    explain(host, None, "there was no answer")
}
