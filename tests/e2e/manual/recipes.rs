//! The examples that promise more than to succeed.

use serde_json::Value;
use supermux_tests::{Sandbox, Signal, alive, blocks, only_block, wait_until};

use super::{read, readers_machine, script};

/// The block of that page that holds `words`.
fn block_with(page: &str, words: &str) -> String {
    blocks(&read(page)).into_iter().find(|(_, content)| content.contains(words)).unwrap().1.to_owned()
}

fn sessions(machine: &Sandbox, field: &str) -> Vec<Value> {
    machine.supermux(["ls", "--json"]).run().success().lines().iter().map(|line| line[field].clone()).collect()
}

#[test]
fn the_readmes_kill_loses_no_number() {
    let machine = readers_machine();
    let counted = script(&machine, "sh", &block_with("README.md", "kill -9")).run().success().stdout;
    let numbers: Vec<_> = (1..=20).map(|number| number.to_string()).collect();
    assert_eq!(counted, format!("Counting, with no model: {}\n", numbers.join(" ")));
    machine.wait_for_no_processes();
}

#[test]
fn the_script_that_is_run_again_prompts_once_and_the_other_denies() {
    let machine = readers_machine();
    let run = |words| script(&machine, "sh", &block_with("docs/recipes.md", words)).run().success().stdout;
    assert_eq!([run("--key"), run("--key")], ["ok\n", "ok\n"]);
    assert_eq!(machine.agent_events("prompt").len(), 1);
    assert!(run("--deny").contains("You denied it"));
}

#[test]
fn the_ci_job_cleans_up_its_own_however_it_ends() {
    let (machine, job) = (readers_machine(), block_with("docs/recipes.md", "trap"));
    machine.supermux(["run", "claude", "hi", "--id", "of-another-job"]).run().success();
    script(&machine, "sh", &job).run().success();
    assert_eq!(machine.read("review.txt").unwrap(), "ok\nok\nok\n");

    let held = job.replace("Review the", &machine.gate("never").to_string());
    let running = script(&machine, "sh", &held).spawn();
    wait_until("all three agents work", || machine.agent_events("gate").len() == 3);
    running.signal(Signal::TERM);
    running.wait().exits(1);
    script(&machine, "sh", &held.replace("--deadline 900", "--deadline 0.2")).run().exits(6);
    assert_eq!(sessions(&machine, "state"), [&["idle"][..], &["closed"; 9]].concat());
}

/// Stands in for systemd, which with `KillMode=process` signals only the main process.
#[test]
fn the_service_takes_over_when_it_can_and_its_stop_leaves_the_agents() {
    let (machine, page) = (readers_machine(), read("docs/recipes.md"));
    let mut unit = only_block(&page, "ini").lines();
    let words = unit.find_map(|line| line.strip_prefix("ExecStart=%h/.cargo/bin/supermux ")).unwrap();
    machine.supermux(["run", "claude", "hi"]).run().success();
    let agent = sessions(&machine, "agentPid");
    assert!(machine.supermux(words.split(' ')).run().exits(1).stderr.contains("another supermux host"));
    machine.supermux(["coordinator", "stop"]).run().success();
    for _start in 0..2 {
        let service = machine.supermux(words.split(' ')).spawn();
        service.wait_for_stdout("coordinator: pid");
        assert_eq!(sessions(&machine, "agentPid"), agent);
        service.signal(Signal::TERM);
        service.wait().success();
        assert!(alive(agent[0].as_u64().unwrap() as u32));
    }
}
