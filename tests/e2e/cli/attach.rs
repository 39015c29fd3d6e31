//! `attach`, and what it shares with `dashboard`, on an emulated terminal.

use supermux_tests::{Sandbox, Signal, Terminal, TestAgent, signal, team::kill_coordinator, wait_until};
use vt100::Color;

use super::{Cli, assert_has, text};

const IDLE: &str = "─ idle ─";
const ALLOW: &str = "Allow? [";

fn attached(sandbox: &Sandbox, agent: TestAgent) -> Terminal {
    sandbox.run_on(agent, &["--id", "s1", "[[say ready]]"]).run().success();
    let terminal = sandbox.on_screen(&["attach", "s1"]);
    terminal.shows(IDLE);
    terminal
}

/// Waits until a row is exactly that, so that the prompt's own words do not count.
#[track_caller]
fn said(terminal: &Terminal, row: &str) -> String {
    terminal.until(&format!("had the row {row:?}"), |display| display.lines().any(|line| line == row))
}

#[test]
fn it_replays_and_goes_on_through_a_coordinator_kill_and_a_resize() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("halfway");
    sandbox.start(&[&format!("[[drip 15 0]] {gate} [[drip 15 0]]"), "--detach"]).run().success();
    let mut terminal = sandbox.on_screen(&["attach", "s1"]);
    terminal.shows("w14");
    terminal.shows("s writing");
    kill_coordinator(&sandbox);
    gate.open();
    let words = |from, to| Vec::from_iter((from..to).map(|number| format!("w{number}"))).join(" ");
    assert_has(&terminal.shows(IDLE), &format!("\n{}\n{}\n", words(0, 22), words(22, 30)));
    terminal.resize(120, 30);
    said(&terminal, &words(0, 30));
    for (columns, rows) in [(1, 1), (3, 2), (40, 10)] {
        terminal.resize(columns, rows);
    }
    said(&terminal, &words(12, 22));
    terminal.press("\x04");
    assert_has(&terminal.exits_restored(0), "supermux attach s1");
    assert_eq!(sandbox.prompts().len(), 1);
}

#[test]
fn a_permission_is_answered_in_place_and_the_diff_has_colours() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old\n");
    let mut terminal = attached(&sandbox, TestAgent::FakeClaude);
    terminal.press("[[edit a.txt old new]]\r");
    terminal.shows(ALLOW);
    terminal.press("no need to test\r");
    assert_has(&terminal.shows("no answer"), "] no need to test");
    terminal.press("\x15y\r");
    let display = said(&terminal, "done");
    assert_has(&display, "→ Allow once");
    for (line, colour) in [("  -old", 1), ("  +new", 2)] {
        let row = display.lines().position(|it| it == line).unwrap_or_else(|| panic!("{display}"));
        assert_eq!(terminal.display().cell(row as u16, 2).unwrap().fgcolor(), Color::Idx(colour));
    }
    assert_eq!(sandbox.read("a.txt").unwrap(), "new\n");
}

#[test]
fn grants_are_chosen_and_questions_answered() {
    let sandbox = Sandbox::new();
    let mut terminal = attached(&sandbox, TestAgent::FakeCodex);
    let wanted = r#"{"permissions":{"network":{"enabled":true},"file_system":{"write":["/x"]}} }"#;
    terminal.press(&format!("[[call request_permissions {wanted}]] [[result]]\r"));
    terminal.shows(ALLOW);
    terminal.press("1\r");
    let display = terminal.shows("Grant [");
    let network = display.lines().find_map(|line| line.trim().strip_suffix(") use the network")).unwrap();
    terminal.press(&format!("{network}\r"));
    terminal.shows(IDLE);
    let granted = sandbox.supermux(["wait", "s1"]).run().success().stdout;
    assert!(granted.contains("network") && !granted.contains("fileSystem"), "{granted}");

    terminal.press("[[ask Which? red blue]] [[result]]\r");
    terminal.shows("Answer [");
    terminal.press("2\r");
    terminal.shows("Which? → answered");
    assert_has(&sandbox.supermux(["wait", "s1"]).run().success().stdout, "blue");
}

