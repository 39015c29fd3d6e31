//! Pipes MCP lines between an agent and a supermux host, across restarts of the host.
//!
//! To the agent, `<program> __core-bridge FILE` is an ordinary stdio MCP server. `FILE` holds a
//! [`Ticket`] that names the host's socket. While the host is down the bridge holds the agent's
//! requests, and it gives them to the next host under the same numbers.
//!
//! `docs/bridge.md` has the protocol and the limits.

mod deliveries;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lines;
mod machine;
mod message;
mod outbox;
mod pump;
#[cfg(feature = "remote")]
mod remote;
mod ticket;
mod watch;
mod wire;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, exit};

pub use deliveries::DELIVERY_MARK;
pub use ticket::{ROOT_VARIABLES, Remote, Ticket};
pub use wire::{Hello, MAX_LINE_BYTES, PROTOCOL_VERSION, Welcome, split_line};

/// The first argument of a program that is started as a bridge.
pub const SUBCOMMAND: &str = "__core-bridge";

/// Runs the bridge and exits if this program was started as one, and otherwise returns at once.
///
/// Call it at the start of `main`, before any thread, runtime or argument parser.
pub fn dispatch() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != SUBCOMMAND) {
        return;
    }
    let outcome = match (arguments.next(), arguments.next()) {
        (Some(file), None) => run(Path::new(&file)),
        _ => Err(io::Error::other("expected one argument, the ticket that a supermux host wrote")),
    };
    if let Err(error) = outcome {
        let _ = writeln!(io::stderr(), "{SUBCOMMAND}: {error}");
        exit(1);
    }
    exit(0);
}

fn run(file: &Path) -> io::Result<()> {
    match Ticket::read(file).map_err(|error| io::Error::other(format!("cannot use the ticket {file:?}: {error}")))? {
        Ticket::Host { socket, session, server, token, deliveries } => {
            let mut random = [0; 16];
            getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
            let bridge = hex::encode(random);
            pump::run(
                &socket,
                Hello { protocol: PROTOCOL_VERSION, session, server, token, bridge, resumed: false },
                deliveries.as_deref(),
            )
        }
        #[cfg(feature = "remote")]
        Ticket::Remote(remote) => remote::run(&remote),
        #[cfg(not(feature = "remote"))]
        Ticket::Remote(_) => Err(io::Error::other("this bridge was built without the feature `remote`")),
        Ticket::Exec { command, variables, failure_file } => {
            let (program, arguments) =
                command.split_first().ok_or_else(|| io::Error::other("the MCP server's command is empty"))?;
            let mut server = Command::new(program);
            server.args(arguments).envs(variables);
            if let Some(file) = failure_file {
                return watch::run(server, &file);
            }
            let error = server.exec();
            Err(io::Error::other(format!("cannot start the MCP server {program:?}: {error}")))
        }
    }
}
