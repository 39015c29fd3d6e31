//! Runs a session's actor. There is one way to recover from anything: load the session from the store.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::FutureExt;

use super::{
    Actor, Callers, Peers,
    load::{load, stored_response},
    send_nudges,
};
use crate::{
    crash_point::crash_point,
    error::{Error, ErrorCode, Result},
    session::{
        binding::Binding,
        channel::{Channel, Job, Json, Mail, Mailbox, Replier, Status, encode},
        keep_alive::Claim,
        machine::{
            Machine,
            commands::{Kind, Response},
        },
        records::SessionRecord,
        refusals::{exists, not_found, still_open},
        system::{Life, Shared},
    },
    store::{Change, Commit},
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);

pub(crate) async fn run(shared: Arc<Shared>, peers: Weak<dyn Peers>, channel: Arc<Channel>, mailbox: Mailbox) {
    let mut supervisor =
        Supervisor { shared: shared.clone(), peers, channel, mailbox, claim: shared.keep_alive.claim() };
    tokio::select! {
        biased;
        () = shared.closed() => {}
        () = supervisor.run() => {}
    }
}

struct Supervisor {
    peers: Weak<dyn Peers>,
    shared: Arc<Shared>,
    channel: Arc<Channel>,
    mailbox: Mailbox,
    claim: Claim,
}

impl Supervisor {
    async fn run(&mut self) {
        let mut retry = FIRST_RETRY;
        let mut next = self.channel.next_or_retire(&mut self.mailbox);
        loop {
            self.claim.set(true);
            let asked = next.is_some();
            let served = AssertUnwindSafe(self.attend(next.take())).catch_unwind().await;
            let error = match served.unwrap_or_else(|_| Err(self.panicked())) {
                Ok(()) => {
                    next = self.channel.next_or_retire(&mut self.mailbox);
                    if next.is_none() {
                        return;
                    }
                    self.channel.status.send_replace(Status::Attached);
                    continue;
                }
                // The mail may have been the cause, so see whether the session is well without it.
                Err(error) if asked && error.code != ErrorCode::KeeperUnconfirmed => continue,
                Err(error) => error,
            };
            // The message about a damaged record may quote it, and the log outlives the session.
            let message = (error.code != ErrorCode::InvalidSessionRecord).then_some(error.message.as_str());
            tracing::warn!(session = %self.channel.id, code = %error.code, error = message, "the session cannot go on");
            let may_pass =
                matches!(error.code, ErrorCode::StorageFull | ErrorCode::StorageFailed | ErrorCode::KeeperUnconfirmed);
            let was = self.channel.status.send_replace(Status::Stalled(error));
            retry = if was == Status::Attached { FIRST_RETRY } else { LAST_RETRY.min(retry * 2) };
            self.claim.set(may_pass);
            tokio::select! {
                biased;
                mail = self.mailbox.recv() => next = mail,
                () = tokio::time::sleep(retry), if may_pass => {}
            }
        }
    }

    /// Serves the session from that mail on, until it needs no task any more.
    async fn attend(&mut self, first: Option<(Mail, Replier)>) -> Result<()> {
        let Some((mail, replier)) = first else {
            return match self.machine(Kind::Attach).await? {
                Some(machine) if !self.shared.cleanup_only => self.serve(machine, None).await,
                Some(_) => Ok(()),
                // A keeper and files may have been made for a session that could not be stored.
                None => {
                    self.shared.system.remove_unused(&self.channel.id).await?;
                    if self.shared.system.exists(&self.channel.id)? { Ok(()) } else { self.remove_remains().await }
                }
            };
        };
        let shuts_down = mail.kind() == Some(Kind::ShutDown);
        let attaches = mail.kind() == Some(Kind::Attach);
        match self.open(mail).await {
            Ok(Opened::Answered(outcome)) => drop(replier.send(outcome)),
            Ok(Opened::Machine(opened)) => return self.serve(opened.0, Some((opened.1, replier))).await,
            // Nothing can be recorded about it, so all there is to do is to end what runs.
            Err(error) if shuts_down && error.code == ErrorCode::InvalidSessionRecord => {
                let removed = self.shared.system.remove(&self.channel.id).await.inspect(|()| self.free_slot());
                let _ = replier.send(removed.map(|()| encode(&())));
                return Err(error);
            }
            Err(mut error) => {
                if shuts_down {
                    error = self.stop_anyway(error).await;
                }
                self.refuse([replier], &error, attaches);
                return Err(error);
            }
        }
        // An answer from the store does not end a stall. Only an attempt that works does.
        match &*self.channel.status.borrow() {
            Status::Stalled(error) if *self.shared.life.borrow() == Life::Open => Err(error.clone()),
            _ => Ok(()),
        }
    }