#[test]
fn a_request_leaves_a_half_typed_prompt_alone_and_goes_when_it_is_answered_elsewhere() {
    let sandbox = Sandbox::new();
    let (gate, _) = sandbox.hold("[[shell touch made]]");
    let mut terminal = sandbox.on_screen(&["attach", "s1"]);
    terminal.press("sa");
    terminal.shows("queue> sa");
    gate.open();
    terminal.shows("a request waits");
    terminal.press("y\r");
    terminal.shows(ALLOW);
    let id = text(&sandbox.json(&["requests"]).success().line("request")["id"]);
    sandbox.json(&["respond", &id, "--deny"]).success();
    assert!(!said(&terminal, "ok").contains(ALLOW));
    assert_eq!((sandbox.prompts()[1].as_str(), sandbox.read("made")), ("say", None));
}

#[test]
fn typing_queues_steers_interrupts_and_cancels() {
    let sandbox = Sandbox::new();
    let mut terminal = attached(&sandbox, TestAgent::FakeCodex);
    let gate = sandbox.gate("never");
    terminal.press(&format!("{gate}\r"));
    sandbox.wait_for_agent_event("gate");
    terminal.shows("queue>");
    terminal.press("[[say later]]\r");
    terminal.shows("queued: [[say later]]");
    terminal.press("\tleft a bit");
    terminal.shows("steer> left a bit");
    terminal.press("\r");
    said(&terminal, "> left a bit");
    terminal.press(&format!("\t\t[[say instead]] {gate}\r"));
    assert_has(&said(&terminal, "instead"), "task interrupted");
    terminal.press("\x18");
    assert_has(&said(&terminal, "later"), "task cancelled");
}

#[test]
fn a_paste_is_one_prompt_that_resumes_a_closed_session_and_survives_leaving_at_once() {
    let sandbox = Sandbox::new();
    let mut terminal = attached(&sandbox, TestAgent::FakeClaude);
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    terminal.shows("─ closed ─");
    terminal.press("\x1b[200~one\rtwo中\x1b[201~\x7f\x01[[say back]] \r");
    said(&terminal, "back");
    terminal.press("last\r\x04");
    terminal.exits_restored(0);
    sandbox.supermux(["wait", "s1"]).run().success();
    assert_eq!(sandbox.prompts()[1..], ["one\n[[say back]] two", "last"]);
}

#[test]
fn a_detach_from_elsewhere_is_shown_and_not_undone() {
    let sandbox = Sandbox::new();
    let mut terminal = attached(&sandbox, TestAgent::FakeClaude);
    sandbox.json(&["close", "s1", "--detach"]).success();
    terminal.shows("idle (detached)");
    assert_eq!(sandbox.session()["detached"], true);
    terminal.press("[[say back]]\r");
    said(&terminal, "back");
}

#[test]
fn scrolling_back_holds_still_while_the_agent_writes() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("halfway");
    sandbox.start(&[&format!("[[stream 400]] [[shell ls]] {gate} [[say finally]]"), "--detach"]).run().success();
    let mut terminal = sandbox.on_screen(&["attach", "s1"]);
    assert!(!terminal.shows("* Bash: ls").contains("c0000000"));
    terminal.press(&"\x1b[5~".repeat(9));
    terminal.shows("c0000000");
    gate.open();
    assert_has(&terminal.shows(IDLE), "c0000000");
    terminal.press(&"\x1b[6~".repeat(9));
    said(&terminal, "finally");
}

#[test]
fn an_agents_escape_sequences_do_nothing_to_either_view() {
    let sandbox = Sandbox::new();
    let hostile = "a\x1b[?1049l\x1b]0;t\x07\x1bc\u{9b}2J\rz";
    sandbox.start(&[&format!("[[say {hostile}]] [[shell echo '{hostile}' | tee made]]")]).run().exits(5);
    for (args, keys) in [(&["attach", "s1"][..], ""), (&["dashboard"], "a")] {
        let mut terminal = sandbox.on_screen(args);
        terminal.shows("a^[[?1049l^[]0;t^G^[c<U+009B>2J^Mz");
        terminal.press(keys);
        terminal.shows(ALLOW);
        let sent = terminal.screen();
        assert!(terminal.display().alternate_screen());
        assert!(!["\x1b]0", "t\x07", "\x1bc", "\u{9b}", "\rz"].iter().any(|it| sent.contains(it)), "{sent:?}");
    }
}

