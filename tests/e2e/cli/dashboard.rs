//! `dashboard`, on an emulated terminal.

use supermux_tests::{Sandbox, team, team::kill_coordinator};

use super::{AGENT, Cli, assert_has};

#[test]
fn it_starts_the_coordinator_and_follows_sessions_through_its_death_and_a_resize() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.on_screen(&["dashboard"]);
    terminal.shows("No session is open");
    let (gate, _) = sandbox.hold("[[say fine]]");
    let title = "a title that is far too long for what eighty columns leave of a row, to its end";
    sandbox.json(&["send", "s1", title, "--detach"]).success();
    terminal.lists(&["s1", "claude", "running"]);
    terminal.lists(&["queued", "a title"]);
    kill_coordinator(&sandbox);
    gate.open();
    assert!(!terminal.lists(&["s1", "done", "a title", "…"]).contains("queued"));
    terminal.resize(119, 10);
    terminal.lists(&["s1", "done", title]);
    terminal.press("q");
    terminal.exits_restored(0);
}

#[test]
fn requests_come_first_and_sessions_by_repository_with_their_usage() {
    let sandbox = Sandbox::new();
    for (id, repository, cwd) in [("s1", "alpha", "alpha"), ("s2", "beta", "beta"), ("s3", "alpha", "alpha/deep")] {
        sandbox.write(format!("{repository}/.git/HEAD"), "");
        sandbox.write(format!("{cwd}/file"), "");
        sandbox.run_on(AGENT, &["hello", "--id", id, "--cwd", cwd]).run().success();
    }
    sandbox.supermux(["send", "s2", "[[shell touch made]]"]).run().exits(5);
    let mut terminal = sandbox.on_screen(&["dashboard"]);
    let display = terminal.lists(&["─ s2", "tokens"]);
    let rows = Vec::from_iter(display.lines().skip(1).filter(|row| !row.is_empty()));
    for (row, wanted) in
        rows.iter().zip(["Waiting for you", "> s2  ? Bash: touch made", "alpha", "s1", "s3", "beta", "s2"])
    {
        assert!(row.contains(wanted), "{wanted:?} is out of place:\n{display}");
    }
    terminal.press("a");
    terminal.shows("Allow? [");
    terminal.press("y\r");
    assert!(!terminal.lists(&["s2", "done"]).contains("Waiting for you"));
    assert!(sandbox.read("beta/made").is_some());
}

#[test]
fn a_paused_queue_is_let_go_from_it() {
    let sandbox = Sandbox::new();
    let (gate, _) = sandbox.hold("[[fail 400]]");
    sandbox.json(&["send", "s1", "[[say next]]", "--detach"]).success();
    gate.open();
    let mut terminal = sandbox.on_screen(&["dashboard"]);
    terminal.lists(&["> s1", "paused"]);
    terminal.press("r");
    terminal.lists(&["s1", "done"]);
    assert_eq!(sandbox.prompts().len(), 2);
}

#[test]
fn a_session_is_opened_cancelled_and_closed_from_it() {
    let sandbox = Sandbox::new();
    sandbox.run_on(AGENT, &["hello", "--id", "first"]).run().success();
    let (_gate, task) = sandbox.hold("");
    let mut terminal = sandbox.on_screen(&["dashboard"]);
    terminal.lists(&["s1", "running"]);
    terminal.press("j\r");
    assert_has(&terminal.shows("queue>"), "─ s1 · claude");
    terminal.press("\x1b");
    terminal.shows("s1 goes on working");
    terminal.lists(&["> s1", "running"]);
    terminal.press("xnc");
    terminal.shows("Cancel the task of s1?");
    assert_eq!(sandbox.session()["state"], "running");
    terminal.press("y");
    terminal.lists(&["s1", "stopped"]);
    assert_eq!(sandbox.json(&["status", &task]).success().line("task")["state"], "cancelled");
    terminal.press("xy");
    terminal.until("hid the closed session", |display| !display.contains("s1  "));
    terminal.lists(&[">", "first"]);
    terminal.press(".");
    terminal.lists(&["s1", "claude", "closed"]);
    sandbox.json(&["forget", "s1"]).success();
    terminal.until("dropped the forgotten session", |display| !display.contains("s1  "));
}

#[test]
fn a_delegated_session_hangs_below_its_lead_where_its_request_is_answered() {
    let sandbox = Sandbox::new();
    team::define(&sandbox, "lead", AGENT, "[subagents]\nnext = \"leaf\"");
    team::define(&sandbox, "leaf", AGENT, "");
    let gate = sandbox.gate("leaf");
    let prompt = team::delegate("next", &format!("{gate} [[shell touch made]]"));
    sandbox.json(&["run", "lead", "--id", "s1", "--detach", &prompt]).success();
    let mut terminal = sandbox.on_screen(&["dashboard"]);
    terminal.lists(&["> s1", "lead", "subtasks"]);
    terminal.lists(&["└ ", "leaf", "running"]);
    terminal.press("\r");
    terminal.shows("waiting for its subtasks");
    gate.open();
    assert!(!terminal.shows("Allow? [").contains("s1 asks"));
    terminal.press("y\r");
    terminal.shows("─ idle ─");
    assert!(sandbox.read("made").is_some());
}

