//! The words of the command that runs `supermux proxy` on a host.

use std::env;

use crate::{
    coordinator::login_path::USUAL_FOLDERS,
    error::{Error, Result},
};

const VARIABLE: &str = "SUPERMUX_SSH";
/// The user's config may give a host a terminal or a command of its own, and neither suits a pipe.
const DEFAULT: &str = "ssh -T -o RemoteCommand=none";
/// In the variable, a word that stands for the host.
const PLACE_OF_HOST: &str = "%h";

pub(super) fn for_host(host: &str) -> Result<Vec<String>> {
    // No quoting keeps every program from taking it for an option.
    if host.is_empty() || host.starts_with('-') || host.contains(|it: char| it.is_whitespace() || it.is_control()) {
        let rule = "a host's name is not empty, has no spaces, and does not begin with a dash";
        return Err(Error::invalid_input(format!("{host:?} is no host: {rule}")));
    }
    let line = env::var_os(VARIABLE).map_or(Ok(DEFAULT.to_owned()), |line| line.into_string());
    let words = line.ok().and_then(|line| shell_words::split(&line).ok()).filter(|words| !words.is_empty());
    let refusal =
        || Error::invalid_input(format!("{VARIABLE} must be a program with its arguments, quoted as for a shell"));
    let mut words = words.ok_or_else(refusal)?;
    match words.iter_mut().find(|word| *word == PLACE_OF_HOST) {
        Some(place) => host.clone_into(place),
        None => words.push(host.to_owned()),
    }
    words.extend(remote_words());
    Ok(words)
}

/// Finds the program on a short `PATH`: in the usual folders, or else on a login shell's.
///
/// Ssh joins these words for the user's shell, whichever that is, and `kubectl exec` runs them as they are. Either
/// way, the first command does nothing and the second runs the script.
fn remote_words() -> [String; 3] {
    let usual =
        USUAL_FOLDERS.map(|folder| if folder.starts_with('/') { folder.into() } else { format!("$HOME/{folder}") });
    let of_login = r#"$("${SHELL:-sh}" -ilc "exec printenv PATH" </dev/null 2>/dev/null | tail -n 1)"#;
    let script = format!(
        r#"PATH="$PATH:{}"; command -v supermux >/dev/null || PATH="$PATH:{of_login}"; exec supermux proxy"#,
        usual.join(":")
    );
    ["sh".into(), "-c".into(), format!("true; exec sh -c '{script}'")]
}
