//! Access connections, secrets across a crash, and one registry for several cores.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
    mpsc,
};

use secrecy::SecretString;
use serde_json::{Value, from_value, json};
use supermux_core::{
    Approve, CloseMode, Core, ErrorCode, ForkOptions,
    accounts::{self, AccountId, AccountMethod, Connection, MemoryVault, NewAccount, Registry, Vault},
    driver::PrivateDir,
};
use supermux_tests::{capture_logs, eventually};

use super::rig::*;

embedded_and_connected!(a_fork_stays_on_its_sources_account);
once!(
    connections_are_tried_in_order_until_a_prompt_is_sent,
    with_no_connection_left_every_reason_is_given,
    an_empty_list_disables_an_agent,
    fx_is_put_on_its_connections_provider,
    the_next_host_fills_in_a_secret_that_was_never_sent,
    an_agent_is_not_started_without_its_secret,
    cores_share_a_registry,
);

const KEY: &str = "made-up-key";

fn key(agent: &str) -> NewAccount {
    NewAccount::new(agent, AccountMethod::ApiKey).id(agent).secret(KEY)
}

fn registry(rig: &Rig) -> Registry {
    Registry::new(PrivateDir::open_root(&rig.sandbox.state().join("accounts")).unwrap())
}

async fn give_access(rig: &mut Rig, agent: &str, connections: Value) {
    let connections: Vec<Connection> = from_value(connections).unwrap();
    rig.reopen_with(|core| core.agent(fake(agent)).access(agent, connections)).await;
}

fn requests(rig: &Rig, method: &str) -> Vec<Value> {
    let all = rig.sandbox.agent_events("request").into_iter();
    all.filter(|request| request["method"] == method).map(|request| request["params"].clone()).collect()
}

async fn a_fork_stays_on_its_sources_account(rig: &mut Rig) {
    let account = rig.accounts().add(key("codex")).await.unwrap();
    assert_eq!(rig.accounts().pick("codex", &[AccountId::system("codex")]).await.unwrap(), Some(account.clone()));
    let source = rig.create_with("codex", |new| new.account = Some(account.id.clone())).await.unwrap();
    ask(&source, "hello").await;
    let fork = source.fork(with(ForkOptions::default(), |it| it.environment = rig.environment())).await.unwrap();
    assert_eq!((snapshot(&fork).await.account, requests(rig, "account/login/start").len()), (Some(account.id), 2));
}

async fn connections_are_tried_in_order_until_a_prompt_is_sent(rig: &mut Rig) {
    rig.sandbox.set_env("FAKE_AGENT_FAULT", "signed-out");
    rig.sandbox.set_env("AI_GATEWAY_API_KEY", "");
    rig.sandbox.write(".git/HEAD", "");
    rig.sandbox.write(".env", format!("\u{feff}MY_KEY={KEY}\r\n"));
    let from_file = json!({"type": "api-key", "env": "MY_KEY", "envFile": ".env"});
    give_access(rig, "codex", json!([{"type": "vercel-api-key"}, {"type": "subscription"}, from_file, from_file]))
        .await;
    let session = rig.create("codex").await;
    assert_eq!(ask(&session, "[[say hello]]").await, "hello");
    assert_eq!(requests(rig, "account/login/start"), [json!({"type": "apiKey", "apiKey": KEY})]);

    assert_eq!(code(session.send("[[fail 401]]").await.unwrap().result().await), ErrorCode::AuthRequired);
    assert_eq!(fields(&session, "account.switched", "to").await, ["codex:subscription", "codex:api-key"]);
    assert_not_stored(rig, KEY);
}

async fn with_no_connection_left_every_reason_is_given(rig: &mut Rig) {
    give_access(rig, "claude", json!([{"type": "subscription"}, {"type": "api-key"}])).await;
    let error = rig.create_with("claude", |_| {}).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::AccountSecretMissing);
    assert!(
        error.message.contains("not signed in") && error.message.contains("ANTHROPIC_API_KEY is not set"),
        "{error}"
    );

    // One that was asked for by name gives way to no other.
    rig.sandbox.set_env("ANTHROPIC_API_KEY", KEY);
    let by_name = rig.create_with("claude", |new| new.account = Some("claude:subscription".into())).await;
    assert_eq!((code(by_name), rig.count("start")), (ErrorCode::AccountSecretMissing, 0));
}

async fn an_empty_list_disables_an_agent(rig: &mut Rig) {
    let session = rig.create("claude").await;
    session.close(CloseMode::Shutdown).await.unwrap();
    give_access(rig, "claude", json!([])).await;
    assert_eq!(code(rig.create_with("claude", |_| {}).await), ErrorCode::InvalidConfig);
    assert_eq!(code(rig.session(&session).await.resume(rig.resume_options()).await), ErrorCode::InvalidConfig);
}

