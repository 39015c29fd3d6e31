use supermux_tests::{Terminal, repository::POEM};

use super::*;

#[test]
fn the_patch_has_commits_edits_and_new_files_and_applies() {
    let sandbox = repository();
    let script = r"echo 8 >> poem.txt; git commit -qam Eight; mv notes.txt moved.txt; chmod +x src/lib.txt; \
        printf '\000\377' > blob; printf 'caf\351\r\n' > latin; ln -s poem.txt link; echo key > a.env";
    work(&sandbox, "s", script);
    sandbox.commit("later.txt", "not the session's\n");
    let path = sandbox.worktree("s");
    let staged = sandbox.git_in(&path, &["status", "--porcelain"]);

    let apply = r#""$0" diff s | git apply && diff -r -x .git -x a.env -x later.txt . "$1" && test -x src/lib.txt"#;
    sandbox.command("sh").args(["-c", apply]).args([supermux_tests::binary("supermux"), path.clone()]).run().success();
    let stat = sandbox.supermux(["diff", "s", "--stat"]).run().success().stdout;
    for wanted in ["binary         blob", "notes.txt → moved.txt", "6 files +3 -0"] {
        assert_has(&stat, wanted);
    }
    assert_eq!(sandbox.git_in(&path, &["status", "--porcelain"]), staged);
}

