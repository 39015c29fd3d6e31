//! The `supermux` command.

fn main() {}
