//! `attach` and `dashboard` on other machines.

use supermux_tests::{Sandbox, team::kill_coordinator};

use super::{
    super::{AGENT, Cli},
    Pair,
};

#[test]
fn attach_completes_the_remotes_files_and_outlives_its_line() {
    let pair @ Pair { near, far } = &Pair::new();
    far.write("far-only.txt", "");
    pair.start(&["[[say walnut]]"]).run().success();
    let mut terminal = near.on_screen(&["attach", "s1", "--host", "box"]);
    terminal.shows("box:s1 · claude");
    terminal.press("@far");
    terminal.shows("@far-only.txt");

    near.before_login("box", r#"echo "$SSH_ASKPASS_REQUIRE" >"$host.asks"; exit 255"#);
    far.drop_line();
    terminal.shows("the line to box has dropped");
    supermux_tests::wait_until("ssh is kept off the screen", || {
        near.read(near.root().join("hosts/box.asks")).is_some_and(|it| it == "force\n")
    });
    terminal.press("\x15[[say ki]][[say wi]]\r");
    near.before_login("box", "");
    let display = terminal.until("shows the answer", |display| display.contains("kiwi") || display.contains("\nwi"));
    assert_eq!((display.matches("walnut").count(), far.prompts().len()), (2, 2), "{display}");
    terminal.press("\x1b");
    assert!(terminal.exits_restored(0).contains("`supermux --host box attach s1`"));
}

#[test]
fn one_dashboard_has_several_machines_and_those_that_are_down_hold_up_none() {
    let (mut far, late) = (Sandbox::new(), Sandbox::new());
    far.alias("claude", &AGENT.command_line());
    let mut pair = Pair::with(far);
    pair.near.reach("late", &late);
    let Pair { near, far } = &pair;
    near.before_login("late", "echo 'Connection refused' >&2; exit 255");
    near.before_login("mute", "while read -r _; do :; done; exit");
    near.start(&["[[say nearby]]"]).run().success();
    pair.start(&["[[shell touch made]]"]).run().exits(5);
    late.run_on(AGENT, &["hello", "--id", "straggler"]).run().success();

    let mut terminal = near.on_screen(&["dashboard", "--host", "mute,late,.,box"]);
    terminal.resize(119, 50);
    for words in
        [&["connecting to mute"][..], &["late cannot be reached"], &["box:s1", "touch made"], &["s1", "done", "nearby"]]
    {
        terminal.lists(words);
    }
    terminal.press("a");
    terminal.shows("Allow? [");
    terminal.press("y\r");
    terminal.lists(&[">", "s1", "done", "touch made"]);
    assert!(far.read("made").is_some() && near.read("made").is_none());

    kill_coordinator(far);
    terminal.press("n");
    terminal.lists(&["Machine", "[box]"]);
    terminal.lists(&["Agent", "[claude]"]);
    terminal.press("over there\r");
    terminal.lists(&["over-there", "done"]);
    assert_eq!(far.json(&["status", "over-there"]).success().line("session")["cwd"], far.work().to_str().unwrap());

    terminal.press("/nearby");
    terminal.until("keeps only the match", |display| display.contains("nearby") && !display.contains("over-there"));
    terminal.press("\x1b");
    near.before_login("late", "");
    assert!(!terminal.lists(&["straggler", "done"]).contains("cannot be reached"));

    far.json(&["coordinator", "stop"]).success();
    terminal.until("drops the stopped machine's sessions", |display| !display.contains("over-there"));
    terminal.shows("no coordinator is running on box");
    terminal.press("q");
    terminal.exits_restored(0);
}
