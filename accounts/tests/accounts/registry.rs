use std::{fs, os::unix::fs::PermissionsExt, sync::Arc, thread};

use serde_json::json;
use supermux_accounts::{
    AccountId, AccountMethod, Change, ErrorKind::*, MemoryVault, NewAccount, SignIn, SwitchPolicy,
};
use supermux_fixtures::{codex_tokens, jwt};

use crate::*;

#[test]
fn a_secret_is_only_in_its_private_vault_file() {
    let world = World::new();
    let new = key("claude", "work");
    assert!(!format!("{new:?}").contains("secret-work"));
    let id = world.add(new);
    assert!(!format!("{:?}", world.credentials(&id)).contains("secret-work"));
    assert!(!world.read("accounts/accounts.json").contains("secret-work"));
    assert_eq!(world.read("accounts/vault/work"), "secret-work");
    let mode = |path| fs::metadata(world.root.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["accounts/vault", "accounts/vault/work", "accounts/accounts.json"].map(mode), [0o700, 0o600, 0o600]);

    world.write("accounts/vault/.supermux-new-0123", "left by a killed writer");
    world.registry.remove(&id, false).unwrap();
    assert_eq!(fs::read_dir(world.root.join("accounts/vault")).unwrap().count(), 0);
    refused(world.registry.get(&id), UnknownAccount, "work");
}

#[test]
fn another_vault_leaves_no_secret_on_disk() {
    let mut world = World::new();
    world.registry = world.registry.with_vault(Arc::new(MemoryVault::default()));
    let id = world.add(key("claude", "work"));
    assert_eq!(secret(&world.credentials(&id).unwrap()), "secret-work");
    assert!(!world.root.join("accounts/vault").exists());
    world.registry = open(&world.root, "no URL");
    refused(world.credentials(&id), SecretMissing, "work");
}

#[test]
fn a_pasted_key_loses_its_line_end_and_bom() {
    let world = World::new();
    for pasted in ["k-1\n", "k-1\r\n", "\u{feff}k-1\r\n\r\n", "  k-1\t"] {
        let id = world.add(NewAccount::new("claude", AccountMethod::ApiKey).secret(pasted));
        assert_eq!((id.as_str().len(), secret(&world.credentials(&id).unwrap())), ("claude-".len() + 8, "k-1"));
    }
}

#[test]
fn what_cannot_work_is_refused_and_leaves_nothing() {
    let world = World::new();
    world.add(key("claude", "work"));
    let with_provider = |agent, provider: &str| {
        let mut new = key(agent, "a");
        new.provider = Some(provider.into());
        new
    };
    let cases = [
        (key("codex", "Work"), Exists, "work"),
        (key("claude", "../a"), InvalidId, "letters"),
        (key("claude", "claude:system"), InvalidId, "letters"),
        (key("claude", &"a".repeat(129)), InvalidId, "128"),
        (key("claude", "a").secret("\r\n"), InvalidInput, "empty"),
        (key("claude", "a").secret("secret-a\nsecret-b"), InvalidInput, "second line"),
        (key("claude", "a").secret("k".repeat(70_000)), InvalidInput, "64 KiB"),
        (NewAccount::new("claude", AccountMethod::Token), InvalidInput, "needs its secret"),
        (subscription("claude", "a").secret("secret-a"), InvalidInput, "takes no secret"),
        (NewAccount::new("grok", AccountMethod::Token).secret("secret-a"), Unsupported, "API keys and subscriptions"),
        (NewAccount::new("claude", AccountMethod::System), Unsupported, "claude"),
        (key("fx", "a"), Unsupported, "system account"),
        (key("opencode", "a"), InvalidInput, "needs a provider"),
        (with_provider("opencode", "accounts"), InvalidInput, "reserves"),
        (with_provider("claude", "x"), InvalidInput, "no provider"),
        (token("a", &json!({"access_token": ["secret-a"], "account_id": "x"})), InvalidInput, "JSON object"),
        (token("a", &json!({})).secret("{secret-a"), InvalidInput, "JSON object"),
    ];
    for (new, kind, words) in cases {
        refused(world.registry.add(new), kind, words);
    }
    refused(world.registry.remove(&AccountId::system("claude"), true), InvalidInput, "cannot be removed");
    assert_eq!(fs::read_dir(world.root.join("accounts/vault")).unwrap().count(), 1);
}

