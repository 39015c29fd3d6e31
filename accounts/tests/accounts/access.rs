use serde_json::{Value, json};
use supermux_accounts::{ErrorKind::*, SignIn};
use supermux_fixtures::jwt;

use crate::*;

fn connect(world: &World, agent: &str, connection: Value, variables: &[(&str, &str)]) -> Result<Credentials, Error> {
    let registry = world.registry.clone().with_access(agent, vec![serde_json::from_value(connection).unwrap()])?;
    let environment: Vec<_> = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let id = &registry.connections(agent).unwrap()[0];
    registry.credentials(id, Occasion::Launch, &environment, &world.root.join("tree/src"))
}

fn oidc(issuer: &str, seconds: i64) -> String {
    jwt(&json!({"iss": issuer, "exp": (now_ms() / 1000).saturating_add_signed(seconds), "project_id": "p1"}))
}

#[test]
fn each_route_gives_its_variables() {
    let world = World::new();
    let copilot = json!({"type": "api-key", "env": "K", "provider": "azure", "baseUrl": "https://e", "wireApi": "responses",
        "apiVersion": "v", "wireModel": "m"});
    let cases = [
        (
            "claude",
            json!({"type": "api-key", "env": "K", "baseUrl": "https://e"}),
            "ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=https://e",
        ),
        (
            "claude",
            json!({"type": "vercel-api-key"}),
            "ANTHROPIC_API_KEY= ANTHROPIC_AUTH_TOKEN=g ANTHROPIC_BASE_URL=https://ai-gateway.vercel.sh/claude-code",
        ),
        ("codex", json!({"type": "subscription"}), ""),
        ("codex", json!({"type": "vercel-api-key"}), "SUPERMUX_CODEX_KEY=g"),
        ("fx", json!({"type": "vercel-api-key"}), "AI_GATEWAY_API_KEY=g"),
        ("gemini", json!({"type": "api-key", "env": "K"}), "GEMINI_API_KEY=k"),
        (
            "copilot",
            copilot,
            "COPILOT_PROVIDER_API_KEY=k COPILOT_PROVIDER_AZURE_API_VERSION=v COPILOT_PROVIDER_BASE_URL=https://e \
             COPILOT_PROVIDER_TYPE=azure COPILOT_PROVIDER_WIRE_API=responses COPILOT_PROVIDER_WIRE_MODEL=m",
        ),
    ];
    let variables = [("K", "k\r\n"), ("AI_GATEWAY_API_KEY", "g")];
    for (agent, connection, expected) in cases {
        assert_eq!(assignments(&connect(&world, agent, connection, &variables).unwrap()), expected);
    }
    let fx = connect(&world, "fx", json!({"type": "subscription", "provider": "grok"}), &[]).unwrap();
    assert_eq!(fx.sign_in, Some(SignIn::Provider("grok".into())));
    refused(connect(&world, "claude", json!({"type": "subscription"}), &[]), SecretMissing, "not signed in");
    refused(
        connect(&world, "claude", json!({"type": "api-key"}), &[("ANTHROPIC_API_KEY", "")]),
        SecretMissing,
        "is not set",
    );
}

#[test]
fn a_field_that_the_agent_would_ignore_is_refused() {
    let world = World::new();
    let cases = [
        ("fx", json!({"type": "api-key"}), "no such route"),
        ("fx", json!({"type": "subscription"}), "`codex` or `grok`"),
        ("cursor", json!({"type": "vercel-oidc"}), "no such route"),
        ("claude", json!({"type": "api-key", "wireModel": "m"}), "`wireModel`"),
        ("claude", json!({"type": "api-key", "env": "secret-a"}), "never the key"),
        ("codex", json!({"type": "api-key", "baseUrl": "https://u:secret-a@e"}), "no user"),
        ("codex", json!({"type": "api-key", "wireApi": "completions"}), "`responses`"),
        ("copilot", json!({"type": "api-key"}), "`baseUrl`"),
        ("opencode", json!({"type": "api-key", "env": "K"}), "provider"),
    ];
    for (agent, connection, words) in cases {
        refused(connect(&world, agent, connection, &[]), InvalidConfig, words);
    }
}

#[test]
fn an_env_file_is_read_as_people_save_it_from_the_main_checkout() {
    let world = World::new();
    world.write("tree/src/.git/stray", "");
    world.write("tree/.git", "gitdir: ../main/.git/worktrees/tree\n");
    world.write("main/.git/worktrees/tree/commondir", "../..\n");
    let read = |text: &str| {
        world.write("main/.env", text);
        let connection = json!({"type": "api-key", "env": "K", "envFile": ".env"});
        connect(&world, "claude", connection, &[("K", "the file is asked, not the environment")])
    };
    for text in ["K=k", "\u{feff}K=k\r\n", "# note\r\n\r\nexport K=\"k\"\r\n", "K=old\nnot a line\nK='k' # note\n"] {
        assert_eq!(secret(&read(text).unwrap()), "k", "{text:?}");
    }
    refused(read("K secret-a\n"), SecretMissing, "not NAME=VALUE");
    refused(read(&"#".repeat(2 << 20)), SecretMissing, "1 MiB");
}

#[test]
fn an_oidc_token_is_vercels_and_alive_and_the_projects() {
    let world = World::new();
    let in_project = |token: String, linked: &str| {
        world.write("tree/src/app/.env.local", format!("VERCEL_OIDC_TOKEN=\"{token}\"\n"));
        world.write("tree/src/app/.vercel/project.json", json!({"projectId": linked}));
        connect(&world, "fx", json!({"type": "vercel-oidc", "project": world.root.join("tree/src/app")}), &[])
    };
    let good = oidc("https://oidc.vercel.com/team", 600);
    assert_eq!(assignments(&in_project(good.clone(), "p1").unwrap()), format!("VERCEL_OIDC_TOKEN={good}"));
    refused(in_project(good, "p2"), SecretMissing, "another project");
    refused(in_project(oidc("https://oidc.vercel.com", -1), "p1"), Expired, "vercel env pull");
    refused(in_project(oidc("https://oidc.vercel.com.example", 600), "p1"), SecretMissing, "not an OIDC token");
}
