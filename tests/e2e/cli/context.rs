//! The flags for a session's context, and `context`.

use serde_json::json;

use super::*;

fn server(name: &str) -> String {
    format!("{name}={}", shell_words::join([binary("fake-agent").to_str().unwrap(), "mcp-server"]))
}

fn say(sandbox: &Sandbox, session: &str, prompt: &str) -> String {
    sandbox.supermux(["send", session, prompt]).run().success().stdout.trim().to_owned()
}

#[test]
fn a_context_is_given_shown_and_changed() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("FILES_KEY", "made-up");
    let (greet, plugin) = (sandbox.skills("greet"), sandbox.plugin("alpha", &Value::Null));
    sandbox.write("rules.md", "\u{feff}Speak\r\nZulu.\r\n");
    sandbox.write("local/own/SKILL.md", "---\nname: nearby\n---\n");
    let given = [
        "--instructions",
        "- Be brief.",
        "--instructions-file",
        "rules.md",
        "--skills",
        "./local/",
        "--approve",
        "all",
    ];
    let run = sandbox.start(&given).args(["--mcp", &server("files"), "--mcp-env", "files=FILES_KEY", "--plugin"]);
    assert_eq!(run.args([&plugin]).args(["[[seen alpha-skill]]"]).run().success().stdout.trim(), "seen");
    assert_eq!(say(&sandbox, "s1", r#"[[call env {"name":"FILES_KEY"}]] [[result]]"#), "made-up");

    let shown = sandbox.json(&["context", "s1"]).success().line("context")["context"].take();
    assert_eq!(shown["instructions"], json!(["- Be brief.\n\nSpeak\nZulu."]));
    assert_eq!(shown["skills"], json!([sandbox.work().join("local")]));
    assert_has(&sandbox.supermux(["context", "s1"]).run().success().stdout, &server("files"));

    let change = sandbox.supermux(["context", "s1", "--remove-skills", "local", "--skills"]).args([&greet]);
    assert_has(&change.run().success().stdout, &format!("{} was added, live", greet.display()));
    assert_eq!([say(&sandbox, "s1", "[[seen greet]]"), say(&sandbox, "s1", "[[seen nearby]]")], ["seen", "unseen"]);
    let removed = sandbox.json(&["context", "s1", "--remove-mcp", "files"]).success().line("context");
    assert_eq!(removed["applied"][0]["how"], "reload");

    sandbox.supermux(["fork", "s1", "--id", "s2", "--mcp", &server("other")]).run().success();
    assert_has(&say(&sandbox, "s2", "[[tools]]"), "other/echo");
    sandbox.supermux(["resume", "s2", "--no-context"]).run().success();
    assert_eq!(say(&sandbox, "s2", "[[tools]]"), "none");
}

#[test]
fn an_item_that_the_agent_cannot_take_is_refused_or_warned_of() {
    let sandbox = Sandbox::new();
    let run = || sandbox.run_on(TestAgent::FakeAcp, &["[[say hi]]", "--skills", "."]);
    assert_has(&refused(run().args(["--json"]).run(), 1, "context_unsupported"), "takes no skills");
    assert_has(&run().args(["--context-policy", "warn"]).run().success().stderr, "is left out");
}

#[test]
fn a_bad_item_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let cases: [(&[&str], &str); 7] = [
        (&["--skills", "missing"], "work/missing"),
        (&["--mcp", "a b=true"], "a b"),
        (&["--mcp", "files="], "--mcp files"),
        (&["--mcp", "files='open"], "--mcp files"),
        (&["--mcp", "orders"], "orders"),
        (&["--mcp", "files=true", "--mcp-env", "files=s3cret"], "--mcp-env files"),
        (&["--instructions-file", "none.md"], "none.md"),
    ];
    for (args, named) in cases {
        let message = text(&sandbox.start(&["hi", "--json"]).args(args).run().line("error")["message"]);
        assert_has(&message, named);
        assert!(!message.contains("s3cret"));
    }
    assert!(sandbox.agent_events("start").is_empty());
}
