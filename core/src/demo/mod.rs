//! Two agents that need no model and no account, and touch no file.
//!
//! Each is the host's own program under a hidden subcommand, and speaks ACP from behind a real keeper. The demo
//! agent lets people try supermux. The scripted agent does what a test tells it to; `docs/testing.md` has its script.

mod host;
mod script;
mod servers;
mod tour;

use crate::{
    driver::Agent,
    drivers::Acp,
    error::{Error, ErrorCode, Result},
};

const DEMO: &str = "__demo-agent";
const SCRIPTED: &str = "__scripted-agent";

/// The agent `demo`. It greets, counts slowly, or asks for a permission.
pub fn agent() -> Result<Agent> {
    in_own_program("demo", [DEMO])
}

/// A scripted agent of that name. It plays the script of the first rule whose text is in the prompt, or else the
/// `[[directives]]` of the prompt itself.
pub fn scripted<'a>(name: &str, rules: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Agent> {
    in_own_program(name, [SCRIPTED].into_iter().chain(rules.into_iter().flat_map(<[_; 2]>::from)))
}

fn in_own_program<'a>(name: &str, arguments: impl IntoIterator<Item = &'a str>) -> Result<Agent> {
    // On Linux this path holds even after the program's file was replaced.
    let program = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let program = program.map_err(|error| Error::new(ErrorCode::StartupFailed, format!("this program: {error}")))?;
    let command = [program.to_string_lossy().into_owned()].into_iter().chain(arguments.into_iter().map(str::to_owned));
    let agent = Agent::new(name, Acp::default().with_asks_before_writing(true)).command(command);
    Ok(Agent { touches_no_file: true, ..agent })
}

/// Runs one of them and exits, if this program was started as one.
pub(crate) fn dispatch() {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    match arguments.next().as_deref() {
        Some(DEMO) => host::run(tour::play),
        Some(SCRIPTED) => {
            let rules: Vec<_> = arguments.collect();
            host::run(|host, prompt| script::play(host, &rules, prompt))
        }
        _ => {}
    }
}
