//! Does for the machine what the actor does, one step at a time. The actor's own order is held by the
//! tests that kill real hosts at its crash points.

use std::{collections::VecDeque, time::Duration};

use serde_json::json;
use supermux_keeper as keeper;

use super::{Keeper, World};
use crate::{
    Agent, Error, Limits,
    driver::{AgentContext, Launch},
    drivers::Acp,
    session::{
        Command, Outcome,
        binding::Binding,
        load::load,
        machine::{Machine, Need, Prepared},
        records::{Action, Effect, Start},
    },
    store::{Change, Commit, to_json},
};

pub(super) struct Crash;

enum Message {
    Effect(Effect),
    Ack(u64),
}

pub(super) struct Host {
    machine: Machine,
    /// The last record received, while it is attached.
    link: Option<u64>,
    /// Sent, and not yet read by the keeper.
    socket: VecDeque<Message>,
    receipt: Option<Change>,
}

impl Host {
    pub(super) fn load(world: &World) -> Self {
        let binding = Binding { agent: Agent::new("acp", Acp::default()), ..Binding::absent("acp") };
        let machine = match load(&world.store.reader(), &world.id).unwrap() {
            Some(stored) => Machine::load(stored, binding, Limits::default(), world.now),
            None => {
                let snapshot = json!({
                    "sessionId": world.id, "agent": "acp", "state": "closed", "cwd": "/", "protocol": "acp",
                    "capabilities": binding.agent.capabilities(), "createdAt": 0, "updatedAt": 0, "revision": 0, "seq": 0,
                });
                let record = json!({
                    "snapshot": snapshot, "conversation": {},
                    "allowStateInCwd": false, "unlisted": false, "authOnly": false, "adopted": false,
                });
                Machine::create(serde_json::from_value(record).unwrap(), binding, Limits::default(), world.now)
            }
        };
        Self { machine, link: None, socket: VecDeque::new(), receipt: None }
    }

    /// The keeper still gets some of what was on its way.
    pub(super) fn die(mut self, world: &mut World) {
        let count = world.dice.below(self.socket.len() + 1);
        self.flush(world, count);
    }

    pub(super) fn attach(&mut self, world: &mut World) -> Result<(), Crash> {
        (self.link, self.socket) = Default::default();
        let position = self.machine.position();
        if let Some(Keeper { instance, alive, inner }) = &world.keeper {
            let known = position.filter(|known| known.instance == *instance);
            let (alive, (head, accepted)) = (*alive, inner.welcome());
            if alive || known.is_some() {
                self.machine.keeper_attached(*instance, Some(1), world.now);
                self.link = Some(known.map_or(0, |known| known.seq));
            }
            if alive && known.is_some() {
                // A keeper must bear effects that it has already, so sometimes it is sent those too.
                let after = if world.dice.one_in(2) { accepted } else { 0 };
                self.socket
                    .extend(world.store.reader().effects(&world.id, after).unwrap().into_iter().map(Message::Effect));
            }
            while self.link.is_some_and(|seq| seq < head) {
                assert!(self.apply_some(world), "the journal no longer has what the store lacks");
                self.commit(world)?;
            }
            if alive {
                self.machine.caught_up(world.now);
                return self.proceed(world);
            }
        }
        if position.is_some() {
            self.machine.keeper_gone(self.link.is_some(), world.now);
        }
        self.link = None;
        self.commit(world)?;
        self.proceed(world)
    }

    /// The keeper reads that many messages.
    pub(super) fn flush(&mut self, world: &mut World, count: usize) {
        let Some(keeper) = world.keeper.as_mut().filter(|keeper| keeper.alive) else { return };
        for message in self.socket.drain(..count.min(self.socket.len())) {
            let Effect { number, launch, action } = match message {
                Message::Effect(effect) => effect,
                Message::Ack(seq) => {
                    keeper.inner.ack(seq);
                    continue;
                }
            };
            let action = match action {
                Action::Start(_) => keeper::Action::Start(keeper::Process::new("agent", "/")),
                Action::Write(line) => keeper::Action::Write((line + "\n").into()),
                Action::Stop => keeper::Action::Stop { step: Duration::from_secs(2) },
                Action::ShutDown => keeper::Action::ShutDown { step: Duration::from_secs(2) },
                other => panic!("this driver has no {other:?}"),
            };
            keeper.inner.apply(keeper::Effect { number, launch, action });
        }
    }

