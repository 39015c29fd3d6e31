//! The task that owns one session. It takes an input, commits what the machine makes of it, and only then acts.
//!
//! [`Actor::commit`] is the order that every promise rests on. [`supervisor`] loads the session and runs an actor,
//! and loads it again from the store if that fails. The actor does its I/O through the [`System`] and the store.

mod checks;
mod commands;
mod delegation;
mod effects;
mod keeper;
mod load;
mod local;
mod logging;
mod slots;
pub(crate) mod supervisor;
mod unattended;
mod worktree;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

#[cfg(any(test, fuzzing))]
pub(super) use self::load::load;
use self::{delegation::Delegation, logging::SessionLog};
pub(crate) use self::{
    delegation::{Peers, report_of},
    load::stored_response,
    slots::send_nudges,
};
use super::{
    channel::{Channel, Mail, Mailbox, Replier, ReplyReader, Status, encode},
    keep_alive::Claim,
    machine::{HostStatus, Machine, Need, Transaction, commands::Kind},
    slots::Occupancy,
    system::{Link, Shared, System},
};
use crate::{
    crash_point::crash_point,
    driver::{HttpResponse, OperationId},
    error::Result,
    event::SessionState,
    model::Environment,
    store::{Change, Commit},
};

/// An acknowledgement wakes the keeper, and only frees its disk. The smallest journal has room for this much.
const ACK_BYTES: usize = 16 << 10;

/// A response to the driver, after the launch and the tag of its request.
type HttpExchange = BoxFuture<'static, (u64, String, Result<HttpResponse, String>)>;

struct Actor {
    shared: Arc<Shared>,
    channel: Arc<Channel>,
    machine: Machine,
    link: Option<Box<dyn Link>>,
    acked: u64,
    /// Of the output that was applied since.
    unacked_bytes: usize,
    /// From the keeper or from a caller. It is kept until shutdown, so a killed keeper can be replaced.
    environment: Option<Environment>,
    /// What the next keeper is to hold, once this one has ended.
    next_environment: Option<Environment>,
    http: FuturesUnordered<HttpExchange>,
    delegation: Delegation,
    preparing: Option<worktree::Preparing>,
    log: SessionLog,
    /// The revision of the user's trust list that the running agent was last held against.
    trust_revision: Option<u64>,
    callers: Callers,
    closing_since: Option<Instant>,
    /// It was started to stop the session's work, which may cost a frame that kills hosts.
    is_stopping: bool,
    /// What this actor has last seen in the vault.
    kept_environment: Option<Environment>,
    is_warm_child: bool,
    /// What the host's slots were last told.
    occupancy: Option<Occupancy>,
}

/// Those who wait for a reply.
#[derive(Default)]
struct Callers {
    /// The one whose command is being handled, and the receipt to store under its key.
    current: Option<Replier>,
    receipt: Option<Change>,
    /// They wait for the agent's answer to an operation.
    awaiting: Vec<(OperationId, ReplyReader, Replier)>,
    /// They are answered once nothing of the session is left running.
    closers: Vec<Replier>,
}

impl Actor {
    fn new(shared: Arc<Shared>, peers: Weak<dyn Peers>, channel: Arc<Channel>, machine: Machine) -> Self {
        Self {
            shared,
            channel,
            machine,
            link: None,
            acked: 0,
            unacked_bytes: 0,
            environment: None,
            next_environment: None,
            http: FuturesUnordered::new(),
            delegation: Delegation::new(peers),
            preparing: None,
            log: SessionLog::default(),
            trust_revision: None,
            callers: Callers::default(),
            closing_since: None,
            is_stopping: false,
            kept_environment: None,
            is_warm_child: false,
            occupancy: None,
        }
    }

