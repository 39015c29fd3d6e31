//! The `supermux` command: arguments in, text out.

mod args;
mod ask;
mod commands;
mod context;
mod demo;
mod failure;
mod follow;
mod interrupt;
mod output;
mod platform;
mod prompt;
mod render;
mod serve;
mod tree;

use args::{Arguments, Command, CoordinatorCommand};
use context::Context;
use failure::Exit;
use output::Output;

fn main() {
    supermux_core::dispatch();
    let exit = match Arguments::read() {
        Err(exit) => exit,
        Ok(Arguments { command: Command::DemoAgent, .. }) => demo::run(),
        Ok(Arguments { command: Command::Coordinator(CoordinatorCommand::Serve), global }) => serve::run(&global),
        Ok(Arguments { command, global }) => run_client(global, command),
    };
    exit.now()
}

fn run_client(global: args::Global, command: Command) -> Exit {
    let json = global.wants_json();
    let outcome = interrupt::guard(async move |stake| {
        let mut context = Context { output: Output::new(json), global, stake };
        let outcome = commands::run(&mut context, command).await;
        context.output.conclude(outcome)
    });
    Output::new(json).conclude(outcome)
}
