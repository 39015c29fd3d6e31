//! A core in a sandbox, and the short ways to use it.

use std::{fmt::Debug, ops::Deref};

use futures_util::TryStreamExt;
use supermux_core::{
    Agent, Api, Client, CloseMode, Core, CoreBuilder, Environment, ErrorCode, EventQuery, Limits, NewSession,
    RemoteHost, Result, ResumeOptions, SendOptions, Session, SessionId, SessionSnapshot, Subscription, Task,
    WhenAbsent, drivers,
    event::{Event, Request, TaskState},
};
use supermux_tests::{Gate, PATIENCE, Sandbox, TestAgent, binary, eventually, files_holding};

use super::puppet;

/// One fake for each protocol.
pub(super) const FAKES: [&str; 3] = ["claude", "codex", "acp"];

#[derive(Clone, Copy)]
pub(super) enum Via {
    Core,
    Client,
    Proxy,
}

pub(super) struct Rig {
    via: Via,
    open: Option<(Core, Api)>,
    pub(super) sandbox: Sandbox,
}

/// Ends with a shutdown, which must leave no process.
pub(super) fn run(via: Via, test: impl AsyncFnOnce(&mut Rig)) {
    let mut rig = Rig { via, open: None, sandbox: Sandbox::new() };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let whole = async {
        rig.reopen().await;
        test(&mut rig).await;
        if rig.open.is_none() {
            rig.reopen().await;
        }
        rig.core().close(CloseMode::Shutdown).await.unwrap();
    };
    runtime.block_on(async { tokio::time::timeout(PATIENCE, whole).await }).expect("the test ends");
    rig.sandbox.wait_for_no_processes();
}

/// The built-in driver of that name, on its fake.
pub(super) fn fake(name: &str) -> Agent {
    let fake = TestAgent::FAKES.into_iter().find(|fake| fake.name() == name).unwrap();
    drivers::built_in().into_iter().find(|agent| agent.name() == name).unwrap().command(fake.command())
}

impl Rig {
    pub(super) fn builder(&self) -> CoreBuilder {
        let bare = Core::builder(self.sandbox.state()).without_agents().keeper_program(binary("supermux-keeper"));
        FAKES.map(fake).into_iter().chain([puppet::kept(), puppet::linked()]).fold(bare, CoreBuilder::agent)
    }

    pub(super) fn core(&self) -> &Core {
        &self.open.as_ref().unwrap().0
    }

    /// Drops the core, which is like killing its host.
    pub(super) fn crash(&mut self) {
        self.open = None;
    }

    pub(super) async fn reopen(&mut self) {
        self.reopen_with(|core| core).await;
    }

    pub(super) async fn reopen_with(&mut self, change: impl FnOnce(CoreBuilder) -> CoreBuilder) {
        self.crash();
        let core = unlocked(async |builder: CoreBuilder| builder.open().await, change(self.builder())).await.unwrap();
        let api = match self.via {
            Via::Core => Api::clone(&core),
            Via::Client => {
                core.serve().unwrap();
                Api::clone(&Client::find(self.sandbox.state()).await.unwrap().unwrap())
            }
            Via::Proxy => {
                core.serve().unwrap();
                // It does not name the sandbox in its arguments, and so is not among its processes.
                let proxy = RemoteHost::command(["env", "-u", "SHELL", binary("supermux").to_str().unwrap(), "proxy"]);
                let host = proxy.unwrap().state_dir(self.sandbox.state());
                Api::clone(&Client::find_remote(host, WhenAbsent::GiveUp).await.unwrap().unwrap())
            }
        };
        self.open = Some((core, api));
    }

    pub(super) async fn limit(&mut self, change: impl FnOnce(&mut Limits)) {
        let limits = with(Limits::default(), change);
        self.reopen_with(|core| core.limits(limits)).await;
    }

    pub(super) fn environment(&self) -> Option<Environment> {
        Some(self.sandbox.environment().into_iter().collect())
    }

    pub(super) fn new_session(&self, agent: &str) -> NewSession {
        with(NewSession::new(agent, self.sandbox.work()), |new| new.environment = self.environment())
    }

    pub(super) fn resume_options(&self) -> ResumeOptions {
        with(ResumeOptions::default(), |options| options.environment = self.environment())
    }

