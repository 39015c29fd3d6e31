//! `supermux completions`: prints a shell's completion script, and answers that script.
//!
//! At each Tab the script runs this program again, which offers ids from the coordinator if one is running.

use std::{env, time::Duration};

use clap::{Arg, Command, FromArgMatches};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, env::Shells};
use futures_util::TryStreamExt;
use supermux_core::{Client, Error, SessionFilter, SessionSnapshot};

use super::shared::help;
use crate::{
    client::{Context, global::Global, machine::Machine},
    failure::{Exit, Failure, Result},
    terminal::text,
};

/// Print the script that makes a shell complete commands, options and ids
#[derive(clap::Args)]
#[command(after_help = help::examples(&[
    "supermux completions bash > ~/.local/share/bash-completion/completions/supermux",
    "supermux completions fish > ~/.config/fish/completions/supermux.fish",
]))]
pub(super) struct Args {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

/// Builds the whole command line's grammar.
type Grammar = fn() -> Command;

const VARIABLE: &str = "SUPERMUX_COMPLETE";

/// A coordinator that is stuck must not freeze the shell.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Prints the candidates and exits, if the script started this process.
pub(super) fn answer_if_asked(grammar: Grammar) {
    CompleteEnv::with_factory(|| with_live_values(grammar(), grammar)).var(VARIABLE).complete();
}

pub(super) fn run(context: &mut Context, Args { shell }: Args) -> Result {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell =
        shells.completer(&shell).ok_or_else(|| Failure::usage(format!("there is no completion for {shell}")))?;
    let written = shell.write_registration(VARIABLE, "supermux", "supermux", "supermux", &mut script);
    written.map_err(|error| Failure::io("write the script", &error))?;
    context.output.text(String::from_utf8_lossy(&script).trim_start()).map(|()| Exit::Done)
}

fn with_live_values(command: Command, grammar: Grammar) -> Command {
    let name = command.get_name().to_owned();
    let offer = |arg: Arg| {
        let candidates: fn(Grammar) -> Vec<CompletionCandidate> = match (name.as_str(), arg.get_id().as_str()) {
            ("close" | "cancel", "sessions" | "task") => |grammar| sessions(grammar, |session| session.state.is_open()),
            ("forget", "session") => |grammar| sessions(grammar, |session| !session.state.is_open()),
            (_, "session" | "tasks") | ("status", "id") => |grammar| sessions(grammar, |_| true),
            (_, "request") => requests,
            (_, "agent") => agents,
            _ => return arg,
        };
        arg.add(ArgValueCandidates::new(move || candidates(grammar)))
    };
    command.mut_args(offer).mut_subcommands(|below| with_live_values(below, grammar))
}

fn sessions(grammar: Grammar, is_wanted: fn(&SessionSnapshot) -> bool) -> Vec<CompletionCandidate> {
    let sessions = ask(grammar, async |client, global| {
        let mut filter = SessionFilter::default();
        filter.group = global.group();
        client.sessions().list(filter).try_collect().await
    });
    let offer = |it: SessionSnapshot| candidate(it.session_id.as_str(), &format!("{}, {}", it.agent, it.state));
    sessions.into_iter().rev().filter(is_wanted).map(offer).collect()
}

fn requests(grammar: Grammar) -> Vec<CompletionCandidate> {
    let pending = ask(grammar, async |client, _| client.requests().list(None).await);
    pending.iter().map(|it| candidate(it.id.as_str(), &format!("{}: {}", it.session_id, it.message))).collect()
}

fn agents(grammar: Grammar) -> Vec<CompletionCandidate> {
    let listed = ask(grammar, async |client, _| client.agents().list(env::current_dir().unwrap_or_default()).await);
    if listed.is_empty() {
        return crate::agents::all().unwrap_or_default().iter().map(|agent| candidate(agent.name(), "")).collect();
    }
    // Bash puts a candidate on the command line as it is, and a file's name can be anything.
    let is_plain = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "-_.:".contains(it));
    listed.iter().filter(|it| is_plain(&it.name)).map(|it| candidate(&it.name, &it.description)).collect()
}

fn candidate(value: &str, about: &str) -> CompletionCandidate {
    CompletionCandidate::new(value).help((!about.is_empty()).then(|| text::fit(about, 60).into()))
}

/// Asks the coordinator of the line that is being typed, if one runs.
fn ask<T>(grammar: Grammar, question: impl AsyncFnOnce(Client, Global) -> Result<Vec<T>, Error>) -> Vec<T> {
    let answer = async {
        let typed = env::args_os().skip_while(|word| word != "--").skip(1);
        let matches = grammar().ignore_errors(true).try_get_matches_from(typed).ok()?;
        let global = Global::from_arg_matches(&matches).ok()?;
        // A key press is not worth a login on another machine.
        let [Machine::Here(state)] = &global.machines().ok()?[..] else { return None };
        question(Client::find(state).await.ok()??, global).await.ok()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
    let limited = async { tokio::time::timeout(TIMEOUT, answer).await.ok()? };
    runtime.and_then(|runtime| runtime.block_on(limited)).unwrap_or_default()
}
