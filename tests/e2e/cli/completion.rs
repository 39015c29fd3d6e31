//! Completion in a real bash, and the man page.

use supermux_tests::{Sandbox, Signal, binary, signal};

use super::{AGENT, Cli, assert_has, text};

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.alias("supermux", &shell_words::quote(binary("supermux").to_str().unwrap()));
    sandbox
}

/// What bash offers at the end of `supermux LINE`, apart from options unless one is begun.
fn offered(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let script = r#"source <(supermux completions bash)
        COMP_WORDS=(supermux "$@") COMP_CWORD=$#
        read -r _ _ _ _ _ _ _ _ function _ < <(complete -p supermux)
        "$function" supermux "${COMP_WORDS[-1]}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    let words = sandbox.command("bash").args(["-c", script, "bash"]).args(line.split(' ')).run().success().stdout;
    let is_wanted = |word: &&str| !word.is_empty() && (!word.starts_with('-') || !line.ends_with(' '));
    words.lines().filter(is_wanted).map(str::to_owned).collect()
}

#[test]
fn commands_options_and_agents_complete_and_nothing_is_started() {
    let sandbox = sandbox();
    assert_eq!(offered(&sandbox, "pr"), ["prune", "proxy"]);
    assert_eq!(offered(&sandbox, "prune --ol"), ["--older-than"]);
    assert_eq!(offered(&sandbox, "run co"), ["codex", "copilot"]);
    assert_eq!(offered(&sandbox, "run claude --approve a"), ["ask", "all"]);
    assert_eq!(offered(&sandbox, "attach "), [""; 0]);
    assert!(!sandbox.state().exists());
    for shell in ["zsh", "fish"] {
        assert_has(&sandbox.supermux(["completions", shell]).run().success().stdout, "SUPERMUX_COMPLETE");
    }
}

#[test]
fn live_ids_complete_while_a_coordinator_answers() {
    let mut sandbox = sandbox();
    sandbox.run_on(AGENT, &["hi", "--id", "done", "--group", "old"]).run().success();
    sandbox.json(&["close", "done", "--shutdown"]).success();
    let request = sandbox.start(&["[[shell touch made]]", "--json"]).run().exits(5).line("request");
    sandbox.write(".supermux/agents/reviewer.toml", "harness = 'claude'");
    sandbox.write(".supermux/agents/r$(x).toml", "harness = 'claude'");
    assert_eq!(offered(&sandbox, "attach "), ["s1", "done"]);
    assert_eq!(offered(&sandbox, "subagents stop d"), ["done"]);
    assert_eq!(offered(&sandbox, "--group old status "), ["done"]);
    assert_eq!(offered(&sandbox, "close --shutdown "), ["s1"]);
    assert_eq!(offered(&sandbox, "forget "), ["done"]);
    assert_eq!(offered(&sandbox, "respond r"), [text(&request["id"])]);
    assert_eq!(offered(&sandbox, "run r"), ["repo:reviewer"]);

    let (coordinator, state) = (sandbox.coordinator_pid(), sandbox.state().display().to_string());
    sandbox.set_env("SUPERMUX_STATE_DIR", format!("{state}-other"));
    assert_eq!(offered(&sandbox, &format!("wait --state-dir {state} s")), ["s1"]);
    sandbox.set_env("SUPERMUX_STATE_DIR", state);
    signal(coordinator, Signal::STOP);
    assert_eq!(offered(&sandbox, "attach "), [""; 0]);
    signal(coordinator, Signal::CONT);
    sandbox.json(&["coordinator", "stop"]).success();
    assert_eq!(offered(&sandbox, "attach "), [""; 0]);
    sandbox.json(&["coordinator", "status"]).exits(1);
}

#[test]
fn the_man_page_and_the_docs_have_every_command_of_the_help() {
    let sandbox = Sandbox::new();
    let print = |args: &[&str]| sandbox.supermux(args).run().success().stdout;
    let (help, page) = (print(&["--help"]), print(&["man"]).replace("\\-", "-"));
    let groups = help.split_once("Every day:").unwrap().1.split_once("Options:").unwrap().0;
    for command in groups.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        assert_has(&page, &format!(".SS \"supermux {command}\""));
        assert_has(include_str!("../../../docs/cli.md"), &format!("`{command}"));
        let help = print(&[command, "--help"]);
        assert_has(&help, "\nExamples:\n");
        let flags =
            help.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| word.starts_with("--"));
        flags.for_each(|flag| assert_has(&page, &format!("\\fB{flag}")));
    }
    assert!(page.contains(".TH SUPERMUX 1") && !page.contains("__demo"));
}
