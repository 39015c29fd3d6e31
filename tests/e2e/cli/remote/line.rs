//! A line that drops, and a coordinator that dies or is stopped behind it.

use std::time::Duration;

use supermux_core::{Client, ErrorCode, PageRequest, SessionFilter};
use supermux_tests::{Sandbox, Signal, Terminal, alive, eventually, kill, signal, team::kill_coordinator, wait_until};

use super::{
    super::{Cli, assert_has, pid, refused},
    Pair,
};

#[test]
fn an_answer_is_printed_once_through_drops_an_outage_and_the_coordinators_death() {
    let pair @ Pair { near, far } = &Pair::new();
    let gates = ["a", "b", "c"].map(|name| far.gate(name));
    let [a, b, c] = &gates;
    let run =
        pair.start(&[&format!("[[say one]] {a} [[say two]] {b} [[say three]] {c} [[say four]]"), "--stream"]).spawn();
    run.wait_for_stdout("one");
    far.drop_line();
    a.open();
    run.wait_for_stdout("two");
    kill_coordinator(far);
    b.open();
    run.wait_for_stdout("three");

    near.before_login("box", "echo 'connect: Network is unreachable' >&2; exit 255");
    let logins = near.logins("box");
    far.drop_line();
    wait_until("it has tried again and again", || near.logins("box") > logins + 2);
    c.open();
    near.before_login("box", "");
    let finished = run.wait().success();
    assert_eq!(finished.stdout.split_whitespace().collect::<String>(), "onetwothreefour");
    assert_has(&finished.stderr, "the line to box has dropped; reconnecting");
    assert_eq!(far.prompts().len(), 1);
    wait_until("the proxy has gone with its caller", || far.proxies().is_empty());
}

#[test]
fn a_prompt_whose_receipt_is_lost_runs_once() {
    let pair @ Pair { near, far } = &Pair::new();
    pair.start(&["first"]).run().success();
    // The first line passes every response up to the receipt, and then ends.
    let cut =
        r#"while IFS= read -r line; do case $line in *effectiveDelivery*) exit;; esac; printf '%s\n' "$line"; done"#;
    let once = format!(
        r#"if mkdir "$host.cut" 2>/dev/null; then mkfifo "$host.fifo"; ({cut}) <"$host.fifo" & exec >"$host.fifo"; fi"#
    );
    near.before_login("box", &once);
    let logins = near.logins("box");
    assert_eq!(pair.remote(&["send", "s1", "[[say kiwi]]"]).run().success().stdout, "kiwi\n");
    assert_eq!((near.logins("box"), far.prompts().len()), (logins + 2, 2));
}

#[test]
fn a_coordinator_that_was_stopped_is_not_started_again_under_a_waiting_call() {
    let pair @ Pair { far, .. } = &Pair::new();
    let (_gate, task) = far.hold("");
    let following = pair.remote(&["events", "s1", "--follow", "--json"]).spawn();
    following.wait_for_stdout(&task);
    let coordinator = far.coordinator_pid();
    pair.remote(&["coordinator", "stop"]).run().success();
    following.wait();
    wait_until("it has exited", || !alive(coordinator));
    refused(pair.remote(&["coordinator", "status", "--json"]).run(), 1, "coordinator_unavailable");

    let closed = pair.remote(&["close", "--shutdown", "--json"]).run().success().line("closed");
    assert_eq!(closed["cancelled"][0]["taskId"], task);
    far.wait_for_no_processes();
}

#[test]
fn nothing_is_sent_again_to_another_store_or_after_a_refused_login() {
    for (code, has_store) in [("host_changed", true), ("host_changed", false), ("host_login_refused", false)] {
        let (mut pair, other) = (Pair::new(), Sandbox::new());
        if has_store {
            other.json(&["coordinator", "start"]).success();
        }
        let run = pair.start(&[&pair.far.gate("never").to_string(), "--json"]).spawn();
        pair.far.wait_for_agent_event("gate");
        match code {
            "host_changed" => pair.near.reach("box", &other),
            _ => pair.near.before_login("box", "echo 'me@box: Permission denied (publickey).' >&2; exit 255"),
        }
        pair.far.drop_line();
        refused(run.wait(), 1, code);
        assert_eq!((pair.near.logins("box"), other.prompts().len()), (2, 0));
    }
}

