//! `doctor`. It is no client: it starts no coordinator, and Ctrl-C must end the CLIs that it asks.

use supermux_core::diagnosis::{self, Finding, Level};

use crate::{
    args::{Doctor, Global},
    demo,
    failure::{Exit, Failure, Result},
    interrupt,
    output::Output,
    style,
    waiting::{self, Waiting},
};

pub(crate) fn run(global: &Global, args: &Doctor) -> Exit {
    let mut output = Output::new(global.wants_json());
    waiting::watch(global.wants_json());
    let outcome = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(examine(global, args, &mut output)),
        Err(error) => Err(Failure::io("start", &error)),
    };
    waiting::end();
    output.conclude(outcome)
}

async fn examine(global: &Global, args: &Doctor, output: &mut Output) -> Result {
    let (state, agents, signalled) = (global.state_dir()?, demo::with_built_in()?, interrupt::any_signal()?);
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
