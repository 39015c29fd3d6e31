//! The manual is true: its code runs, its commands exist and its links lead somewhere.

mod code;
mod prose;
mod recipes;

use std::{
    fs,
    path::{Path, PathBuf},
};

use supermux_tests::{Invocation, Sandbox, TestAgent, binary};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `path` starts at the repository's root.
fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(&path)).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| folder.join(entry.unwrap().file_name()));
    let below = |path: PathBuf| if root().join(&path).is_dir() { files_below(&path, extension) } else { vec![path] };
    paths.flat_map(below).filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn pages() -> Vec<PathBuf> {
    let own = ["README.md", "CONTRIBUTING.md", "sdk/python/README.md", "sdk/typescript/README.md"];
    [own.map(PathBuf::from).into(), files_below("docs".as_ref(), "md")].concat()
}

/// The machine of a reader: supermux is installed, signed-in fakes stand for the agents, and the files and
/// variables that the examples name are there.
fn readers_machine() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let program = |name| shell_words::quote(binary(name).to_str().unwrap()).into_owned();
    sandbox.alias("supermux", &program("supermux"));
    sandbox.alias("claude", &TestAgent::FakeClaude.command_line());
    sandbox.alias("codex", &TestAgent::FakeCodex.command_line());
    sandbox.alias("orders-mcp", &format!("{} mcp-server", program("fake-agent")));
    // Or `doctor` would ask a real one that the machine has.
    for other in ["agy", "copilot", "cursor-agent", "fx", "gemini", "grok", "opencode"] {
        sandbox.alias(other, "false");
    }
    sandbox.write(sandbox.home().join(".claude.json"), r#"{"oauthAccount": {"emailAddress": "reader@example.com"}}"#);
    sandbox.write(sandbox.home().join(".gitconfig"), "[user]\nname = Reader\nemail = reader@example.com\n");
    sandbox.write("key.txt", "made-up");
    sandbox.write("skills/orders/SKILL.md", "---\nname: orders\ndescription: Finds orders.\n---\n");
    sandbox.write("review/.claude-plugin/plugin.json", r#"{"name": "review"}"#);
    sandbox.set_env("ORDERS_KEY", "made-up");
    sandbox
}

/// Any command that fails ends it. Its stdin has the code that a login asks for.
fn script(sandbox: &Sandbox, shell: &str, text: &str) -> Invocation {
    sandbox.command(shell).args(["-ec", text]).stdin("the#code\n")
}