    pub(super) fn send_options(&self) -> SendOptions {
        with(SendOptions::default(), |options| options.environment = self.environment())
    }

    pub(super) async fn create(&self, agent: &str) -> Session {
        self.create_with(agent, |_| {}).await.unwrap()
    }

    pub(super) async fn create_with(&self, agent: &str, change: impl FnOnce(&mut NewSession)) -> Result<Session> {
        self.sessions().create(with(self.new_session(agent), change)).await
    }

    /// The same session, through the core that is open now.
    pub(super) async fn session(&self, session: &Session) -> Session {
        self.sessions().get(session.id()).await.unwrap()
    }

    /// The same task, through the core that is open now.
    pub(super) async fn task(&self, task: &Task) -> Task {
        self.tasks().get(task.id()).await.unwrap()
    }

    /// Sends a script with `{gate}` in it, and waits until the fake is there.
    pub(super) async fn hold(&self, session: &Session, script: &str) -> (Task, Gate) {
        let before = self.count("gate");
        let gate = self.sandbox.gate(&before.to_string());
        let task = session.send(script.replace("{gate}", &gate.to_string())).await.unwrap();
        eventually("the agent is at its gate", async || self.count("gate") > before).await;
        (task, gate)
    }

    /// How often the fakes have logged that event.
    pub(super) fn count(&self, event: &str) -> usize {
        self.sandbox.agent_events(event).len()
    }
}

impl Deref for Rig {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.open.as_ref().unwrap().1
    }
}

/// Opens once a dropped core has let go, which on a busy machine may take longer than opening waits.
pub(super) async fn unlocked<T>(open: impl AsyncFn(CoreBuilder) -> Result<T>, builder: CoreBuilder) -> Result<T> {
    loop {
        match open(builder.clone()).await {
            Err(error) if error.code == ErrorCode::StateLocked => {}
            outcome => return outcome,
        }
    }
}

pub(super) fn with<T>(mut value: T, change: impl FnOnce(&mut T)) -> T {
    change(&mut value);
    value
}

pub(super) fn id(text: &str) -> SessionId {
    text.parse().unwrap()
}

#[track_caller]
pub(super) fn code<T: Debug>(result: Result<T>) -> ErrorCode {
    result.unwrap_err().code
}

pub(super) async fn ask(session: &Session, prompt: &str) -> String {
    session.send(prompt).await.unwrap().result().await.unwrap()
}

pub(super) async fn state_of(task: &Task) -> TaskState {
    task.snapshot().await.unwrap().summary.state
}

pub(super) async fn snapshot(session: &Session) -> SessionSnapshot {
    session.snapshot().await.unwrap()
}

pub(super) async fn until(session: &Session, holds: impl Fn(&SessionSnapshot) -> bool) -> SessionSnapshot {
    find(&mut session.watch(), holds).await
}

pub(super) async fn find<T>(stream: &mut Subscription<T>, holds: impl Fn(&T) -> bool) -> T {
    loop {
        let item = stream.next().await.unwrap().expect("the stream goes on");
        if holds(&item) {
            return item;
        }
    }
}

pub(super) async fn all<T>(stream: Subscription<T>) -> Vec<T> {
    stream.try_collect().await.unwrap()
}

pub(super) async fn first_request(task: &Task) -> Request {
    find(&mut task.watch(), |now| !now.requests.is_empty()).await.requests.remove(0)
}

pub(super) async fn stored(session: &Session) -> Vec<Event> {
    all(session.events(EventQuery::default())).await
}

pub(super) fn kind(event: &Event) -> String {
    serde_json::to_value(event).unwrap()["kind"].as_str().unwrap().to_owned()
}

/// One field of each stored event of that kind, as text.
pub(super) async fn fields(session: &Session, wanted: &str, field: &str) -> Vec<String> {
    let events = stored(session).await.into_iter().filter(|event| kind(event) == wanted);
    events.map(|event| serde_json::to_value(event).unwrap()[field].as_str().unwrap_or("").to_owned()).collect()
}

#[track_caller]
pub(super) fn assert_not_stored(rig: &Rig, secret: &str) {
    let files = files_holding(&rig.sandbox.state(), secret);
    assert!(files.is_empty(), "{secret} is in {files:?}");
}
