//! Searching, exporting, handing over and lending conversations.

use supermux_tests::{Sandbox, Signal, Terminal, TestAgent, alive, signal, team::kill_coordinator, wait_until};

use super::{AGENT, Cli, assert_has, column, refused, text};

#[test]
fn search_finds_prompts_and_answers_and_nothing_that_was_forgotten() {
    let sandbox = Sandbox::new();
    let first = sandbox
        .start(&["Fix the Größe check [[say 100% \"done\"]]", "--json", "--close"])
        .run()
        .success()
        .line("result");
    sandbox.run_on(AGENT, &["--id", "s2", "--group", "g", "[[drip 3 0]] größe"]).run().success();
    let found = |args: &[&str]| sandbox.supermux(["search", "--json"]).args(args).run().success().lines();
    assert_eq!(column(&found(&["GRÖßE"]), "sessionId"), ["s1", "s2"]);
    assert_eq!(column(&found(&["w1", "W2"]), "text"), ["w0 w1 w2"]);
    assert_eq!(column(&found(&["% \"done"]), "taskId"), [text(&first["taskId"])]);
    assert_eq!(column(&found(&["größe", "--group", "g"]), "sessionId"), ["s2"]);
    assert_eq!([found(&["%e"]).len(), found(&["\"type\""]).len()], [0, 0]);
    refused(sandbox.json(&["search", " "]), 2, "invalid_input");

    sandbox.json(&["forget", "s1"]).success();
    assert_eq!(column(&found(&["größe"]), "sessionId"), ["s2"]);
}

#[test]
fn export_is_markdown() {
    let sandbox = Sandbox::new();
    sandbox.start(&["--approve", "all", "Look [[shell echo `true`]] [[say # Found]]"]).run().success();
    sandbox.json(&["send", "s1", "[[fail 500]]"]).exits(1);
    let markdown = sandbox.supermux(["export", "s1"]).run().success().stdout;
    let expected = "## User\n\nLook [[shell echo `true`]] [[say # Found]]\n\n## claude\n\n- `` Bash: echo `true` ``\n\n# Found\n\n## User";
    assert!(markdown.starts_with(expected), "{markdown}");
    assert_has(&markdown, "> Task failed: ");
    assert_eq!(text(&sandbox.json(&["export", "s1"]).line("export")["markdown"]) + "\n", markdown);
}

#[test]
fn an_export_has_what_the_user_has_answered_and_forbidden() {
    let sandbox = Sandbox::new();
    sandbox.start(&["[[ask Colour? red blue]] [[shell touch made]]"]).run().exits(5);
    sandbox.json(&["respond", "s1", "--answer", "Colour?=teal"]).success();
    sandbox.json(&["wait", "s1"]).exits(5);
    sandbox.json(&["respond", "s1", "--deny", "--message", "use staging"]).success();
    sandbox.json(&["wait", "s1"]).success();
    let markdown = sandbox.supermux(["export", "s1"]).run().success().stdout;
    for wanted in ["- Asked: `Colour?`", "teal", "(did not succeed): `use staging`"] {
        assert_has(&markdown, wanted);
    }
}

#[test]
fn another_agent_takes_over_and_is_given_the_conversation_once() {
    let mut sandbox = Sandbox::new();
    sandbox.alias("codex", &TestAgent::FakeCodex.command_line());
    sandbox.start(&["--model", "opus", "--approve", "reads", "Remember the quince"]).run().success();
    refused(sandbox.json(&["fork", "s1", "--agent", "nobody"]), 4, "unknown_agent");
    let fork = sandbox.json(&["fork", "s1", "--id", "s2", "--agent", "codex"]).success().line("session");
    assert_eq!([&fork["agent"], &fork["approve"]], ["codex", "reads"]);
    assert!(fork["configuration"]["model"].is_null());
    kill_coordinator(&sandbox);

    for prompt in ["Go on", "And on"] {
        sandbox.json(&["send", "s2", prompt]).success();
    }
    let prompts = sandbox.prompts();
    assert_has(&prompts[1], "## User\n\nRemember the quince\n\n## claude\n\nok\n</conversation>");
    assert!(prompts[1].ends_with("Go on"));
    assert_eq!(prompts[2], "And on");
}

