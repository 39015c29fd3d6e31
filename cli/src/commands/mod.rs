//! The command line: one file for each command, and the dispatch to it.
//!
//! A command's file has its arguments, its examples, its handler and whatever only that command prints. The doc
//! comments of its `Args` are its `--help`. To add a command, write that file and list it in [`Command`],
//! [`dispatch`] and the groups of `overview`. What several commands need is in `shared`.

mod accounts;
mod acp;
mod adopt;
mod agents;
mod attach;
mod backup;
mod cancel;
mod close;
mod completions;
mod configure;
mod context;
mod coordinator;
mod dashboard;
mod diff;
mod discard;
mod doctor;
mod events;
mod export;
mod forget;
mod fork;
mod history;
mod ls;
mod man;
mod merge;
mod open;
mod overview;
mod permissions;
mod proxy;
mod prune;
mod queue;
mod requests;
mod respond;
mod resume;
mod retry;
mod rewind;
mod run;
mod search;
mod send;
mod service;
mod shared;
mod status;
mod subagents;
mod trust;
mod usage;
mod wait;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};

use self::shared::help;
use crate::{
    client::{Context, global::Global, machine::Machine},
    failure::{Exit, Failure, Result},
    terminal::{
        interrupt,
        output::Output,
        style,
        waiting::{self, Waiting},
    },
    tui,
};

const FIRST_STEPS: &[&str] = &[
    "supermux run demo hello  # needs no model",
    "supermux doctor  # which agents are ready",
    "supermux run claude 'Fix the build' --id fix --detach",
    "supermux attach fix",
    "supermux  # on a terminal, the dashboard",
];

