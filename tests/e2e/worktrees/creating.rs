use serde_json::json;
use supermux_tests::team;

use super::*;

#[test]
fn it_begins_at_head_in_the_callers_subdirectory_and_leaves_the_checkout_alone() {
    let sandbox = repository();
    sandbox.write("notes.txt", "mine\n");
    sandbox.git(&["config", "branch.autoSetupMerge", "always"]);
    sandbox.write(".git/hooks/post-checkout", "#!/bin/sh\ntouch \"$HOME/hooked\"\n");
    sandbox.command("chmod").args(["+x", ".git/hooks/post-checkout"]).run().success();
    let index = std::fs::read(sandbox.work().join(".git/index")).unwrap();

    let run =
        start(&sandbox, "s", "[[shell echo new > new.txt]] [[env GIT_DIR]]").current_dir(sandbox.work().join("src"));
    let result = run.env("GIT_DIR", sandbox.work().join(".git")).run().success().line("result");
    assert_eq!(result["text"], "unset");
    assert_eq!(result["diffstat"], json!({"files": 1, "insertions": 1, "deletions": 0}));

    let (session, path) = (json(&sandbox, &["status", "s"]).line("session"), sandbox.worktree("s"));
    assert!(path.starts_with(sandbox.home().join(".local/share/supermux/worktrees")));
    assert_eq!(session["cwd"], json!(path.join("src")));
    assert_eq!(session["worktree"]["branch"], "supermux/s");
    assert_eq!(session["worktree"]["base"], sandbox.git(&["rev-parse", "HEAD"]));
    assert_eq!(read(&sandbox, "s", "src/new.txt").unwrap(), "new\n");
    assert_eq!(read(&sandbox, "s", "notes.txt").unwrap(), "notes\n");
    assert_has(&warnings(&sandbox, "s"), "stay behind");
    assert_has(&sandbox.supermux(["ls"]).run().success().stdout, "1 file +1 -0");

    assert_eq!(std::fs::read(sandbox.work().join(".git/index")).unwrap(), index);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " M notes.txt");
    assert_eq!(sandbox.git(&["for-each-ref", "--format=%(upstream)", "refs/heads/supermux/s"]), "");
    assert!(!sandbox.home().join("hooked").exists());
}

#[test]
fn bad_input_is_named_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let run = |sandbox: &Sandbox| start(sandbox, "s", "hello");
    refused(run(&sandbox).run().exits(1), "invalid_workdir", "needs a Git repository");
    sandbox.git(&["init", "--quiet", "--initial-branch=main"]);
    refused(run(&sandbox).run().exits(1), "invalid_workdir", "no commit yet");

    let sandbox = sandbox.with_repository();
    refused(run(&sandbox).env("PATH", sandbox.home()).run().exits(1), "worktree_failed", "needs git");
    for base in ["--base=nowhere", "--base=--all", "--base=HEAD:poem.txt"] {
        refused(run(&sandbox).args([base]).run().exits(2), "invalid_input", "is no branch, tag or commit");
    }
    refused(json(&sandbox, &["run", "demo", "hello", "--base", "main"]).exits(2), "invalid_input", "no worktree");
    refused(run(&sandbox).env("XDG_DATA_HOME", sandbox.work()).run().exits(1), "worktree_failed", "XDG_DATA_HOME");
    sandbox.git(&["branch", "supermux/s"]);
    refused(run(&sandbox).run().exits(1), "worktree_failed", "supermux/s exists already");
    sandbox.git(&["branch", "--delete", "supermux/s"]);

    assert_eq!(json(&sandbox, &["ls"]).success().stdout, "");
    assert_no_trace(&sandbox);
    run(&sandbox).run().success();
    refused(run(&sandbox).run().exits(1), "session_exists", "s");
}

