//! A state directory whose host died. For each protocol, `X-speaking` has the end of its turn unread in the
//! journal and `X-asking` has a request pending, each with a prompt queued. `closed` has a history, an
//! account and a context.

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Once};

use serde_json::{Value, json};
use supermux_core::{
    Approve, CloseMode, Context, CoreBuilder, ErrorCode, Session, SessionFilter, Task,
    accounts::{AccountMethod, NewAccount},
    driver::PrivateDir,
    event::{Answer, TaskState},
};
use supermux_tests::{Signal, alive, binary, eventually, external_server, signal};

use super::{
    SECRET, UNRELEASED, assert_keeps, fixture, is_recording,
    recording::{self, Places},
    stand_in,
};
use crate::api::rig::{self, *};

const QUEUED: &str = "[[seen walnut]]";

fn state(version: u8) -> PathBuf {
    fixture(&format!("state-{version}"))
}

fn check(test: impl AsyncFn(&mut Rig, Value)) {
    static RECORDED: Once = Once::new();
    for version in 1..=UNRELEASED {
        if is_recording(version) {
            RECORDED.call_once(|| rig::run(Via::Core, record));
        }
        rig::run(Via::Core, async |rig| {
            leave(rig).await;
            recording::restore(&rig.sandbox, &state(version));
            rig.sandbox.skills("greet");
            let shown = fs::read_to_string(state(version).join("shown.json")).unwrap();
            let shown = Places::of(&rig.sandbox).reveal(&shown).parse().unwrap();
            test(rig, shown).await;
        });
    }
}

/// Closes the core, and puts the fakes on the path for the next one.
async fn leave(rig: &mut Rig) {
    rig.core().close(CloseMode::Detach).await.unwrap();
    rig.crash();
    rig.sandbox.set_env("PATH", format!("{}:/usr/bin:/bin", binary("fake-agent").parent().unwrap().display()));
}

/// A launch's fingerprint covers its command, so that has no path.
fn by_name(core: CoreBuilder) -> CoreBuilder {
    FAKES.into_iter().fold(core, |core, name| core.agent(fake(name).command(["fake-agent", name])))
}

async fn session_and_tasks(rig: &Rig, name: &str) -> (Session, Task, Task) {
    let session = rig.sessions().get(&id(name)).await.unwrap();
    let [first, second] = &all(rig.tasks().list(Some(session.id()))).await[..] else { panic!("{name} has two tasks") };
    (session, rig.tasks().get(&first.task_id).await.unwrap(), rig.tasks().get(&second.task_id).await.unwrap())
}

/// All that a host shows which no later event changes.
async fn shown(rig: &Rig) -> Value {
    let mut sessions = BTreeMap::new();
    for listed in all(rig.sessions().list(SessionFilter::default())).await {
        let (session, first, second) = session_and_tasks(rig, listed.session_id.as_str()).await;
        let prompts = [first.inspect().await.unwrap().prompt, second.inspect().await.unwrap().prompt];
        sessions.insert(listed.session_id, json!({"events": stored(&session).await, "prompts": prompts}));
    }
    let (closed, first, second) = session_and_tasks(rig, "closed").await;
    json!({
        "sessions": sessions,
        "closed": snapshot(&closed).await,
        "context": closed.context().await.unwrap(),
        "tasks": [first.snapshot().await.unwrap(), second.snapshot().await.unwrap()],
        "account": rig.accounts().get(&"work".into()).await.unwrap(),
    })
}

