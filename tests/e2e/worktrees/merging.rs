use supermux_tests::{Signal, repository::POEM, wait_for};

use super::*;

#[test]
fn it_commits_rebases_checks_and_lands_beside_the_users_own_edits() {
    let sandbox = repository();
    work(&sandbox, "s", "echo 1 > one; git add one; git commit -qm 'By the agent'; sed -i s/one/ONE/ poem.txt");
    sandbox.commit("poem.txt", POEM.replace("seven", "SEVEN"));
    sandbox.write("notes.txt", "staged\n");
    sandbox.git(&["add", "notes.txt"]);
    sandbox.write("notes.txt", "mine\n");

    let check = "sh -c 'grep -q ONE poem.txt && grep -q SEVEN poem.txt'";
    let merged = json(&sandbox, &["merge", "s", "--check", check]).success().line("merged");
    assert_eq!([&merged["commits"], &merged["diffstat"]["files"]], [2, 2]);
    assert_eq!(
        sandbox.git(&["log", "-3", "--format=%s by %an"]),
        "Work of s by Tester\nBy the agent by Tester\nChange poem.txt by Tester"
    );
    assert_eq!(sandbox.read("poem.txt").unwrap(), POEM.replace("one", "ONE").replace("seven", "SEVEN"));
    assert_eq!(
        [sandbox.git(&["status", "--porcelain"]), sandbox.read("notes.txt").unwrap()],
        ["MM notes.txt", "mine\n"]
    );

    assert_eq!(sandbox.supermux(["diff", "s"]).run().success().stdout, "");
    assert_eq!(json(&sandbox, &["merge", "s"]).success().line("merged")["commits"], 0);
    more_work(&sandbox, "s", "echo 2 > two");
    assert_has(&last_prompt(&sandbox), "on top of the newest main");
    json(&sandbox, &["merge", "s", "--message", "Add two"]).success();
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Add two");
    json(&sandbox, &["discard", "s"]).success();
    assert_no_trace(&sandbox);
}

#[test]
fn it_never_overwrites_uncommitted_work() {
    for file in ["poem.txt", "untracked", "ignored.env"] {
        let sandbox = repository();
        sandbox.git(&["config", "merge.autoStash", "true"]);
        work(&sandbox, "s", &format!("echo agent > {file}; git add --force {file}; echo x > other"));
        let head = sandbox.git(&["rev-parse", "HEAD"]);
        sandbox.write(file, "mine\n");
        refused(json(&sandbox, &["merge", "s"]).exits(1), "merge_conflict", file);
        assert_eq!([sandbox.read(file), sandbox.read("other")], [Some("mine\n".into()), None]);
        assert_eq!(sandbox.git(&["rev-parse", "HEAD"]), head);
    }
}

#[test]
fn a_conflict_names_its_files_and_the_agent_resolves_it() {
    let sandbox = repository();
    work(&sandbox, "s", "sed -i s/two/agent/ poem.txt; git commit -qam 'Second line'; echo x > other");
    sandbox.commit("poem.txt", POEM.replace("two", "user"));
    for _ in 0..2 {
        refused(json(&sandbox, &["merge", "s"]).exits(1), "merge_conflict", "\"poem.txt\"");
        assert_eq!([sandbox.git(&["status", "--porcelain"]), sandbox.git(&["rev-list", "--count", "HEAD"])], ["", "2"]);
    }
    assert_has(&read(&sandbox, "s", "poem.txt").unwrap(), "agent\n=======\nuser\n");

    more_work(&sandbox, "s", "true");
    assert_has(&last_prompt(&sandbox), "These files conflict");
    refused(json(&sandbox, &["merge", "s"]).exits(1), "merge_conflict", "\"poem.txt\"");
    more_work(&sandbox, "s", "sed -i -e '/^<<</d;/^===/d;/^>>>/d' poem.txt");
    json(&sandbox, &["merge", "s"]).success();
    assert_eq!(sandbox.read("poem.txt").unwrap(), POEM.replace("two", "agent\nuser"));
    assert_eq!(sandbox.read("other").unwrap(), "x\n");
    assert_has(&sandbox.git(&["log", "-1", "--format=%B"]), "Second line");
}