    async fn open(&mut self, mail: Mail) -> Result<Opened> {
        let id = &self.channel.id;
        // Only the machine knows whether an operation is still open.
        match stored_response(&self.shared.store, id, mail.key.as_ref()).await? {
            Some(Ok(Response::Now(reply))) => return Ok(Opened::Answered(Ok(reply))),
            Some(Err(error)) => return Ok(Opened::Answered(Err(error))),
            Some(Ok(Response::Awaiting(_))) | None => {}
        }
        let (Mail { job, key, environment }, done) = (mail, encode(&()));
        let (machine, command) = match job {
            Job::Detach { .. } => return Ok(Opened::Answered(Ok(done))),
            Job::Forget => return Ok(Opened::Answered(self.forget().await.map(|()| done))),
            Job::Create(..) if self.record().await?.is_some() => return Ok(Opened::Answered(Err(exists(id)))),
            Job::Create(mut record, command) => {
                let wanted = id.clone();
                record.after_seq = self.shared.store.read(move |store| store.seq_of_forgotten(&wanted)).await?;
                let Shared { system, limits, .. } = &*self.shared;
                let binding = system.bind(&record)?;
                (
                    Machine::create(*record, binding, limits.clone(), system.id_generator(), system.now().unix_ms),
                    command,
                )
            }
            Job::Command(command) => match self.machine(command.kind()).await? {
                Some(machine) => (machine, command),
                None if command.kind() == Kind::ShutDown => {
                    return Ok(Opened::Answered(self.shared.system.remove(id).await.map(|()| done)));
                }
                None => return Ok(Opened::Answered(Err(not_found(id)))),
            },
        };
        Ok(Opened::Machine(Box::new((machine, Mail { job: Job::Command(command), key, environment }))))
    }

    async fn record(&self) -> Result<Option<SessionRecord>> {
        let id = self.channel.id.clone();
        Ok(self.shared.store.read(move |store| store.session(&id)).await?.map(|(record, _)| record))
    }

    /// Loads the session for a command of that kind.
    async fn machine(&self, kind: Kind) -> Result<Option<Machine>> {
        let (Shared { store, system, limits, cleanup_only, .. }, id) = (&*self.shared, self.channel.id.clone());
        let Some(stored) = store.read(move |store| load(store, &id)).await? else { return Ok(None) };
        let record = &stored.record;
        let needs_agent = match kind {
            _ if *cleanup_only => false,
            Kind::ShutDown | Kind::Dismiss => false,
            Kind::Attach | Kind::Cancel | Kind::Bookkeeping => record.state.is_open(),
            _ => true,
        };
        let binding = match system.bind(record) {
            Err(_) if !needs_agent => Binding::absent(&record.agent),
            binding => binding?,
        };
        // Other commands may be what takes a missing server out of the context.
        if needs_agent && matches!(kind, Kind::Attach | Kind::Send { .. } | Kind::Resume { keeps_context: true }) {
            binding.shared.require_servers(&binding.shared.merged_with(record))?;
        }
        Ok(Some(Machine::load(stored, binding, limits.clone(), system.id_generator(), system.now().unix_ms)))
    }

