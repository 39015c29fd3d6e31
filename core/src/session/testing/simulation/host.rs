//! One run of the host: the real engine, on a [`System`] and a disk where each call is a place to die.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use secrecy::SecretString;
use supermux_accounts::AccountId;
use tokio::{sync::watch, time::Instant};

use super::{
    agent::CONTINUE,
    executor::{Executor, pause},
    world::{SharedWorld, World},
};
use crate::{
    Agent, Limits,
    context::Sealed,
    driver::{AccountSecret, AgentContext, HttpRequest, HttpResponse, Secret},
    drivers::Acp,
    engine::Engine,
    error::Result,
    event::{Body, FileDiff},
    id::{IdGenerator, SessionId},
    model::Environment,
    prompt::Prompt,
    session::{
        binding::Binding,
        machine::{AccountDecision, AccountQuery, Checkpoint, Failover, Machine, Now, Prepared},
        reach::Reach,
        records::SessionRecord,
        system::{Pending, Shared, System, Workspace},
        testing::launch,
    },
    store::{self, Commit, Memory, Store},
    trust::Verdict,
    types::lock,
    worktree::{Abort, Preparation, Recorded},
};

#[derive(Clone)]
pub(super) struct Host {
    pub(super) world: SharedWorld,
    pub(super) executor: Executor,
}

pub(super) fn binding() -> Binding {
    Binding { agent: Agent::new("acp", Acp::default()), ..Binding::absent("acp") }
}

/// Accounts are numbered, and one that hits its limit gives way to the next. 0 is the system's.
pub(super) fn account(number: usize) -> AccountId {
    format!("acp:n{number}").as_str().into()
}

fn number_of(account: Option<&AccountId>) -> usize {
    account.and_then(|id| id.as_str().strip_prefix("acp:n")?.parse().ok()).unwrap_or(0)
}

impl Host {
    pub(super) fn open(&self) -> Arc<Engine> {
        let store = Store::simulated(Arc::new(self.clone()));
        let limits = Limits { max_agents: lock(&self.world).max_agents, ..Limits::default() };
        Engine::new(Shared::new(store, limits, self.clone(), watch::channel(false).1), None)
    }

    /// The host may die before `act`, and between that and learning what came of it.
    pub(super) fn io<T: Send + 'static>(&self, act: impl FnOnce(&mut World) -> T + Send + 'static) -> Pending<T> {
        let world = self.world.clone();
        Box::pin(async move {
            pause().await;
            let outcome = act(&mut lock(&world));
            pause().await;
            Ok(outcome)
        })
    }
}

fn at_once<T: Send + 'static>(value: T) -> Pending<T> {
    Box::pin(async { Ok(value) })
}

impl store::Simulated for Host {
    fn commit(&self, commit: Commit) -> BoxFuture<'_, ()> {
        let stored = self.io(|world| {
            lock(&world.store).commit(&commit);
            world.commits.push(commit);
        });
        Box::pin(async { stored.await.unwrap() })
    }

    fn memory(&self) -> BoxFuture<'_, Arc<Mutex<Memory>>> {
        Box::pin(async {
            pause().await;
            lock(&self.world).store.clone()
        })
    }
}

impl System for Host {
    fn now(&self) -> Now {
        Now { unix_ms: lock(&self.world).unix_ms, instant: Instant::now() }
    }

    fn id_generator(&self) -> IdGenerator {
        IdGenerator::from_seed(lock(&self.world).dice.below(usize::MAX).to_le_bytes())
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.executor.spawn(task);
    }

    fn judge_output(&self, schema: serde_json::Value, answer: String) -> Pending<crate::output::Verdict> {
        self.io(move |_| crate::output::judge(&schema, &answer))
    }

    fn bind(&self, _: &SessionRecord) -> Result<Binding> {
        Ok(binding())
    }
}

