//! `coordinator serve`: the one command that is a host.

use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use supermux_core::{Coordinator, Core, Limits};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    args::Global,
    demo,
    failure::{Exit, Failure, Result},
    output::Output,
    platform, render,
};

/// Each session and each client takes a few descriptors.
const OPEN_FILES: u64 = 65_536;
const IDLE_STOP: Duration = Duration::from_secs(30 * 60);
const IDLE_EXIT: Duration = Duration::from_secs(60);

pub(crate) fn run(global: &Global, on_demand: bool) -> Exit {
    platform::name_process();
    raise_open_file_limit();
    let mut output = Output::new(global.wants_json());
    match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let outcome = runtime.block_on(serve(global, on_demand, &mut output));
            // Clients take the end of their connection for the end of this process.
            output.conclude(outcome).now()
        }
        Err(error) => output.report(Failure::io("start", &error)),
    }
}

async fn serve(global: &Global, on_demand: bool, output: &mut Output) -> Result {
    let catch = |kind| signal(kind).map_err(|error| Failure::io("catch signals", &error));
    let mut signals = [catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?, catch(SignalKind::hangup())?];
    let mut limits = Limits::default();
    limits.idle_stop = Some(IDLE_STOP);
    let mut coordinator =
        Coordinator::start(Core::builder(global.state_dir()?).agent(demo::agent()?).limits(limits)).await?;
    if on_demand {
        coordinator = coordinator.exit_when_idle(IDLE_EXIT);
    }
    // Whoever started it may be gone already, and others may be connecting.
    let _ = render::coordinator(output, coordinator.info()).and_then(|()| output.flush());
    let stop = futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv())));
    coordinator.run(async { _ = stop.await }).await?;
    Ok(Exit::Done)
}

fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
}