#[test]
fn every_exit_restores_the_terminal_and_stops_nothing() {
    let sandbox = Sandbox::new();
    let (_gate, task) = sandbox.hold("");
    for args in [&["attach", "s1"][..], &["dashboard"]] {
        let open = || {
            let terminal = sandbox.on_screen(args);
            terminal.shows("[[gate");
            assert!(!terminal.is_restored());
            terminal
        };
        for (which, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129), (Signal::QUIT, 131)] {
            let terminal = open();
            signal(terminal.pid(), which);
            terminal.exits_restored(code);
        }
        for (key, code) in [("\x03", 130), ("\x04", 0)] {
            let mut terminal = open();
            terminal.press(key);
            terminal.exits_restored(code);
        }
        let terminal = open();
        sandbox.json(&["coordinator", "stop"]).success();
        assert_has(&terminal.exits_restored(1), "error: ");
    }
    assert_eq!(sandbox.json(&["status", &task]).success().line("task")["state"], "running");
}

#[test]
fn ctrl_z_lends_the_terminal_to_the_shell() {
    let sandbox = Sandbox::new();
    sandbox.start(&["[[say ready]]"]).run().success();
    let script = r#"set -m; "$0" attach s1; echo suspended; read -r; fg"#;
    let mut terminal = Terminal::start(sandbox.shell(script).env("TERM", "xterm"));
    terminal.shows(IDLE);
    terminal.press("\x1a");
    terminal.shows("suspended");
    assert!(terminal.is_restored());
    terminal.press("\n");
    wait_until("it takes the terminal again", || terminal.display().alternate_screen());
    said(&terminal, "ready");
    terminal.press("\x04");
    terminal.exits_restored(0);
}

#[test]
fn without_a_terminal_or_a_session_it_says_so() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.supermux(["attach", "s1"]).run().exits(2).stderr, "events SESSION --follow");
    assert_has(&Terminal::start(sandbox.supermux(["dashboard"])).exits(2), "supermux ls");
    assert_has(&sandbox.on_screen(&["attach", "s1"]).exits_restored(4), "supermux ls");
}

