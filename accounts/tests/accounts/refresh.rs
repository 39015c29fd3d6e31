use std::{
    env,
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use supermux_accounts::ErrorKind::*;
use supermux_fixtures::Issuer;

use crate::*;

const ADA: &str = "ada@example.com";

/// An account `a` whose token lasts that many seconds.
fn with_token(life: i64) -> (World, Issuer, AccountId) {
    let issuer = Issuer::start();
    let world = World::refreshing_at(&issuer.token_url());
    let id = world.add(token("a", &issuer.issue(ADA, life)));
    (world, issuer, id)
}

fn stored(world: &World) -> Value {
    world.read("accounts/vault/a").parse().unwrap()
}

/// Runs `test` again in a process of its own, where [`as_child`] gives the registry.
fn spawn_child(test: &str, world: &World, issuer: &Issuer) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env("CHILD_ROOT", &world.root).env("CHILD_URL", issuer.token_url());
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn as_child() -> Option<Registry> {
    Some(open(env::var_os("CHILD_ROOT")?.as_ref(), &env::var("CHILD_URL").ok()?))
}

fn next_line(child: &mut Child) -> String {
    BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn eight_processes_cause_one_refresh() {
    if let Some(registry) = as_child() {
        eprintln!("ready");
        io::read_to_string(io::stdin()).unwrap();
        return eprintln!(
            "{}",
            secret(&registry.credentials(&"a".into(), Occasion::Launch, &[], "/".as_ref()).unwrap())
        );
    }
    let (world, issuer, _) = with_token(60);
    let mut children: Vec<_> =
        (0..8).map(|_| spawn_child("refresh::eight_processes_cause_one_refresh", &world, &issuer)).collect();
    children.iter_mut().for_each(|child| assert_eq!(next_line(child), "ready"));
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    for mut child in children {
        assert_eq!(next_line(&mut child), stored(&world)["access_token"]);
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(issuer.refreshes(), 1);
    assert_eq!(stored(&world)["refresh_token"], issuer.issued()[1]["refresh_token"]);
}

#[test]
fn a_kill_at_any_point_leaves_a_vault_that_opens() {
    if let Some(registry) = as_child() {
        eprintln!("ready");
        loop {
            registry.credentials(&"a".into(), Occasion::Refused { at: u64::MAX }, &[], "/".as_ref()).unwrap();
            registry.remove(&registry.add(key("claude", "b")).unwrap().id, true).unwrap();
        }
    }
    let (world, issuer, id) = with_token(9000);
    for round in 0..60 {
        let mut child = spawn_child("refresh::a_kill_at_any_point_leaves_a_vault_that_opens", &world, &issuer);
        assert_eq!(next_line(&mut child), "ready");
        // Not a wait for anything: it moves the kill through the child's work.
        thread::sleep(Duration::from_micros(round * 700));
        assert!(child.try_wait().unwrap().is_none(), "the child failed: {}", next_line(&mut child));
        child.kill().unwrap();
        child.wait().unwrap();

        let whole = |tokens: &Value| ["access_token", "refresh_token"].map(|name| tokens[name].clone());
        assert!(issuer.issued().iter().rev().take(3).any(|tokens| whole(tokens) == whole(&stored(&world))));
        assert_eq!(secret(&world.credentials(&id).unwrap()), stored(&world)["access_token"]);
        for account in world.registry.list("claude").unwrap().iter().skip(1).chain([&world.registry.get(&id).unwrap()])
        {
            world.registry.remove(&account.id, true).unwrap();
        }
        assert_eq!(
            fs::read_dir(world.root.join("accounts/vault"))
                .unwrap()
                .flatten()
                .filter(|it| it.file_name() != "b")
                .count(),
            0
        );
        world.add(token("a", &issuer.issue(ADA, 9000)));
    }
    assert!(issuer.refreshes() > 0);
}

#[test]
fn a_token_is_refreshed_only_when_the_occasion_needs_it() {
    let (world, issuer, id) = with_token(20 * 60);
    let refreshes_after = |occasion| {
        world.registry.credentials(&id, occasion, &[], &world.root).unwrap();
        issuer.refreshes()
    };
    // Shorter than a launch's margin, which must not make every launch refresh.
    issuer.set_life(20 * 60);
    let earlier = now_ms() - 1;
    assert_eq!([Occasion::Handover, Occasion::Launch, Occasion::Launch].map(refreshes_after), [0, 1, 1]);
    assert_eq!([earlier, now_ms()].map(|at| refreshes_after(Occasion::Refused { at })), [1, 2]);
    let minutes = (world.credentials(&id).unwrap().renew_at.unwrap() - now_ms()) / 60_000;
    assert!((5..=10).contains(&minutes), "{minutes}");
}

#[test]
fn a_failure_is_named_by_its_code_and_keeps_the_refresh_token() {
    let (world, issuer, id) = with_token(-1);
    let before = stored(&world)["refresh_token"].clone();
    let cases = [
        (400, json!({"error": {"code": "refresh_token_expired"}}), Expired, "refresh_token_expired"),
        (400, json!({"error": "invalid_grant"}), Expired, "invalid_grant"),
        (403, json!({"code": "refresh_token_invalidated"}), Expired, "refresh_token_invalidated"),
        (401, json!({}), Expired, "HTTP 401"),
        (500, json!({"error": before}), RefreshFailed, "HTTP 500"),
        (200, json!({}), RefreshFailed, "no access token"),
        (200, json!([1]), RefreshFailed, "no access token"),
    ];
    for (status, reply, kind, words) in cases {
        issuer.reply_once(status, reply);
        refused(world.credentials(&id), kind, words);
    }
    issuer.reply_once(200, json!({"access_token": "opaque", "expires_in": 7200}));
    assert_eq!(secret(&world.credentials(&id).unwrap()), "opaque");
    assert_eq!(stored(&world)["refresh_token"], before);
}

#[test]
fn a_token_that_still_works_is_used_when_it_cannot_be_refreshed() {
    let (world, issuer, id) = with_token(600);
    issuer.reply_once(503, json!({}));
    assert_eq!(secret(&world.credentials(&id).unwrap()), issuer.issued()[0]["access_token"]);

    let bare = |life| {
        NewAccount::new("codex", AccountMethod::Token).secret(issuer.issue(ADA, life)["access_token"].as_str().unwrap())
    };
    assert_eq!(world.credentials(&world.add(bare(600))).unwrap().renew_at, None);
    refused(world.credentials(&world.add(bare(-1))), Expired, "no refresh token");
}
