//! The bridge as a program of its own, for hosts that would rather not start copies of themselves.

use std::process::ExitCode;

fn main() -> ExitCode {
    supermux_bridge::dispatch();
    eprintln!("supermux-bridge connects an agent to the tools of a supermux host, which sets it up when needed.");
    ExitCode::from(2)
}