#[test]
fn a_task_has_only_its_own_changes() {
    let sandbox = repository();
    let first = work(&sandbox, "s", "echo 1 > one");
    sandbox.write(sandbox.worktree("s").join("by-hand"), "x\n");
    let second = more_work(&sandbox, "s", "echo 2 > two");
    let files = |args: &[&str]| {
        let diff = sandbox.supermux(["diff", "s", "--json"]).args(args).run().success().line("diff");
        Value::from_iter(diff["files"].as_array().unwrap().iter().map(|file| file["path"].clone())).to_string()
    };
    assert_eq!(files(&["--task", task(&first)]), r#"["one"]"#);
    assert_eq!(files(&["--task", &task(&second)[..9]]), r#"["two"]"#);
    assert_eq!(files(&[]), r#"["by-hand","one","two"]"#);

    let other = json(&sandbox, &["run", "demo", "--id", "plain", "hello"]).success().line("result");
    refused(json(&sandbox, &["diff", "s", "--task", task(&other)]).exits(2), "invalid_input", "not a task of");
    refused(json(&sandbox, &["diff", "plain"]).exits(2), "invalid_input", "has no worktree");
}

#[test]
fn a_task_that_fails_or_closes_its_session_is_recorded_too() {
    let sandbox = repository();
    let failed = start(&sandbox, "a", "[[shell echo 1 > one]] [[die]]").run().exits(1).line("result");
    let closed = start(&sandbox, "b", "[[shell echo 1 > one]]").args(["--close"]).run().success().line("result");
    assert_eq!([&failed["diffstat"]["files"], &closed["diffstat"]["files"]], [1, 1]);
    assert_eq!(json(&sandbox, &["merge", "b"]).success().line("merged")["commits"], 1);
}

#[test]
fn a_terminal_gets_it_coloured_paged_and_harmless() {
    let sandbox = repository();
    work(&sandbox, "s", r"printf 'a\033]0;title\007b\n' > new");
    let diff = sandbox.supermux(["diff", "s"]).env("TERM", "xterm").env("PAGER", "cat > \"$HOME/paged\"");
    Terminal::start(diff).exits(0);
    assert_has(&sandbox.read(sandbox.home().join("paged")).unwrap(), "\x1b[32m+a^[]0;title^Gb\x1b[0m");
}

#[test]
fn a_record_over_the_limit_is_a_warning() {
    let sandbox = repository();
    let result = work(&sandbox, "s", "dd if=/dev/zero of=huge bs=1 count=1 seek=110000000");
    assert_eq!((&result["state"], result.get("diffstat")), (&"completed".into(), None));
    assert_has(&warnings(&sandbox, "s"), "over the limit of 100 MiB");
    refused(json(&sandbox, &["rewind", "s", "--to", task(&result)]).exits(1), "worktree_failed", "not been recorded");
    refused(json(&sandbox, &["discard", "s"]).exits(1), "unmerged_work", "huge");
}

#[test]
fn the_host_obeys_no_git_directory_of_the_agents() {
    let sandbox = repository();
    let trap = "git config core.fsmonitor 'touch $HOME/ran'; git config filter.x.clean 'touch $HOME/ran'";
    let script =
        format!("rm .git; git init -q; {trap}; echo '* filter=x' > .gitattributes; git init -q in; cd in; {trap}");
    assert_eq!(work(&sandbox, "s", &script)["diffstat"]["files"], 1);
    assert_has(&warnings(&sandbox, "s"), "leave out the repositories");
    json(&sandbox, &["diff", "s"]).success();
    refused(json(&sandbox, &["discard", "s"]).exits(1), "unmerged_work", "in/");
    assert!(!sandbox.home().join("ran").exists());
}

#[test]
fn a_rewind_leaves_ignored_files_is_told_once_and_can_be_undone() {
    let sandbox = repository();
    let first = work(&sandbox, "s", "echo 1 > one; echo old > a.env");
    more_work(&sandbox, "s", "echo 8 >> poem.txt; rm one; git commit -qam Later; echo 2 > two; echo new > a.env");
    sandbox.write(sandbox.worktree("s").join("by-hand"), "mine\n");
    let later = sandbox.supermux(["diff", "s"]).run().success().stdout;
    refused(json(&sandbox, &["rewind", "s", "--undo"]).exits(2), "invalid_input", "no rewind");
    sandbox.git(&["gc", "--quiet", "--prune=now"]);

    let rewound = json(&sandbox, &["rewind", "s", "--to", task(&first)]).success().line("rewound");
    assert_eq!(rewound["worktree"]["diffstat"]["files"], 1);
    let files =
        ["one", "two", "by-hand", "poem.txt", "a.env"].map(|file| read(&sandbox, "s", file).unwrap_or_default());
    assert_eq!(files, ["1\n", "", "", POEM, "new\n"]);
    assert_eq!(sandbox.git(&["rev-parse", "supermux/s"]), sandbox.git(&["rev-parse", "main"]));

    more_work(&sandbox, "s", "true");
    assert_has(&last_prompt(&sandbox), "put your files back as they were after the request that began \"Work of s\"");
    more_work(&sandbox, "s", "true");
    assert!(!last_prompt(&sandbox).contains("supermux:"));

    sandbox.git(&["gc", "--quiet", "--prune=now"]);
    json(&sandbox, &["rewind", "s", "--undo"]).success();
    assert_eq!(sandbox.supermux(["diff", "s"]).run().success().stdout, later);
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s", "supermux/s"]), "Later");
}

#[test]
fn a_rewind_overwrites_no_file_that_is_ignored_by_now() {
    let sandbox = repository();
    let first = work(&sandbox, "s", "echo old > data");
    more_work(&sandbox, "s", "echo data >> .gitignore; echo precious > data");
    json(&sandbox, &["rewind", "s", "--to", task(&first)]).success();
    assert_eq!(read(&sandbox, "s", "data").unwrap(), "precious\n");
}

#[test]
fn an_undo_keeps_a_file_that_the_rewind_had_stopped_ignoring() {
    let sandbox = repository();
    let first = work(&sandbox, "s", "true");
    more_work(&sandbox, "s", "echo local.db >> .gitignore; echo precious > local.db; mkdir -p a/b; touch a/b/c");
    json(&sandbox, &["rewind", "s", "--to", task(&first)]).success();
    assert!(!sandbox.worktree("s").join("a").exists());
    json(&sandbox, &["rewind", "s", "--undo"]).success();
    assert_eq!([read(&sandbox, "s", "local.db").unwrap(), read(&sandbox, "s", "a/b/c").unwrap()], ["precious\n", ""]);
}

#[test]
fn a_rewind_needs_its_own_branch_and_stops_at_a_merge() {
    let sandbox = repository();
    let (first, second) = (work(&sandbox, "s", "echo 1 > one"), more_work(&sandbox, "s", "echo 2 > two"));
    json(&sandbox, &["merge", "s"]).success();
    more_work(&sandbox, "s", "echo 3 > three; git switch -qc other");
    assert_has(&warnings(&sandbox, "s"), "switch it to supermux/s");
    refused(json(&sandbox, &["rewind", "s", "--to", task(&second)]).exits(1), "worktree_failed", "another branch");

    more_work(&sandbox, "s", "git switch -q supermux/s");
    refused(json(&sandbox, &["rewind", "s", "--to", task(&first)]).exits(2), "invalid_input", task(&second));
    json(&sandbox, &["rewind", "s", "--to", task(&second)]).success();
    assert_eq!(sandbox.supermux(["diff", "s"]).run().success().stdout, "");
    assert_eq!((read(&sandbox, "s", "two").is_some(), read(&sandbox, "s", "three")), (true, None));
}