    /// Returns when the session is detached or has nothing to hold. After an error the machine may
    /// be ahead of the store, and must not be used again.
    async fn run(&mut self, first: Option<(Mail, Replier)>, mailbox: &mut Mailbox, claim: &mut Claim) -> Result<()> {
        let first = first.map(|(mail, replier)| self.hold_caller(mail, replier));
        match first.as_ref().and_then(Mail::kind) {
            Some(Kind::Resume { .. }) => self.machine.forget_attempts(),
            kind => self.is_stopping = kind.is_some_and(|kind| kind.stops()),
        }
        self.report_occupancy();
        self.renew_mask().await?;
        self.attach().await?;
        self.restore_environment().await?;
        self.check_loan().await?;
        self.follow_cancelled_ancestors().await?;
        self.channel.status.send_replace(Status::Attached);
        if let Some(mail) = first {
            self.run_delegation_jobs();
            while self.machine.is_closing() {
                self.next_input(mailbox).await?;
                self.commit().await?;
            }
            if self.handle(mail).await?.is_break() {
                return Ok(());
            }
        }
        loop {
            self.proceed().await?;
            let holds_something = self.link.is_some() || self.environment.is_some() || self.preparing.is_some();
            if !holds_something && !self.machine.has_timers() && self.delegation.is_idle() {
                if !self.machine.is_lent() {
                    return self.retire().await;
                }
                // It stays to see the loan end, for which a shutdown does not wait.
                if !self.callers.closers.is_empty() {
                    self.retire().await?;
                }
            }
            self.ration_idle_children();
            claim.set(!self.machine.is_resting() || !self.delegation.is_idle() || self.preparing.is_some());
            if let Some((mail, replier)) = self.next_input(mailbox).await? {
                let mail = self.hold_caller(mail, replier);
                if self.handle(mail).await?.is_break() {
                    return Ok(());
                }
            }
        }
    }