    async fn serve(&mut self, machine: Machine, first: Option<(Mail, Replier)>) -> Result<()> {
        let mut actor = Actor::new(self.shared.clone(), self.peers.clone(), self.channel.clone(), machine);
        let attaches = first.as_ref().is_some_and(|(mail, _)| mail.kind() == Some(Kind::Attach));
        // Boxed, so that a session that is only being looked up does not carry the whole loop.
        let run = AssertUnwindSafe(Box::pin(actor.run(first, &mut self.mailbox, &mut self.claim))).catch_unwind();
        let outcome = run.await.unwrap_or_else(|_| Err(self.panicked()));
        send_nudges(&self.shared, &self.peers, self.shared.slots.abandon(&self.channel.id));
        let Err(error) = outcome else { return Ok(()) };
        let Callers { current, awaiting, closers, .. } = std::mem::take(&mut actor.callers);
        drop(actor);
        self.refuse(current.into_iter().chain(awaiting.into_iter().map(|(.., replier)| replier)), &error, attaches);
        if !closers.is_empty() {
            let error = self.stop_anyway(error.clone()).await;
            closers.into_iter().for_each(|replier| drop(replier.send(Err(error.clone()))));
        }
        Err(error)
    }

    /// For a session whose agent was ended with no commit.
    fn free_slot(&self) {
        send_nudges(&self.shared, &self.peers, self.shared.slots.report(&self.channel.id, None, Default::default()));
    }

    fn panicked(&self) -> Error {
        Error::new(ErrorCode::SessionFailed, format!("the actor of session {} panicked", self.channel.id))
    }

    /// A stop needs no commit: when the store fails, the agent is ended all the same.
    async fn stop_anyway(&self, error: Error) -> Error {
        if error.code == ErrorCode::KeeperUnconfirmed || self.shared.system.stop(&self.channel.id).await != Ok(true) {
            return error;
        }
        self.free_slot();
        Error::new(error.code, format!("the agent was stopped, but that could not be recorded: {error}"))
    }

    /// An attach asks for nothing, so its error is the session's own, and shows there before anyone hears of it.
    fn refuse(&self, repliers: impl IntoIterator<Item = Replier>, error: &Error, attaches: bool) {
        if attaches {
            self.channel.status.send_replace(Status::Stalled(error.clone()));
        }
        repliers.into_iter().for_each(|replier| drop(replier.send(Err(error.clone()))));
    }

    async fn remove_remains(&self) -> Result<()> {
        self.shared.system.remove(&self.channel.id).await?;
        self.shared.system.keep_environment(&self.channel.id, None).await?;
        self.shared.system.remove_files(&self.channel.id).await
    }

    async fn forget(&self) -> Result<()> {
        match self.delete().await {
            // It served one call that has no prompt.
            Ok(Deleted::Unlisted) => Ok(()),
            Ok(Deleted::Listed) => self.shared.store.erase().await,
            // An earlier attempt may have deleted it, and got no further.
            Err(error) if error.code == ErrorCode::SessionNotFound => self.shared.store.erase().await.and(Err(error)),
            Err(error) => Err(error),
        }
    }

    async fn delete(&self) -> Result<Deleted> {
        let (id, store) = (&self.channel.id, &self.shared.store);
        let _deleting = store.begin_deletion().await;
        let wanted = id.clone();
        let (is_open, unlisted) = match store.read(move |store| load(store, &wanted)).await {
            Err(error) if error.code == ErrorCode::InvalidSessionRecord => (self.shared.system.exists(id)?, false),
            stored => {
                let record = stored?.ok_or_else(|| not_found(id))?.record;
                (record.state.is_open(), record.unlisted)
            }
        };
        if is_open {
            return Err(still_open(id));
        }
        self.remove_remains().await?;
        let commit = |changes, synced| store.commit(Commit { session: id.clone(), changes, synced, urgent: true });
        loop {
            let id = id.clone();
            if !store.read(move |store| store.has_events(&id)).await? {
                break;
            }
            commit(vec![Change::DropEvents], false).await?;
        }
        let erase = (!unlisted).then_some(Change::EraseLater);
        let farewell = (!unlisted).then(|| Change::Forgotten { ts: self.shared.system.now().unix_ms });
        // Synced, or a power cut could bring the session back without its files.
        commit(farewell.into_iter().chain([Change::Forget]).chain(erase).collect(), true).await?;
        self.shared.any_events.send_replace(());
        crash_point("forgotten");
        Ok(if unlisted { Deleted::Unlisted } else { Deleted::Listed })
    }
}

enum Deleted {
    Listed,
    Unlisted,
}

enum Opened {
    Answered(Result<Json>),
    Machine(Box<(Machine, Mail)>),
}
