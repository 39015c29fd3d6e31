//! The options that every command takes: the state directory, the group and the output format.
//!
//! The first two can also come from the environment, so read them through the methods of [`Global`].

use std::{
    env,
    path::{self, PathBuf},
};

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser};

use crate::failure::{Failure, Result};

const GROUP_VARIABLE: &str = "SUPERMUX_GROUP";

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
    /// Tag new sessions, and limit lists, prefixes of ids and a bare `close` to them [default: $SUPERMUX_GROUP]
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
        self.group.clone().or_else(|| env::var(GROUP_VARIABLE).ok())
    }

    /// A script whose variable came out empty must not act on every group.
    pub(crate) fn check_group(&self) -> Result<()> {
        match env::var_os(GROUP_VARIABLE).filter(|_| self.group.is_none()) {
            Some(name) if name.is_empty() => Err(empty(GROUP_VARIABLE)),
            Some(name) if name.to_str().is_none() => Err(Failure::usage(format!("{GROUP_VARIABLE} is not UTF-8"))),
            _ => Ok(()),
        }
    }

    pub(crate) fn state_dir(&self) -> Result<PathBuf> {
        let path = self.state_dir.clone().map_or_else(supermux_core::default_state_dir, Ok);
        let path = path.map_err(|error| Failure::usage(error.message))?;
        path::absolute(path).map_err(|error| Failure::io("find the state directory", &error))
    }
}

fn empty(variable: &str) -> Failure {
    Failure::usage(format!("{variable} is empty; give it a value, or unset it"))
}