/// Run coding agents that outlive the program that started them
#[derive(Parser)]
#[command(name = "supermux", bin_name = "supermux", version)]
#[command(after_help = format!("{}\n\n{}", help::examples(FIRST_STEPS), help::exit_codes()))]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Send(Box<send::Args>),
    Wait(wait::Args),
    Attach(attach::Args),
    Dashboard(dashboard::Args),
    Events(events::Args),
    Requests(requests::Args),
    Respond(respond::Args),
    Cancel(cancel::Args),
    Retry(retry::Args),
    Diff(diff::Args),
    Merge(merge::Args),
    Rewind(rewind::Args),
    Discard(discard::Args),
    Ls(ls::Args),
    Status(status::Args),
    Usage(usage::Args),
    Queue(queue::Args),
    Close(close::Args),
    Resume(resume::Args),
    Forget(forget::Args),
    Prune(prune::Args),
    Search(search::Args),
    Export(export::Args),
    Open(open::Args),
    Backup(backup::Args),
    Fork(fork::Args),
    Adopt(Box<adopt::Args>),
    Configure(configure::Args),
    Permissions(permissions::Args),
    Context(context::Args),
    History(history::Args),
    Subagents(subagents::Args),
    Agents(agents::Args),
    Trust(trust::Args),
    #[command(subcommand)]
    Accounts(accounts::Command),
    Acp(Box<acp::Args>),
    #[command(subcommand)]
    Coordinator(coordinator::Command),
    #[command(subcommand)]
    Service(service::Command),
    Proxy(proxy::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the command that this process's arguments name.
pub(crate) fn run() -> Exit {
    completions::answer_if_asked(grammar);
    let Arguments { command, mut global } = match parse_arguments() {
        Ok(arguments) => arguments,
        Err(exit) => return exit,
    };
    global.add_hosts_before_command();
    let command = match command {
        Some(command) => command,
        None if tui::has_terminal(&Output::new(global.wants_json())) => Command::Dashboard(dashboard::Args),
        None if global.wants_json() => return Output::new(true).conclude(Err(Failure::usage("a command is needed"))),
        None => {
            let _ = Output::new(false).note(style::PLAIN, grammar().render_help().to_string().trim_end());
            return Exit::Usage;
        }
    };
    match command {
        // It ignores the variable, which it has from whichever client started it.
        Command::Coordinator(coordinator::Command::Serve(args)) if global.host.is_empty() => {
            coordinator::serve(&global, &args)
        }
        Command::Proxy(args) => proxy::run(&global, args),
        Command::Doctor(args) if matches!(global.machines().as_deref(), Ok([Machine::Here(_)])) => {
            doctor::run(&global, &args)
        }
        command => run_client(global, command),
    }
}

/// Runs a command that is a client of the coordinator, with the progress line and the handling of Ctrl-C.
fn run_client(global: Global, command: Command) -> Exit {
    let json = global.wants_json();
    waiting::watch(json);
    let outcome = interrupt::guard(async move |cancel_scope| {
        let mut context = Context::new(global, cancel_scope);
        let _waiting = Waiting::on(command.waits_for());
        let outcome = dispatch(&mut context, command).await;
        context.output.conclude(outcome)
    });
    tui::restore();
    waiting::end();
    Output::new(json).conclude(outcome)
}

async fn dispatch(context: &mut Context, command: Command) -> Result {
    if !matches!(command, Command::Completions(_) | Command::Man(_)) {
        context.choose_machines()?;
        command.check_machines(&context.machines)?;
    }
    match command {
        Command::Run(args) => run::run(context, *args).await,
        Command::Send(args) => send::run(context, *args).await,
        Command::Wait(args) => wait::run(context, args).await,
        Command::Attach(args) => attach::run(context, args).await,
        Command::Dashboard(args) => dashboard::run(context, args).await,
        Command::Events(args) => events::run(context, args).await,
        Command::Requests(args) => requests::run(context, args).await,
        Command::Respond(args) => respond::run(context, args).await,
        Command::Cancel(args) => cancel::run(context, args).await,
        Command::Retry(args) => retry::run(context, args).await,
        Command::Diff(args) => diff::run(context, args).await,
        Command::Merge(args) => merge::run(context, args).await,
        Command::Rewind(args) => rewind::run(context, args).await,
        Command::Discard(args) => discard::run(context, args).await,
        Command::Search(args) => search::run(context, args).await,
        Command::Export(args) => export::run(context, args).await,
        Command::Open(args) => open::run(context, args).await,
        Command::Backup(args) => backup::run(context, &args),
        Command::Service(command) => service::run(context, &command),
        Command::Ls(args) => ls::run(context, args).await,
        Command::Status(args) => status::run(context, args).await,
        Command::Usage(args) => usage::run(context, args).await,
        Command::Queue(args) => queue::run(context, args).await,
        Command::Close(args) => close::run(context, args).await,
        Command::Resume(args) => resume::run(context, args).await,
        Command::Forget(args) => forget::run(context, args).await,
        Command::Prune(args) => prune::run(context, args).await,
        Command::Fork(args) => fork::run(context, args).await,
        Command::Adopt(args) => adopt::run(context, *args).await,
        Command::Configure(args) => configure::run(context, args).await,
        Command::Permissions(args) => permissions::run(context, args).await,
        Command::Context(args) => context::run(context, args).await,
        Command::History(args) => history::run(context, args).await,
        Command::Subagents(args) => subagents::run(context, args).await,
        Command::Agents(args) => agents::run(context, args).await,
        Command::Trust(args) => trust::run(context, args).await,
        Command::Acp(args) => acp::run(context, *args).await,
        Command::Accounts(command) => accounts::run(context, command).await,
        Command::Completions(args) => completions::run(context, args),
        Command::Man(man::Args) => man::run(context, grammar()),
        Command::Coordinator(coordinator::Command::Start) => coordinator::start(context).await,
        Command::Coordinator(coordinator::Command::Status) => coordinator::status(context).await,
        Command::Coordinator(coordinator::Command::Stop) => coordinator::stop(context).await,
        Command::Coordinator(coordinator::Command::Serve(_)) | Command::Doctor(_) | Command::Proxy(_) => {
            Err(Failure::usage("that command takes no --host"))
        }
    }
}

impl Command {
    fn check_machines(&self, machines: &[Machine]) -> Result<()> {
        let needs_the_machine = match self {
            Self::Ls(_) | Self::Requests(_) | Self::Dashboard(_) => return Ok(()),
            Self::Doctor(_) => Some("doctor"),
            Self::Backup(_) => Some("backup DIR"),
            Self::Open(_) => Some("open SESSION"),
            Self::Service(_) => Some("service COMMAND"),
            Self::Coordinator(coordinator::Command::Serve(_)) => Some("coordinator serve"),
            _ => None,
        };
        match (machines, needs_the_machine) {
            ([Machine::Remote(host)], Some(command)) => Err(Failure::usage(format!(
                "that command works only on its own machine; run `ssh -t {} supermux {command}`",
                shell_words::quote(host.name())
            ))),
            ([_], _) => Ok(()),
            _ => Err(Failure::usage("name one host; only `ls`, `requests` and `dashboard` take several")),
        }
    }

    /// Completes "waiting for …" on the progress line, unless the handler names a narrower wait.
    fn waits_for(&self) -> &'static str {
        match self {
            Self::Wait(_) => wait::WAITS_FOR,
            Self::Events(_) => events::WAITS_FOR,
            Self::Cancel(_) => cancel::WAITS_FOR,
            Self::Diff(_) | Self::Rewind(_) => "Git",
            Self::Merge(_) => merge::WAITS_FOR,
            Self::Discard(_) => discard::WAITS_FOR,
            Self::Open(_) => open::WAITS_FOR,
            Self::Close(_) => close::WAITS_FOR,
            Self::Resume(_) => resume::WAITS_FOR,
            Self::Prune(_) => prune::WAITS_FOR,
            Self::Backup(_) => backup::WAITS_FOR,
            Self::Service(_) => "the service manager",
            Self::Fork(_) => fork::WAITS_FOR,
            Self::Configure(_) => configure::WAITS_FOR,
            Self::Permissions(_) => permissions::WAITS_FOR,
            Self::History(_) => history::WAITS_FOR,
            Self::Subagents(_) => subagents::WAITS_FOR,
            Self::Agents(_) => agents::WAITS_FOR,
            _ => "the coordinator to reply",
        }
    }
}

