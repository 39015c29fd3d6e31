//! The harness of supermux's end-to-end tests: real processes in a throwaway [`Sandbox`].
//!
//! ```no_run
//! use supermux_tests::{Sandbox, TestAgent};
//!
//! let agent = TestAgent::FakeClaude;
//! let sandbox = Sandbox::for_agent(agent);
//! let gate = sandbox.gate("halfway");
//! let prompt = format!("[[drip 1 0]] {gate} [[drip 1 0]]");
//! let run = sandbox.supermux(["run"]).args(agent.run_args()).args([prompt]).spawn();
//! sandbox.wait_for_agent_event("gate");
//! gate.open();
//! assert_eq!(run.wait().success().stdout.trim(), "w0 w1");
//! ```
//!
//! Everything here panics where it fails, with a message that says what was being waited for.

mod agent;
mod berth;
mod binaries;
pub mod conformance;
mod context;
mod invocation;
mod markdown;
mod offline;
pub mod picture;
mod process;
mod remote;
pub mod repository;
mod sandbox;
mod sdk;
mod search;
mod secrets;
pub mod team;
mod terminal;
mod wait;

pub use agent::TestAgent;
pub use binaries::{binary, example};
pub use context::{answer, answering_tool, call, events_of, external_server};
pub use invocation::{Finished, Invocation, Running};
pub use markdown::{blocks, only_block};
pub use process::{Process, Signal, alive, kill, signal, try_signal};
pub use sandbox::{Gate, Sandbox};
pub use sdk::Sdk;
pub use search::files_holding;
pub use secrets::capture_logs;
pub use terminal::Terminal;
pub use wait::{PATIENCE, eventually, wait_for, wait_until};