#[test]
fn every_method_of_every_agent_gives_its_variables() {
    let world = World::new();
    let claude_token = NewAccount::new("claude", AccountMethod::Token).id("t").secret("secret-t");
    let cases = [
        (key("claude", "a"), "ANTHROPIC_API_KEY=secret-a"),
        (claude_token, "CLAUDE_CODE_OAUTH_TOKEN=secret-t"),
        (subscription("claude", "b"), "CLAUDE_CONFIG_DIR=~/claude/b"),
        (key("codex", "c"), ""),
        (subscription("codex", "d"), "CODEX_HOME=~/codex/d"),
        (key("cursor", "e"), "CURSOR_API_KEY=secret-e XDG_CONFIG_HOME=~/cursor/e.key/xdg"),
        (subscription("cursor", "f"), "XDG_CONFIG_HOME=~/cursor/f/xdg"),
        (key("grok", "g"), "GROK_AUTH_PATH=~/grok/g.key/auth.json XAI_API_KEY=secret-g"),
        (subscription("grok", "h"), "GROK_AUTH_PATH=~/grok/h/auth.json"),
        (key("antigravity", "i"), "GEMINI_API_KEY=secret-i SUPERMUX_ANTIGRAVITY_CLI_DIR=~/antigravity/i.key"),
        (subscription("antigravity", "j"), "SUPERMUX_ANTIGRAVITY_CLI_DIR=~/antigravity/j"),
    ];
    for (new, expected) in cases {
        let set = assignments(&world.credentials(&world.add(new)).unwrap());
        assert_eq!(set.replace(world.root.join("accounts/homes").to_str().unwrap(), "~"), expected);
    }
    assert!(world.read("accounts/homes/antigravity/i.key/settings.json").contains("gemini"));
    assert_eq!(world.credentials(&"t".into()).unwrap().variables["ANTHROPIC_API_KEY"], Change::Unset);
    assert!(world.credentials(&AccountId::system("claude")).unwrap().variables.is_empty());

    let codex = world.credentials(&"c".into()).unwrap();
    assert_eq!(
        (secret(&codex), codex.args.join(" ").as_str()),
        ("secret-c", r#"-c cli_auth_credentials_store="ephemeral""#)
    );
    assert_eq!(codex.sign_in, Some(SignIn::ApiKey));

    let mut opencode = key("opencode", "k");
    opencode.provider = Some("anthropic".into());
    let store: serde_json::Value = secret(&world.credentials(&world.add(opencode)).unwrap()).parse().unwrap();
    assert_eq!(store["anthropic"], json!({"type": "api", "key": "secret-k"}));
    assert_eq!(store["accounts"][store["active"]["anthropic"].as_str().unwrap()]["credential"], store["anthropic"]);
}

#[test]
fn a_damaged_file_is_an_error_and_is_never_overwritten() {
    let world = World::new();
    let id = world.add(key("claude", "work"));
    let good = world.read("accounts/accounts.json");
    let damaged =
        [String::new(), good[..good.len() / 2].into(), good.replace(": 1,", ": 2,"), good.replace("work", "../x")];
    for text in damaged {
        world.write("accounts/accounts.json", &text);
        refused(world.registry.list("claude"), InvalidRecord, "accounts.json");
        refused(world.registry.add(key("claude", "other")), InvalidRecord, "accounts.json");
        refused(world.registry.remove(&id, true), InvalidRecord, "accounts.json");
        refused(world.registry.set_policy(SwitchPolicy::default()), InvalidRecord, "accounts.json");
        assert_eq!(world.read("accounts/accounts.json"), text);
    }
    world.write("accounts/accounts.json", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(secret(&world.credentials(&id).unwrap()), "secret-work");
}

#[test]
fn registries_that_write_at_once_lose_nothing() {
    let world = World::new();
    thread::scope(|scope| {
        for index in 0..8 {
            let registry = open(&world.root, "no URL");
            scope.spawn(move || registry.add(key("claude", &format!("a{index}"))).unwrap());
        }
    });
    assert_eq!(world.registry.list("claude").unwrap().len(), 9);
}

#[test]
fn adding_again_under_one_key_gives_the_first_account() {
    let world = World::new();
    let mut new = NewAccount::new("claude", AccountMethod::ApiKey).secret("secret-a");
    new.key = Some("once".into());
    assert_eq!(world.add(new.clone()), world.add(new));
}

#[test]
fn each_system_login_is_identified() {
    let world = World::new();
    let claims = jwt(&json!({"email": "ada@example.com", "sub": "u1"}));
    let grok = json!({"a::api_key": {"key": "k"}, "b::client": {"email": "ada@example.com", "user_id": "u1"}});
    let files = [
        ("claude", ".claude.json", json!({"oauthAccount": {"emailAddress": "ada@example.com", "accountUuid": "u1"}})),
        ("codex", ".codex/auth.json", json!({"tokens": {"id_token": claims, "account_id": "u1"}})),
        ("grok", ".grok/auth.json", grok),
        ("cursor", ".config/cursor/auth.json", json!({"accessToken": claims})),
        ("antigravity", ".gemini/antigravity-cli/antigravity-oauth-token", json!({"id_token": claims})),
    ];
    for (agent, file, login) in files {
        let identity = || json!(world.registry.get(&AccountId::system(agent)).unwrap().identity);
        world.write(format!("home/{file}"), "[not, an, object");
        assert_eq!(identity(), json!(null));
        world.write(format!("home/{file}"), login);
        assert_eq!(identity(), json!({"email": "ada@example.com", "accountId": "u1"}), "{agent}");
    }
}

#[test]
fn a_login_that_rotates_has_one_copy() {
    let world = World::new();
    let (ada, mut bob) = (codex_tokens("ada@example.com", 9000), codex_tokens("bob@example.com", 9000));
    world.write("home/.codex/auth.json", json!({"tokens": ada}));
    refused(world.registry.add(token("copy", &ada)), Exists, "codex:system");
    world.add(token("fixed", &json!({"access_token": ada["access_token"], "account_id": ada["account_id"]})));

    // Two users of one workspace are two logins.
    bob["account_id"] = ada["account_id"].clone();
    world.add(token("bob", &bob));
    refused(world.registry.add(token("bob2", &bob)), Exists, "bob has this login");
    world.write("accounts/homes/codex/left/auth.json", json!({"tokens": bob}));
    refused(world.registry.add(subscription("codex", "left")), Exists, "bob has this login");
}