#[test]
fn odd_names_stay_text() {
    let mut sandbox = repository();
    let odd = sandbox.root().join("-mön projet $(x)");
    sandbox.set_env("XDG_DATA_HOME", sandbox.root().join("da ta é").to_string_lossy());
    sandbox.git(&["clone", "--quiet", ".", odd.to_str().unwrap()]);
    for branch in ["-dash", "thé/$(x)"] {
        sandbox.git_in(&odd, &["update-ref", &format!("refs/heads/{branch}"), "HEAD"]);
    }
    for (id, branch) in [("a", "-dash"), ("b", "thé/$(x)")] {
        let run =
            start(&sandbox, id, "[[shell echo x > './-é f*'; echo y > ':(top)y']]").args([format!("--base={branch}")]);
        run.current_dir(&odd).run().success();
        assert_eq!(json(&sandbox, &["merge", id]).success().line("merged")["target"], branch);
        assert_eq!(sandbox.git_in(&odd, &["show", &format!("refs/heads/{branch}:-é f*")]), "x");
        json(&sandbox, &["discard", id]).success();
    }
    assert_eq!(sandbox.git_in(&odd, &["rev-list", "--count", "main"]), "1");
}

#[test]
fn twenty_are_created_at_once() {
    let sandbox = repository();
    let script = |number| format!("[[shell echo {number} > file{number}]]");
    let runs: Vec<_> = (0..20).map(|number| start(&sandbox, &format!("s{number}"), &script(number)).spawn()).collect();
    for run in runs {
        assert_eq!(run.wait().success().line("result")["diffstat"]["files"], 1);
    }
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 21);

    let merges: Vec<_> = (0..20).map(|number| sandbox.supermux(["merge", &format!("s{number}")]).spawn()).collect();
    merges.into_iter().for_each(|merge| drop(merge.wait().success()));
    assert_eq!(sandbox.git(&["ls-files", "file*"]).lines().count(), 20);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn ignored_files_are_copied_if_they_are_named() {
    let sandbox = repository();
    sandbox.write(".worktreeinclude", "\u{feff}*.env\r\n\r\nuntracked.txt\r\n");
    for file in ["a.env", "src/b.env", "build/out", "untracked.txt"] {
        sandbox.write(file, "x");
    }
    assert_eq!(work(&sandbox, "s", "true")["diffstat"]["files"], 0);
    let has = |file| read(&sandbox, "s", file).is_some();
    assert_eq!(["a.env", "src/b.env", "build/out", "untracked.txt"].map(has), [true, true, false, false]);
}

#[test]
fn submodules_are_initialized_and_their_work_is_not_discarded() {
    let sandbox = repository();
    let library = sandbox.root().join("library");
    sandbox.git(&["clone", "--quiet", ".", library.to_str().unwrap()]);
    sandbox.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "--quiet",
        "add",
        library.to_str().unwrap(),
        "my lib",
    ]);
    sandbox.commit("notes.txt", "with a library\n");
    std::fs::remove_dir_all(library).unwrap();

    work(&sandbox, "s", "echo more >> 'my lib/notes.txt'");
    assert_eq!(read(&sandbox, "s", "my lib/notes.txt").unwrap(), "notes\nmore\n");
    assert_eq!(sandbox.read("my lib/notes.txt").unwrap(), "notes\n");
    refused(json(&sandbox, &["discard", "s"]).exits(1), "unmerged_work", "my lib");
    more_work(&sandbox, "s", "git -C 'my lib' checkout notes.txt");
    json(&sandbox, &["discard", "s"]).success();
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn only_a_trusted_repository_runs_its_setup_and_a_failure_fails_the_first_task() {
    let sandbox = repository();
    sandbox.commit("setup.sh", "mkdir build; echo ready > build/mark; echo no disk >&2; exit ${FAULT:-0}\n");
    sandbox.commit(".supermux/worktree.toml", "\u{feff}setup = 'sh setup.sh'\r\n");
    work(&sandbox, "untrusted", "true");
    assert_eq!(read(&sandbox, "untrusted", "build/mark"), None);
    assert_has(&warnings(&sandbox, "untrusted"), "supermux trust");

    json(&sandbox, &["trust"]).success();
    assert_has(&start(&sandbox, "good", "[[shell cat build/mark]] [[result]]").run().success().stdout, "ready");

    let prompts = sandbox.agent_events("prompt").len();
    let error = &start(&sandbox, "bad", "hello").env("FAULT", "7").run().exits(1).line("result")["error"];
    assert_eq!(error["code"], "setup_failed");
    assert_has(error["message"].as_str().unwrap(), "status 7:\nno disk");
    assert_eq!(sandbox.agent_events("prompt").len(), prompts);
    json(&sandbox, &["resume", "bad"]).success();
    more_work(&sandbox, "bad", "true");
}

