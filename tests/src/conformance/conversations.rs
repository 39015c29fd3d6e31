//! A conversation in another process: resumed, adopted or forked.

use supermux_core::{Client, NewSession};
use tokio::runtime::Runtime;

use super::subject::{Session, Subject, assert_unsupported, text};
use crate::{TestAgent, alive};

/// A change of model, a relaunch after a shutdown, and an adoption.
pub fn relaunches(agent: TestAgent) {
    let subject = Subject::new(agent);
    let session = subject.open("s", &[]);
    assert_eq!(session.ask("[[seen kiwi]]"), "unseen");
    session.ask("[[say noted]] kiwi");
    let conversation = session.status()["agentSessionId"].take();
    reaches_the_other_model(session, || _ = session.cli("configure", &["--model", subject.habits.model]).success());

    let pid = session.agent_pid();
    session.shut_down();
    assert!(!alive(pid));
    assert_eq!(session.status()["state"], "closed");
    let answers = || session.events().iter().filter(|event| event["kind"] == "assistant-message").count();
    let answers_before = answers();
    if agent == TestAgent::FakeCursor {
        // It keeps the model by itself, and is not told again.
        assert_eq!(session.ask("[[seen kiwi]]"), "seen");
    } else {
        reaches_the_other_model(session, || {});
    }
    assert_eq!(session.status()["agentSessionId"], conversation);
    assert_eq!(answers(), answers_before + 1, "what the agent retold as it loaded was stored again");

    let twice = || subject.create("adopt", "twice", &[text(&conversation)]).line("error")["code"].take();
    assert_eq!(twice(), "session_exists");
    session.shut_down();
    session.cli("forget", &[]).success();
    let unknown = subject.create("adopt", "unknown", &["01890000-0000-7000-8000-000000000000"]);
    assert_eq!(unknown.line("error")["code"], "conversation_lost");
    subject.session("unknown").cli("status", &[]).exits(4);
    subject.create("adopt", "adopted", &[text(&conversation)]).success();
    assert_eq!(twice(), "session_exists");
    let adopted = subject.session("adopted");
    if agent.is_real() {
        adopted.wait_for_event(|event| event["kind"] == "assistant-message" && event["text"] == "noted");
        let found = subject.cli(&["search", "noted"]).success().lines();
        assert!(found.iter().any(|it| it["sessionId"] == "adopted" && it["text"] == "noted"), "{found:?}");
    }
    assert_eq!(adopted.ask("[[seen kiwi]]"), "seen");
    assert_eq!(adopted.status()["agentSessionId"], conversation);
    subject.shut_down();
}

#[track_caller]
fn reaches_the_other_model(session: Session<'_>, change: impl FnOnce()) {
    let subject = session.subject;
    let before = subject.heard().len();
    change();
    assert_eq!(session.ask("[[seen kiwi]]"), "seen");
    if subject.agent.is_real() {
        let model = subject.habits.model.trim_start_matches("lab/");
        let request = subject.sandbox.model().requests().into_iter().rfind(|it| it.body["tools"].is_array());
        let request = request.expect("the model was asked");
        assert!(request.body["model"] == model || request.path.contains(model), "{}", request.body["model"]);
    } else {
        assert!(subject.heard()[before..].iter().any(|heard| heard.contains(subject.habits.model)));
    }
}

/// Most agents save a conversation with its first turn, and cannot load it before.
pub fn unused_session(agent: TestAgent) {
    let subject = Subject::new(agent);
    // The CLI creates no session without a prompt, so the library asks the CLI's coordinator.
    subject.cli(&["ls"]).success();
    let mut new = NewSession::new(agent.name(), subject.sandbox.work()).with_id("s".parse().expect("it is an id"));
    new.command = Some(agent.command());
    new.environment = Some(subject.sandbox.environment().into_iter().collect());
    let create = async { Client::connect(subject.sandbox.state()).await?.sessions().create(new).await.map(drop) };
    Runtime::new().expect("a runtime starts").block_on(create).expect("the session is created");

    let session = subject.session("s");
    session.shut_down();
    assert_eq!(session.cli("resume", &[]).success().line("session")["state"], "idle");
    assert_eq!(session.ask("[[say first]]"), "first");
    subject.shut_down();
}

/// A fork of the whole conversation, and one at a task.
pub fn forks(agent: TestAgent) {
    let subject = Subject::new(agent);
    let source = subject.open("source", &[]);
    let first = source.send("[[say noted]] kiwi");
    source.ask("[[say noted]] mango");
    let forked = |id: &'static str, at: &[&str], capability: &str| {
        let finished = source.cli("fork", &[&["--id", id], at].concat());
        if source.can(capability) {
            finished.success();
            return Some(subject.session(id));
        }
        assert_unsupported(finished);
        subject.session(id).cli("status", &[]).exits(4);
        None
    };

    if let Some(fork) = forked("whole", &[], "fork") {
        source.ask("[[say noted]] lychee");
        assert_eq!([fork.ask("[[seen mango]] papaya"), fork.ask("[[seen lychee]]")], ["seen", "unseen"]);
        assert_eq!(source.ask("[[seen papaya]]"), "unseen");
        assert_ne!(fork.status()["agentSessionId"], source.status()["agentSessionId"]);
        fork.shut_down();
    }
    if let Some(fork) = forked("early", &["--at", &first.id], "forkAt") {
        // A fork that has had no turn of its own outlives its process too.
        fork.shut_down();
        assert_eq!([fork.ask("[[seen kiwi]]"), fork.ask("[[seen mango]]")], ["seen", "unseen"]);
    }
    subject.shut_down();
}
