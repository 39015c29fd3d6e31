//! `--host`, through a stand-in for ssh. The real one has its tests beside the real agents'.

mod crossing;
mod failures;
mod line;
mod proxy;
mod screens;

use supermux_tests::{Invocation, Sandbox};

use super::AGENT;

/// A caller, and the machine that it calls `box`.
pub(super) struct Pair {
    pub(super) near: Sandbox,
    pub(super) far: Sandbox,
}

impl Pair {
    pub(super) fn new() -> Self {
        Self::with(Sandbox::new())
    }

    fn with(far: Sandbox) -> Self {
        let mut near = Sandbox::new();
        near.reach("box", &far);
        Self { near, far }
    }

    pub(super) fn remote(&self, args: &[&str]) -> Invocation {
        self.near.supermux(["--host", "box"]).args(args)
    }

    /// Runs the session `s1` there.
    fn start(&self, args: &[&str]) -> Invocation {
        self.remote(&["run", "--id", "s1", "--cwd"]).args([self.far.work()]).args(AGENT.run_args()).args(args)
    }
}
