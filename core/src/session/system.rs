//! All that a session's actor needs from outside itself. A simulation replaces [`System`], and keeps the actor.

use std::{path::PathBuf, time::Duration};

use futures_util::future::BoxFuture;
use secrecy::SecretString;
use serde_json::Value;
use supermux_keeper::{Effect, Position, Record, Welcome};
use tokio::sync::watch;

use super::{
    binding::Binding,
    keep_alive::KeepAlive,
    machine::{AccountDecision, AccountQuery, Checkpoint, Machine, Now, Prepared},
    pacing::Pacing,
    reach::Reach,
    records::SessionRecord,
    slots::Slots,
};
use crate::{
    context::Sealed,
    driver::{AccountSecret, AgentContext, HttpRequest, HttpResponse, Secret},
    error::Result,
    event::{Body, FileDiff},
    id::{IdGenerator, SessionId},
    model::{Environment, Limits},
    output,
    prompt::Prompt,
    store::Store,
    trust::Verdict,
    worktree::{Abort, Preparation, Recorded},
};

pub(crate) type Pending<T> = BoxFuture<'static, Result<T>>;

/// What the actors of one host have in common.
pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) limits: Limits,
    pub(crate) system: Box<dyn System>,
    pub(crate) keep_alive: KeepAlive,
    pub(crate) pacing: Pacing,
    pub(crate) slots: Slots,
    /// The sessions belong to another program, and this host may only shut them down.
    pub(crate) cleanup_only: bool,
    /// True while a stop is on its way to a host that has just opened.
    pub(crate) held: watch::Receiver<bool>,
    pub(crate) life: watch::Sender<Life>,
    /// Changes whenever any session has stored events.
    pub(crate) any_events: watch::Sender<()>,
    /// Changes whenever any session, task or request has.
    pub(crate) any_change: watch::Sender<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Open,
    Closing,
    Closed,
}

impl Shared {
    pub(crate) fn new(store: Store, limits: Limits, system: impl System, held: watch::Receiver<bool>) -> Self {
        let (system, life) = (Box::new(system), watch::Sender::new(Life::Open));
        let (keep_alive, pacing, any_events, any_change) = Default::default();
        let slots = Slots::new(limits.max_agents);
        Self {
            store,
            limits,
            system,
            keep_alive,
            pacing,
            slots,
            cleanup_only: false,
            held,
            life,
            any_events,
            any_change,
        }
    }

    pub(crate) async fn released(&self) {
        let _ = self.held.clone().wait_for(|held| !held).await;
    }

    pub(crate) async fn closed(&self) {
        let _ = self.life.subscribe().wait_for(|life| *life == Life::Closed).await;
    }
}

pub(crate) trait System: Keepers + Workspace + Send + Sync + 'static {
    fn now(&self) -> Now;
    fn id_generator(&self) -> IdGenerator;
    fn spawn(&self, task: BoxFuture<'static, ()>);
    /// Holds an answer against an output schema, which can take long.
    fn judge_output(&self, schema: Value, answer: String) -> Pending<output::Verdict>;
    /// What a session's stored names stand for in this host.
    fn bind(&self, record: &SessionRecord) -> Result<Binding>;
}

/// The keeper processes, one for each session.
pub(crate) trait Keepers {
    /// Starts one and attaches to it. The texts are warnings.
    fn start(&self, session: &SessionId, environment: Environment) -> Pending<(Attached, Vec<String>)>;
    fn attach(&self, session: &SessionId, after: Option<Position>) -> Pending<Attachment>;
    /// Ends what a dead keeper has left running.
    fn sweep(&self, session: &SessionId, step: Duration) -> Pending<()>;
    /// Shuts it down with no commit, and keeps its journal. Returns whether there was one.
    fn stop(&self, session: &SessionId) -> Pending<bool>;
    /// The same, and removes its directory.
    fn remove(&self, session: &SessionId) -> Pending<()>;
    /// The same, unless it has run an agent: then the store has lost its session, and it is left alone.
    fn remove_unused(&self, session: &SessionId) -> Pending<()>;
    /// Removes those of all other sessions, with `even_used` also those that [`Keepers::remove_unused`] spares.
    fn remove_all_but(&self, sessions: Vec<SessionId>, even_used: bool) -> Pending<()>;
    fn exists(&self, session: &SessionId) -> Result<bool>;
    /// Whether a command that the session's agent started still runs.
    fn runs_commands(&self, record: &SessionRecord) -> Pending<bool>;
}