/// The same on a small and on a large terminal. The coordinator dies first.
fn at_both_sizes(test: fn(&Sandbox, &mut Terminal)) {
    for (columns, rows) in [(80, 24), (160, 50)] {
        let mut sandbox = Sandbox::new();
        sandbox.install("editor", r#"read -r typed; echo "$(cat "$1") $typed" > "$1""#);
        sandbox.set_env("EDITOR", "echo editing; editor");
        let mut terminal = attached(&sandbox, TestAgent::FakeClaude);
        terminal.resize(columns, rows);
        kill_coordinator(&sandbox);
        test(&sandbox, &mut terminal);
    }
}

#[test]
fn keys_that_come_in_a_burst_with_a_resize_are_all_read() {
    let sandbox = Sandbox::new();
    let mut terminal = attached(&sandbox, TestAgent::FakeClaude);
    terminal.resize(160, 50);
    terminal.press(&format!("{}[[say all read]]\r", "word ".repeat(500)));
    said(&terminal, "all read");
}

#[test]
fn markdown_is_rendered_as_it_streams_and_its_links_are_text() {
    at_both_sizes(|sandbox, terminal| {
        let gate = sandbox.gate("halfway");
        let first =
            "| a | count |\n|-|-:|\n| long name | 7 |\n\n[go](http://x/&#27;]8;;y) .\n\n```rust\nlet one = 1; // why\n";
        sandbox.json(&["send", "s1", &format!("[[say {first}.]] {gate} [[say \n```]]"), "--detach"]).success();
        let display = said(terminal, "  let one = 1; // why");
        assert_has(&display, "a         │ count\n──────────┼──────\nlong name │     7\n\ngo (http://x/^[]8;;y) .");
        let row = display.lines().position(|row| row.starts_with("  let")).unwrap();
        assert_eq!(terminal.display().cell(row as u16, 2).unwrap().fgcolor(), Color::Idx(5));
        assert!(!terminal.screen().contains("\x1b]8"));
    });
}

#[test]
fn what_is_cut_short_is_expanded_and_scrolled_with_the_wheel() {
    at_both_sizes(|sandbox, terminal| {
        sandbox.json(&["configure", "s1", "--approve", "all"]).success();
        terminal.press("[[shell seq -f line%g 100]]\r");
        assert!(!said(terminal, "done").contains("line95"));
        terminal.press("\x0f");
        said(terminal, "  line95");
        terminal.press(&"\x1b[<64;5;5M".repeat(40));
        said(terminal, "  line1");
        terminal.press("\x0f");
        terminal.shows("(95 earlier lines)");
        assert_has(&sandbox.supermux(["events", "s1", "--full"]).run().success().stdout, "\n  line1\n");
    });
}

#[test]
fn prompts_are_recalled_completed_and_edited() {
    at_both_sizes(|sandbox, terminal| {
        sandbox.write("src/deep/Parser.rs", "");
        terminal.press("draft\x1b[A");
        terminal.until("recalled the prompt", |display| display.matches("> [[say ready]]").count() == 2);
        terminal.press("\x1b[B of @pars");
        terminal.shows("› @src/deep/Parser.rs");
        terminal.press("\tnow\x07");
        terminal.shows("editing");
        assert!(terminal.is_restored());
        terminal.press("and more\r");
        terminal.shows("> draft of @src/deep/Parser.rs now and more");
        terminal.press("\r");
        said(terminal, "ok");
        assert_eq!(sandbox.prompts()[1], "draft of @src/deep/Parser.rs now and more");
        terminal.press("/comp");
        terminal.shows("› /compact");
    });
}

#[test]
fn a_long_request_opens_at_its_top_and_is_denied_with_a_reason() {
    at_both_sizes(|sandbox, terminal| {
        let lines = Vec::from_iter((1..=200).map(|number| format!("new{number}"))).join("\n");
        sandbox.json(&["send", "s1", &format!("[[edit big.txt '' '{lines}']] [[result]]")]).exits(5);
        assert_has(&terminal.shows(ALLOW), "| +new1\n");
        terminal.wait_for("supermux: 1 waiting for you\x1b\\\x07");
        terminal.press(&"\x1b[6~".repeat(12));
        assert_has(&terminal.shows("| +new200"), "s1 asks about big.txt");
        terminal.press("no, Keep It Small\r");
        terminal.shows(IDLE);
        assert_has(&sandbox.supermux(["wait", "s1"]).run().success().stdout, "Keep It Small");
    });
}

#[test]
fn a_key_goes_to_the_next_session_and_leaving_says_that_it_works_on() {
    at_both_sizes(|sandbox, terminal| {
        terminal.press("\x0e");
        terminal.shows("no other session is open");
        sandbox.run_on(TestAgent::FakeClaude, &["--id", "idle", "hello"]).run().success();
        sandbox.run_on(TestAgent::FakeClaude, &["--id", "asks", "[[shell touch x]]"]).run().exits(5);
        terminal.press("\x0e");
        assert_has(&terminal.shows(ALLOW), "─ asks · claude");
        terminal.press("\x04");
        terminal.wait_for("asks goes on working; `supermux attach asks` returns");
    });
}

#[test]
fn a_long_conversation_opens_at_its_end_and_the_rest_is_read_on_scrolling() {
    let sandbox = Sandbox::new();
    sandbox.start(&["--all-frames", "[[say the beginning]]"]).run().success();
    sandbox.json(&["send", "s1", "[[drip 1500 0]] [[say the end]]"]).success();
    let mut terminal = sandbox.on_screen(&["attach", "s1"]);
    assert_has(&terminal.shows(IDLE), "the end");
    terminal.press(&"\x1b[5~".repeat(5));
    wait_until("the beginning is scrolled to", || {
        terminal.press("\x1b[5~");
        terminal.display().contents().contains("the beginning")
    });
}

#[test]
fn run_with_no_prompt_attaches_to_a_new_session() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.supermux(["run", "demo"]).run().exits(2).stderr, "<PROMPT>");
    assert_has(&sandbox.on_screen(&["run", "demo", "--detach"]).exits(2), "need a prompt");
    let mut terminal = sandbox.on_screen(&["run", "demo", "--id", "s1"]);
    terminal.shows(IDLE);
    terminal.press("count to 2\r\x04");
    terminal.exits_restored(0);
    sandbox.json(&["wait", "s1"]).success();
}
