//! End-to-end tests that need only Rust: real processes and sockets, fake agents.

mod agents_page;
mod api;
mod cli;
mod conformance;
mod context;
mod fakes;
mod faults;
mod harness;
mod manual;
mod scripts;
mod sdk;
mod teams;
mod unattended;
mod worktrees;
