//! Timeouts and deadlines. They follow from the state, so nothing of them is stored.
//!
//! A timeout runs on the monotonic clock, and starts anew after a restart of the host. A task's deadline and a
//! token's renewal are points in time, and follow the wall clock.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use super::{
    Machine,
    recovery::Wake,
    state::{State, Stop},
};
use crate::{
    driver::{Input, Operation, OperationId},
    error::{Error, ErrorCode},
    event::Body,
    id::{RequestId, TaskId, TurnId},
    model::{millis, now_ms},
};

/// While a point in time is awaited, the wall clock is read this often, because it can be set.
const WALL_CLOCK_CHECK: Duration = Duration::from_secs(10);
const LOAN_CHECK: Duration = Duration::from_secs(1);
/// The idle stop looks again after this long at the least, while a command still runs.
const MIN_IDLE: Duration = Duration::from_millis(100);
/// Signing in waits for a person.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// An agent begins the turn that it has announced within a second.
const FOLLOW_UP_TIMEOUT: Duration = Duration::from_secs(30);

/// The message of the error with which a deadline cancels a task.
pub(crate) const DEADLINE_PASSED: &str = "the task's deadline passed";

/// The time on both clocks.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub(crate) unix_ms: u64,
    pub(crate) instant: Instant,
}

impl Now {
    pub(crate) fn read() -> Self {
        Self { unix_ms: now_ms(), instant: Instant::now() }
    }
}

pub(super) type Timers = BTreeMap<Timer, Due>;

#[derive(Clone, Copy)]
pub(super) enum Due {
    After(Duration, Instant),
    AtUnixMs(u64),
}

