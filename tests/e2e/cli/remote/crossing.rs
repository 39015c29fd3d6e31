//! What goes to the other machine, and what stays.

use serde_json::json;
use supermux_tests::{Sandbox, files_holding};

use super::{
    super::{AGENT, Cli, assert_has, column, refused},
    Pair,
};

const SECRET: &str = "only-the-caller-has-this";

#[test]
fn the_callers_variables_and_config_never_cross() {
    let mut far = Sandbox::new();
    far.set_env("OF_LOGIN", "far");
    // Its agents are to have the login's environment, and not that of whoever started the coordinator.
    far.supermux(["coordinator", "start"]).env("OF_LOGIN", "coordinator").run().success();
    let mut pair = Pair::with(far);
    pair.near.set_env("TOKEN", SECRET);
    pair.near.configure("this is no TOML");
    pair.near.before_login("box", r#"rm -f "$host.in"; mkfifo "$host.in"; exec 3<&0; tee -a "$host.sent" <&3 >"$host.in" 2>&- & exec <"$host.in""#);
    let Pair { near, far } = &pair;

    let record = "[[shell echo $OF_LOGIN:$TOKEN >>seen]]";
    pair.start(&[record, "--approve", "all", "--close"]).run().success();
    pair.remote(&["resume", "s1"]).run().success();
    pair.remote(&["send", "s1", record]).run().success();
    pair.remote(&["fork", "s1", "--id", "s2"]).run().success();
    pair.remote(&["send", "s2", record]).run().success();
    pair.remote(&["agents"]).run().success();
    assert_eq!(far.read("seen").unwrap(), "far:\n".repeat(3));

    let sent = near.read(near.root().join("hosts/box.sent")).unwrap();
    assert_has(&sent, "sessions.resume");
    assert!(!sent.contains(SECRET) && !sent.contains(near.root().to_str().unwrap()), "{sent}");
    assert!(files_holding(far.root(), SECRET).is_empty() && !near.state().exists());
}

#[test]
fn paths_are_the_remotes_except_for_the_files_of_a_prompt() {
    let pair @ Pair { near, far } = &Pair::new();
    let run = |args: &[&str]| pair.remote(&["run", "--json"]).args(AGENT.run_args()).args(args).run();
    assert_has(&refused(run(&["hello"]), 2, "invalid_input"), "--cwd is needed, to name a directory on box");
    refused(pair.remote(&["trust", "--json"]).run(), 2, "invalid_input");
    assert_eq!(near.logins("box"), 0);

    far.write(far.home().join("my project/file"), "");
    near.write("task.md", r#"[[say {"n": 1}]]"#);
    near.write("schema.json", r#"{"required": ["n"]}"#);
    for (id, cwd) in [("s1", "my project"), ("s2", "~/my project")] {
        let result = run(&["--id", id, "--cwd", cwd, "--prompt-file", "task.md", "--output-schema", "schema.json"]);
        assert_eq!(result.success().line("result")["output"], json!({"n": 1}));
        assert_eq!(far.json(&["status", id]).line("session")["cwd"], json!(far.home().join("my project")));
    }
    assert_eq!(near.logins("box"), 2, "each command logs in once");
    refused(run(&["hello", "--cwd", "missing"]), 1, "invalid_workdir");

    let other = pair.remote(&["coordinator", "start", "--json", "--state-dir", "other"]).run().success();
    assert_eq!(other.line("coordinator")["stateDir"], json!(far.home().join("other")));
    let unknown = pair.remote(&["status", "s1", "--state-dir", "other"]).run().exits(4);
    assert_has(&unknown.stderr, "`supermux --host box --state-dir other ls`");
    pair.remote(&["coordinator", "stop", "--state-dir", "other"]).run().success();
}

#[test]
fn the_program_and_the_agents_are_found_on_the_path_of_a_login() {
    let mut far = Sandbox::new();
    let short = far.environment()["PATH"].clone();
    let programs = far.alias("claude", &AGENT.command_line()).parent().unwrap().to_owned();
    far.set_env("PATH", short);
    far.set_env("SHELL", "/bin/bash");
    far.configure("[agents.codex]\ncommand = \"not-installed\"\n");
    // As Debian's files have it: the end of .bashrc is only for an interactive shell.
    far.write(far.home().join(".profile"), "echo Welcome; . ~/.bashrc\n");
    far.write(
        far.home().join(".bashrc"),
        format!("case $- in *i*) ;; *) return;; esac\necho >>~/asked\nPATH={programs:?}:$PATH\n"),
    );
    let pair @ Pair { far, .. } = &Pair::with(far);
    let run =
        |agent| pair.remote(&["run", agent, "[[say kiwi]]", "--id", agent, "--json", "--cwd"]).args([far.work()]).run();
    assert_eq!(run("claude").success().line("result")["text"], "kiwi");
    refused(run("codex"), 1, "agent_not_installed");

    let asked = || far.read(far.home().join("asked"));
    let before = asked();
    pair.remote(&["send", "claude", "again"]).run().success();
    assert_eq!(asked(), before, "a prompt does not wait for the login shell");

    std::fs::rename(far.home().join(".local/bin/supermux"), programs.join("supermux")).unwrap();
    assert_eq!(column(&pair.remote(&["ls", "--json"]).run().success().lines(), "sessionId"), ["claude"]);
}

#[test]
fn a_worktree_there_is_diffed_merged_and_kept() {
    let pair @ Pair { far, .. } = &Pair::with(Sandbox::new().with_repository());
    let run = pair.start(&["[[shell echo new >made.txt]]", "--worktree", "--approve", "all"]).run().success();
    assert_has(&run.stderr, "`supermux --host box diff s1`");
    assert_has(&pair.remote(&["diff", "s1"]).run().success().stdout, "+new\n");
    pair.remote(&["merge", "s1"]).run().success();
    assert_eq!(far.read("made.txt").unwrap(), "new\n");

    pair.remote(&["send", "s1", "[[shell echo more >made.txt]]"]).run().success();
    pair.remote(&["close", "s1", "--shutdown"]).run().success();
    let worktree = far.worktree("s1");
    assert_eq!(
        pair.remote(&["forget", "s1", "--json"]).run().success().line("forgotten")["keptWorktree"],
        json!(worktree)
    );
}

#[test]
fn lists_take_several_machines_and_one_that_is_down_fails_alone() {
    let pair @ Pair { near, .. } = &Pair::new();
    pair.start(&["[[shell touch made]]"]).run().exits(5);
    near.start(&["[[shell touch made]]"]).run().exits(5);
    near.before_login("down", "echo 'Connection refused' >&2; exit 255");

    let listed = near.supermux(["--host", "box,down", "ls", "--json", "--host", "."]).run().exits(1);
    assert_eq!(listed.line("error")["code"], "host_unreachable");
    assert_eq!(column(&listed.lines(), "host"), ["down", "box", "."]);
    let table = near.supermux(["ls"]).env("SUPERMUX_HOST", "., box").run().success().stdout;
    assert_eq!(Vec::from_iter(table.lines().map(|row| row.split(' ').next().unwrap())), ["HOST", ".", "box"]);

    let requests = near.supermux(["requests", "--host", "box,."]).run().success().stdout;
    let advice = requests.lines().find_map(|line| line.strip_prefix("answer with: supermux ")).unwrap();
    near.supermux(advice.split(' ').take(5)).run().success();
    assert_eq!(column(&near.json(&["requests", "--host", "box,."]).success().lines(), "host"), ["."]);
    refused(near.json(&["cancel", "s1", "--host", "box,."]), 2, "invalid_input");
}