#[test]
fn an_untrusted_git_config_runs_no_program() {
    let sandbox = repository();
    sandbox.commit(".gitattributes", "*.txt filter=own\n");
    sandbox.git(&["config", "filter.own.smudge", "touch \"$HOME/ran\"; cat"]);
    refused(start(&sandbox, "s", "hello").run().exits(1), "workdir_untrusted", "filter.own.smudge");
    assert!(!sandbox.home().join("ran").exists());
}

#[test]
fn a_cancel_ends_the_setup_command() {
    let sandbox = repository();
    sandbox.commit(".supermux/worktree.toml", r#"setup = "sh -c 'echo $$ > $HOME/pid; exec sleep 600'""#);
    start(&sandbox, "s", "hello").args(["--trust", "--detach"]).run().success();
    let pid = supermux_tests::wait_for("it runs", || sandbox.read(sandbox.home().join("pid"))?.trim().parse().ok());
    refused(json(&sandbox, &["merge", "s"]).exits(1), "session_busy", "s");
    assert_eq!(json(&sandbox, &["cancel", "s"]).success().line("result")["state"], "cancelled");
    wait_until("it has ended", || !supermux_tests::alive(pid));
    json(&sandbox, &["discard", "s"]).success();
    assert_no_trace(&sandbox);
}

#[test]
fn a_fork_begins_with_its_sources_files_as_they_are() {
    let sandbox = repository();
    work(&sandbox, "a", "echo 1 > one; git add one; git commit -qm One; echo 2 > two; rm notes.txt");
    json(&sandbox, &["fork", "a", "--id", "b", "--worktree"]).success();
    let diff = |id| sandbox.supermux(["diff", id]).run().success().stdout;
    assert_eq!(diff("a"), diff("b"));
    more_work(&sandbox, "b", "echo 3 > three");
    assert_has(&last_prompt(&sandbox), &format!("You now work in {:?}", sandbox.worktree("b")));
    assert_eq!(read(&sandbox, "a", "three"), None);

    assert_eq!(json(&sandbox, &["merge", "b"]).success().line("merged")["target"], "main");
    assert_eq!(sandbox.git(&["ls-files"]), ".gitignore\none\npoem.txt\nsrc/lib.txt\nthree\ntwo");
}

#[test]
fn a_fork_whose_agent_cannot_start_leaves_nothing() {
    let mut sandbox = repository();
    let script = format!("test -e \"$HOME/broken\" && exit 1\nexec {} \"$@\"", TestAgent::FakeClaude.command_line());
    sandbox.install("claude", &script);
    json(&sandbox, &["run", "claude", "--id", "a", "hello"]).success();
    sandbox.write("mine.txt", "uncommitted");
    sandbox.write(sandbox.home().join("broken"), "");
    json(&sandbox, &["fork", "a", "--id", "b", "--worktree"]).exits(1);
    assert_no_trace(&sandbox);
    json(&sandbox, &["status", "b"]).exits(4);
}

#[test]
fn a_child_has_its_own_and_its_lead_is_told_the_branch() {
    let sandbox = repository();
    team::define(&sandbox, "child", TestAgent::FakeClaude, "worktree = true");
    team::define(&sandbox, "lead", TestAgent::FakeClaude, "worktree = true\n[subagents]\nnext = \"child\"");
    let prompt = format!("{} {}", team::delegate("next", "[[shell echo x > childs]] [[say ok]]"), team::wait_for_it());
    let result = json(&sandbox, &["run", "lead", "--id", "s", "--approve", "all", &format!("{prompt} [[result]]")]);
    let answer = result.success().line("result")["text"].as_str().unwrap().to_owned();
    let sessions = json(&sandbox, &["ls"]).lines();
    let child = sessions.iter().find(|it| it["parentSessionId"] == "s").unwrap()["sessionId"].as_str().unwrap();
    assert_has(&answer, &format!("supermux/{child}"));
    assert_eq!(read(&sandbox, "s", "childs"), None);

    assert_eq!(json(&sandbox, &["merge", child]).success().line("merged")["target"], "supermux/s");
    json(&sandbox, &["merge", "s"]).success();
    assert_eq!(sandbox.read("childs").unwrap(), "x\n");
}