impl Due {
    fn left(self, now: Now) -> Duration {
        match self {
            Self::After(delay, since) => delay.saturating_sub(now.instant - since),
            Self::AtUnixMs(time) => Duration::from_millis(time.saturating_sub(now.unix_ms)).min(WALL_CLOCK_CHECK),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Setup(u64),
    Stop(TurnId),
    Tick,
    /// With the task's responses so far, so that each turn starts it anew.
    FollowUp(u32),
    Renewal(u64),
    Operation(OperationId),
    Answer(RequestId),
    Deadline(TaskId),
    /// With the number of tasks so far, so that each one starts it anew.
    Idle(u64),
    /// With the newest event, so that each one starts it anew.
    Silence(u64),
    /// A parked task's wait ends with the first of these two.
    ParkedUntil,
    Backoff,
    Stagger,
    Loan,
}

impl Machine {
    /// How long until [`Machine::advance`] is next due.
    pub(crate) fn next_wake(&self, now: Now) -> Option<Duration> {
        self.timers.values().map(|due| due.left(now)).min()
    }

    /// The first deadline of any task, in Unix milliseconds.
    pub(crate) fn first_deadline(&self) -> Option<u64> {
        self.tasks.iter().filter_map(|task| task.deadline_at).min()
    }

    /// Apart from the one that watches a loan, which runs for a closed session too.
    pub(crate) fn has_timers(&self) -> bool {
        self.timers.keys().any(|timer| *timer != Timer::Loan)
    }

    /// Starts the timers that the state calls for, keeps those that run, and drops the rest.
    pub(super) fn arm_timers(&mut self, now: Now) {
        let kept = |(timer, due)| {
            let running = self.timers.get(&timer).copied();
            (timer, running.unwrap_or(due))
        };
        self.timers = self.wanted_timers(now).into_iter().map(kept).collect();
    }

    fn wanted_timers(&self, now: Now) -> Vec<(Timer, Due)> {
        let after = |delay| Due::After(delay, now.instant);
        let (State { process, work, operations, requests, queue, account, .. }, limits) = (&self.state, &self.limits);
        let mut wanted = Vec::new();
        if process.is_starting() {
            wanted.push((Timer::Setup(process.number()), after(self.binding.agent.description.setup_timeout)));
        }
        if let Some(turn) = work.turn().filter(|turn| matches!(turn.stop(), Some(Stop::Asked | Stop::Forced))) {
            wanted.push((Timer::Stop(turn.id.clone()), after(limits.interrupt_timeout)));
        }
        if let Some(task) = self.current_task().filter(|_| self.awaits_follow_up()) {
            wanted.push((Timer::FollowUp(task.responses), after(FOLLOW_UP_TIMEOUT)));
        }
        let driver = process.launched().filter(|_| process.is_listening()).and_then(|agent| agent.driver.as_ref());
        if let Some(interval) = driver.and_then(|driver| driver.tick_interval()) {
            // A driver whose interval is zero must not hold the loop.
            wanted.push((Timer::Tick, after(interval.max(Duration::from_millis(1)))));
        }
        if let Some(time) = account.renew_at().filter(|_| process.is_ready()) {
            wanted.push((Timer::Renewal(process.number()), Due::AtUnixMs(time)));
        }
        for pending in operations.pending().iter().filter(|pending| pending.sent) {
            let signs_in = matches!(pending.operation, Operation::Authenticate { .. });
            let timeout = if signs_in { SIGN_IN_TIMEOUT } else { limits.request_timeout };
            wanted.push((Timer::Operation(pending.id), after(timeout)));
        }
        if let Some(timeout) = limits.answer_deadline {
            wanted.extend(requests.pending().iter().map(|it| (Timer::Answer(it.request.id.clone()), after(timeout))));
        }
        if let Some(idle) = limits.idle_stop.filter(|_| self.is_dispensable() && !process.is(|agent| agent.idle)) {
            wanted.push((Timer::Idle(queue.admitted()), after(idle.max(MIN_IDLE))));
        }
        let is_at_work = work.open_turn().is_some_and(|turn| turn.task.is_some() && turn.is_running());
        if is_at_work && requests.pending().is_empty() && self.state.stalled_seq != self.log.seq() {
            wanted.extend(limits.stalled_after.map(|silence| (Timer::Silence(self.log.seq()), after(silence))));
        }
        if self.is_lent() {
            wanted.push((Timer::Loan, after(LOAN_CHECK)));
        }
        match (self.parked(), self.wake) {
            (Some(parked), Wake::Asleep) => {
                wanted.push((Timer::ParkedUntil, Due::AtUnixMs(parked.wake_at)));
                wanted.extend(parked.backoff_ms.map(|backoff| (Timer::Backoff, after(Duration::from_millis(backoff)))));
            }
            (Some(_), Wake::Staggered(delay)) => wanted.push((Timer::Stagger, after(delay))),
            _ => {}
        }
        let is_sure_to_end = match work.waiting() {
            Some(_) => work.is_task_ending(),
            None => work.decided_end().is_some() || work.stop() == Some(Stop::Forced),
        };
        let ending = work.current_task().filter(|_| is_sure_to_end);
        for task in self.tasks.iter().filter(|task| ending != Some(&task.task_id)) {
            wanted.extend(task.deadline_at.map(|time| (Timer::Deadline(task.task_id.clone()), Due::AtUnixMs(time))));
        }
        wanted
    }

    pub(super) fn fire_timers(&mut self, now: Now) {
        loop {
            // First drop the timers whose cause has gone, also through the one that fired last.
            self.arm_timers(now);
            let Some((timer, _)) = self.timers.extract_if(.., |_, due| due.left(now).is_zero()).next() else { return };
            self.fire(timer);
            self.settle();
        }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Setup(_) => {
                let timeout = self.binding.agent.description.setup_timeout;
                let doing = if self.state.process.is(|agent| agent.resumes.is_some()) {
                    "loading its conversation"
                } else {
                    "starting"
                };
                let message = format!("the agent did not finish {doing} in {timeout:?} (setup_timeout)");
                self.fail(Error::new(ErrorCode::SetupTimeout, message));
            }
            Timer::Stop(_) => self.stop_timed_out(),
            Timer::Renewal(_) => self.renew_token(),
            Timer::Tick => self.drive(Input::Tick),
            Timer::Operation(id) => {
                let error = Error::new(ErrorCode::RequestTimeout, "the agent did not answer in time (request_timeout)");
                self.fail_operations(&error, |pending| pending.id == id);
            }
            Timer::Answer(id) => self.expire(&id),
            Timer::Deadline(id) => self.cancel(&id, DEADLINE_PASSED),
            Timer::ParkedUntil | Timer::Backoff => self.wake = Wake::Due,
            Timer::Loan => self.checks_loan = true,
            Timer::Stagger => self.wake = Wake::Now,
            Timer::Silence(_) => {
                self.emit(None, &Body::MessageStalled { silent_ms: self.limits.stalled_after.map_or(0, millis) });
                (self.state.stalled_seq, self.next.revised) = (self.log.seq(), true);
            }
            Timer::FollowUp(_) => self.give_up_follow_up(),
            Timer::Idle(_) => self.state.process.update(|agent| agent.idle = true),
        }
    }
}
