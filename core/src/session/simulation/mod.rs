//! The session's machine, the ACP driver, the store's SQL and the keeper's machine, run by one seeded
//! schedule in virtual time. The host dies between any two steps, and in the middle of a commit's.
//! In some schedules agents and keepers die too, the power fails, and the client stops its own work.
//!
//! `SIMULATION_SEEDS=FIRST..END` chooses the schedules.

mod agent;
mod host;
mod verdict;

use std::{collections::BTreeMap, panic::catch_unwind};

use serde::de::IgnoredAny;
use supermux_keeper::{Exit, Simulated};

use self::{
    agent::{Agent, Ledger},
    host::{Crash, Host},
};
use super::{Command, Outcome, RequestRecord, TaskRecord};
use crate::{
    Queued, SendOptions, SessionId, TaskId,
    store::{Commit, Memory},
};

const PROMPTS: usize = 4;
/// Faults come during this many steps. After them all work must end.
const STORMY_STEPS: usize = 1500;
const MAX_STEPS: usize = 50_000;

#[test]
fn no_schedule_loses_or_repeats_anything() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..150".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut crashes = 0;
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let outcome = catch_unwind(|| World::new(seed).run());
        crashes += outcome.unwrap_or_else(|_| panic!("this fails again with SIMULATION_SEEDS={seed}..{}", seed + 1));
    }
    eprintln!("{seeds}: {crashes} crashes of the host");
    assert!(crashes > 0);
}

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }
}

struct Keeper {
    instance: u64,
    alive: bool,
    same_boot: bool,
    inner: Simulated,
}

/// All that outlives a host.
struct World {
    dice: Dice,
    now: u64,
    id: SessionId,
    store: Memory,
    /// All that `store` was made of.
    commits: Vec<Commit>,
    keeper: Option<Keeper>,
    keepers_started: u64,
    agent: Option<Agent>,
    ledger: Ledger,

    /// The odds against the host's death at each point. `None` once the storm is over.
    crash_odds: Option<usize>,
    /// In this schedule more goes wrong than the host.
    rough: bool,
    power_odds: usize,
    crashes: usize,

