//! End-to-end tests that need only Rust: real processes and sockets, fake agents.

mod api;
mod cli;
mod agents_page;
mod conformance;
mod fakes;
mod harness;
