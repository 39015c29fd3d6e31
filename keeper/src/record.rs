//! What a keeper tells its host.

use bytes::Bytes;

/// One thing that happened, as the journal holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Counts this keeper's records from 1, without gaps.
    pub seq: u64,
    /// When it was journaled, in milliseconds since the Unix epoch.
    pub time_ms: u64,
    /// The launch that it belongs to. All records of one launch come before those of the next.
    pub launch: u64,
    /// What happened.
    pub entry: Entry,
}

/// The content of a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// An effect was carried out. An ignored effect has no such record.
    ///
    /// For a write it is journaled just before the first byte goes to the agent, and a write that
    /// never got a byte out has none. A signal or stop overtakes writes that are waiting, so one
    /// number says nothing about lower ones.
    Applied {
        /// The effect's number.
        number: u64,
    },
    /// The agent runs.
    Started {
        /// Its process id.
        pid: u32,
    },
    /// The agent could not be started. The last record of its launch.
    StartFailed {
        /// The system's reason. `ENOENT` may mean the program or the working directory.
        errno: i32,
    },
    /// Bytes from the agent's stdout, cut anywhere.
    Stdout(Bytes),
    /// Bytes from the agent's stderr, cut anywhere.
    Stderr(Bytes),
    /// Stderr was left out here, so that it would not stall the agent. Its end follows.
    StderrCut {
        /// How much is missing.
        bytes: u64,
    },
    /// The agent and its descendants are gone. The last record of its launch.
    Exited(Exit),
}

/// How an agent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
}

/// How far a host has read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The keeper whose journal was read.
    pub instance: u64,
    /// The last record that need not be sent again.
    pub seq: u64,
}

impl Position {
    /// What a host at `position` has read of the journal of `instance`.
    pub(crate) fn seq_in(position: Option<Self>, instance: u64) -> u64 {
        position.filter(|position| position.instance == instance).map_or(0, |position| position.seq)
    }
}