fn grammar() -> clap::Command {
    overview::grouped(Arguments::command().mut_subcommands(help::inherit_examples))
}

/// Prints the help or the usage error itself, and then gives the exit code.
fn parse_arguments() -> Result<Arguments, Exit> {
    grammar().try_get_matches().and_then(|matches| Arguments::from_arg_matches(&matches)).map_err(|error| {
        let json = json_was_asked_for();
        if !error.use_stderr() || (!json && error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand) {
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Done };
        }
        let message = overview::what_was_meant(&error).unwrap_or_else(|| error.to_string());
        Output::new(json).conclude(Err(Failure::usage(message.trim_start_matches("error: ").trim_end())))
    })
}

/// For arguments that do not parse.
fn json_was_asked_for() -> bool {
    let words: Vec<_> = std::env::args_os().take_while(|word| word != "--").collect();
    words.windows(2).any(|pair| match pair[1].to_str() {
        Some("--json" | "--format=jsonl") => true,
        word => word == Some("jsonl") && pair[0] == "--format",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        grammar().debug_assert();
    }

    #[test]
    fn every_example_parses() {
        let root = grammar();
        for line in [&root].into_iter().chain(root.get_subcommands()).flat_map(help::examples_of) {
            let words = shell_words::split(&line).unwrap().into_iter().skip_while(|word| word != "supermux");
            let own = words.take_while(|word| !["|", "<", ">"].contains(&word.as_str()));
            grammar().try_get_matches_from(own).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    #[test]
    fn every_command_has_an_example() {
        for command in grammar().get_subcommands().filter(|command| !command.is_hide_set()) {
            let words = format!("supermux {}", command.get_name());
            assert!(help::examples_of(command).iter().any(|line| line.contains(&words)), "{words} has none");
        }
    }
}
