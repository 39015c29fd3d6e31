//! What comes before the proxy's first answer: banners, refusals and hosts that are no hosts.

use super::{
    super::{Cli, assert_has, refused},
    Pair,
};

#[test]
fn a_banner_is_passed_over_whatever_it_holds() {
    let pair = Pair::new();
    let banner =
        r#"printf 'Welcome\r\n\377\376\n{"id":0,"result":null}\n'; seq 100000; seq 100000 >&2; printf 'no line end'"#;
    pair.near.before_login("box", banner);
    let run = pair.start(&["[[say kiwi]]", "--json"]).run().success();
    assert_eq!((&run.line("result")["text"], &*run.stderr), (&"kiwi".into(), ""));
}

#[test]
fn each_failure_has_the_commands_own_words_and_what_to_do() {
    let pair @ Pair { near, .. } = &Pair::new();
    for (words, status, code, advice) in [
        ("ssh: Could not resolve hostname box", 255, "host_unreachable", "`ssh box true`"),
        ("me@box: Permission denied (publickey).", 255, "host_login_refused", "ssh-copy-id"),
        ("Host key verification failed.", 255, "host_key_rejected", "whether the key is right"),
        ("sh: 1: exec: supermux: not found", 127, "host_program_missing", "Install it there"),
        ("error: unrecognized subcommand 'proxy'", 2, "coordinator_incompatible", "Upgrade it there"),
    ] {
        near.before_login("box", &format!("printf %s {} >&2; exit {status}", shell_words::quote(words)));
        let message = refused(pair.remote(&["ls", "--json"]).run(), 1, code);
        assert!(message.contains(words) && message.contains(advice), "{message}");
    }
    assert_eq!(near.logins("box"), 5);

    near.before_login("box", r"printf '\033]0;title\007\n' >&2; exit 1");
    let shown = pair.remote(&["ls"]).run().exits(1).stderr;
    assert!(shown.contains("title") && !shown.contains('\x1b'), "{shown:?}");
    refused(pair.remote(&["ls", "--json"]).env("SUPERMUX_SSH", "no-such-ssh").run(), 1, "startup_failed");
}

#[test]
fn a_hosts_name_stays_text() {
    let mut pair = Pair::new();
    for name in ["-oProxyCommand=touch${IFS}made", "", "two words"] {
        refused(pair.near.json(&["ls", &format!("--host={name}")]), 2, "invalid_input");
        refused(pair.near.supermux(["ls", "--json"]).env("SUPERMUX_HOST", name).run(), 2, "invalid_input");
    }
    pair.near.install("words", r#"printf '%s\n' "$@" >words"#);
    for (command, first) in
        [("words -p 22", "-p\n22\n$(touch${IFS}made);\nsh\n"), ("words %h --", "$(touch${IFS}made);\n--\nsh\n")]
    {
        pair.near.supermux(["ls", "--host", "$(touch${IFS}made);"]).env("SUPERMUX_SSH", command).run().exits(1);
        assert!(pair.near.read("words").unwrap().starts_with(first));
    }
    assert!(pair.near.read("made").is_none() && !pair.near.state().exists());
}

#[test]
fn a_command_that_takes_words_and_no_shell_line_can_be_the_pipe() {
    let Pair { mut near, far } = Pair::new();
    let variables = format!("HOME={:?} SUPERMUX_STATE_DIR={:?}", far.home(), far.state());
    near.install("container", &format!(r#"shift; exec env -i PATH=/usr/bin:/bin {variables} "$@""#));
    far.start(&["hello"]).run().success();
    let listed = near.supermux(["ls", "--json", "--host", "pod"]).env("SUPERMUX_SSH", "container").run().success();
    assert_eq!(listed.line("session")["sessionId"], "s1");
}

#[test]
fn what_needs_its_own_machine_is_refused_and_not_done_here() {
    let pair @ Pair { near, .. } = &Pair::new();
    for command in [&["doctor"][..], &["backup", "copy"], &["service", "status"], &["open", "s1"]] {
        let message =
            refused(near.supermux(command).args(["--json"]).env("SUPERMUX_HOST", "box").run(), 2, "invalid_input");
        assert_has(&message, &format!("`ssh -t box supermux {}", command[0]));
    }
    refused(pair.remote(&["coordinator", "serve", "--json"]).run(), 2, "invalid_input");
    near.supermux(["ls", "--host", "."]).env("SUPERMUX_HOST", "box").run().success();
    assert_eq!(near.logins("box"), 0);
}
