//! The keeper as a program of its own, for hosts that would rather not start copies of themselves.

use std::process::ExitCode;

fn main() -> ExitCode {
    supermux_keeper::dispatch();
    eprintln!("supermux-keeper holds one agent for a supermux host, which starts it when needed.");
    ExitCode::from(2)
}