async fn fx_is_put_on_its_connections_provider(rig: &mut Rig) {
    give_access(rig, "fx", json!([{"type": "subscription", "provider": "grok"}])).await;
    assert_eq!(ask(&rig.create("fx").await, "hello").await, "ok");
    let change = requests(rig, "session/set_config_option").remove(0);
    assert_eq!((&change["configId"], &change["value"]), (&json!("provider"), &json!("grok")));
}

/// A launch reads its secret as it is prepared, and again between its commit and its sending. That
/// second read waits until the sender is dropped, and then finds nothing.
struct Stalling {
    secrets: MemoryVault,
    reads: AtomicUsize,
    release: Mutex<mpsc::Receiver<()>>,
}

impl Vault for Stalling {
    fn get(&self, id: &AccountId) -> Result<Option<SecretString>, accounts::Error> {
        if self.reads.fetch_add(1, SeqCst) != 1 {
            return self.secrets.get(id);
        }
        _ = self.release.lock().unwrap().recv();
        Ok(None)
    }

    fn put(&self, id: &AccountId, secret: &SecretString) -> Result<(), accounts::Error> {
        self.secrets.put(id, secret)
    }

    fn delete(&self, id: &AccountId) -> Result<(), accounts::Error> {
        self.secrets.delete(id)
    }
}

async fn with_stalling_vault(rig: &mut Rig, agent: &str) -> (Registry, Arc<Stalling>, mpsc::Sender<()>) {
    let (hold, release) = mpsc::channel();
    let vault = Arc::new(Stalling { secrets: MemoryVault::default(), reads: 0.into(), release: release.into() });
    let registry = registry(rig).with_vault(vault.clone());
    registry.add(key(agent)).unwrap();
    rig.reopen_with(|core| core.accounts(registry.clone())).await;
    (registry, vault, hold)
}

async fn the_next_host_fills_in_a_secret_that_was_never_sent(rig: &mut Rig) {
    capture_logs();
    for agent in ["claude", "codex"] {
        let (registry, vault, _hold) = with_stalling_vault(rig, agent).await;
        let new = with(rig.new_session(agent), |new| new.approve = Some(Approve::All));
        let new = new.with_id(id(agent)).with_account(agent);
        let prompt = if agent == "claude" { "[[shell printenv ANTHROPIC_API_KEY >> seen]]" } else { "hello" };
        let (sessions, options) = (rig.core().sessions(), rig.send_options());
        let run = tokio::spawn(async move { sessions.run(new, prompt, options).await });
        eventually("the effect is stored", async || vault.reads.load(SeqCst) == 2).await;
        run.abort();
        rig.reopen_with(|core| core.accounts(registry)).await;
        rig.sandbox.assert_kept_secret(&[KEY]);

        let session = rig.sessions().get(&id(agent)).await.unwrap();
        let task = rig.tasks().get(&snapshot(&session).await.newest_task_id.unwrap()).await.unwrap();
        assert_eq!(task.result().await.unwrap(), if agent == "claude" { "done" } else { "ok" });
        let pid = snapshot(&session).await.agent_pid.unwrap();
        let started = rig.sandbox.agent_events("start").into_iter().filter(|start| start["agent"] == agent);
        assert_eq!(started.map(|start| start["pid"].clone()).collect::<Vec<_>>(), [pid]);
        session.close(CloseMode::Shutdown).await.unwrap();
    }
    assert_eq!(rig.sandbox.read("seen").unwrap().trim_end(), KEY);
    assert_eq!(requests(rig, "account/login/start"), [json!({"type": "apiKey", "apiKey": KEY})]);
}

async fn an_agent_is_not_started_without_its_secret(rig: &mut Rig) {
    for agent in ["claude", "codex"] {
        drop(with_stalling_vault(rig, agent).await);
        let created = rig.create_with(agent, |new| new.account = Some(agent.into())).await;
        assert_eq!(code(created), ErrorCode::AccountSecretMissing);
    }
    assert_eq!((rig.count("start"), requests(rig, "thread/start").len()), (1, 0));
}

async fn cores_share_a_registry(rig: &mut Rig) {
    let other = Core::builder(rig.sandbox.root().join("other")).accounts(registry(rig)).open().await.unwrap();
    let added = other.accounts().add(key("grok")).await.unwrap();
    assert!(rig.accounts().list(None).await.unwrap().contains(&added));
    assert_eq!(code(rig.accounts().list(Some("grok")).await), ErrorCode::UnknownAgent);
    other.close(CloseMode::Shutdown).await.unwrap();
    assert_eq!(code(other.accounts().list(None).await), ErrorCode::CoreClosed);
}