pub(crate) type Attached = (Welcome, Box<dyn Link>);

pub(crate) enum Attachment {
    Live(Attached),
    Dead(Box<dyn DeadJournal>),
    Absent,
}

/// A connection to a live keeper.
pub(crate) trait Link: Send {
    fn send(&mut self, effect: &Effect);
    fn ack(&mut self, seq: u64);
    /// Cancel-safe, and sends what is queued meanwhile. `None` when the link has ended.
    fn receive(&mut self) -> BoxFuture<'_, Result<Option<Vec<Record>>>>;
    fn flush(&mut self) -> BoxFuture<'_, ()>;
}

pub(crate) trait DeadJournal: Send {
    fn instance(&self) -> u64;
    /// `None` at the end.
    fn read(&mut self) -> BoxFuture<'_, Result<Option<Vec<Record>>>>;
    /// Whether nothing is missing from it.
    fn is_whole(&self) -> bool;
}

/// The files, accounts and secrets around an agent.
pub(crate) trait Workspace {
    fn prepare_launch(&self, machine: &Machine, environment: &Environment) -> Pending<Prepared>;
    /// Brings a running agent's files in line with its session's context.
    fn stage_context(&self, machine: &Machine, environment: &Environment) -> Pending<AgentContext>;
    fn stage_images(&self, machine: &Machine, prompt: Prompt) -> Pending<Prompt>;
    fn save_files(&self, session: &SessionId, files: Vec<Sealed>) -> Pending<()>;
    fn read_files(&self, session: &SessionId, names: Vec<String>) -> Pending<Vec<Sealed>>;
    fn remove_files(&self, session: &SessionId) -> Pending<()>;

    /// Changes when the user gives or takes back trust.
    fn trust_revision(&self) -> u64;
    /// What a launch would make of the session's working directory now.
    fn judge_trust(&self, machine: &Machine, environment: &Environment) -> Pending<Verdict>;
    /// Whether the working directory is another or gone, and the turns that were taken outside the session.
    fn changes_since(
        &self,
        since: Checkpoint,
        machine: &Machine,
        environment: &Environment,
    ) -> Pending<(bool, Vec<Body>)>;
    fn reaches_state(&self, session: &SessionId, reach: Reach, environment: Option<&Environment>) -> Pending<bool>;
    fn is_locked(&self, file: PathBuf) -> Pending<bool>;
    fn preview_edits(&self, machine: &Machine) -> Pending<Vec<FileDiff>>;
    /// Those of the servers whose bridges have noted a failure, each with its cause.
    fn failed_servers(&self, session: &SessionId, names: Vec<String>) -> Pending<Vec<(String, String)>>;
    /// Those of the marks that a bridge has passed on to the agent.
    fn delivered(&self, session: &SessionId, marks: Vec<String>) -> Pending<Vec<String>>;

    fn prepare_worktree(
        &self,
        record: &SessionRecord,
        is_new: bool,
        environment: &Environment,
        abort: Abort,
    ) -> Pending<Preparation>;
    /// Takes a snapshot of the worktree, at the end of a task.
    fn record_files(&self, machine: &Machine) -> Pending<Recorded>;

    /// Puts the session's environment into the vault, or with `None` takes it out.
    fn keep_environment(&self, session: &SessionId, environment: Option<Environment>) -> Pending<()>;
    fn kept_environment(&self, session: &SessionId) -> Pending<Option<Environment>>;

    fn decide_account(&self, query: AccountQuery) -> Pending<AccountDecision>;
    /// Fetches an account's secret as its effect is sent. This may refresh a token.
    fn reveal(
        &self,
        secret: AccountSecret,
        machine: &Machine,
        environment: Option<&Environment>,
    ) -> Pending<SecretString>;
    fn derive(&self, session: &SessionId, secret: &Secret) -> SecretString;
    /// All that the host holds and that the session's agent could print.
    fn secrets_to_mask(&self, record: &SessionRecord) -> Pending<Vec<SecretString>>;
    /// The request starts at once. The error is the driver's to read.
    fn http(&self, session: &SessionId, request: HttpRequest) -> BoxFuture<'static, Result<HttpResponse, String>>;
}
