//! What a host asks of a keeper.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;

/// An action that happens at most once, however often it is sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    /// Grows with each effect, and may skip values. One that does not grow is ignored.
    pub number: u64,
    /// The run of the agent that this is for. Each [`Action::Start`] names a higher one, and an
    /// effect for any but the newest is ignored.
    pub launch: u64,
    /// What to do.
    pub action: Action,
}

/// What an [`Effect`] does.
#[derive(Clone, PartialEq, Eq)]
pub enum Action {
    /// Starts the agent. An earlier launch is stopped first, and writes for this one wait. If this
    /// one is itself stopped, signalled or superseded meanwhile, it fails with `ECANCELED`.
    Start(Process),
    /// Writes to the agent's stdin.
    Write(Bytes),
    /// Signals the agent, and not its descendants.
    Signal(Signal),
    /// Ends the agent and every descendant. It has one step to take its queued writes and to exit
    /// at the end of stdin, and one more between SIGTERM and SIGKILL. The keeper lives on.
    Stop {
        /// How long each step lasts.
        step: Duration,
    },
    /// Stops whichever launch runs, if any, and then ends the keeper, with or without a host.
    ShutDown {
        /// How long each step lasts.
        step: Duration,
    },
}

impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(process) => write!(f, "Start({process:?})"),
            Self::Write(bytes) => write!(f, "Write({} bytes)", bytes.len()),
            Self::Signal(signal) => write!(f, "Signal({signal:?})"),
            Self::Stop { step } => write!(f, "Stop {{ step: {step:?} }}"),
            Self::ShutDown { step } => write!(f, "ShutDown {{ step: {step:?} }}"),
        }
    }
}

/// How to run the agent.
#[derive(Clone, PartialEq, Eq)]
pub struct Process {
    /// A path, or a name to look up on the `PATH` that the agent gets.
    pub program: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its working directory. A relative one is taken from `/`, where the keeper runs.
    pub cwd: PathBuf,
    /// Variables to set over the environment that the keeper holds.
    pub set: Vec<(OsString, OsString)>,
    /// Variables to remove after that.
    pub unset: Vec<OsString>,
}

impl Process {
    /// A program with no arguments, in the environment that the keeper holds.
    pub fn new(program: impl Into<OsString>, cwd: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), args: Vec::new(), cwd: cwd.into(), set: Vec::new(), unset: Vec::new() }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.set.iter().map(|(name, _secret)| name).collect();
        f.debug_struct("Process")
            .field("program", &self.program)
            .field("args", &self.args)
            .field("cwd", &self.cwd)
            .field("set", &names)
            .field("unset", &self.unset)
            .finish()
    }
}

/// A signal that a host can send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGINT.
    Interrupt,
    /// SIGTERM.
    Terminate,
    /// SIGKILL.
    Kill,
}

impl Signal {
    pub(crate) fn native(self) -> rustix::process::Signal {
        match self {
            Self::Interrupt => rustix::process::Signal::INT,
            Self::Terminate => rustix::process::Signal::TERM,
            Self::Kill => rustix::process::Signal::KILL,
        }
    }
}