#[test]
fn a_conflict_without_markers_does_not_land_unseen() {
    let sandbox = repository();
    sandbox.commit("blob", b"\0base");
    work(&sandbox, "s", r"printf '\000agent' > blob");
    sandbox.commit("blob", b"\0user");
    for _ in 0..2 {
        refused(json(&sandbox, &["merge", "s"]).exits(1), "merge_conflict", "\"blob\"");
    }
    assert_eq!(read(&sandbox, "s", "blob").unwrap(), "\0agent");
    refused(json(&sandbox, &["discard", "s"]).exits(1), "unmerged_work", "blob");
}

#[test]
fn a_target_that_is_being_rebased_in_any_checkout_is_left_alone() {
    let sandbox = repository();
    sandbox.commit("notes.txt", "second\n");
    let side = sandbox.root().join("side");
    sandbox.git(&["worktree", "add", "--quiet", "-b", "side", side.to_str().unwrap()]);
    start(&sandbox, "s", "[[shell echo x > new]]").args(["--base", "main"]).current_dir(side).run().success();
    sandbox.git(&["-c", "sequence.editor=sed -i s/pick/edit/", "rebase", "--interactive", "HEAD~1"]);
    refused(json(&sandbox, &["merge", "s"]).exits(1), "worktree_failed", "main is being rebased");
    sandbox.git(&["rebase", "--continue"]);
    json(&sandbox, &["merge", "s"]).success();
}

#[test]
fn a_failed_check_lands_nothing_and_shows_its_output() {
    let sandbox = repository();
    work(&sandbox, "s", "echo 'echo 2 tests failed; exit 3' > check; chmod +x check");
    refused(
        json(&sandbox, &["merge", "s", "--check", "./check"]).exits(1),
        "check_failed",
        "status 3:\n2 tests failed",
    );
    refused(json(&sandbox, &["merge", "s", "--check", "no-such-program"]).exits(1), "check_failed", "not found");
    refused(json(&sandbox, &["merge", "s", "--check", ""]).exits(2), "invalid_input", "names no program");
    refused(
        json(&sandbox, &["merge", "s", "--check", "sh -c 'touch litter; false'"]).exits(1),
        "check_failed",
        "changed \"litter\"",
    );
    assert_eq!(sandbox.read("check"), None);
    more_work(&sandbox, "s", "echo true > check");
    json(&sandbox, &["merge", "s", "--check", "./check"]).success();
}

#[test]
fn ctrl_c_ends_the_check_and_a_prompt_waits_for_the_merge() {
    let sandbox = repository();
    work(&sandbox, "s", "echo 1 > one");
    let merge = sandbox.supermux(["merge", "s", "--check", "sh -c 'echo $$ > $HOME/pid; exec sleep 600'"]).spawn();
    let pid = wait_for("the check runs", || sandbox.read(sandbox.home().join("pid"))?.trim().parse().ok());
    json(&sandbox, &["send", "s", "next", "--timeout", "0.3"]).exits(3);
    assert_eq!(sandbox.agent_events("prompt").len(), 1);

    merge.signal(Signal::INT);
    merge.wait().exits(130);
    wait_until("the check has ended", || !supermux_tests::alive(pid));
    json(&sandbox, &["wait", "s"]).success();
    assert_eq!(sandbox.read("one"), None);
}

#[test]
fn a_running_session_and_a_detached_head_are_refused() {
    let sandbox = repository();
    let (first, gate) = (work(&sandbox, "s", "echo 1 > one"), sandbox.gate("held"));
    json(&sandbox, &["fork", "s", "--id", "sharer"]).success();
    for running in ["s", "sharer"] {
        json(&sandbox, &["send", running, &gate.to_string(), "--detach"]).success();
        refused(json(&sandbox, &["merge", "s"]).exits(1), "session_busy", running);
        refused(json(&sandbox, &["rewind", "s", "--to", task(&first)]).exits(1), "session_busy", running);
        json(&sandbox, &["cancel", running]).success();
    }
    for checkout in [sandbox.work(), sandbox.worktree("s")] {
        sandbox.git_in(&checkout, &["switch", "--quiet", "--detach"]);
        refused(json(&sandbox, &["merge", "s"]).exits(1), "worktree_failed", "detached HEAD");
        sandbox.git_in(&checkout, &["switch", "--quiet", "-"]);
    }
    assert_eq!(sandbox.git(&["rev-list", "--count", "--branches"]), "1");

    sandbox.git(&["switch", "--quiet", "--create", "other"]);
    json(&sandbox, &["merge", "s"]).success();
    assert_eq!((sandbox.git(&["show", "main:one"]), sandbox.read("one")), ("1".into(), None));
}