    pub(super) fn receive(&mut self, world: &mut World) -> Result<(), Crash> {
        if self.link.is_some() && !world.keeper.as_ref().is_some_and(|keeper| keeper.alive) {
            return self.attach(world);
        }
        let is_due = self.machine.next_wake().is_some_and(|due| due <= world.now);
        if self.apply_some(world) || is_due { self.proceed(world) } else { Ok(()) }
    }

    fn apply_some(&mut self, world: &mut World) -> bool {
        let (Some(seq), Some(keeper)) = (&mut self.link, &world.keeper) else { return false };
        let before = *seq;
        for record in keeper.inner.after(before).take(1 + world.dice.below(4)) {
            self.machine.apply(record);
            *seq = record.seq;
        }
        *seq > before
    }

    /// `None` if the command must wait, or was refused.
    pub(super) fn command(
        &mut self,
        world: &mut World,
        command: Command,
        key: Option<&str>,
    ) -> Result<Option<Outcome>, Crash> {
        if let Some((outcome, _)) = key.and_then(|key| world.store.reader().receipt(&world.id, key).unwrap()) {
            return Ok(Some(outcome));
        }
        if self.machine.is_closing() {
            return Ok(None);
        }
        let Ok(outcome) = self.machine.command(command, world.now) else { return Ok(None) };
        self.receipt =
            key.map(|key| Change::Receipt { key: key.into(), digest: String::new(), json: to_json(&outcome) });
        self.proceed(world).map(|()| Some(outcome))
    }

    fn proceed(&mut self, world: &mut World) -> Result<(), Crash> {
        loop {
            self.machine.set_has_environment(true);
            self.machine.advance(world.now);
            match self.machine.need() {
                None => return self.commit(world),
                Some(Need::Keeper) => {
                    assert!(!world.keeper.as_ref().is_some_and(|keeper| keeper.alive), "a second keeper is started");
                    world.keepers_started += 1;
                    world.keeper =
                        Some(Keeper { instance: world.keepers_started, alive: true, inner: Default::default() });
                    world.may_crash()?;
                    self.machine.keeper_attached(world.keepers_started, Some(1), world.now);
                    (self.link, self.socket) = (Some(0), VecDeque::new());
                }
                Some(Need::Launch) => self.machine.launch(self.prepare(), world.now),
                Some(Need::Registry) => self.machine.follow_verdict(Default::default(), world.now),
                Some(other) => panic!("this session has no need of {other:?}"),
            }
        }
    }

    fn prepare(&self) -> Prepared {
        let mut conversation = self.machine.record().conversation.clone();
        let mut launch = Launch {
            setup: self.machine.setup(),
            context: &AgentContext::default(),
            conversation: &mut conversation,
            command: &[],
            sign_in: None,
            environment: &[],
            directory: &|| Err(Error::unsupported("have files")),
            args: Vec::new(),
            variables: Vec::new(),
        };
        let driver = self.machine.binding().agent.driver.clone().prepare(&mut launch).unwrap();
        let start = Start { command: Vec::new(), cwd: "/".into(), variables: Default::default() };
        Prepared { driver, conversation, start, dropped: Vec::new(), renew_at: None }
    }

    fn commit(&mut self, world: &mut World) -> Result<(), Crash> {
        let mut next = self.machine.take().unwrap();
        next.changes.extend(self.receipt.take());
        assert!(next.synced || next.effects.is_empty(), "a power cut could forget an effect that was sent");
        world.may_crash()?;
        world.store.commit(&Commit {
            session: world.id.clone(),
            changes: next.changes,
            synced: next.synced,
            urgent: false,
        });
        world.may_crash()?;
        self.socket.extend(next.effects.into_iter().map(Message::Effect));
        world.may_crash()?;
        self.socket.extend(next.ack.map(Message::Ack));
        world.may_crash()?;
        for batch in next.events.iter() {
            for (seq, (line, _)) in (batch.first_seq..).zip(batch.after(0)) {
                assert!(world.published.insert(seq, line.to_owned()).is_none(), "event {seq} is published twice");
            }
        }
        world.may_crash()
    }
}
