//! Antigravity's modes.

use crate::{
    error::{Error, Result},
    settings::{AntigravityMode, Permissions},
};

const NAMES: [(&str, AntigravityMode); 4] = [
    ("default", AntigravityMode::Default),
    ("acceptEdits", AntigravityMode::AcceptEdits),
    ("plan", AntigravityMode::Plan),
    ("bypass", AntigravityMode::Bypass),
];

pub(super) fn of(permissions: Option<&Permissions>) -> Result<AntigravityMode> {
    match permissions {
        None => Ok(AntigravityMode::Default),
        Some(Permissions::Antigravity { mode }) => Ok(*mode),
        Some(_) => Err(Error::invalid_input("Antigravity takes permissions of the kind `antigravity`")),
    }
}

pub(super) fn parse(text: &str) -> Result<Permissions> {
    let word: String = text.chars().filter(|letter| letter.is_alphanumeric()).collect();
    let (_, mode) = NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)).ok_or_else(|| {
        let valid = NAMES.map(|(name, _)| name).join(", ");
        Error::invalid_input(format!("Antigravity has no mode {text:?}: use {valid}"))
    })?;
    Ok(Permissions::Antigravity { mode })
}

pub(super) fn args(mode: AntigravityMode) -> &'static [&'static str] {
    match mode {
        AntigravityMode::Default => &[],
        AntigravityMode::AcceptEdits => &["--mode", "accept-edits"],
        AntigravityMode::Plan => &["--mode", "plan"],
        AntigravityMode::Bypass => &["--dangerously-skip-permissions"],
    }
}
