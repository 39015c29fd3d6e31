//! `supermux doctor`: checks the installation and prints its findings.
//!
//! It starts no coordinator. It runs the agents' CLIs itself, so it catches signals in order to end them.

use std::time::Duration;

use supermux_core::diagnosis::{self, Finding, Level};

use super::shared::{help, values::time};
use crate::{
    client::global::Global,
    failure::{Exit, Failure, Result},
    terminal::{
        interrupt,
        output::Output,
        style,
        waiting::{self, Waiting},
    },
};

/// Check the agents' CLIs, the config file and the state directory, and say what to do
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux doctor --json"]))]
pub(super) struct Args {
    /// How long an agent's CLI may take to print its version
    #[arg(long, value_name = "TIME", default_value = "20", value_parser = time)]
    timeout: Duration,
}

pub(super) fn run(global: &Global, args: &Args) -> Exit {
    let mut output = Output::new(global.wants_json());
    waiting::watch(global.wants_json());
    let outcome = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(examine(global, args, &mut output)),
        Err(error) => Err(Failure::io("start", &error)),
    };
    waiting::end();
    output.conclude(outcome)
}

async fn examine(global: &Global, args: &Args, output: &mut Output) -> Result {
    let (state, agents, signalled) = (global.state_dir()?, crate::agents::all()?, interrupt::any_signal()?);
    let waiting = Waiting::on("the agents' CLIs to print their versions");
    let findings = tokio::select! {
        findings = diagnosis::examine(&state, &agents, args.timeout) => findings,
        () = signalled => return Ok(Exit::CtrlC),
    };
    drop(waiting);
    findings.iter().try_for_each(|finding| show(output, finding))?;
    Ok(if findings.iter().any(|finding| finding.level == Level::Problem) { Exit::Failed } else { Exit::Done })
}

fn show(output: &mut Output, finding: &Finding) -> Result<()> {
    if output.is_json() {
        return output.json("finding", finding);
    }
    let (level, style) = match finding.level {
        Level::Ok => ("ok", style::GOOD),
        Level::Note => ("note", style::PLAIN),
        Level::Warning => ("warning", style::NOTICE),
        Level::Problem => ("problem", style::BAD),
    };
    output.line(style, &format!("{level:8} {:12} {}", finding.subject, finding.message))?;
    finding.advice.iter().try_for_each(|advice| output.line(style::QUIET, &format!("{:21} → {advice}", "")))
}
