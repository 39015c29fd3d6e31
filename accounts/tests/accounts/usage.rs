use supermux_accounts::{AccountId, AccountUsage, UsageWindow};

use crate::*;

fn window(name: &str, used_percent: f64, hours: i64) -> UsageWindow {
    UsageWindow { name: name.into(), used_percent, resets_at: now_ms().checked_add_signed(hours * 3_600_000) }
}

/// The order in which `pick` gives them, when each is excluded in turn.
fn ranking(world: &World, agent: &str) -> String {
    let mut picked = Vec::new();
    while let Some(account) = open(&world.root, "no URL").pick(agent, &picked).unwrap() {
        picked.push(account.id);
    }
    picked.iter().map(AccountId::as_str).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_account_with_the_most_to_spend_before_its_reset_comes_first() {
    let world = World::new();
    let reports = [
        ("unknown", vec![]),
        ("tight", vec![window("5h", 0.0, 1), window("7d", 90.0, 100)]),
        ("soon", vec![window("5h", 80.0, 1)]),
        ("late", vec![window("5h", 50.0, 5)]),
        ("reset", vec![window("5h", 100.0, -1)]),
        ("full", vec![window("5h", 0.0, 1), window("7d", 100.0, 9)]),
    ];
    for (id, windows) in reports {
        world.registry.report_usage(&world.add(key("claude", id)), &windows, now_ms()).unwrap();
    }
    let mut alone = key("claude", "alone");
    alone.isolated = true;
    world.add(alone);
    world.add(key("cursor", "c"));
    assert_eq!(ranking(&world, "claude"), "reset soon late tight claude:system unknown");
    assert_eq!(ranking(&world, "cursor"), "");
}

#[test]
fn a_late_report_does_not_undo_a_newer_one_and_no_reset_means_an_hour() {
    let world = World::new();
    let (id, now) = (world.add(key("claude", "a")), now_ms());
    let endless = UsageWindow { resets_at: None, ..window("x", 100.0, 0) };
    world.registry.report_usage(&id, &[window("5h", 60.0, 1)], now).unwrap();
    world.registry.report_usage(&id, &[window("5h", 10.0, 1), endless], now - 3_700_000).unwrap();
    let windows = world.registry.usage(&id).unwrap().windows;
    assert_eq!(windows.iter().map(|window| window.used_percent).collect::<Vec<_>>(), [60.0, 0.0]);
}

#[test]
fn one_report_marks_an_account_and_one_clears_it_however_often_they_are_repeated() {
    let world = World::new();
    let (registry, id) = (&world.registry, world.add(key("claude", "a")));
    assert!(!registry.report_success(&id, 1).unwrap());
    assert_eq!([5, 5, 6].map(|at| registry.report_refusal(&id, "401", at).unwrap()), [true, true, false]);
    assert_eq!(ranking(&world, "claude"), "claude:system");
    assert_eq!([4, 7, 7, 8].map(|at| registry.report_success(&id, at).unwrap()), [false, true, true, false]);
    assert!(!registry.report_refusal(&id, "from an old journal", 6).unwrap());
    assert_eq!(ranking(&world, "claude"), "claude:system a");
}

#[test]
fn usage_goes_with_its_account_and_a_damaged_file_is_only_a_lost_cache() {
    let world = World::new();
    let id = world.add(key("claude", "a"));
    world.write("accounts/usage.json", "{damaged");
    assert!(world.registry.report_refusal(&id, "401", 1).unwrap());
    world.registry.remove(&id, false).unwrap();
    assert!(world.registry.report_refusal(&id, "from an agent that still runs", 2).is_err());
    assert_eq!(world.registry.usage(&world.add(key("claude", "a"))).unwrap(), AccountUsage::default());
}
