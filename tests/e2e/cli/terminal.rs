//! What a person at a terminal sees and types.

use supermux_tests::{Sandbox, Terminal, TestAgent};

use super::{AGENT, Cli, assert_has, text};

const WRITE: &str = "[[shell touch made]]";
const INVITATION: &str = "Allow? [";

#[test]
fn text_comes_as_it_is_said_and_only_once() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("halfway");
    let terminal = Terminal::start(sandbox.start(&[&format!("[[say first]] [[shell ls]] [[drip 2 0]] {gate}")]));
    terminal.wait_for("w0 w1");
    gate.open();
    let screen = terminal.exits(0);
    let said = Vec::from_iter(screen.lines().filter(|line| !line.starts_with("waiting for "))).join("\n");
    assert_has(&said, "\nfirst\n* Bash: ls\n");
    assert_eq!(screen.matches("w0").count(), 1, "{screen}");
}

#[test]
fn an_agents_control_characters_are_shown_and_never_obeyed() {
    let sandbox = Sandbox::new();
    let hostile = "a\x1b]0;title\x07\u{9b}2J\rz";
    let script = format!("[[shell echo '{hostile}' | tee made]] [[say {hostile}]]");
    let mut terminal = Terminal::start(sandbox.start(&[&script]));
    terminal.wait_for(INVITATION);
    terminal.press("y\n");
    let mut screens = vec![terminal.exits(0)];
    assert_has(&screens[0], "\na^[]0;title^G<U+009B>2J^Mz\n");
    for args in [&["logs", "s1"][..], &["status", "s1"], &["wait", "s1", "--json"]] {
        screens.push(Terminal::start(sandbox.supermux(args)).exits(0));
    }
    screens.push(Terminal::start(sandbox.supermux([hostile])).exits(2));
    for screen in screens {
        assert!(!screen.contains(|it: char| it.is_control() && it != '\n'), "{screen:?}");
    }
    assert_eq!(sandbox.supermux(["wait", "s1"]).run().success().stdout, format!("{hostile}\n"));
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("TERM", "xterm");
    assert!(!sandbox.start(&["[[shell ls]]"]).run().success().stderr.contains('\x1b'));
    assert_has(&Terminal::start(sandbox.supermux(["wait", "s1"])).exits(0), "\x1b[36m* Bash");
    assert!(!Terminal::start(sandbox.supermux(["wait", "s1"]).env("NO_COLOR", "1")).exits(0).contains('\x1b'));
}

#[test]
fn a_permission_is_asked_until_it_is_answered() {
    for (answer, allowed) in [("\nmaybe\n0\nY\n", true), ("1\n", true), ("n\n", false)] {
        let sandbox = Sandbox::new();
        let mut terminal = Terminal::start(sandbox.start(&[WRITE]));
        terminal.wait_for(INVITATION);
        assert_has(&terminal.screen(), "touch made");
        terminal.press(answer);
        assert_eq!(terminal.exits(0).matches(INVITATION).count(), answer.lines().count());
        assert_eq!(sandbox.read("made").is_some(), allowed);
    }
}

#[test]
fn what_was_typed_ahead_answers_nothing_and_the_end_of_input_leaves_it_pending() {
    let sandbox = Sandbox::new();
    let (gate, _) = sandbox.hold(WRITE);
    let mut terminal = Terminal::start(sandbox.supermux(["wait", "s1"]));
    terminal.press("y\n");
    terminal.wait_for("y\n");
    gate.open();
    terminal.wait_for(INVITATION);
    terminal.press("\x04");
    assert_has(&terminal.exits(5), "supermux respond");
    assert_eq!(sandbox.session()["state"], "waiting");
}

#[test]
fn an_answer_from_elsewhere_ends_the_asking() {
    let sandbox = Sandbox::new();
    let terminal = Terminal::start(sandbox.start(&[WRITE]));
    terminal.wait_for(INVITATION);
    let id = text(&sandbox.json(&["requests"]).success().line("request")["id"]);
    sandbox.json(&["respond", &id, "--allow"]).success();
    assert_has(&terminal.exits(0), "no longer waits");
}

#[test]
fn a_question_takes_a_number_or_words() {
    for (typed, answer) in [("2\n", "blue"), ("green, please\n", "green, please")] {
        let sandbox = Sandbox::new();
        let mut terminal = Terminal::start(sandbox.start(&["[[ask Which? red blue]] [[result]]"]));
        terminal.wait_for("Answer [");
        terminal.press(typed);
        terminal.exits(0);
        assert_has(&sandbox.supermux(["wait", "s1"]).run().success().stdout, answer);
    }
}

#[test]
fn a_piped_prompt_and_a_captured_answer_still_ask() {
    let sandbox = Sandbox::new();
    let script = format!(r#"answer=$(echo '{WRITE} [[say fine]]' | "$0" run "$@" -); echo "<$answer>""#);
    let mut terminal = Terminal::start(sandbox.shell(&script));
    terminal.wait_for(INVITATION);
    terminal.press("y\n");
    assert_has(&terminal.exits(0), "<fine>");
}

#[test]
fn json_and_background_jobs_never_ask() {
    let sandbox = Sandbox::new();
    Terminal::start(sandbox.run_on(AGENT, &[WRITE, "--json"])).exits(5);
    Terminal::start(sandbox.shell(&format!(r#"set -m; "$0" run "$@" '{WRITE}' & wait $!"#))).exits(5);
}

#[test]
fn a_timeout_also_ends_the_asking() {
    let sandbox = Sandbox::new();
    sandbox.start(&[WRITE]).run().exits(5);
    assert_has(&Terminal::start(sandbox.supermux(["wait", "s1", "--timeout", "0.1"])).exits(3), INVITATION);
}

#[test]
fn ctrl_c_cancels_the_task_and_spares_the_coordinator_that_it_started() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(sandbox.run_on(TestAgent::FakeAcp, &[WRITE, "--id", "s1"]));
    terminal.wait_for(INVITATION);
    let coordinator = sandbox.coordinator_pid();
    terminal.press("\x03");
    assert_has(&terminal.exits(130), "cancelled");
    assert_eq!(sandbox.coordinator_pid(), coordinator);
    assert_eq!(sandbox.session()["state"], "idle");
}
