//! The host is killed at each step of each operation. The next one finishes or undoes it.

use supermux_tests::{Running, alive, repository::POEM, team::kill_coordinator};

use super::*;

const MOVES: [&str; 5] = ["intent:1", "files-moved:1", "branch-moved:1", "changed:1", "stored:1"];

fn doomed_host(sandbox: &Sandbox, point: &str) -> Running {
    eprintln!("{point}");
    let point = if point.contains("commit") { point.to_owned() } else { format!("worktree-{point}") };
    let host = sandbox.supermux(["coordinator", "serve", "--json"]).env("SUPERMUX_CRASH_AT", point).spawn();
    host.wait_for_line(|line| line["type"] == "coordinator");
    host
}

/// Runs the command on a host that dies at that point. With `is_repeated` the command lives to ask the next host.
fn crash(sandbox: &Sandbox, point: &str, args: &[&str], is_repeated: bool) -> Finished {
    json(sandbox, &["coordinator", "stop"]).success();
    let host = doomed_host(sandbox, point);
    let finished = if is_repeated {
        json(sandbox, args)
    } else {
        // No host can start from a broken config file, so the command never reaches a second one.
        let config = sandbox.configure("broken");
        let command = sandbox.supermux(args).spawn();
        wait_until("the host dies", || !alive(host.pid()));
        command.kill();
        std::fs::remove_file(config).unwrap();
        json(sandbox, &["ls"])
    };
    assert!(!alive(host.pid()), "the host never came to {point}");
    let unfinished = || sandbox.state().join("worktree-operations").read_dir().unwrap().count();
    wait_until("the operation is finished", || unfinished() == 0);
    finished
}

fn actions(sandbox: &Sandbox) -> String {
    let events = supermux_tests::team::events_of(sandbox, "s", "worktree.updated");
    Vec::from_iter(events.iter().map(|event| event["action"].as_str().unwrap())).join(" ")
}

/// Returns whether the host died.
fn create_with_crash_at(point: &str) -> bool {
    let sandbox = repository();
    sandbox.commit(".supermux/worktree.toml", r#"setup = "sh -c 'echo setup >> $HOME/runs'""#);
    let host = doomed_host(&sandbox, point);
    let result = start(&sandbox, "s", "[[shell echo task >> $HOME/runs; echo 1 > one]]").args(["--trust"]).run();
    assert_eq!(result.success().line("result")["diffstat"]["files"], 1);
    assert_eq!(sandbox.read(sandbox.home().join("runs")).unwrap(), "setup\ntask\n");
    assert_eq!(sandbox.git_in(&sandbox.worktree("s"), &["status", "--porcelain"]), "?? one");
    assert_eq!((sandbox.git(&["worktree", "list"]).lines().count(), &*actions(&sandbox)), (2, "created"));
    !alive(host.pid())
}

#[test]
fn create() {
    for point in ["claimed:1", "added:1", "checked-out:1", "whole:1", "set-up:1"] {
        assert!(create_with_crash_at(point));
    }
}

#[test]
fn create_and_record_at_each_commit() {
    for point in ["before-commit", "after-commit"] {
        assert!((1..).take_while(|pass| create_with_crash_at(&format!("{point}:{pass}"))).count() > 3);
    }
}

#[test]
fn a_setup_command_and_a_check_outlive_the_host_and_run_once() {
    let sandbox = repository();
    sandbox.commit("held", "echo $1 >> $HOME/runs; until test -e $HOME/$1; do sleep 0.01; done\n");
    sandbox.commit(".supermux/worktree.toml", "setup = 'sh held setup'");
    let runs = || sandbox.read(sandbox.home().join("runs")).unwrap_or_default();
    let run = start(&sandbox, "s", "[[shell echo 1 > one]]").args(["--trust"]);
    for (name, command) in [("setup", run), ("check", sandbox.supermux(["merge", "s", "--check", "sh held check"]))] {
        let command = command.spawn();
        wait_until("it runs", || runs().contains(name));
        kill_coordinator(&sandbox);
        sandbox.write(sandbox.home().join(name), "");
        command.wait().success();
    }
    assert_eq!([runs(), sandbox.read("one").unwrap()], ["setup\ncheck\n", "1\n"]);
}

fn merge_with_crashes(is_repeated: bool) {
    for point in MOVES.into_iter().chain(["intent:2", "changed:2", "stored:2"]) {
        let sandbox = repository();
        work(&sandbox, "s", "echo 1 > one; git add one; git commit -qm One; sed -i s/one/ONE/ poem.txt");
        sandbox.commit("poem.txt", POEM.replace("seven", "SEVEN"));
        sandbox.write("notes.txt", "mine\n");
        let merge = ["merge", "s", "--check", "sh -c 'echo check >> $HOME/runs'"];
        let finished = crash(&sandbox, point, &merge, is_repeated).success();
        if is_repeated {
            assert_eq!(finished.line("merged")["commits"], 2);
            assert_eq!(sandbox.read(sandbox.home().join("runs")).unwrap(), "check\n");
        } else {
            assert_eq!(sandbox.git_in(&sandbox.worktree("s"), &["status", "--porcelain"]), "");
            json(&sandbox, &merge).success();
        }
        assert_eq!(sandbox.git(&["log", "-3", "--format=%s"]), "Work of s\nOne\nChange poem.txt");
        assert_eq!(sandbox.read("poem.txt").unwrap(), POEM.replace("one", "ONE").replace("seven", "SEVEN"));
        assert_eq!(
            [sandbox.git(&["status", "--porcelain"]), actions(&sandbox)],
            [" M notes.txt", "created rebased merged"]
        );
    }
}

#[test]
fn merge_with_a_caller_that_asks_again() {
    merge_with_crashes(true);
}

#[test]
fn merge_with_a_caller_that_dies_too() {
    merge_with_crashes(false);
}

#[test]
fn rewind() {
    for (point, is_repeated) in MOVES.into_iter().flat_map(|point| [(point, true), (point, false)]) {
        let sandbox = repository();
        let first = work(&sandbox, "s", "echo 1 > one");
        let diff = || sandbox.supermux(["diff", "s"]).run().success().stdout;
        let earlier = diff();
        more_work(&sandbox, "s", "rm one; echo 8 >> poem.txt; git commit -qam Later; echo 2 > two");
        let later = diff();
        crash(&sandbox, point, &["rewind", "s", "--to", task(&first)], is_repeated).success();
        assert_eq!([diff(), actions(&sandbox)], [earlier, "created rewound".into()]);
        json(&sandbox, &["rewind", "s", "--undo"]).success();
        assert_eq!(diff(), later);
    }
}

#[test]
fn discard() {
    let points = ["intent:1", "files-removed:1", "entry-removed:1", "branch-removed:1", "changed:1", "stored:1"];
    for (point, is_repeated) in points.into_iter().flat_map(|point| [(point, true), (point, false)]) {
        let sandbox = repository();
        work(&sandbox, "s", "echo 1 > one");
        json(&sandbox, &["merge", "s"]).success();
        crash(&sandbox, point, &["discard", "s"], is_repeated).success();
        assert_eq!(actions(&sandbox), "created rebased merged discarded");
        assert_no_trace(&sandbox);
        assert_eq!(sandbox.read("one").unwrap(), "1\n");
    }
}