impl Workspace for Host {
    fn prepare_launch(&self, machine: &Machine, _: &Environment) -> Pending<Prepared> {
        let (mut prepared, record) = (launch::prepare(machine, None), machine.record());
        let args = [number_of(record.account.as_ref()), record.context.mcp_servers.len()];
        prepared.start.command = ["agent".to_owned()].into_iter().chain(args.map(|arg| arg.to_string())).collect();
        self.io(|_| prepared)
    }

    fn stage_context(&self, _: &Machine, _: &Environment) -> Pending<AgentContext> {
        self.io(|_| AgentContext::default())
    }

    fn prepare_worktree(&self, _: &SessionRecord, _: bool, _: &Environment, _: Abort) -> Pending<Preparation> {
        unreachable!("no simulated session has a worktree")
    }

    fn record_files(&self, _: &Machine) -> Pending<Recorded> {
        unreachable!("no simulated session has a worktree")
    }

    fn is_locked(&self, _: std::path::PathBuf) -> Pending<bool> {
        at_once(false)
    }

    fn stage_images(&self, _: &Machine, prompt: Prompt) -> Pending<Prompt> {
        at_once(prompt)
    }

    fn save_files(&self, _: &SessionId, _: Vec<Sealed>) -> Pending<()> {
        at_once(())
    }

    fn read_files(&self, _: &SessionId, _: Vec<String>) -> Pending<Vec<Sealed>> {
        at_once(Vec::new())
    }

    fn remove_files(&self, _: &SessionId) -> Pending<()> {
        at_once(())
    }

    fn trust_revision(&self) -> u64 {
        0
    }

    fn judge_trust(&self, _: &Machine, _: &Environment) -> Pending<Verdict> {
        at_once(Verdict::default())
    }

    fn changes_since(&self, _: Checkpoint, _: &Machine, _: &Environment) -> Pending<(bool, Vec<Body>)> {
        self.io(|_| (false, Vec::new()))
    }

    fn reaches_state(&self, _: &SessionId, _: Reach, _: Option<&Environment>) -> Pending<bool> {
        self.io(|_| false)
    }

    fn preview_edits(&self, _: &Machine) -> Pending<Vec<FileDiff>> {
        at_once(Vec::new())
    }

    fn failed_servers(&self, _: &SessionId, _: Vec<String>) -> Pending<Vec<(String, String)>> {
        at_once(Vec::new())
    }

    fn delivered(&self, _: &SessionId, marks: Vec<String>) -> Pending<Vec<String>> {
        self.io(|world| marks.into_iter().filter(|mark| world.delivered.contains(mark)).collect())
    }

    fn keep_environment(&self, session: &SessionId, environment: Option<Environment>) -> Pending<()> {
        let session = session.clone();
        self.io(|world| drop(world.vault.insert(session, environment)))
    }

    fn kept_environment(&self, session: &SessionId) -> Pending<Option<Environment>> {
        let session = session.clone();
        self.io(move |world| world.vault.get(&session).cloned().flatten())
    }

    fn decide_account(&self, query: AccountQuery) -> Pending<AccountDecision> {
        let next = query.fault.zip(query.tried).map(|(fault, _)| account(number_of(Some(&fault.account)) + 1));
        let next = next.filter(|_| lock(&self.world).switches_accounts);
        let failover = next.map_or(Failover::Stay, |next| Failover::Move(next, Some(CONTINUE.to_owned())));
        self.io(|_| AccountDecision { failover, ..AccountDecision::default() })
    }

    fn reveal(&self, _: AccountSecret, _: &Machine, _: Option<&Environment>) -> Pending<SecretString> {
        unreachable!("this agent takes no secret")
    }

    fn derive(&self, _: &SessionId, _: &Secret) -> SecretString {
        unreachable!("this agent takes no secret")
    }

    fn secrets_to_mask(&self, _: &SessionRecord) -> Pending<Vec<SecretString>> {
        at_once(Vec::new())
    }

    fn http(&self, _: &SessionId, _: HttpRequest) -> BoxFuture<'static, Result<HttpResponse, String>> {
        unreachable!("this agent has no server")
    }
}
