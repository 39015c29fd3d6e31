use super::*;

const KINDS_OF_WORK: [(&str, &str); 4] = [
    ("echo more >> notes.txt", "notes.txt"),
    ("echo x > untracked", "untracked"),
    ("echo x > new; git add new; git commit -qm New", "on no other branch"),
    ("git switch -q --detach; git commit -q --allow-empty -m Adrift", "on no other branch"),
];

#[test]
fn only_a_forced_discard_removes_work() {
    let sandbox = repository();
    for (script, named) in KINDS_OF_WORK {
        work(&sandbox, "s", script);
        refused(json(&sandbox, &["discard", "s"]).exits(1), "unmerged_work", named);
        assert_eq!(json(&sandbox, &["status", "s"]).line("session")["state"], "idle");

        for _ in 0..2 {
            json(&sandbox, &["discard", "s", "--force"]).success();
            assert_no_trace(&sandbox);
        }
        assert_eq!(json(&sandbox, &["status", "s"]).line("session")["state"], "closed");
        for command in [&["send", "s", "hello"][..], &["resume", "s"], &["diff", "s"], &["merge", "s"]] {
            refused(json(&sandbox, command).exits(1), "worktree_failed", "was discarded");
        }
        json(&sandbox, &["forget", "s"]).success();
        assert_no_trace(&sandbox);
    }
}

#[test]
fn forget_and_prune_keep_work_and_doctor_lists_it() {
    let sandbox = repository();
    let mut kept = Vec::new();
    for (number, (script, _)) in KINDS_OF_WORK.iter().enumerate() {
        work(&sandbox, &format!("s{number}"), script);
        kept.push(sandbox.worktree(&format!("s{number}")));
    }
    work(&sandbox, "clean", "mkdir build; echo x > build/out; chmod 500 build");
    let clean = sandbox.worktree("clean");
    let orphans = || {
        let findings = json(&sandbox, &["doctor"]).lines().into_iter();
        Vec::from_iter(findings.filter(|it| it["subject"] == "worktrees").map(|it| it["message"].clone()))
    };
    json(&sandbox, &["close", "--shutdown"]).success();
    assert_eq!(orphans().len(), 0);

    let forgotten = json(&sandbox, &["forget", "s0"]).success().line("forgotten");
    assert_eq!(forgotten["keptWorktree"], kept[0].to_str().unwrap());
    json(&sandbox, &["prune", "--older-than", "0"]).success();
    assert_eq!(json(&sandbox, &["ls"]).stdout, "");
    assert_eq!(sandbox.read(kept[0].join("notes.txt")).unwrap(), "notes\nmore\n");
    assert_eq!(orphans(), Vec::from_iter(kept.iter().map(|path| format!("{} has no session", path.display()))));
    assert!(!clean.exists() && kept.iter().all(|path| path.exists()));
    assert_eq!(sandbox.git(&["branch", "--list", "supermux/*"]).lines().count(), 4);
}

#[test]
fn a_squash_merge_counts_even_after_later_changes() {
    let sandbox = repository();
    work(&sandbox, "s", "echo 1 > new; git add new; git commit -qm One; echo 2 >> new; git commit -qam Two");
    sandbox.git(&["merge", "--quiet", "--squash", "supermux/s"]);
    sandbox.commit("notes.txt", "squashed\n");
    sandbox.commit("new", "rewritten\n");
    json(&sandbox, &["discard", "s"]).success();
    assert_no_trace(&sandbox);
}

#[test]
fn what_someone_else_has_deleted_blocks_nothing() {
    let sandbox = repository();
    for id in ["folder", "by-git", "repository"] {
        work(&sandbox, id, "echo x > new");
    }
    let own = sandbox.root().join("unmounted");
    sandbox.git(&["worktree", "add", "--quiet", "--detach", own.to_str().unwrap()]);
    std::fs::remove_dir_all(own).unwrap();
    std::fs::remove_dir_all(sandbox.worktree("folder")).unwrap();
    sandbox.git(&["worktree", "remove", "--force", sandbox.worktree("by-git").to_str().unwrap()]);

    refused(json(&sandbox, &["diff", "folder"]).exits(1), "worktree_failed", "has been deleted");
    json(&sandbox, &["discard", "folder"]).success();
    json(&sandbox, &["close", "--shutdown"]).success();
    json(&sandbox, &["forget", "by-git"]).success();
    assert_eq!(sandbox.git(&["branch", "--list", "supermux/*"]), "+ supermux/repository");
    assert_has(&sandbox.git(&["worktree", "list"]), "unmounted");

    let path = sandbox.worktree("repository");
    std::fs::remove_dir_all(sandbox.work().join(".git")).unwrap();
    json(&sandbox, &["discard", "repository"]).exits(1);
    json(&sandbox, &["discard", "repository", "--force"]).success();
    assert!(!path.exists());
}

#[test]
fn a_session_moves_elsewhere_only_after_a_discard() {
    let sandbox = repository();
    work(&sandbox, "s", "true");
    refused(json(&sandbox, &["resume", "s", "--cwd", "."]).exits(2), "invalid_input", "discard that first");
    json(&sandbox, &["discard", "s"]).success();
    json(&sandbox, &["resume", "s", "--cwd", "."]).success();
    assert_eq!(more_work(&sandbox, "s", "echo x > here").get("diffstat"), None);
    assert_eq!(sandbox.read("here").unwrap(), "x\n");
}
