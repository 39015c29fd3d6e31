//! Hands the terminal to the user's pager.

use std::{
    env,
    io::{self, Seek, Write},
    os::unix::process::CommandExt,
    process::Command,
};

use super::waiting;
use crate::failure::{Failure, Result};

const DEFAULT: &str = "if command -v less >/dev/null; then exec less; else exec cat; fi";

/// The pager takes this process's place, so that Ctrl-C and Ctrl-Z are its own. It returns only if that fails.
pub(crate) fn show(text: &str) -> Result<()> {
    let exec = || -> io::Result<()> {
        let mut file = tempfile::tempfile()?;
        file.write_all(text.as_bytes()).and_then(|()| file.rewind())?;
        // As for Git and man, the variable is a line for the shell, and an empty one means no pager.
        let line =
            env::var_os("PAGER").map_or(DEFAULT.into(), |line| if line.is_empty() { "cat".into() } else { line });
        let less = env::var_os("LESS").unwrap_or("FRX".into());
        waiting::end();
        Err(Command::new("/bin/sh").arg("-c").arg(line).env("LESS", less).stdin(file).exec())
    };
    exec().map_err(|error| Failure::io("run the pager", &error))
}
