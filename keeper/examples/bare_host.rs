//! A host that is its own keeper. It runs a shell command behind one, and prints the output.
//!
//! ```sh
//! cargo run --example bare_host -- /tmp/state 'for n in $(seq 30); do echo $n; sleep 1; done'
//! ```
//!
//! Kill it and run it again: it finds the same shell, and replays from the start. A third argument
//! names another program to be the keeper, such as `supermux-keeper`.

use std::error::Error;
use std::io::{Write, stdout};
use std::time::Duration;

use supermux_environment::PrivateDir;
use supermux_keeper::{Action, Attachment, Effect, Entry, Keeper, Process, Program, SpawnOptions};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    supermux_keeper::dispatch();
    let [_, dir, script, helper @ ..] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: host DIRECTORY COMMAND [KEEPER]".into());
    };
    let keeper = Keeper::at(PrivateDir::open_root(dir.as_ref())?);
    let mut shell = Process::new("sh", std::env::current_dir()?);
    shell.args = vec!["-c".into(), script.clone()];
    let program = helper.first().map_or(Program::Host, |helper| Program::Helper(helper.into()));
    tokio::runtime::Runtime::new()?.block_on(run(keeper, program, shell))
}

async fn run(keeper: Keeper, program: Program, shell: Process) -> Result<(), Box<dyn Error>> {
    if !keeper.is_alive()? {
        keeper.sweep(Duration::from_secs(2)).await?;
        let options = SpawnOptions::new(program, std::env::vars_os().collect());
        if let Some(warning) = keeper.spawn(options).await?.warning {
            eprintln!("{warning}");
        }
    }
    let Attachment::Live(mut connection) = keeper.attach(None, TIMEOUT).await? else {
        return Err("the keeper died".into());
    };
    // A second run repeats the number, so it starts no second shell.
    connection.send(&Effect { number: 1, launch: 1, action: Action::Start(shell) });
    while let Some(records) = connection.receive().await? {
        for record in records {
            match record.entry {
                Entry::Stdout(bytes) => stdout().write_all(&bytes)?,
                Entry::Exited(_) | Entry::StartFailed { .. } => {
                    return Ok(keeper.shut_down(Duration::ZERO, TIMEOUT).await?);
                }
                _ => {}
            }
        }
    }
    Err("the keeper died".into())
}
