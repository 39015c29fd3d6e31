use super::Command::{CloseStdin, Drain, Quit, Record, Spawn, Survey};
use super::*;

const STEP: Duration = Duration::from_secs(1);
const STOP: Action = Action::Stop { step: STEP };
const EXITED: Entry = Entry::Exited(Exit::Code(0));

/// A machine in virtual time.
struct Sim {
    machine: Machine,
    now: Instant,
}

impl Sim {
    fn new() -> Self {
        Self { machine: Machine::new(100), now: Instant::now() }
    }

    /// With launch 1 running, started by effect 1.
    fn running() -> Self {
        let mut sim = Self::new();
        sim.effect(1, 1, start(), [applied(1, 1), spawn()]);
        sim.machine.handle_spawned(Ok(42));
        sim.expect([Record(1, Entry::Started { pid: 42 })]);
        sim
    }

    #[track_caller]
    fn expect<const N: usize>(&mut self, commands: [Command; N]) {
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| self.machine.poll_command())), commands);
    }

    #[track_caller]
    fn effect<const N: usize>(&mut self, number: u64, launch: u64, action: Action, then: [Command; N]) {
        self.machine.handle_effect(Effect { number, launch, action }, self.now);
        self.expect(then);
    }

    /// Checks that the next deadline is `wait` away, and goes there.
    #[track_caller]
    fn after<const N: usize>(&mut self, wait: Duration, then: [Command; N]) {
        self.now += wait;
        assert_eq!(self.machine.deadline(), Some(self.now));
        self.machine.handle_timeout(self.now);
        self.expect(then);
    }

    #[track_caller]
    fn surveyed<const N: usize>(&mut self, any_left: bool, then: [Command; N]) {
        self.machine.handle_survey(any_left, self.now);
        self.expect(then);
    }

    /// The agent exits and leaves nothing behind.
    #[track_caller]
    fn exit<const N: usize>(&mut self, then: [Command; N]) {
        self.machine.handle_reaped(Some(Exit::Code(0)), self.now);
        assert!(matches!(self.machine.commands.drain(..).next_back(), Some(Survey(_))));
        self.surveyed(false, [Drain]);
        self.machine.handle_drained();
        self.expect(then);
    }

    fn next_write(&self) -> Option<(Option<u64>, &[u8])> {
        self.machine.next_write().map(|write| (write.unannounced, &write.bytes[..]))
    }
}

fn start() -> Action {
    Action::Start(Process::new("agent", "/"))
}

fn spawn() -> Command {
    Spawn(Process::new("agent", "/"))
}

fn write(text: &'static str) -> Action {
    Action::Write(text.into())
}

fn applied(launch: u64, number: u64) -> Command {
    Record(launch, Entry::Applied { number })
}

fn cancelled(launch: u64) -> Command {
    Record(launch, Entry::StartFailed { errno: libc::ECANCELED })
}

#[test]
fn a_fresh_keeper_takes_any_first_number_and_launch() {
    for first in [0, 1, u64::MAX] {
        let mut sim = Sim::new();
        sim.effect(first, first, start(), [applied(first, first), spawn()]);
        sim.effect(first, first, start(), []);
    }
}

#[test]
fn effects_for_another_launch_are_accepted_but_do_nothing() {
    let mut sim = Sim::running();
    sim.effect(2, 0, STOP, []);
    sim.effect(3, 2, write("early"), []);
    sim.effect(4, 1, start(), []);
    sim.effect(4, 1, STOP, []);
    assert_eq!((sim.machine.accepted(), sim.next_write()), (4, None));
    assert_eq!(sim.machine.deadline(), None);
}

#[test]
fn a_write_is_announced_once_and_goes_out_in_order() {
    let mut sim = Sim::running();
    sim.effect(2, 1, write("abc"), []);
    sim.effect(3, 1, write("d"), []);
    assert_eq!(sim.next_write(), Some((Some(2), &b"abc"[..])));
    sim.machine.handle_written(2);
    assert_eq!(sim.next_write(), Some((None, &b"c"[..])));
    sim.machine.handle_written(1);
    assert_eq!(sim.next_write(), Some((Some(3), &b"d"[..])));
    sim.machine.handle_stdin_broken();
    sim.effect(4, 1, write("e"), [CloseStdin]);
    assert_eq!(sim.next_write(), None);
}