/// The same on a small and on a large terminal, where the layouts differ.
fn at_both_sizes(test: fn(&Sandbox, &mut supermux_tests::Terminal)) {
    for (columns, rows) in [(80, 24), (160, 50)] {
        let mut sandbox = Sandbox::new().with_repository();
        sandbox.alias("claude", &AGENT.command_line());
        sandbox.alias("codex", &supermux_tests::TestAgent::FakeCodex.command_line());
        sandbox.install("editor", r#"printf 'From the editor\r\n[[say edited]]\r\n' > "$1""#);
        sandbox.set_env("EDITOR", "editor");
        let mut terminal = sandbox.on_screen(&[]);
        terminal.shows("Press n to start one");
        terminal.resize(columns, rows);
        test(&sandbox, &mut terminal);
        terminal.press("q");
        terminal.exits_restored(0);
    }
}

#[test]
fn a_job_is_started_answered_reviewed_merged_and_discarded() {
    at_both_sizes(|sandbox, terminal| {
        terminal.press("n");
        terminal.lists(&["Agent", "[claude]", "codex"]);
        terminal.press("\r");
        terminal.shows("the prompt is empty");
        terminal.press("Add a file\n[[shell echo fresh > new.txt]] [[say **Added** it]]\r");
        terminal.lists(&["add-a-file", "? Bash"]);
        kill_coordinator(sandbox);
        terminal.press("a");
        terminal.shows("Allow? [");
        terminal.press("y\r");
        terminal.lists(&["1 file +1 -0", "$0."]);
        terminal.until("rendered the answer", |display| display.lines().any(|row| row.ends_with("Added it")));
        terminal.shows("supermux/add-a-file");

        terminal.press("d");
        terminal.shows("+fresh");
        terminal.press("m");
        terminal.shows("Merge add-a-file into main (1 file +1 -0)?");
        terminal.press("y");
        terminal.shows("add-a-file is merged into main");
        assert_eq!(sandbox.read("new.txt").unwrap(), "fresh\n");

        terminal.press("ds\x07");
        terminal.shows("From the editor");
        terminal.press("\r");
        terminal.until("showed the answer", |display| display.lines().any(|row| row.ends_with("edited")));
        terminal.lists(&["add-a-file", "done"]);
        sandbox.write(sandbox.worktree("add-a-file").join("more.txt"), "x");
        terminal.press("Dy");
        assert_has(&terminal.shows("for good?"), "more.txt");
        terminal.press("y");
        terminal.shows("the worktree of add-a-file is removed");
        assert_eq!(sandbox.git(&["branch", "--list", "supermux/*"]), "");
    });
}

#[test]
fn the_form_chooses_the_agent_the_directory_and_no_worktree() {
    at_both_sizes(|sandbox, terminal| {
        terminal.press("n");
        terminal.shows("[claude]");
        terminal.press("hello\t\x1b[C\t/nowhere\t \r");
        assert_has(&terminal.shows("there is no such directory"), "[no]");
        terminal.press(&format!("\x1b[Z{}src\r", "\x7f".repeat(7)));
        terminal.lists(&["hello", "done"]);
        let session = sandbox.json(&["status", "hello"]).success().line("session");
        assert_eq!((&session["agent"], session.get("worktree")), (&"codex".into(), None));
        assert_eq!(session["cwd"], sandbox.work().join("src").to_str().unwrap());
        terminal.press("m");
        terminal.shows("hello has no worktree");
        terminal.press("nhello\r");
        terminal.lists(&["hello-2", "done"]);
    });
}

#[test]
fn what_needs_you_rings_is_marked_and_is_found() {
    at_both_sizes(|sandbox, terminal| {
        sandbox.json(&["run", "claude", "--id", "old", "--close", "[[say a rare Quince]]"]).success();
        sandbox.json(&["run", "claude", "--id", "good", "[[say fine]]"]).success();
        sandbox.json(&["run", "claude", "--id", "bad", "[[fail 500]]"]).exits(1);
        terminal.lists(&["●good", "done"]);
        let row = terminal.lists(&["●bad", "failed"]).lines().position(|row| row.contains("●bad")).unwrap();
        assert_eq!(terminal.display().cell(row as u16, 2).unwrap().fgcolor(), vt100::Color::Idx(1));
        terminal.wait_for("\x1b]2;supermux: 2 waiting for you\x1b\\\x07");

        terminal.resize(100, 30);
        terminal.press("?");
        terminal.shows("Go to the next that needs you");
        terminal.press(" ");
        terminal.until("marked the selected one as read", |display| display.matches('●').count() == 1);
        terminal.press("\t");
        terminal.until("marked both as read", |display| display.contains("good") && !display.contains('●'));
        terminal.press("\t");
        terminal.shows("nothing needs you");
        let again = sandbox.on_screen(&["dashboard"]);
        assert!(!again.lists(&["bad", "failed"]).contains('●'));

        kill_coordinator(sandbox);
        terminal.press("/quince\r");
        terminal
            .until("listed only the match", |display| display.contains("search: quince") && !display.contains("good"));
        terminal.lists(&["old", "closed", "rare Quince"]);
        terminal.press("\x1b");
        terminal.lists(&["good", "done"]);
    });
}

#[test]
fn the_wheel_and_the_page_keys_scroll_the_preview() {
    at_both_sizes(|sandbox, terminal| {
        sandbox.json(&["run", "claude", "--id", "s1", "[[stream 600]]"]).success();
        assert!(!terminal.shows("c0000599").contains("c0000000"));
        terminal.press(&"\x1b[<64;80;20M".repeat(50));
        terminal.shows("c0000000");
        terminal.press(&"\x1b[6~".repeat(12));
        terminal.shows("c0000599");
    });
}
