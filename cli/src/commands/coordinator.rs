//! `supermux coordinator`: starts, shows, stops or runs the process that holds the sessions of a state directory.
//!
//! `start`, `status` and `stop` are clients like any other command. `serve` is the coordinator itself, and is what a client
//! starts when it finds none.

use std::path::Path;

use clap::Subcommand;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;
use supermux_core::demo;
use supermux_core::{CloseMode, Config, Coordinator, CoordinatorInfo, Core, Environment, Error, WhenAbsent};

use super::shared::help;
use crate::{
    client::{Context, global::Global},
    failure::{Exit, Failure, Result},
    log, platform,
    terminal::{interrupt, output::Output, style},
};

/// Start, look at, stop or be the process that serves the state directory
#[derive(Subcommand)]
#[command(after_help = help::examples(&["supermux coordinator stop  # the agents keep running"]))]
pub(super) enum Command {
    /// Start one unless one runs, and show it
    Start,
    /// Show it, or exit 1 if there is none
    Status,
    /// Stop it, and leave the agents running
    Stop,
    /// Serve in the foreground
    Serve(ServeArgs),
}

#[derive(clap::Args)]
pub(super) struct ServeArgs {
    /// A client started it. It exits when nothing needs it, and comes back if it dies
    #[arg(long, hide = true)]
    on_demand: bool,
    /// Replace a coordinator that a command started; its clients go on with this one
    #[arg(long, conflicts_with = "on_demand")]
    take_over: bool,
}

/// Each session and each client takes a few descriptors.
const OPEN_FILES: u64 = 65_536;

pub(super) async fn start(context: &mut Context) -> Result {
    let info = context.connect().await?.coordinator().await;
    print(&mut context.output, &context.machines[0].state_dir(), &info)?;
    Ok(Exit::Done)
}

pub(super) async fn status(context: &mut Context) -> Result {
    let info = context.machine().connect(false).await?.coordinator().await;
    print(&mut context.output, &context.machines[0].state_dir(), &info)?;
    Ok(Exit::Done)
}

pub(super) async fn stop(context: &mut Context) -> Result {
    let Some(client) = context.find(WhenAbsent::KeepAway).await? else { return Ok(Exit::Done) };
    client.close_host(CloseMode::Detach).await?;
    context.output.done("stopped", &client.coordinator().await, "the coordinator has stopped; its agents keep running")
}

pub(super) fn serve(global: &Global, args: &ServeArgs) -> Exit {
    platform::name_process();
    raise_open_file_limit();
    if args.on_demand {
        lift_inherited_limits();
    }
    let mut output = Output::new(global.wants_json());
    match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let outcome = runtime.block_on(serve_until_stopped(global, args, &mut output));
            // Exits before the runtime is dropped, because clients take a closed connection to mean that the process
            // is gone.
            output.conclude(outcome).now()
        }
        Err(error) => output.report(Failure::io("start", &error)),
    }
}

async fn serve_until_stopped(global: &Global, args: &ServeArgs, output: &mut Output) -> Result {
    let stop = interrupt::any_signal()?;
    let (state, config) = (global.state_dir()?, Config::of_user(&crate::agents::all()?)?);
    log::start(state.clone(), config.log_level);
    let idle_exit = config.idle_exit.filter(|_| args.on_demand);
    let restart_with = platform::own_program().ok().filter(|_| config.restart);
    let failed = |error: &Error| tracing::error!(code = %error.code, "the coordinator cannot go on: {error}");
    let core = Core::builder(&state).agent(demo::agent()?).config(config).callers_config();
    let started = match args {
        ServeArgs { on_demand: true, .. } => Coordinator::start_on_demand(core, restart_with.as_deref()).await,
        ServeArgs { take_over: true, .. } => Coordinator::take_over(core).await,
        _ => Coordinator::start(core).await,
    };
    let mut coordinator = started.inspect_err(failed)?;
    if let Some(time) = idle_exit {
        coordinator = coordinator.exit_when_idle(time);
    }
    // A failed write is ignored: the client that started this process may be gone, while others are connecting.
    let _ = print(output, &state, coordinator.info()).and_then(|()| output.flush());
    coordinator.run(stop).await.inspect_err(failed)?;
    tracing::info!("the coordinator exits");
    Ok(Exit::Done)
}

/// The coordinator serves every client, so it must not keep the resource limits of the one that started it.
fn lift_inherited_limits() {
    for resource in [Resource::As, Resource::Cpu, Resource::Data, Resource::Fsize, Resource::Nproc] {
        let limit = getrlimit(resource);
        let _ = setrlimit(resource, Rlimit { current: limit.maximum, ..limit });
    }
}

fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// The JSON line, with what a client in another language cannot easily work out for itself.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(flatten)]
    info: &'a CoordinatorInfo,
    state_dir: String,
    caller_limits: String,
}

fn print(output: &mut Output, state_dir: &Path, info: &CoordinatorInfo) -> Result<()> {
    if output.is_json() {
        let state_dir = state_dir.to_string_lossy().into_owned();
        return output.json("coordinator", &Line { info, state_dir, caller_limits: Environment::current_limits() });
    }
    let CoordinatorInfo { pid, instance_id, protocol, .. } = info;
    output.line(style::PLAIN, &format!("coordinator: pid {pid}, protocol {protocol}, instance {instance_id}"))
}
