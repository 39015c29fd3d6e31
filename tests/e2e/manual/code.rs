//! Every fenced block of every page. One that nothing runs fails the test.
//!
//! | Language | Is covered by |
//! |---|---|
//! | `sh`, `bash` | Running it, after the page's earlier blocks. A line that builds must be in `.ci/run` or `tests/packaging` |
//! | `toml`, `ini` | Saving it where its first line says, for the commands after it |
//! | `rust` | Being part of an example that a test runs |
//! | `json` | Being what supermux reads and writes |
//! | Any | A test in `tests/real` that takes it with `only_block` |
//! | `ts` and `python` of the SDKs | `packaging/check`, which runs them on the installed packages |
//! | Other `python`, and `bash` that needs jq | A test of its own, in `recipes` |
//! | Any of `docs/temporal.md` | `tests/fleet` |
//! | `text` | Nothing: it is a picture |

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use supermux_tests::{Sandbox, blocks, example};

use super::{files_below, pages, read, readers_machine, script};

const EXAMPLES: [&str; 2] = ["tests/examples/manual.rs", "testkit/tests/host.rs"];
const BUILD_SCRIPTS: [&str; 3] = [".ci/run", ".ci/lint", "tests/packaging"];
/// The lines that no test runs begin so. They measure or fuzz, which takes a release build and minutes.
const NOT_RUN: [&str; 3] = ["tests/benchmark", "cargo install cargo-fuzz", "fuzz/run "];

#[test]
fn every_block_is_run() {
    let real_tests: String = files_below("tests/real".as_ref(), "rs").iter().map(read).collect();
    for page in pages() {
        let (text, mut machine) = (read(&page), None);
        for (language, content) in blocks(&text) {
            println!("{}: {language}: {}", page.display(), content.lines().next().unwrap_or_default());
            let taken = format!("only_block(include_str!(\"../../{}\"), \"{language}\")", page.display());
            match language {
                _ if real_tests.contains(&taken) => {}
                _ if page.ends_with("temporal.md") => {}
                "bash" if content.contains("| jq") => {}
                "sh" | "bash" => run(machine.get_or_insert_with(readers_machine), language, content),
                "toml" | "ini" => save(machine.get_or_insert_with(readers_machine), content),
                "rust" => assert!(is_part_of(content, &EXAMPLES), "it is in none of {EXAMPLES:?}"),
                "json" => assert!(is::<supermux_core::event::Event>(content) || is::<supermux_bridge::Hello>(content)),
                "python" if page.ends_with("unattended.md") => {}
                "ts" | "python" if read("packaging/check").contains(&format!(" {} ", page.display())) => {}
                "ts" | "python" if page.starts_with("sdk") => {}
                "text" => {}
                _ => panic!("nothing runs a block of {language:?}"),
            }
        }
        machine.inspect(finish);
    }
}

fn run(machine: &Sandbox, shell: &str, content: &str) {
    let is_exempt = |line: &&str| NOT_RUN.iter().any(|start| line.starts_with(start));
    let builds = |line: &&str| ["cargo ", "tests/", ".ci/"].iter().any(|start| line.starts_with(start));
    let (building, others): (Vec<_>, Vec<_>) = content.lines().filter(|line| !is_exempt(line)).partition(builds);
    for line in building {
        let command = line.split(" #").next().unwrap().trim();
        assert!(
            BUILD_SCRIPTS.iter().any(|path| read(path).contains(command)),
            "none of {BUILD_SCRIPTS:?} has: {line}; see NOT_RUN"
        );
    }
    script(machine, shell, &others.join("\n")).run().success();
}

fn save(machine: &Sandbox, content: &str) {
    match content.lines().next().and_then(|first| first.strip_prefix("# ")) {
        Some(path) => _ = machine.write(path.replacen('~', machine.home().to_str().unwrap(), 1), content),
        None => {
            let unit = machine.supermux(["service", "install", "--print"]).run().success().stdout;
            assert!(
                cfg!(target_os = "macos") || content.lines().all(|line| unit.contains(line)),
                "begin it with `# PATH`"
            );
        }
    }
}

/// Whatever the page saved must be valid, also if none of its commands read it.
fn finish(machine: &Sandbox) {
    let agents = machine.supermux(["agents", "--json"]).run().success().lines();
    assert!(agents.iter().all(|agent| agent["error"].is_null()), "{agents:?}");
    machine.supermux(["close", "--shutdown"]).run().success();
    machine.wait_for_no_processes();
}

fn is_part_of(content: &str, files: &[impl AsRef<Path>]) -> bool {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    files.iter().any(|file| unindented(&read(file)).contains(&unindented(content)))
}

fn is<T: Serialize + DeserializeOwned>(content: &str) -> bool {
    serde_json::from_str::<T>(content).is_ok_and(|value| json!(value) == content.parse::<Value>().unwrap())
}

#[test]
fn the_rust_snippets_work() {
    let machine = readers_machine();
    machine.command(example("manual")).args([machine.root()]).run().success();
    machine.wait_for_no_processes();
}