#[test]
fn it_opens_whole_with_its_keepers_alive() {
    check(async |rig, old| {
        let keepers = PrivateDir::open_root(&rig.sandbox.state()).unwrap().child("keepers").unwrap();
        let serve = |name: String| (name.clone(), stand_in::serve(&keepers.child(&name).unwrap()));
        let effects: BTreeMap<_, _> = keepers.names().unwrap().into_iter().map(serve).collect();
        rig.reopen_with(by_name).await;
        assert_keeps(&old["shown"], &shown(rig).await);
        let mut requests = rig.requests().list(None).await.unwrap();
        assert_keeps(&old["requests"], &json!(requests));

        // The agent that was there goes on: all that it is sent is that one line.
        let is_written = async |session: String, text: &str| {
            eventually("an effect comes", async || !effects[&session].lock().unwrap().is_empty()).await;
            let effects = effects[&session].lock().unwrap();
            assert!(matches!(&effects[..], [('w', line)] if line.contains(text)), "{session}: {effects:?}");
        };
        for (agent, allowed) in FAKES.into_iter().zip([r#""behavior":"allow""#, r#""decision":"accept""#, "selected"]) {
            let (_, spoken, _) = session_and_tasks(rig, &format!("{agent}-speaking")).await;
            assert_eq!(spoken.result().await.unwrap(), "w0 w1 w2 w3 ");
            is_written(format!("{agent}-speaking"), QUEUED).await;

            let request = requests.remove(0);
            rig.requests().respond(&request.id, request.allow_once().unwrap()).await.unwrap();
            is_written(format!("{agent}-asking"), allowed).await;
        }
        leave(rig).await;
    });
}

#[test]
fn it_opens_whole_after_a_reboot_and_all_its_work_goes_on() {
    check(async |rig, old| {
        rig.reopen_with(by_name).await;
        assert_keeps(&old["shown"], &shown(rig).await);
        for agent in FAKES {
            for (doing, end) in [("speaking", TaskState::Completed), ("asking", TaskState::Failed)] {
                let (session, cut, queued) = session_and_tasks(rig, &format!("{agent}-{doing}")).await;
                assert_eq!(cut.wait().await.unwrap().summary.state, end, "{agent}-{doing}");
                session.resume(rig.resume_options()).await.unwrap();
                session.release_queue().await.unwrap();
                assert_eq!(queued.result().await.unwrap(), "seen");
            }
        }
        let request = old["requests"][0]["id"].as_str().unwrap().into();
        assert_eq!(code(rig.requests().respond(&request, Answer::action("deny")).await), ErrorCode::RequestExpired);

        let (closed, first, _) = session_and_tasks(rig, "closed").await;
        closed.resume(rig.resume_options()).await.unwrap();
        assert_eq!(closed.submit("walnut", rig.send_options().with_key("first")).await.unwrap().task.id(), first.id());
        let probes = r#"[[call env {"name":"FILES_KEY"}]] [[result]] [[env ANTHROPIC_API_KEY]] [[seen walnut]] [[seen greet]] [[seen Zulu]]"#;
        assert_eq!(ask(&closed, probes).await, "[secret]".repeat(2) + &"seen".repeat(3));
        assert_eq!(rig.count("prompt"), 2 * FAKES.len() + 1);
    });
}

async fn record(rig: &mut Rig) {
    leave(rig).await;
    fs::write(rig.sandbox.state().join("secret"), SECRET).unwrap();
    rig.reopen_with(by_name).await;
    rig.trust().add(rig.sandbox.work()).await.unwrap();
    let account = NewAccount::new("claude", AccountMethod::ApiKey).id("work").secret("made-up-key");
    let account = rig.accounts().add(account).await.unwrap();
    let context = Context::default().with_instructions("Speak Zulu.").with_skills(rig.sandbox.skills("greet"));
    let closed = rig.create_with("claude", |new| {
        new.context = context.with_mcp_server(external_server("files").with_variable("FILES_KEY", "made-up-variable"));
        (new.id, new.account, new.approve) = (Some(id("closed")), Some(account.id), Some(Approve::All));
        (new.group, new.metadata) = (Some("team".into()), json!({"ticket": 7}));
    });
    let closed = closed.await.unwrap();
    closed.submit("walnut", rig.send_options().with_key("first")).await.unwrap();
    ask(&closed, "[[think hm]] [[edit note '' new]] [[say edited]]").await;
    closed.close(CloseMode::Shutdown).await.unwrap();

    let (gate, mut keepers) = (rig.sandbox.gate("alone"), Vec::new());
    for agent in FAKES {
        for (doing, script) in
            [("speaking", format!("[[drip 2 0]] {gate} [[drip 2 0]]")), ("asking", "[[escalate touch ran]]".into())]
        {
            let session = rig.create_with(agent, |new| new.id = Some(id(&format!("{agent}-{doing}")))).await.unwrap();
            let task = session.send(format!("walnut {script}")).await.unwrap();
            let is_halfway = async || fields(&session, "assistant-delta", "text").await.concat() == "w0 w1 ";
            eventually("it waits", async || is_halfway().await || state_of(&task).await == TaskState::AwaitingApproval)
                .await;
            session.send(QUEUED).await.unwrap();
            keepers.push((session.id().clone(), snapshot(&session).await.keeper_pid.unwrap()));
        }
    }
    let old = json!({"shown": shown(rig).await, "requests": rig.requests().list(None).await.unwrap()});
    leave(rig).await;
    gate.open();
    eventually("the turns end with no host", async || rig.count("turn-end") == 2 + FAKES.len()).await;
    for (session, keeper) in keepers {
        // A keeper that is told to end first journals all that its agent wrote.
        signal(keeper, if session.as_str().ends_with("speaking") { Signal::TERM } else { Signal::KILL });
        eventually("the keeper is gone", async || !alive(keeper)).await;
        keep_only_the_unread(rig, session.as_str());
    }
    rig.sandbox.wait_for_no_processes();
    recording::save(&rig.sandbox, vec![rig.sandbox.state(), rig.sandbox.home()], &state(UNRELEASED));
    fs::write(state(UNRELEASED).join("shown.json"), Places::of(&rig.sandbox).hide(&format!("{old}\n"))).unwrap();
}

/// Leaves a journal as it was before its keeper ended, without what was acknowledged and without this machine.
fn keep_only_the_unread(rig: &Rig, session: &str) {
    let store = rusqlite::Connection::open(rig.sandbox.state().join("store.db")).unwrap();
    let sql = "SELECT max(cursor ->> 'seq') FROM (SELECT session, cursor FROM runtimes
               UNION ALL SELECT session, cursor FROM events) WHERE session = ?";
    let read: u64 = store.query_row(sql, [session], |row| row.get(0)).unwrap();

    let keeper = PrivateDir::open_root(&rig.sandbox.state().join("keepers").join(session)).unwrap();
    let instance = *keeper.read("identity").unwrap().unwrap().first_chunk().unwrap();
    keeper.write("identity", &[&instance[..], SECRET].concat()).unwrap();
    let journal = keeper.child(&format!("journal-{:016x}", u64::from_le_bytes(instance))).unwrap();
    journal.write("boot", b"an earlier boot").unwrap();
    let bytes = journal.read("0000000000000000.seg").unwrap().unwrap();
    let unread = stand_in::records(&bytes).skip_while(|(_, seq, _)| *seq <= read).take_while(|(kind, ..)| *kind == 4);
    journal
        .write("0000000000000000.seg", &unread.flat_map(|(.., record)| record).copied().collect::<Vec<_>>())
        .unwrap();
}
