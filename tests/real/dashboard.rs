//! A whole job in the dashboard alone. `docs/draw-dashboard` takes the README's picture from it.

use std::{fs, path::Path};

use supermux_tests::{
    Sandbox, Terminal,
    TestAgent::{Claude, Codex, OpenCode},
    picture,
};

const CART: &str = "export function total(items) {\n  let sum = 0;\n  for (const item of items) sum += item.price;\n  return sum;\n}\n";

#[test]
fn three_sessions_are_started_answered_reviewed_and_one_is_merged() {
    let mut sandbox = Sandbox::for_agent(Claude).and_for(Codex).and_for(OpenCode).with_repository();
    for agent in [Claude, Codex, OpenCode] {
        sandbox.alias(agent.name(), &agent.command_line());
    }
    sandbox.commit("cart.js", CART);
    let shop = sandbox.home().join("shop");
    fs::rename(sandbox.work(), &shop).and_then(|()| fs::create_dir(sandbox.work())).unwrap();
    let mut terminal = Terminal::start(sandbox.supermux([""; 0]).env("TERM", "xterm").current_dir(&shop));
    terminal.shows("Press n to start one");
    terminal.resize(144, 18);

    let jobs = [
        ("claude", "Fix cart totals with quantities", "sed -i 's/item.price/item.price * item.quantity/' cart.js"),
        ("codex", "Add a changelog for the release", "echo '# Changelog' > CHANGELOG.md"),
        ("opencode", "Remove old notes from the repo", "git rm notes.txt"),
    ];
    for (agent, title, command) in jobs {
        terminal.press("n");
        terminal.lists(&["Agent", "opencode"]);
        let choose = if agent == "claude" { "" } else { &agent[..1] };
        terminal.press(&format!("{title}\n[[escalate {command}]] [[say Done. I changed **one** file.]]\t{choose}"));
        terminal.shows(&format!("[{agent}]"));
        terminal.press("\r");
        // A request's row has the id and the question mark side by side.
        let id = Vec::from_iter(title.split(' ').take(3)).join("-").to_lowercase();
        let asks = |row: &str| row.split_whitespace().skip_while(|word| *word != id).nth(1) == Some("?");
        terminal.until("listed the request", |display| display.lines().any(asks));
    }
    for id in ["fix-cart-totals", "add-a-changelog"] {
        terminal.press("g");
        terminal.lists(&[&format!("> {id}"), "? "]);
        terminal.press("a");
        println!("{}", terminal.shows("Allow? ["));
        terminal.press("y\r");
        terminal.lists(&[id, "done"]);
    }
    terminal.press("gj");
    terminal.lists(&[">", "fix-cart-totals", "done"]);
    println!("{}", terminal.shows("Done. I changed one file."));
    terminal.press("d");
    println!("{}", terminal.shows("+  for (const item of items) sum += item.price * item.quantity;"));
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard.svg"), picture::svg(&terminal.display())).unwrap();
    terminal.press("my");
    terminal.shows("fix-cart-totals is merged into main");
    assert!(fs::read_to_string(shop.join("cart.js")).unwrap().contains("quantity"));

    terminal.press("a");
    terminal.shows("Allow? [");
    terminal.press("n they are still needed\r");
    println!("{}", terminal.lists(&["remove-old-notes", "done"]));
    terminal.press("q");
    terminal.exits_restored(0);
}