/// A session `s1` whose own interface waits for a line, and then saves a turn as Claude Code does.
fn lent(sandbox: &mut Sandbox) -> Terminal {
    let interface = r#"if test "$1" = --resume; then
        trap '' INT; echo "own interface in $PWD"; read -r line; mkdir -p ~/.claude/projects/p
        for entry in user:"$line" assistant:noted; do
            printf '{"type":"%s","cwd":"%s","timestamp":"%s","message":{"content":"%s"}}\n' \
                "${entry%%:*}" "$PWD" "$(date -u +%FT%T.%3NZ)" "${entry#*:}"
        done >> ~/.claude/projects/p/"$2".jsonl; exit
    fi"#;
    sandbox.install("claude", &format!("{interface}\nexec {} \"$@\"", AGENT.command_line()));
    sandbox.json(&["run", "claude", "--id", "s1", "hello"]).success();
    let terminal = sandbox.on_screen(&["open", "s1"]);
    terminal.shows("own interface in");
    terminal
}

#[test]
fn prompts_wait_while_it_is_lent_and_its_turns_are_logged_afterwards() {
    let mut sandbox = Sandbox::new();
    let mut terminal = lent(&mut sandbox);
    assert_eq!((&sandbox.session()["lent"], sandbox.session().get("agentPid")), (&true.into(), None));
    assert_has(&sandbox.on_screen(&["open", "s1"]).exits(1), "not idle");
    sandbox.json(&["send", "s1", "queued meanwhile", "--detach"]).success();
    kill_coordinator(&sandbox);
    terminal.press("\x03");
    sandbox.json(&["wait", "s1", "--timeout", "1.5"]).exits(3);
    assert_eq!((sandbox.prompts().len(), &sandbox.session()["state"]), (1, &"queued".into()));

    terminal.press("typed outside\r");
    terminal.exits(0);
    sandbox.json(&["wait", "s1"]).success();
    assert_has(&sandbox.supermux(["logs", "s1"]).run().stdout, "> typed outside\nnoted\n> queued meanwhile\n");

    let listed = sandbox.json(&["adopt", "claude", "--list"]).success().line("conversation");
    assert_eq!([&listed["id"], &listed["title"]], [&sandbox.session()["agentSessionId"], &"typed outside".into()]);
    assert_eq!(sandbox.json(&["adopt", "claude", "--list", "--cwd", "../home"]).success().stdout, "");
    refused(sandbox.json(&["adopt", "demo", "--list"]), 1, "unsupported_operation");
}

#[test]
fn the_turns_of_a_loan_are_found_as_soon_as_it_ends_and_until_they_are_forgotten() {
    let mut sandbox = Sandbox::new();
    let mut terminal = lent(&mut sandbox);
    terminal.press("typed outside\r");
    terminal.exits(0);
    assert_eq!(sandbox.supermux(["search", "OUTSIDE"]).run().success().stdout, "s1  -  typed outside\n");
    sandbox.json(&["send", "s1", "more outside"]).success();
    assert_eq!(column(&sandbox.json(&["search", "outside"]).lines(), "text"), ["typed outside", "more outside"]);
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    sandbox.json(&["forget", "s1"]).success();
    assert_eq!(sandbox.json(&["search", "outside"]).success().stdout, "");
}

#[test]
fn a_correction_is_found_under_its_task() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("steered");
    let task = sandbox.start(&[&gate.to_string(), "--json", "--detach"]).run().success().lines()[0]["taskId"].take();
    wait_until("the turn runs", || sandbox.prompts().len() == 1);
    sandbox.json(&["send", "s1", "use staging", "--delivery", "steer", "--detach"]).success();
    assert_eq!(sandbox.json(&["search", "staging"]).success().line("match")["taskId"], task);
}

#[test]
fn a_loan_ends_with_its_borrower() {
    let mut sandbox = Sandbox::new();
    let terminal = lent(&mut sandbox);
    sandbox.json(&["send", "s1", "queued meanwhile", "--detach"]).success();
    signal(terminal.pid(), Signal::KILL);
    wait_until("the prompt is sent", || sandbox.prompts().len() == 2);
}

#[test]
fn a_shutdown_does_not_wait_for_a_borrower_and_a_dead_one_blocks_nothing() {
    let mut sandbox = Sandbox::new();
    let terminal = lent(&mut sandbox);
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    assert_eq!((&sandbox.session()["state"], &sandbox.session()["lent"]), (&"closed".into(), &true.into()));
    sandbox.json(&["close", "--shutdown"]).success();
    signal(terminal.pid(), Signal::KILL);
    wait_until("the borrower has died", || !alive(terminal.pid()));

    let mut terminal = sandbox.on_screen(&["open", "s1"]);
    terminal.shows("own interface in");
    terminal.press("again\r");
    terminal.exits(0);
}
