//! Accounts on the real CLIs: which credential reaches the model server, and which secret reaches a disk.

use serde_json::{Value, json};
use supermux_core::{
    CloseMode, Core, CoreBuilder, Environment, ErrorCode, EventQuery, LoginPhase, NewSession, ResumeOptions, Session,
    accounts::{AccountMethod, Connection, ConnectionKind, LoginOptions, NewAccount, Registry, SwitchPolicy},
    driver::PrivateDir,
    drivers,
};
use supermux_fixtures::Issuer;
use supermux_tests::{PATIENCE, Sandbox, TestAgent, binary, capture_logs};

const ADA: &str = "ada@example.com";

struct Lab {
    agent: TestAgent,
    core: Core,
    issuer: Issuer,
    sandbox: Sandbox,
}

impl Lab {
    async fn new(agent: TestAgent) -> Self {
        capture_logs();
        let (mut sandbox, issuer) = (Sandbox::for_agent(agent), Issuer::start());
        sandbox.set_env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", issuer.token_url());
        if let Some(config) = sandbox.read(sandbox.home().join(".codex/config.toml")) {
            let backend = format!("chatgpt_base_url = \"{}/backend-api\"\n", issuer.url());
            let with_login = config.replace("wire_api", "requires_openai_auth = true\nwire_api");
            sandbox.write(sandbox.home().join(".codex/config.toml"), backend + &with_login);
        }
        Self { core: builder(&sandbox, agent).open().await.unwrap(), agent, issuer, sandbox }
    }

    fn environment(&self) -> Option<Environment> {
        Some(self.sandbox.environment().into_iter().collect())
    }

    /// Gives the credential that the model server should see.
    async fn add(&self, id: &str, method: AccountMethod) -> String {
        let (accounts, made_up) = (self.core.accounts(), format!("made-up-secret-{id}"));
        let new = NewAccount::new(self.agent.name(), method).id(id);
        if method == AccountMethod::Subscription {
            let home = accounts.home(&accounts.add(new).await.unwrap().id).await.unwrap();
            let claude =
                json!({"accessToken": made_up, "expiresAt": 4_000_000_000_000_u64, "scopes": ["user:inference"]});
            self.sandbox.write(home.join(".credentials.json"), json!({"claudeAiOauth": claude}).to_string());
            self.sandbox
                .write(home.join("auth.json"), json!({"auth_mode": "apikey", "OPENAI_API_KEY": made_up}).to_string());
            for name in ["config.toml", "models.json"] {
                self.sandbox.write(
                    home.join(name),
                    self.sandbox.read(self.sandbox.home().join(".codex").join(name)).unwrap_or_default(),
                );
            }
        } else if (self.agent, method) == (TestAgent::Codex, AccountMethod::Token) {
            let tokens = self.issuer.issue(&format!("{id}@example.com"), 9000);
            accounts.add(new.secret(tokens.to_string())).await.unwrap();
            return tokens["access_token"].as_str().unwrap().to_owned();
        } else {
            accounts.add(new.secret(format!("{made_up}\r\n"))).await.unwrap();
        }
        made_up
    }

    async fn create(&self, account: &str) -> Session {
        let mut session = NewSession::new(self.agent.name(), self.sandbox.work()).with_account(account);
        session.environment = self.environment();
        self.core.sessions().create(session).await.unwrap()
    }

    async fn switch(&self, session: &Session, account: &str) {
        let mut options = ResumeOptions::default();
        (options.account, options.environment) = (Some(account.into()), self.environment());
        session.resume(options).await.unwrap();
    }

    /// The credential and the body of the newest request to the model.
    fn last_request(&self) -> (String, String) {
        let request = self.sandbox.model().requests().pop().unwrap();
        (request.credential.unwrap_or_default().replace("Bearer ", ""), request.body.to_string())
    }

    /// Searches while the journals exist, and again when all has been written out.
    async fn finish(self) {
        let tokens = self
            .issuer
            .issued()
            .into_iter()
            .flat_map(|it| ["access_token", "refresh_token"].map(|name| it[name].clone()));
        let secrets: Vec<_> =
            tokens.chain([json!("made-up-secret")]).map(|it| it.as_str().unwrap().to_owned()).collect();
        self.sandbox.assert_kept_secret(&secrets);
        self.core.close(CloseMode::Shutdown).await.unwrap();
        self.sandbox.wait_for_no_processes();
        self.sandbox.assert_kept_secret(&secrets);
    }
}