#[test]
fn ctrl_c_cancels_the_task_though_it_ends_ssh_too() {
    let pair @ Pair { far, .. } = &Pair::new();
    let mut terminal = Terminal::start(pair.start(&[&far.gate("never").to_string()]));
    far.wait_for_agent_event("gate");
    terminal.press("\x03");
    assert!(!terminal.exits(130).contains("has dropped"));
    assert_eq!(far.session()["task"]["state"], "cancelled");
}

#[test]
fn a_cancel_overtakes_the_work_that_a_new_coordinator_would_take_up() {
    let far = Sandbox::new();
    far.configure("[coordinator]\nrestart = false\n");
    let pair @ Pair { far, .. } = &Pair::with(far);
    let (gate, _) = far.hold("");
    let queued = far.json(&["send", "s1", "second", "--detach"]).success().line("receipt");
    kill(far.coordinator_pid());
    gate.open();
    pair.remote(&["cancel", queued["taskId"].as_str().unwrap()]).run().success();
    assert_eq!(far.json(&["send", "s1", "third"]).success().line("result")["state"], "completed");
    assert_eq!(far.prompts()[1..], ["third"]);
}

#[tokio::test]
async fn a_line_that_goes_silent_is_replaced_and_patience_ends() {
    let far = Sandbox::new();
    let host = far.as_remote_host().heartbeat(Duration::from_millis(200));
    let client = Client::connect_remote(host).await.unwrap();
    let first = far.proxies()[0];
    signal(first, Signal::STOP);
    client.sessions().page(SessionFilter::default(), PageRequest::default()).await.unwrap();
    eventually("the silent line's command is ended", async || !alive(first)).await;
    assert_eq!(pid(&far.json(&["coordinator", "status"]).line("coordinator")["pid"]), client.coordinator().await.pid);

    let once = format!(
        "mkdir once && exec {:?} proxy; echo 'No route to host' >&2; exit 255",
        supermux_tests::binary("supermux")
    );
    let state = format!("SUPERMUX_STATE_DIR={}", far.state().display());
    let words = ["env", "-i", &state, "sh", "-c", &format!("cd {:?}; {once}", far.work())].map(str::to_owned);
    drop(client);
    eventually("that client's proxy has gone", async || far.proxies().is_empty()).await;
    let host = supermux_core::RemoteHost::command(words).unwrap().patience(Duration::from_millis(300));
    let client = Client::connect_remote(host).await.unwrap();
    far.drop_line();
    let error = client.requests().list(None).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::HostUnreachable);
    assert_has(&error.message, "No route to host");
}

#[test]
fn a_merges_check_runs_once_though_the_line_drops() {
    let pair @ Pair { near, far } = &Pair::with(Sandbox::new().with_repository());
    pair.start(&["[[shell echo new >made.txt]]", "--worktree", "--approve", "all"]).run().success();
    let check = "sh -c 'echo began >>~/checks; until test -e ~/go; do sleep 0.05; done; echo ended >>~/checks'";
    let merge = pair.remote(&["merge", "s1", "--check", check]).spawn();
    wait_until("the check runs", || far.home().join("checks").exists());
    let logins = near.logins("box");
    far.drop_line();
    wait_until("the line is back", || near.logins("box") > logins && !far.proxies().is_empty());
    far.write(far.home().join("go"), "");
    merge.wait().success();
    assert_eq!(
        [far.read(far.home().join("checks")).unwrap(), far.read("made.txt").unwrap()],
        ["began\nended\n", "new\n"]
    );
}

#[test]
fn a_second_ctrl_c_with_the_line_down_is_not_said_to_stop_the_task() {
    let pair @ Pair { near, far } = &Pair::new();
    let mut terminal = Terminal::start(pair.start(&[&far.gate("never").to_string()]));
    terminal.wait_for("session s1, task");
    near.before_login("box", "exit 255");
    terminal.press("\x03");
    terminal.wait_for("may go on until you cancel it there");
    terminal.press("\x03");
    terminal.exits(130);
}
