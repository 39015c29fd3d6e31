//! `--host` through OpenSSH's own client and server.

use std::{
    fs,
    os::unix::fs::symlink,
    sync::atomic::{AtomicU16, Ordering},
};

use supermux_tests::{
    Invocation, Running, Sandbox, TestAgent, binary, kill, only_block,
    team::{events_of, kill_coordinator},
    wait_for, wait_until,
};

/// These tests have a network of their own.
static NEXT_PORT: AtomicU16 = AtomicU16::new(2200);

struct Line {
    near: Sandbox,
    far: Sandbox,
    sshd: Option<Running>,
}

impl Line {
    /// Supermux and the agents are off the `PATH` of a command there, and its shell prints a greeting.
    fn new() -> Self {
        let (mut near, far) = (Sandbox::new(), Sandbox::for_agent(TestAgent::Claude));
        far.write(far.home().join(".bashrc"), "printf 'Have a lot of fun'\n");
        far.write(far.home().join(".profile"), format!("PATH={}\n", far.environment()["PATH"]));
        fs::create_dir_all(far.home().join(".cargo/bin")).unwrap();
        symlink(binary("supermux"), far.home().join(".cargo/bin/supermux")).unwrap();

        let (folder, port) = (far.root().join("ssh"), NEXT_PORT.fetch_add(1, Ordering::Relaxed));
        let sshd =
            far.command(concat!(env!("CARGO_MANIFEST_DIR"), "/sshd")).args([&folder]).args([port.to_string()]).spawn();
        wait_until("sshd listens", || sshd.stderr().contains("Server listening") || !supermux_tests::alive(sshd.pid()));
        // The user's own `ssh`, with a config that would spoil a pipe.
        let config = folder.join("ssh_config");
        let own = fs::read_to_string(&config).unwrap() + "  RequestTTY force\n  RemoteCommand tmux\n";
        fs::write(&config, own).unwrap();
        near.alias("ssh", &format!("/usr/bin/ssh -F {config:?}"));
        Self { near, far, sshd: Some(sshd) }
    }

    fn remote(&self, args: &[&str]) -> Invocation {
        self.near.supermux(["--host", "box"]).args(args)
    }

    fn kill_ssh(&self) {
        let find = || self.near.processes().into_iter().find(|process| process.command.starts_with("/usr/bin/ssh "));
        kill(wait_for("ssh runs", find).pid);
    }

    #[track_caller]
    fn fails(&self, code: &str, words: &str) {
        let error = self.remote(&["ls", "--json"]).run().exits(1).line("error");
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(words), "{error}");
    }
}

#[test]
fn a_claude_turn_with_an_approval_survives_the_line_and_the_coordinator() {
    let line @ Line { far, .. } = &Line::new();
    let script = "[[shell echo ran >>count; until test -e go; do sleep 0.05; done]] [[say kiwi]]";
    let run = line.remote(&["run", "claude", script, "--id", "s", "--cwd"]).args([far.work()]).env("TERM", "xterm");
    let mut terminal = supermux_tests::Terminal::start(run);
    terminal.wait_for("Allow? [");
    line.kill_ssh();
    terminal.wait_for("the line to box has dropped");
    wait_until("the line is back", || !far.proxies().is_empty());
    kill_coordinator(far);
    terminal.press("y\r");

    wait_until("the command runs", || far.read("count").is_some());
    line.kill_ssh();
    kill_coordinator(far);
    far.write("go", "");
    let screen = terminal.exits(0);
    assert_eq!((screen.matches("kiwi").count(), screen.matches("Allow? [").count()), (1, 1), "{screen}");
    assert_eq!(far.read("count").unwrap(), "ran\n");
    assert_eq!(["turn-start", "permission-request"].map(|kind| events_of(far, "s", kind).len()), [1, 1]);
    assert_eq!(line.remote(&["wait", "s"]).run().success().stdout, "kiwi\n");
    wait_until("no ssh and no proxy is left", || line.near.processes().is_empty() && far.proxies().is_empty());
}

#[test]
fn each_refusal_is_given_in_sshs_own_words() {
    let mut line = Line::new();
    let file = |name| line.far.root().join("ssh").join(name);
    assert_eq!(line.remote(&["ls", "--json"]).run().success().stdout, "");

    fs::remove_file(line.far.home().join(".cargo/bin/supermux")).unwrap();
    line.fails("host_program_missing", "supermux: not found");
    fs::write(file("authorized_keys"), "").unwrap();
    line.fails("host_login_refused", "Permission denied (publickey)");

    let [known, host_key, user_key] =
        ["known_hosts", "host_key.pub", "user_key.pub"].map(|name| fs::read_to_string(file(name)).unwrap());
    let changed = known.replace(&host_key, &user_key);
    fs::write(file("known_hosts"), &changed).unwrap();
    line.fails("host_key_rejected", "REMOTE HOST IDENTIFICATION HAS CHANGED");
    assert_eq!(fs::read_to_string(file("known_hosts")).unwrap(), changed);
    fs::write(file("known_hosts"), "").unwrap();
    line.fails("host_key_rejected", "Host key verification failed");

    line.sshd.take();
    line.fails("host_unreachable", "Connection refused");
}

#[test]
fn the_manuals_commands_work() {
    let Line { near, far, .. } = &mut Line::new();
    near.alias("supermux", binary("supermux").to_str().unwrap());
    far.write(far.home().join("project/README"), "");
    let script = only_block(include_str!("../../docs/machines.md"), "sh");
    let listed = near.command("sh").args(["-ec", script]).run().success().stdout;
    assert!(listed.lines().any(|row| row.starts_with("box ") && row.contains("completed")), "{listed}");
}
