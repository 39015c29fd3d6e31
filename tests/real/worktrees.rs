//! Three agents change one repository at once.

use supermux_tests::{
    Sandbox,
    TestAgent::{Claude, Codex, OpenCode},
    repository::POEM,
};

#[test]
fn one_is_merged_one_resolves_its_conflict_and_one_is_discarded() {
    let sandbox = Sandbox::for_agent(Claude).and_for(Codex).and_for(OpenCode).with_repository();
    sandbox.write("notes.txt", "mine\n");
    let is_intact = || {
        assert_eq!(
            [sandbox.git(&["status", "--porcelain"]), sandbox.read("notes.txt").unwrap()],
            [" M notes.txt", "mine\n"]
        )
    };
    let gate = sandbox.gate("together");
    let runs = [("claude", Claude), ("codex", Codex), ("opencode", OpenCode)].map(|(id, agent)| {
        let prompt = format!("Sign as {id}\n[[shell sed -i s/two/{id}/ poem.txt && touch {id}]] {gate} [[say signed]]");
        let options = ["--id", id, "--worktree", "--approve", "all", "--detach", &prompt];
        sandbox.supermux(["run"]).args(agent.run_args()).args(options).run().success();
        id
    });
    for id in runs {
        let file = sandbox.worktree(id).join(id);
        supermux_tests::wait_until("it has signed", || file.exists());
    }
    is_intact();
    gate.open();
    for id in runs {
        assert_eq!(sandbox.supermux(["wait", id, "--json"]).run().success().line("result")["diffstat"]["files"], 2);
    }

    sandbox.supermux(["merge", "claude", "--check", "test -e claude"]).run().success();
    is_intact();
    let conflict = sandbox.supermux(["merge", "codex"]).run().exits(1).stderr;
    assert!(conflict.contains("poem.txt"), "{conflict}");
    is_intact();
    let resolve = "[[shell sed -i -e '/^<<</d;/^===/d;/^>>>/d' poem.txt]] [[seen conflict]]";
    assert_eq!(sandbox.supermux(["send", "codex", resolve]).run().success().stdout, "seen\n");
    sandbox.supermux(["merge", "codex"]).run().success();

    let path = sandbox.worktree("opencode");
    sandbox.supermux(["discard", "opencode"]).run().exits(1);
    sandbox.supermux(["discard", "opencode", "--force"]).run().success();
    assert!(!path.exists());
    is_intact();
    assert_eq!(sandbox.read("poem.txt").unwrap(), POEM.replace("two", "codex\nclaude"));
    assert_eq!(sandbox.git(&["log", "-2", "--format=%s"]), "Sign as codex\nSign as claude");
}

#[test]
fn a_fork_has_the_conversation_and_works_in_its_own_worktree() {
    for agent in [Claude, Codex, OpenCode] {
        let sandbox = Sandbox::for_agent(agent).with_repository();
        let options = ["--id", "a", "--worktree", "--approve", "all", "[[shell touch first]] [[say kiwi]]"];
        sandbox.supermux(["run"]).args(agent.run_args()).args(options).run().success();
        sandbox.supermux(["fork", "a", "--id", "b", "--worktree"]).run().success();
        let answer = sandbox.supermux(["send", "b", "[[shell mv first second]] [[seen kiwi]]"]).run().success().stdout;
        assert_eq!(answer, "seen\n");
        assert_eq!(sandbox.git_in(&sandbox.worktree("a"), &["status", "--porcelain"]), "?? first");
        assert_eq!(sandbox.git_in(&sandbox.worktree("b"), &["status", "--porcelain"]), "?? second");
    }
}