    /// The tasks whose receipts the client has got.
    accepted: Vec<TaskId>,
    /// What subscribers were shown, by `seq`.
    published: BTreeMap<u64, String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let (crash_odds, rough) = (Some([8, 30, 120][dice.below(3)]), dice.one_in(2));
        let power_odds = [60, 900][dice.below(2)];
        let (keeper, agent, ledger, accepted, published) = Default::default();
        let (id, store) = ("s".parse().unwrap(), Memory::new());
        Self {
            dice,
            now: 1,
            id,
            store,
            commits: Vec::new(),
            keeper,
            keepers_started: 0,
            agent,
            ledger,
            crash_odds,
            rough,
            power_odds,
            crashes: 0,
            accepted,
            published,
        }
    }

    /// Returns how often the host died.
    fn run(mut self) -> usize {
        let mut host = None;
        for step in 0.. {
            assert!(step < MAX_STEPS, "the work never ends");
            self.crash_odds.take_if(|_| step == STORMY_STEPS);
            self.now += 1;
            if step % 16 == 0 && self.is_done() {
                break;
            }
            if self.mishap(self.power_odds) {
                host = None;
                self.cut_power();
            }
            self.step_beyond_the_host();
            if self.step_host(&mut host).is_err() {
                self.crashes += 1;
                host.take().into_iter().for_each(|host| host.die(&mut self));
            }
        }
        verdict::check(&self);
        self.crashes
    }

    fn task(&self, id: &TaskId) -> TaskRecord {
        self.store.reader().task(id).unwrap().expect("an accepted task is stored")
    }

    fn is_done(&self) -> bool {
        self.accepted.len() == PROMPTS && self.accepted.iter().all(|id| self.task(id).summary.state.is_terminal())
    }

    fn may_crash(&mut self) -> Result<(), Crash> {
        if self.crash_odds.is_some_and(|odds| self.dice.one_in(odds)) { Err(Crash) } else { Ok(()) }
    }

    fn mishap(&mut self, odds: usize) -> bool {
        self.rough && self.crash_odds.is_some() && self.dice.one_in(odds)
    }

    /// The store and the journal each lose some of what was not synced.
    fn cut_power(&mut self) {
        let unsynced = self.commits.iter().rev().take_while(|commit| !commit.synced).count();
        self.commits.truncate(self.commits.len() - self.dice.below(unsynced + 1));
        self.store = Memory::new();
        self.commits.iter().for_each(|commit| self.store.commit(commit));
        let newest = self.store.reader().session::<IgnoredAny>(&self.id).unwrap().map_or(0, |(_, seq)| seq);
        self.published.retain(|seq, _| *seq <= newest);
        if let Some(keeper) = &mut self.keeper {
            (keeper.alive, keeper.same_boot) = (false, false);
            keeper.inner.lose_newest(self.dice.below(6));
        }
    }

    fn step_beyond_the_host(&mut self) {
        let (keeper_dies, agent_dies) = (self.mishap(700), self.mishap(400));
        let Some(keeper) = self.keeper.as_mut().filter(|keeper| keeper.alive) else { return };
        keeper.inner.time_ms = self.now;
        keeper.alive = !keeper_dies && !keeper.inner.has_quit();
        let launch = keeper.inner.launch().filter(|_| keeper.alive);
        if self.agent.as_ref().map(|agent| agent.launch) != launch {
            self.agent = launch.map(Agent::new);
        }
        match &mut self.agent {
            Some(_) if agent_dies => keeper.inner.exit(Exit::Signal(9)),
            Some(agent) => agent.step(&mut keeper.inner, &mut self.dice, &mut self.ledger),
            None => {}
        }
    }

    fn step_host(&mut self, host: &mut Option<Host>) -> Result<(), Crash> {
        let Some(host) = host else {
            // Often enough a turn ends before the next host comes.
            return if self.dice.one_in(6) { host.insert(Host::load(self)).attach(self) } else { Ok(()) };
        };
        self.may_crash()?;
        match self.dice.below(8) {
            0..3 => host.flush(self, 1),
            3..7 => host.receive(self)?,
            _ => self.step_client(host)?,
        }
        Ok(())
    }

    /// A client that repeats whatever got no answer.
    fn step_client(&mut self, host: &mut Host) -> Result<(), Crash> {
        let pending: Vec<RequestRecord> = self.store.reader().pending_requests(None).unwrap();
        if let Some(request) = pending.first().map(|pending| &pending.request).filter(|_| self.dice.one_in(2)) {
            host.command(self, Command::Respond(request.id.clone(), request.allow_once().unwrap()), None)?;
        } else if self.accepted.len() < PROMPTS && self.dice.one_in(3) {
            let number = self.accepted.len().to_string();
            let (close, deadline_ms) = (self.mishap(12), self.mishap(8).then(|| 1 + self.dice.below(300) as u64));
            let options = SendOptions { resume: true, close, deadline_ms, ..SendOptions::default() };
            let send = Command::Send(number.as_str().into(), options);
            if let Some(Outcome::Admitted(receipt)) = host.command(self, send, Some(&number))? {
                self.accepted.push(receipt.task_id);
            }
        } else if !self.accepted.is_empty() && self.mishap(30) {
            let task = self.accepted[self.dice.below(self.accepted.len())].clone();
            let stop = match self.dice.below(5) {
                0 => Command::Interrupt(Queued::Keep),
                1 => Command::ShutDown,
                _ => Command::Cancel(task),
            };
            host.command(self, stop, None)?;
        } else if !self.accepted.is_empty() {
            host.command(self, Command::ReleaseQueue, None)?;
        }
        Ok(())
    }
}
