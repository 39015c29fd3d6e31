//! What a keeper decides, without any I/O.
//!
//! Events go in through `handle_*`, with the time as an argument. [`Command`]s come out of
//! [`Machine::poll_command`], and are all carried out before the next event.

mod stderr;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};

use crate::family::{KILL_PATIENCE, SURVEY_INTERVAL};
use crate::journal::Volume;
use crate::{Action, Effect, Entry, Exit, Process, Signal};
use stderr::Overflow;

/// The step of a stop that no host asked for.
pub(crate) const DEFAULT_STEP: Duration = Duration::from_secs(2);
/// Unacked stderr beyond this is cut.
const STDERR_MAX_BYTES: u64 = 1 << 20;

pub(crate) struct Machine {
    journal_max_bytes: u64,
    accepted: Option<u64>,
    newest_launch: Option<u64>,
    running: Option<Running>,
    /// Launches behind `running`. All but the last are cancelled.
    waiting: VecDeque<Waiting>,
    quitting: bool,
    commands: VecDeque<Command>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Command {
    /// Journal this entry for this launch.
    Record(u64, Entry),
    /// Start the agent, and answer with `handle_spawned`.
    Spawn(Process),
    /// Signal the agent alone.
    Signal(Signal),
    CloseStdin,
    /// Find the agent and its descendants, send them the signal, and answer with `handle_survey`.
    Survey(Option<Signal>),
    /// Read what the pipes still hold, whatever the limits, and answer with `handle_drained`.
    Drain,
    Quit,
}

/// What is left of a write.
pub(crate) struct Write {
    /// Its effect's number, until the first byte is out.
    pub(crate) unannounced: Option<u64>,
    pub(crate) bytes: Bytes,
}

struct Waiting {
    launch: u64,
    number: u64,
    /// `None` once cancelled.
    process: Option<Process>,
    writes: VecDeque<Write>,
}

struct Running {
    launch: u64,
    writes: VecDeque<Write>,
    stdin_open: bool,
    stage: Stage,
    step: Duration,
    exit: Option<Exit>,
    next_survey: Option<Instant>,
    overflow: Overflow,
}

/// How far the end of a launch has come. The instant is when the stage runs out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Working,
    Closing(Instant),
    Terminating(Instant),
    Killing(Instant),
}

impl Machine {
    pub(crate) fn new(journal_max_bytes: u64) -> Self {
        Self {
            journal_max_bytes,
            accepted: None,
            newest_launch: None,
            running: None,
            waiting: VecDeque::new(),
            quitting: false,
            commands: VecDeque::new(),
        }
    }