    /// Waits for one input. All but mail goes straight to the machine. Output comes last, so that a flood
    /// of it delays nothing else.
    async fn next_input(&mut self, mailbox: &mut Mailbox) -> Result<Option<(Mail, Replier)>> {
        let (closing, now) = (self.machine.is_closing(), self.system().now());
        self.closing_since = closing.then(|| self.closing_since.unwrap_or(now.instant));
        let wake = match self.closing_since {
            Some(since) => Some(self.closing_patience().saturating_sub(now.instant - since)),
            None => self.machine.next_wake(now),
        };
        let is_held = *self.shared.held.borrow() || (self.machine.host_status().held && !self.shared.cleanup_only);
        let receive = async {
            match &mut self.link {
                Some(link) => link.receive().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            Some(mail) = mailbox.recv(), if !closing => return Ok(Some(mail)),
            () = self.shared.released(), if is_held && !closing => {}
            Some(report) = self.delegation.next_report() => self.machine.delegation_reported(report, self.now()),
            (job, outcome) = worktree::prepared(&mut self.preparing) => self.machine.worktree_prepared(job, outcome, self.now()),
            Some((launch, tag, response)) = self.http.next() => {
                self.machine.http_response(launch, &tag, response.as_ref().map_err(String::as_str), self.now());
            }
            records = receive => match records? {
                Some(records) => self.apply(&records).await?,
                None => self.link_ended().await?,
            },
            () = async { tokio::time::sleep(wake.unwrap_or_default()).await }, if wake.is_some() => {
                if closing {
                    return Err(supermux_keeper::Error::Unconfirmed.into());
                }
            }
        }
        Ok(None)
    }

    /// Lets the machine go as far as it can, gives it what it needs for that, and commits.
    async fn proceed(&mut self) -> Result<()> {
        self.review_trust().await;
        loop {
            if let Some(environment) = self.next_environment.take_if(|_| self.link.is_none()) {
                self.machine.follow_login(&environment, &environment);
                self.environment = Some(environment);
            }
            self.environment.take_if(|_| self.machine.is_closed());
            // A host that only cleans up launches nothing.
            let Shared { cleanup_only, held, system, .. } = &*self.shared;
            let (has_environment, held) =
                (self.environment.is_some() && !cleanup_only, *held.borrow() || *cleanup_only);
            *self.machine.host_status() = HostStatus { has_environment, held };
            self.machine.advance(system.now());
            let Some(need) = self.machine.need() else { break };
            self.supply(need).await?;
        }
        self.environment.take_if(|_| self.machine.is_closed());
        if self.environment.is_none() {
            self.channel.share_environment(None);
        }
        self.commit().await
    }

    async fn supply(&mut self, need: Need) -> Result<()> {
        let (system, id, machine) = (&*self.shared.system, &self.channel.id, &mut self.machine);
        // The machine asks for a keeper, a launch or a context only while there is an environment.
        let environment = self.environment.clone().unwrap_or_default();
        match need {
            Need::Keeper => match self.start_keeper(environment).await {
                Ok(()) => {}
                // Nothing of the caller's command is stored, and the caller is told why.
                Err(error) if self.callers.current.is_some() => return Err(error),
                Err(error) => {
                    self.environment = None;
                    self.machine.fail(error);
                }
            },
            Need::Launch => match system.prepare_launch(machine, &environment).await {
                Ok(prepared) => machine.launch(prepared, system.now().unix_ms),
                Err(error) => machine.fail(error),
            },
            Need::Context => machine.context_staged(system.stage_context(machine, &environment).await),
            Need::Diffs => machine.edits_previewed(system.preview_edits(machine).await?),
            // If that cannot be told, a command counts as running.
            Need::Commands => machine.commands_checked(system.runs_commands(machine.record()).await.unwrap_or(true)),
            Need::Registry => {
                let decision = system.decide_account(machine.account_query()).await?;
                machine.account_decided(decision, system.now().unix_ms);
            }
            Need::Paths => {
                let Some(reach) = machine.paths_to_judge() else { return Ok(()) };
                machine.paths_judged(system.reaches_state(id, reach, Some(&environment)).await?);
            }
            Need::Loan => self.check_loan().await?,
            Need::Slot => self.ask_for_slot(),
            Need::Verdict => {
                let Some((task, schema)) = machine.output_to_judge() else { return Ok(()) };
                let (task, schema, wanted) = (task.clone(), schema.clone(), task.clone());
                let committed = self.shared.store.read(move |store| store.answer(&wanted)).await?;
                let verdict = system.judge_output(schema, machine.whole_answer(&task, committed)).await?;
                machine.output_judged(&task, verdict);
            }
            Need::Snapshot => machine.files_recorded(system.record_files(machine).await),
            Need::Stagger => machine.wake_after(self.shared.pacing.wake_delay(system.now().instant)),
            Need::Deliveries => machine.deliveries_checked(&system.delivered(id, machine.undelivered_marks()).await?),
        }
        Ok(())
    }

    /// Stores all that the machine has decided. Only then are the keeper, the readers and the callers told.
    async fn commit(&mut self) -> Result<()> {
        self.keep_environment().await?;
        let Transaction { mut changes, synced, urgent, events, revised, stopped, effects, http, replies, ack } =
            self.machine.take()?;
        changes.extend(self.callers.receipt.take());
        if !changes.is_empty() {
            crash_point("before-commit");
            self.shared.store.commit(Commit { session: self.channel.id.clone(), changes, synced, urgent }).await?;
            crash_point("after-commit");
        }

        self.send(effects).await;
        let is_worth_it = revised || self.unacked_bytes >= ACK_BYTES;
        if let Some((link, seq)) = self.link.as_mut().zip(ack).filter(|(_, seq)| is_worth_it && *seq > self.acked) {
            link.ack(seq);
            (self.acked, self.unacked_bytes) = (seq, 0);
        }
        self.run_delegation_jobs();
        self.follow_worktree();
        self.report_occupancy();
        for (launch, request) in http {
            let tag = request.tag.clone();
            self.http.push(Box::pin(self.system().http(&self.channel.id, request).map(move |it| (launch, tag, it))));
        }

        if revised {
            self.log.note(self.machine.record(), events.as_deref());
        }
        if let Some(batch) = events {
            self.channel.publish(batch);
            if self.shared.any_events.receiver_count() > 0 {
                self.shared.any_events.send_replace(());
            }
        }
        if stopped {
            self.channel.stops.send_replace(());
        }
        if revised {
            if self.machine.record().state == SessionState::Idle {
                self.channel.forget_recent();
            }
            self.channel.status.send_modify(|_| {});
            self.shared.any_change.send_replace(());
        }
        for (id, reply) in replies {
            for (_, read, replier) in self.callers.awaiting.extract_if(.., |(awaited, ..)| *awaited == id) {
                let _ = replier.send(reply.clone().and_then(read));
            }
        }
        Ok(())
    }

    fn system(&self) -> &dyn System {
        &*self.shared.system
    }

    fn now(&self) -> u64 {
        self.system().now().unix_ms
    }

    fn shutdown_step(&self) -> Duration {
        self.machine.binding().agent.description.shutdown_step
    }

    /// How long a shutdown may take before it counts as unconfirmed.
    fn closing_patience(&self) -> Duration {
        let (limits, step) = (&self.shared.limits, self.shutdown_step());
        // A child is first cancelled and then shut down, and may not obey either.
        let for_children =
            [limits.interrupt_timeout, limits.keeper_timeout].into_iter().filter(|_| !self.delegation.is_idle());
        for_children.chain([step, step, limits.keeper_timeout]).fold(Duration::ZERO, Duration::saturating_add)
    }

    async fn retire(&mut self) -> Result<()> {
        self.shared.system.remove(&self.channel.id).await?;
        self.callers.closers.drain(..).for_each(|replier| drop(replier.send(Ok(encode(&())))));
        Ok(())
    }
}
