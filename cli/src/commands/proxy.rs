//! `supermux proxy`: serves the protocol on stdio. `--host` runs it on the other machine, and the SDKs run it on this one.

use supermux_core::{Proxy, RemoteHost};

use super::shared::help;
use crate::{
    client::{global::Global, machine::Machine},
    failure::{Exit, Failure, Result},
    platform,
    terminal::output::Output,
};

/// Serve the protocol on stdio, as the far end of --host
#[derive(clap::Args)]
#[command(after_help = help::examples(&[
    "ssh box supermux proxy",
    "supermux proxy -- kubectl exec -i agents-0 -- supermux proxy",
]))]
pub(super) struct Args {
    /// Pass everything on to the proxy that this command runs; --host does that through ssh
    #[arg(last = true, value_name = "PROGRAM ARGS", conflicts_with = "host")]
    pipe: Vec<String>,
}

pub(super) fn run(global: &Global, args: Args) -> Exit {
    let output = Output::new(global.wants_json());
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        // Exits before the runtime is dropped, which would wait for the read of stdin.
        Ok(runtime) => output.conclude(runtime.block_on(serve(global, args))).now(),
        Err(error) => output.conclude(Err(Failure::io("start", &error))),
    }
}

async fn serve(global: &Global, args: Args) -> Result {
    let proxy = match machine(global, args)? {
        Machine::Here(state) => {
            Proxy::local(state, platform::own_program().map_err(|error| Failure::io("find this program", &error))?)
        }
        Machine::Remote(host) => Proxy::remote(host),
    };
    let proxy = if global.no_start { proxy.without_start() } else { proxy };
    proxy.serve(tokio::io::stdin(), tokio::io::stdout()).await?;
    Ok(Exit::Done)
}

/// `SUPERMUX_HOST` is ignored: it would send a caller on to a machine that they did not name.
fn machine(global: &Global, args: Args) -> Result<Machine> {
    match &global.host[..] {
        [] if args.pipe.is_empty() => global.state_dir().map(Machine::Here),
        [] => Ok(Machine::Remote(global.with_state_dir(RemoteHost::command(args.pipe)?))),
        _ => <[_; 1]>::try_from(global.machines()?).map(|[only]| only).map_err(|_| Failure::usage("name one host")),
    }
}