    pub(crate) fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// When to call `handle_timeout`. There is no such time unless a launch is ending.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let running = self.running.as_ref()?;
        let stage_end = match running.stage {
            Stage::Closing(end) | Stage::Terminating(end) => Some(end),
            Stage::Working | Stage::Killing(_) => None,
        };
        stage_end.into_iter().chain(running.next_survey).min()
    }

    pub(crate) fn accepted(&self) -> u64 {
        self.accepted.unwrap_or(0)
    }

    /// The launch that output and writes belong to.
    pub(crate) fn launch(&self) -> Option<u64> {
        Some(self.running.as_ref()?.launch)
    }

    pub(crate) fn next_write(&self) -> Option<&Write> {
        self.running.as_ref()?.writes.front()
    }

    pub(crate) fn wants_stdout(&self, unacked: Volume) -> bool {
        unacked.stdout < self.journal_max_bytes
    }

    pub(crate) fn handle_effect(&mut self, effect: Effect, now: Instant) {
        let Effect { number, launch, action } = effect;
        if Some(number) <= self.accepted {
            return;
        }
        self.accepted = Some(number);
        match action {
            Action::ShutDown { step } => {
                self.record(Entry::Applied { number });
                self.handle_shut_down(step, now);
            }
            Action::Start(process) if Some(launch) > self.newest_launch && !self.quitting => {
                self.newest_launch = Some(launch);
                self.cancel_waiting();
                let (process, writes) = (Some(process), VecDeque::new());
                self.waiting.push_back(Waiting { launch, number, process, writes });
                if self.running.as_ref().is_some_and(|running| running.stage == Stage::Working) {
                    self.stop(DEFAULT_STEP, now);
                }
                self.advance();
            }
            Action::Start(_) => {}
            _ if Some(launch) != self.newest_launch => {}
            Action::Write(bytes) => self.queue(Write { unannounced: Some(number), bytes }),
            Action::Signal(_) | Action::Stop { .. } if !self.waiting.is_empty() => {
                self.cancel_waiting();
            }
            Action::Signal(signal) => {
                if self.running.as_ref().is_some_and(|running| running.exit.is_none()) {
                    self.record(Entry::Applied { number });
                    self.commands.push_back(Command::Signal(signal));
                }
            }
            Action::Stop { step } => {
                self.record(Entry::Applied { number });
                self.stop(step, now);
            }
        }
    }

    pub(crate) fn handle_shut_down(&mut self, step: Duration, now: Instant) {
        self.quitting = true;
        self.cancel_waiting();
        self.stop(step, now);
        self.advance();
    }

    /// Takes the agent's pid, or the errno that says why there is none.
    pub(crate) fn handle_spawned(&mut self, outcome: Result<u32, i32>) {
        match outcome {
            Ok(pid) => self.record(Entry::Started { pid }),
            Err(errno) => self.finish(Entry::StartFailed { errno }),
        }
    }

    /// The agent took this many bytes of `next_write`.
    pub(crate) fn handle_written(&mut self, count: usize) {
        let Some(running) = &mut self.running else { return };
        if let Some(write) = running.writes.front_mut() {
            write.unannounced = None;
            write.bytes.advance(count);
            if write.bytes.is_empty() {
                running.writes.pop_front();
            }
        }
        if running.writes.is_empty() {
            running.writes.shrink_to(4);
            if running.stage != Stage::Working {
                self.close_stdin();
            }
        }
    }

    pub(crate) fn handle_stdin_broken(&mut self) {
        self.close_stdin();
    }

    /// Takes stderr, or nothing when only the room for it may have changed.
    pub(crate) fn handle_stderr(&mut self, bytes: &[u8], unacked: Volume, disk_has_room: bool) {
        let Some(running) = &mut self.running else { return };
        if !disk_has_room || unacked.stderr >= STDERR_MAX_BYTES {
            return running.overflow.push(bytes);
        }
        self.release_overflow();
        if !bytes.is_empty() {
            self.record(Entry::Stderr(Bytes::copy_from_slice(bytes)));
        }
    }

    /// Children were reaped. `agent` is how the agent ended, if it was among them.
    pub(crate) fn handle_reaped(&mut self, agent: Option<Exit>, now: Instant) {
        let Some(running) = &mut self.running else { return };
        running.exit = running.exit.or(agent);
        match (running.exit, running.stage) {
            (None, _) => {}
            (Some(_), Stage::Working | Stage::Closing(_)) => self.escalate(now),
            (Some(_), _) => self.survey(),
        }
    }

    pub(crate) fn handle_survey(&mut self, any_left: bool, now: Instant) {
        let Some(running) = &mut self.running else { return };
        // A descendant that is stuck in the kernel must not hide the agent's exit for ever.
        let given_up = matches!(running.stage, Stage::Killing(end) if now >= end);
        if running.exit.is_some() && (!any_left || given_up) {
            self.commands.push_back(Command::Drain);
        } else if running.exit.is_some() || matches!(running.stage, Stage::Killing(_)) {
            running.next_survey = Some(now + SURVEY_INTERVAL);
        }
    }

    pub(crate) fn handle_drained(&mut self) {
        if let Some(exit) = self.running.as_ref().and_then(|running| running.exit) {
            self.release_overflow();
            self.finish(Entry::Exited(exit));
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        let Some(running) = &self.running else { return };
        match running.stage {
            Stage::Closing(end) | Stage::Terminating(end) if now >= end => self.escalate(now),
            _ if running.next_survey.is_some_and(|due| now >= due) => self.survey(),
            _ => {}
        }
    }

    fn queue(&mut self, write: Write) {
        if let Some(waiting) = self.waiting.back_mut() {
            waiting.writes.push_back(write);
        } else if let Some(running) = &mut self.running
            && running.stdin_open
            && running.stage == Stage::Working
        {
            running.writes.push_back(write);
        }
    }

    fn cancel_waiting(&mut self) {
        if let Some(waiting) = self.waiting.back_mut() {
            waiting.process = None;
        }
    }

    /// Begins a stop. A second one can hurry the first, and never holds it up.
    fn stop(&mut self, step: Duration, now: Instant) {
        let Some(running) = &mut self.running else { return };
        match &mut running.stage {
            Stage::Working => (running.stage, running.step) = (Stage::Closing(now + step), step),
            Stage::Closing(end) | Stage::Terminating(end) => {
                *end = (*end).min(now + step);
                running.step = running.step.min(step);
            }
            Stage::Killing(_) => {}
        }
        if running.writes.is_empty() {
            self.close_stdin();
        }
    }

    fn escalate(&mut self, now: Instant) {
        self.close_stdin();
        let Some(running) = &mut self.running else { return };
        let signal;
        (running.stage, signal) = match running.stage {
            Stage::Working | Stage::Closing(_) => (Stage::Terminating(now + running.step), Signal::Terminate),
            _ => (Stage::Killing(now + KILL_PATIENCE), Signal::Kill),
        };
        self.commands.push_back(Command::Survey(Some(signal)));
    }

    /// SIGKILL is repeated, because a process may fork between being found and being killed.
    fn survey(&mut self) {
        let Some(running) = &self.running else { return };
        let signal = matches!(running.stage, Stage::Killing(_)).then_some(Signal::Kill);
        self.commands.push_back(Command::Survey(signal));
    }

    fn close_stdin(&mut self) {
        if let Some(running) = &mut self.running
            && running.stdin_open
        {
            running.stdin_open = false;
            running.writes = VecDeque::new();
            self.commands.push_back(Command::CloseStdin);
        }
    }

    fn release_overflow(&mut self) {
        let Some(running) = &mut self.running else { return };
        for entry in running.overflow.take() {
            self.record(entry);
        }
    }

    fn finish(&mut self, last: Entry) {
        self.record(last);
        self.running = None;
        self.advance();
    }

    /// When nothing runs, starts the next launch or quits.
    fn advance(&mut self) {
        if self.running.is_some() {
            return;
        }
        while let Some(Waiting { launch, number, process, writes }) = self.waiting.pop_front() {
            self.commands.push_back(Command::Record(launch, Entry::Applied { number }));
            let Some(process) = process else {
                let cancelled = Entry::StartFailed { errno: libc::ECANCELED };
                self.commands.push_back(Command::Record(launch, cancelled));
                continue;
            };
            self.running = Some(Running {
                launch,
                writes,
                stdin_open: true,
                stage: Stage::Working,
                step: DEFAULT_STEP,
                exit: None,
                next_survey: None,
                overflow: Overflow::default(),
            });
            return self.commands.push_back(Command::Spawn(process));
        }
        if self.quitting {
            self.commands.push_back(Command::Quit);
        }
    }

    /// A launch that has ended gets no more records.
    fn record(&mut self, entry: Entry) {
        if let Some(launch) = self.launch() {
            self.commands.push_back(Command::Record(launch, entry));
        }
    }
}
