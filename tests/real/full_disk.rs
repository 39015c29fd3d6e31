//! A state directory on a disk that fills. It is in this tier for the right to mount one.

use std::fs;

use supermux_tests::{Sandbox, TestAgent, alive, wait_until};

struct SmallDisk(Sandbox);

impl SmallDisk {
    /// With the session `s` open.
    fn new() -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.state()).unwrap();
        sandbox
            .command("mount")
            .args(["-t", "tmpfs", "-o", "size=16m", "small"])
            .args([sandbox.state()])
            .run()
            .success();
        sandbox.supermux(["run", "--id", "s"]).args(TestAgent::FakeAcp.run_args()).args(["hello"]).run().success();
        Self(sandbox)
    }

    fn fill(&self) {
        let error = fs::write(self.0.state().join("filler"), vec![1; 16 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.0.state().join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.0.supermux(["close", "--shutdown"]).run();
        self.0.command("umount").args(["--lazy"]).args([self.0.state()]).run();
    }
}

#[test]
fn what_was_accepted_goes_on_when_there_is_room() {
    let disk = SmallDisk::new();
    let (sandbox, gate) = (&disk.0, disk.0.gate("full"));
    let receipt = sandbox
        .supermux(["send", "s", &format!("{gate} [[stream 5000]]"), "--detach", "--json"])
        .run()
        .success()
        .line("receipt");
    sandbox.wait_for_agent_event("gate");
    disk.fill();
    gate.open();

    let refused =
        sandbox.supermux(["send", "s", "-", "--detach", "--json"]).stdin("refused ".repeat(100_000)).run().exits(1);
    assert_eq!(refused.line("error")["code"], "storage_full");
    disk.free();
    let whole: String = (0..5000).map(|chunk| format!("c{chunk:07} ")).collect();
    assert_eq!(sandbox.supermux(["wait", receipt["taskId"].as_str().unwrap()]).run().success().stdout, whole + "\n");
    assert_eq!((sandbox.agent_events("start").len(), sandbox.agent_events("prompt").len()), (1, 2));
}

#[test]
fn a_shutdown_and_a_forget_need_no_room() {
    let disk = SmallDisk::new();
    let sandbox = &disk.0;
    let agent = sandbox.wait_for_agent_event("start")["pid"].as_u64().unwrap() as u32;
    disk.fill();
    sandbox.supermux(["close", "s", "--shutdown"]).run().success();
    wait_until("the agent has ended", || !alive(agent));
    sandbox.supermux(["forget", "s"]).run().success();
    assert_eq!(sandbox.supermux(["ls", "--json"]).run().success().stdout, "");
}
