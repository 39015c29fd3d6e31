//! The options that every command takes: the machine, the state directory, the group and the output format.
//!
//! The first three can also come from the environment, so read them through the methods of [`Global`].

use std::{
    collections::HashSet,
    env,
    path::{self, PathBuf},
};

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser};
use supermux_core::RemoteHost;

use super::machine::{HERE, Machine};
use crate::failure::{Failure, Result};

const GROUP_VARIABLE: &str = "SUPERMUX_GROUP";
const HOST_VARIABLE: &str = "SUPERMUX_HOST";

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// Where sessions are kept [default: $SUPERMUX_STATE_DIR, $XDG_STATE_HOME/supermux or ~/.local/state/supermux]
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) state_dir: Option<PathBuf>,
    /// Work on that machine's sessions, through ssh; `ls`, `requests` and `dashboard` take several, and . is this one [default: $SUPERMUX_HOST]
    #[arg(long, global = true, value_name = "HOST", value_delimiter = ',')]
    pub(crate) host: Vec<String>,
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

    /// Clap keeps only the values after the command's name, if there are some on both sides of it.
    pub(crate) fn add_hosts_before_command(&mut self) {
        let before =
            || Self::augment_args(clap::Command::default()).allow_external_subcommands(true).try_get_matches().ok();
        if let Some(matches) = (!self.host.is_empty()).then(before).flatten() {
            self.host.splice(..0, matches.get_many("host").into_iter().flatten().cloned());
        }
    }

    /// At least one, and each once.
    pub(crate) fn machines(&self) -> Result<Vec<Machine>> {
        let of_variable = env::var_os(HOST_VARIABLE).map_or(HERE.into(), |names| names.to_string_lossy().into_owned());
        let names: Vec<_> = match &self.host[..] {
            // A script whose variable came out empty must not act on this machine.
            [] if of_variable.is_empty() => return Err(empty(HOST_VARIABLE)),
            [] => of_variable.split(',').map(str::trim).collect(),
            named => named.iter().map(|name| name.trim()).collect(),
        };
        let mut seen = HashSet::new();
        names.into_iter().filter(|name| seen.insert(*name)).map(|name| self.machine(name)).collect()
    }

    fn machine(&self, name: &str) -> Result<Machine> {
        if name == HERE {
            self.state_dir().map(Machine::Here)
        } else {
            Ok(Machine::Remote(self.with_state_dir(RemoteHost::ssh(name)?)))
        }
    }

    /// Only the option names another machine's state directory. The variables are this one's.
    pub(crate) fn with_state_dir(&self, host: RemoteHost) -> RemoteHost {
        self.state_dir.iter().fold(host, RemoteHost::state_dir)
    }

    /// That of this machine.
    pub(crate) fn state_dir(&self) -> Result<PathBuf> {
        let path = self.state_dir.clone().map_or_else(supermux_core::default_state_dir, Ok);
        let path = path.map_err(|error| Failure::usage(error.message))?;
        path::absolute(path).map_err(|error| Failure::io("find the state directory", &error))
    }
}

fn empty(variable: &str) -> Failure {
    Failure::usage(format!("{variable} is empty; give it a value, or unset it"))
}
