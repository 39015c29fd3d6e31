//! The keeper's own machine over a journal in memory, for tests of a host in virtual time.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;

use crate::machine::{Command, Machine};
use crate::{Effect, Entry, Exit, Record};

/// A keeper whose caller plays both its host and its agent. That agent obeys a stop only by exiting.
pub struct Simulated {
    machine: Machine,
    /// Never advanced: no stop runs out.
    clock: Instant,
    journal: VecDeque<Record>,
    head: u64,
    stdin_closed: bool,
    has_quit: bool,
    /// The time of the next records.
    pub time_ms: u64,
}

impl Default for Simulated {
    fn default() -> Self {
        let (machine, journal) = (Machine::new(u64::MAX), VecDeque::new());
        Self { machine, clock: Instant::now(), journal, head: 0, stdin_closed: false, has_quit: false, time_ms: 0 }
    }
}

impl Simulated {
    /// Takes an effect from the host.
    pub fn apply(&mut self, effect: Effect) {
        self.machine.handle_effect(effect, self.clock);
        self.obey();
    }

    /// Deletes the records up to `seq`.
    pub fn ack(&mut self, seq: u64) {
        self.journal.retain(|record| record.seq > seq);
    }

    /// Loses that many of the last records, as a power cut may.
    pub fn lose_newest(&mut self, count: usize) {
        self.journal.truncate(self.journal.len().saturating_sub(count));
    }

    /// What is left of the journal after `seq`.
    pub fn after(&self, seq: u64) -> impl Iterator<Item = &Record> {
        self.journal.iter().filter(move |record| record.seq > seq)
    }

    /// The newest record, and the highest effect that was accepted.
    pub fn welcome(&self) -> (u64, u64) {
        (self.head, self.machine.accepted())
    }

    /// Whether it has been shut down.
    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// The launch whose agent runs.
    pub fn launch(&self) -> Option<u64> {
        self.machine.launch()
    }

    /// The agent reads at most `limit` bytes. `None` is the end of its stdin.
    pub fn read(&mut self, limit: usize) -> Option<Bytes> {
        let Some(write) = self.machine.next_write() else { return (!self.stdin_closed).then(Bytes::new) };
        let bytes = write.bytes.slice(..limit.min(write.bytes.len()));
        if let (Some(number), Some(launch)) = (write.unannounced, self.launch()) {
            self.record(launch, Entry::Applied { number });
        }
        self.machine.handle_written(bytes.len());
        self.obey();
        Some(bytes)
    }

    /// The agent writes.
    pub fn write(&mut self, bytes: Bytes) {
        if let Some(launch) = self.launch() {
            self.record(launch, Entry::Stdout(bytes));
        }
    }

    /// The agent ends.
    pub fn exit(&mut self, exit: Exit) {
        self.machine.handle_reaped(Some(exit), self.clock);
        self.obey();
    }

    fn obey(&mut self) {
        while let Some(command) = self.machine.poll_command() {
            match command {
                Command::Record(launch, entry) => self.record(launch, entry),
                Command::Spawn(_) => {
                    self.stdin_closed = false;
                    self.machine.handle_spawned(Ok(2));
                }
                Command::Signal(_) => {}
                Command::CloseStdin => self.stdin_closed = true,
                Command::Survey(_) => self.machine.handle_survey(false, self.clock),
                Command::Drain => self.machine.handle_drained(),
                Command::Quit => self.has_quit = true,
            }
        }
    }

    fn record(&mut self, launch: u64, entry: Entry) {
        self.head += 1;
        self.journal.push_back(Record { seq: self.head, time_ms: self.time_ms, launch, entry });
    }
}