fn builder(sandbox: &Sandbox, agent: TestAgent) -> CoreBuilder {
    let directory = PrivateDir::open_root(&sandbox.state().join("accounts")).unwrap();
    let built_in = drivers::built_in().into_iter().find(|known| known.name() == agent.name()).unwrap();
    let core = Core::builder(sandbox.state()).keeper_program(binary("supermux-keeper"));
    let core = core.accounts(Registry::new(directory).with_environment(sandbox.environment()));
    core.agent(built_in.command(agent.command()))
}

fn login_options(agent: &str) -> LoginOptions {
    let mut options = LoginOptions::new(agent);
    options.timeout_ms = Some(PATIENCE.as_millis() as u64);
    options
}

async fn ask(session: &Session, prompt: &str) -> Result<String, ErrorCode> {
    session.send(prompt).await.unwrap().result().await.map_err(|error| error.code)
}

async fn account_events(session: &Session) -> Vec<String> {
    let (mut events, mut found) = (session.events(EventQuery::default()), Vec::new());
    while let Some(event) = events.next().await.unwrap().map(|event| json!(event)) {
        let to = event.get("to").or(event.get("account")).and_then(Value::as_str);
        found.extend(to.map(|to| format!("{} {to}", event["kind"].as_str().unwrap())));
    }
    found
}

async fn switches_within_one_conversation(agent: TestAgent) {
    let mut lab = Lab::new(agent).await;
    let key = lab.add("key", AccountMethod::ApiKey).await;
    let token = lab.add("token", AccountMethod::Token).await;
    let home = lab.add("home", AccountMethod::Subscription).await;
    let mut session = lab.create("key").await;
    ask(&session, "walnut").await.unwrap();
    assert_eq!(lab.last_request().0, key);
    let conversation = session.snapshot().await.unwrap().agent_session_id;

    for (account, credential) in [("token", token), ("home", home), ("key", key)] {
        if account == "home" {
            let before = session.snapshot().await.unwrap().agent_pid;
            lab.core.close(CloseMode::Detach).await.unwrap();
            lab.core = builder(&lab.sandbox, agent).open().await.unwrap();
            session = lab.core.sessions().get(session.id()).await.unwrap();
            assert_eq!(session.snapshot().await.unwrap().agent_pid, before);
            session.close(CloseMode::Detach).await.unwrap();
        }
        lab.switch(&session, account).await;
        assert_eq!(ask(&session, "[[seen walnut]]").await.unwrap(), "seen", "{account}");
        assert_eq!(lab.last_request().0, credential);
        assert_eq!(session.snapshot().await.unwrap().agent_session_id, conversation);
    }
    lab.finish().await;
}

#[tokio::test]
async fn claude_switches_within_one_conversation() {
    switches_within_one_conversation(TestAgent::Claude).await;
}

#[tokio::test]
async fn codex_switches_within_one_conversation() {
    switches_within_one_conversation(TestAgent::Codex).await;
}

async fn continues_once_after_a_limit(agent: TestAgent) {
    let lab = Lab::new(agent).await;
    let (a, b) = (lab.add("a", AccountMethod::Token).await, lab.add("b", AccountMethod::Token).await);
    let mut policy = SwitchPolicy::default();
    policy.auto_switch = true;
    lab.core.accounts().set_policy(policy).await.unwrap();
    // The user's own login comes first, and must be passed over: Codex has none, and Claude's is refused.
    lab.sandbox.model().refuse("made-up", 401);
    lab.sandbox.model().refuse(&a, 429);
    let session = lab.create("a").await;

    assert_eq!(ask(&session, "walnut").await.unwrap(), "ok");
    let (credential, body) = lab.last_request();
    assert_eq!(
        (credential, body.matches("walnut").count(), body.matches("hit a usage limit").count()),
        (b.clone(), 1, 1)
    );
    let on_b = lab.sandbox.model().requests().into_iter().filter(|it| it.credential == Some(format!("Bearer {b}")));
    assert_eq!(on_b.filter(|request| request.body["tools"].get(0).is_some()).count(), 1);
    assert_eq!(lab.core.accounts().usage(&"a".into()).await.unwrap().windows[0].used_percent, 100.0);

    lab.sandbox.model().refuse(&b, 429);
    assert_eq!(ask(&session, "again").await, Err(ErrorCode::RateLimited));
    let system = format!("{}:system", agent.name());
    let (to_system, refused) = (format!("account.switched {system}"), format!("account.unavailable {system}"));
    assert_eq!(account_events(&session).await, [&to_system, &refused, "account.switched b", "account.exhausted b"]);
    lab.finish().await;
}

#[tokio::test]
async fn claude_continues_once_after_a_limit() {
    continues_once_after_a_limit(TestAgent::Claude).await;
}