#[test]
fn a_stop_closes_stdin_once_the_last_write_is_out() {
    let mut sim = Sim::running();
    sim.effect(2, 1, write("cancel"), []);
    sim.effect(3, 1, STOP, [applied(1, 3)]);
    sim.effect(4, 1, write("late"), []);
    sim.machine.handle_written(6);
    sim.expect([CloseStdin]);
    sim.exit([Record(1, EXITED)]);
    assert_eq!(sim.machine.deadline(), None);
    sim.effect(5, 1, STOP, []);
}

#[test]
fn a_stop_escalates_on_time_past_a_blocked_write() {
    let mut sim = Sim::running();
    sim.effect(2, 1, write("blocked"), []);
    sim.effect(3, 1, STOP, [applied(1, 3)]);
    sim.after(STEP, [CloseStdin, Survey(Some(Signal::Terminate))]);
    sim.surveyed(true, []);
    sim.after(STEP, [Survey(Some(Signal::Kill))]);
    sim.surveyed(true, []);
    sim.after(SURVEY_INTERVAL, [Survey(Some(Signal::Kill))]);
    sim.surveyed(false, []);
    sim.exit([Record(1, EXITED)]);
}

#[test]
fn a_second_stop_can_only_hurry_the_first() {
    let mut sim = Sim::running();
    sim.effect(2, 1, Action::Stop { step: STEP * 9 }, [applied(1, 2), CloseStdin]);
    sim.effect(3, 1, STOP, [applied(1, 3)]);
    sim.effect(4, 1, Action::Stop { step: STEP * 9 }, [applied(1, 4)]);
    sim.after(STEP, [Survey(Some(Signal::Terminate))]);
    sim.after(STEP, [Survey(Some(Signal::Kill))]);
}

#[test]
fn an_exit_waits_for_descendants_but_not_for_ever() {
    let mut sim = Sim::running();
    sim.machine.handle_reaped(Some(Exit::Code(0)), sim.now);
    sim.expect([CloseStdin, Survey(Some(Signal::Terminate))]);
    sim.surveyed(true, []);
    sim.after(SURVEY_INTERVAL, [Survey(None)]);
    sim.now += DEFAULT_STEP;
    sim.machine.handle_timeout(sim.now);
    sim.surveyed(true, [Survey(Some(Signal::Kill))]);
    sim.now += KILL_PATIENCE;
    sim.surveyed(true, [Drain]);
}

#[test]
fn a_start_waits_for_the_earlier_launch_and_so_do_its_writes() {
    let mut sim = Sim::running();
    sim.effect(2, 2, start(), [CloseStdin]);
    sim.effect(3, 2, write("hello"), []);
    assert_eq!(sim.next_write(), None);
    sim.exit([Record(1, EXITED), applied(2, 2), spawn()]);
    assert_eq!(sim.next_write(), Some((Some(3), &b"hello"[..])));
}

#[test]
fn a_waiting_launch_that_is_stopped_or_superseded_still_gets_a_last_record() {
    let mut sim = Sim::running();
    sim.effect(2, 2, start(), [CloseStdin]);
    sim.effect(3, 3, start(), []);
    sim.effect(4, 3, STOP, []);
    sim.exit([Record(1, EXITED), applied(2, 2), cancelled(2), applied(3, 3), cancelled(3)]);
}

#[test]
fn a_shutdown_applies_to_any_launch_and_admits_no_new_one() {
    let shut_down = || Action::ShutDown { step: STEP };
    Sim::new().effect(9, 9, shut_down(), [Quit]);
    let mut sim = Sim::running();
    sim.effect(2, 0, shut_down(), [applied(1, 2), CloseStdin]);
    sim.effect(3, 2, start(), []);
    sim.exit([Record(1, EXITED), Quit]);
}

#[test]
fn only_stdout_counts_towards_the_limit() {
    let machine = Machine::new(100);
    assert!(machine.wants_stdout(Volume { stdout: 99, stderr: u64::MAX }));
    assert!(!machine.wants_stdout(Volume { stdout: 100, stderr: 0 }));
}

#[test]
fn stderr_without_room_is_counted_and_its_end_kept() {
    let mut sim = Sim::running();
    let capped = Volume { stdout: 0, stderr: STDERR_MAX_BYTES };
    sim.machine.handle_stderr(&[b'a'; 5000], capped, true);
    sim.machine.handle_stderr(b"end", Volume::default(), false);
    sim.expect([]);
    sim.machine.handle_stderr(b"next", Volume::default(), true);
    sim.expect([
        Record(1, Entry::StderrCut { bytes: 5003 - 4096 }),
        Record(1, Entry::Stderr([&[b'a'; 4093][..], b"end"].concat().into())),
        Record(1, Entry::Stderr("next".into())),
    ]);
}
