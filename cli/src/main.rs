//! The `supermux` command. It parses arguments, calls the coordinator through `supermux_core::Client`, and prints.
//!
//! Start reading at `commands`. Each module uses only those below it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `commands` | One file for each command: its arguments, help, handler and rendering |
//! | `tui`, `acp` | The full-screen views; the ACP server for editors |
//! | `agents`, `log` | The command's agents; the coordinator's log file |
//! | `client` | Connecting to the coordinator, and finding sessions there |
//! | `terminal` | Printing, asking, the progress line and Ctrl-C |
//! | `failure`, `platform` | Errors and exit codes; system calls |

mod acp;
mod agents;
mod client;
mod commands;
mod failure;
mod log;
mod platform;
mod terminal;
mod tui;

fn main() {
    // The keeper, the MCP bridge and the demo agent are this same program. In those processes the call does not return.
    supermux_core::dispatch();
    commands::run().now()
}