#[tokio::test]
async fn codex_continues_once_after_a_limit() {
    continues_once_after_a_limit(TestAgent::Codex).await;
}

#[tokio::test]
async fn codex_signs_in_by_device_code_and_gets_a_new_token_when_its_own_is_refused() {
    let lab = Lab::new(TestAgent::Codex).await;
    let mut options = login_options("codex");
    // The issuer is an option of `login`, and so must come last.
    let script = format!("exec \"$0\" \"$@\" --experimental_issuer {}", lab.issuer.url());
    options.command = Some(["sh", "-c", &script].map(String::from).into_iter().chain(lab.agent.command()).collect());
    (options.id, options.method) = (Some("a".into()), Some(AccountMethod::Token));
    let login = lab.core.accounts().login(options, lab.environment()).await.unwrap();
    let mut states = login.watch();
    let todo = loop {
        let state = states.next().await.unwrap().unwrap();
        assert_eq!(state.error, None);
        let Some(todo) = state.instructions else { continue };
        break todo;
    };
    assert_eq!((todo.url, todo.code.unwrap()), (lab.issuer.url() + "/codex/device", "ABCD-12345".into()));
    lab.issuer.approve(ADA);
    assert_eq!(login.result().await.unwrap().identity.unwrap().email.unwrap(), ADA);

    let access_token = |index: usize| lab.issuer.issued()[index]["access_token"].as_str().unwrap().to_owned();
    let session = lab.create("a").await;
    lab.sandbox.model().refuse(&access_token(0), 401);
    assert_eq!(ask(&session, "hello").await.unwrap(), "ok");
    assert_eq!((lab.last_request().0, lab.issuer.refreshes()), (access_token(1), 1));
    assert!(capture_logs().contains("status code 200"), "the HTTP client's log is not among those searched");

    lab.sandbox.model().refuse(&access_token(1), 401);
    lab.issuer.reply_once(400, json!({"error": "invalid_grant"}));
    assert_eq!(ask(&session, "hello").await, Err(ErrorCode::AccountExpired));
    lab.finish().await;
}

#[tokio::test]
async fn claude_shows_its_url_on_a_terminal_and_is_cancelled() {
    let lab = Lab::new(TestAgent::Claude).await;
    let login = lab.core.accounts().login(login_options("claude"), lab.environment()).await.unwrap();
    let (mut states, mut submitted) = (login.watch(), false);
    loop {
        let state = states.next().await.unwrap().unwrap();
        assert_eq!(state.error, None);
        let Some(todo) = state.instructions else { continue };
        assert!(
            todo.needs_code && todo.url.contains("/oauth/authorize?") && todo.url.matches("://").count() == 1,
            "{todo:?}"
        );
        if todo.invalid_codes == 1 {
            break;
        } else if !std::mem::replace(&mut submitted, true) {
            login.submit_code("half-a-code").await.unwrap();
        }
    }
    assert_eq!(login.cancel().await.unwrap().phase, LoginPhase::Cancelled);
    assert_eq!(lab.sandbox.state().join("accounts/pending").read_dir().unwrap().count(), 0);
    lab.sandbox.wait_for_no_processes();
}

#[tokio::test]
async fn codex_reaches_a_connections_endpoint_and_does_not_pretend_to_move_a_thread_there() {
    let mut lab = Lab::new(TestAgent::Codex).await;
    lab.sandbox.set_env("OPENAI_API_KEY", "made-up-secret-variable");
    let mut connection = Connection::new(ConnectionKind::ApiKey);
    connection.base_url = Some(lab.sandbox.model().url() + "/v1");
    lab.core.close(CloseMode::Shutdown).await.unwrap();
    lab.core = builder(&lab.sandbox, lab.agent).access("codex", vec![connection]).open().await.unwrap();
    ask(&lab.create("codex:api-key").await, "hello").await.unwrap();
    assert_eq!(lab.last_request().0, "made-up-secret-variable");

    lab.add("key", AccountMethod::ApiKey).await;
    let (session, mut options) = (lab.create("key").await, ResumeOptions::default());
    ask(&session, "hello").await.unwrap();
    options.account = Some("codex:api-key".into());
    assert_eq!(session.resume(options).await.unwrap_err().code, ErrorCode::UnsupportedOperation);
    lab.finish().await;
}

#[tokio::test]
async fn grok_takes_the_accounts_key() {
    let lab = Lab::new(TestAgent::Grok).await;
    let key = lab.add("key", AccountMethod::ApiKey).await;
    ask(&lab.create("key").await, "hello").await.unwrap();
    assert_eq!(lab.last_request().0, key);
    lab.finish().await;
}
