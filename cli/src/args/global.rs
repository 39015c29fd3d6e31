//! The options of every command.

use std::{
    env,
    ffi::OsString,
    path::{self, PathBuf},
};

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser};

use crate::failure::{Failure, Result};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// Where sessions are kept [default: $SUPERMUX_STATE_DIR, $XDG_STATE_HOME/supermux or ~/.local/state/supermux]
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Print one JSON object a line; the same as --format jsonl
    #[arg(long, global = true, overrides_with = "json")]
    json: bool,
    /// How to print
    #[arg(long, global = true)]
    format: Option<Format>,
    /// Tag new sessions, and limit `ls` and a bare `close` to them [default: $SUPERMUX_GROUP]
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    group: Option<String>,
    /// Fail rather than start a coordinator
    #[arg(long, global = true)]
    pub(crate) no_start: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Jsonl,
}

impl Global {
    pub(crate) fn wants_json(&self) -> bool {
        self.json || self.format == Some(Format::Jsonl)
    }

    pub(crate) fn group(&self) -> Option<String> {
        self.group.clone().or_else(|| variable("SUPERMUX_GROUP").map(|name| name.to_string_lossy().into_owned()))
    }

    pub(crate) fn state_dir(&self) -> Result<PathBuf> {
        let shared = || {
            let given = variable("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            given.or_else(|| Some(env::home_dir().filter(|home| home.is_absolute())?.join(".local/state")))
        };
        let chosen = self.state_dir.clone().or_else(|| variable("SUPERMUX_STATE_DIR").map(PathBuf::from));
        let path = chosen.or_else(|| Some(shared()?.join("supermux")));
        let path =
            path.ok_or_else(|| Failure::usage("there is no home directory to keep state in; use --state-dir"))?;
        path::absolute(path).map_err(|error| Failure::io("find the state directory", &error))
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
