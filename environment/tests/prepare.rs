//! Each agent's prepared environment, on a real file system.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use supermux_environment::*;
use tempfile::TempDir;

const AWKWARD: &str = "a \"b\" 'c' ''' \\u0041 é\r\n[x]\t\u{7f}{env:HOME}{file:/x}";

struct Homes {
    user: PathBuf,
    session: PrivateDir,
    _scratch: TempDir,
}

type Prepare = fn(&Homes, Vec<McpServer>) -> Result<Prepared, Error>;

/// Each agent, its main settings file, and where that has the servers.
const AGENTS: [(Prepare, &str, &str); 6] = [
    (|homes, servers| prepare_claude(&homes.session, &claude(servers)), "mcp.json", "mcpServers"),
    (|homes, servers| homes.codex(servers, Login::User), "config.toml", "mcp_servers"),
    (|homes, servers| homes.cursor(servers, Login::User), ".cursor/mcp.json", "mcpServers"),
    (|homes, servers| homes.grok(servers, Vec::new()), ".grok/config.toml", "mcp_servers"),
    (|homes, servers| prepare_opencode(&homes.session, &opencode(servers)), "opencode/opencode.json", "mcp"),
    (
        |homes, servers| prepare_antigravity(&homes.session, &homes.user, &servers),
        ".gemini/config/mcp_config.json",
        "mcpServers",
    ),
];

impl Homes {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("zoë's \"files\"\n");
        let session = PrivateDir::open_root(&root.join("session")).unwrap();
        let homes = Self { user: root.join("user"), session, _scratch: scratch };
        homes.write(".codex/auth.json", &codex_login("ada", 100));
        homes.write(".config/cursor/auth.json", &cursor_login("ada", 100));
        for file in [".cursor/cli-config.json", ".grok/auth.json", ".gemini/antigravity-cli/antigravity-oauth-token"] {
            homes.write(file, "{}");
        }
        homes
    }

    fn write(&self, file: &str, text: &str) -> PathBuf {
        let path = self.user.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn at(&self, file: &str) -> PathBuf {
        self.session.path().join(file)
    }

    fn codex(&self, mcp_servers: Vec<McpServer>, login: Login) -> Result<Prepared, Error> {
        prepare_codex(&self.session, &CodexSpec { mcp_servers, user_dir: self.user.join(".codex"), login })
    }

    fn cursor(&self, mcp_servers: Vec<McpServer>, login: Login) -> Result<Prepared, Error> {
        let (user_dir, user_login) = (self.user.join(".cursor"), self.user.join(".config/cursor/auth.json"));
        let shared_runtime = Some(self.user.clone());
        prepare_cursor(&self.session, &CursorSpec { mcp_servers, user_dir, user_login, login, shared_runtime })
    }

    fn grok(&self, mcp_servers: Vec<McpServer>, skill_dirs: Vec<PathBuf>) -> Result<Prepared, Error> {
        prepare_grok(&self.session, &GrokSpec { mcp_servers, skill_dirs, user_dir: self.user.join(".grok") })
    }
}

fn claude(mcp_servers: Vec<McpServer>) -> ClaudeSpec {
    let [system_prompt_files, plugin_dirs, extra_dirs] = Default::default();
    ClaudeSpec { mcp_servers, strict_mcp: false, system_prompt_files, plugin_dirs, extra_dirs, native_memory: true }
}

fn opencode(mcp_servers: Vec<McpServer>) -> OpenCodeSpec {
    OpenCodeSpec { mcp_servers, skill_dirs: Vec::new(), plugins: Vec::new(), provider: None }
}

fn server(name: &str) -> McpServer {
    let text = || AWKWARD.to_owned();
    McpServer { name: name.into(), command: text(), arguments: vec![text()], variables: [(text(), text())].into() }
}

fn jwt(who: &str, expires: u64) -> String {
    format!("e30.{}.signature", URL_SAFE_NO_PAD.encode(json!({"sub": who, "exp": expires}).to_string()))
}

fn codex_login(who: &str, expires: u64) -> String {
    json!({"tokens": {"access_token": jwt(who, expires), "account_id": "team"}}).to_string()
}

fn cursor_login(who: &str, expires: u64) -> String {
    json!({"accessToken": jwt(who, expires)}).to_string()
}

fn text(path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(path).ok()
}

fn parsed(path: &Path) -> Value {
    let text = text(path).unwrap();
    if path.ends_with("config.toml") { toml_edit::de::from_str(&text).unwrap() } else { text.parse().unwrap() }
}

/// The mode and the text of everything under `path`.
fn snapshot(path: &Path) -> BTreeMap<PathBuf, (u32, Option<String>)> {
    let own = (path.to_owned(), (path.symlink_metadata().unwrap().permissions().mode(), text(path)));
    let children = path.read_dir().into_iter().flatten().flat_map(|entry| snapshot(&entry.unwrap().path()));
    children.chain([own]).collect()
}

#[test]
fn servers_arrive_as_text_in_a_private_file_and_the_users_home_stays_as_it_was() {
    for (prepare, file, key) in AGENTS {
        let homes = Homes::new();
        let before = snapshot(&homes.user);
        prepare(&homes, vec![server("earlier")]).unwrap();
        let prepared = prepare(&homes, vec![server("a-b_1")]).unwrap();
        let expected = match key {
            "mcp" => json!({"type": "local", "command": [AWKWARD, AWKWARD], "environment": {AWKWARD: AWKWARD}}),
            _ => json!({"command": AWKWARD, "args": [AWKWARD], "env": {AWKWARD: AWKWARD}}),
        };
        assert_eq!(prepared.files[0], homes.at(file));
        assert_eq!(parsed(&homes.at(file))[key], json!({"a-b_1": expected}), "{file}");
        assert_eq!(homes.at(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(snapshot(&homes.user), before, "{file}");
    }
}

#[test]
fn a_bad_server_is_refused_by_name_before_anything_is_written() {
    let commandless = McpServer { command: String::new(), ..server("x") };
    for (prepare, ..) in AGENTS {
        let homes = Homes::new();
        for servers in [vec![server("a.b")], vec![server("")], vec![server("a"); 2], vec![commandless.clone()]] {
            let error = prepare(&homes, servers.clone()).unwrap_err();
            assert!(matches!(error, Error::McpServer { name, .. } if name == servers[0].name));
        }
        assert_eq!(homes.session.names().unwrap(), [""; 0]);
    }
}

#[test]
fn a_planted_link_is_never_followed() {
    let logins = [(AGENTS[1].0, "auth.json"), (AGENTS[2].0, ".config/cursor/auth.json")];
    for (prepare, file) in AGENTS.map(|(prepare, file, _)| (prepare, file)).into_iter().chain(logins) {
        for planted in Path::new(file).ancestors().filter(|path| *path != Path::new("")) {
            let homes = Homes::new();
            let victim = homes.write("victim/file", &codex_login("ada", 999));
            let link = homes.session.path().join(planted);
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            symlink(if planted == file { &victim } else { victim.parent().unwrap() }, &link).unwrap();
            let before = snapshot(&homes.user);
            let outcome = prepare(&homes, Vec::new());
            // In a shadow HOME a link is expected there, and is replaced.
            assert!(matches!(outcome, Err(Error::Unsafe { .. })) || !link.is_symlink(), "{planted:?}");
            assert_eq!(snapshot(&homes.user), before, "{planted:?}");
        }
    }
}

#[test]
fn the_users_own_directory_is_refused_as_a_home() {
    for (prepare, home) in [(AGENTS[1].0, ".codex"), (AGENTS[2].0, ""), (AGENTS[3].0, ""), (AGENTS[5].0, "")] {
        let mut homes = Homes::new();
        homes.session = PrivateDir::open_root(&homes.user.join(home)).unwrap();
        let before = snapshot(&homes.user);
        assert!(matches!(prepare(&homes, Vec::new()), Err(Error::Unsafe { .. })));
        assert_eq!(snapshot(&homes.user), before);
    }
}

#[test]
fn claude_gets_arguments_and_one_system_prompt() {
    let homes = Homes::new();
    let system_prompt_files = vec![homes.write("a.md", "one"), homes.write("b.md", "\u{feff}two")];
    let [plugin_dirs, extra_dirs] = [(); 2].map(|()| vec![homes.user.clone()]);
    let spec = ClaudeSpec {
        system_prompt_files,
        plugin_dirs,
        extra_dirs,
        strict_mcp: true,
        native_memory: false,
        ..claude(vec![])
    };
    let prepared = prepare_claude(&homes.session, &spec).unwrap();
    let expected = [
        format!("--append-system-prompt-file={}", homes.at("system-prompt.md").display()),
        format!("--plugin-dir={}", homes.user.display()),
        format!("--add-dir={}", homes.user.display()),
        "--strict-mcp-config".into(),
        format!("--mcp-config={}", homes.at("mcp.json").display()),
    ];
    assert_eq!(prepared.arguments, expected);
    assert_eq!(text(homes.at("system-prompt.md")).unwrap(), "one\n\ntwo");
    assert_eq!(prepared.variables, [("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into())].into());
}

#[test]
fn grok_and_opencode_get_skills_only_if_there_are_any() {
    let homes = Homes::new();
    let (folders, paths) = (vec![homes.user.clone()], json!({"paths": [homes.user]}));
    assert_eq!(parsed(&homes.grok(vec![], vec![]).unwrap().files[0]), json!({}));
    let prepared = homes.grok(vec![], folders.clone()).unwrap();
    assert_eq!(parsed(&prepared.files[0]), json!({"skills": paths}));
    assert_eq!(Path::new(&prepared.variables["GROK_AUTH_PATH"]), homes.user.join(".grok/auth.json"));
    assert!(homes.grok(vec![], vec![homes.user.join("absent")]).unwrap_err().to_string().contains("absent"));

    let bare = parsed(&prepare_opencode(&homes.session, &opencode(vec![])).unwrap().files[0]);
    assert!(["skills", "plugin", "provider"].iter().all(|key| bare.get(key).is_none()));
    let provider = Some(json!({"lab": {"name": AWKWARD}}));
    let spec = OpenCodeSpec { skill_dirs: folders.clone(), plugins: folders, provider, mcp_servers: vec![] };
    let file = &prepare_opencode(&homes.session, &spec).unwrap().files[0];
    let full = parsed(file);
    assert_eq!([&full["skills"], &full["plugin"], &full["provider"]], [&paths, &paths["paths"], &json!(spec.provider)]);
    assert!(["{env:", "{file:"].iter().all(|pattern| !text(file).unwrap().contains(pattern)));
}

#[test]
fn antigravity_keeps_the_users_servers_however_they_are_saved() {
    let homes = Homes::new();
    let prepare = |config| {
        homes.write(".gemini/config/mcp_config.json", config);
        prepare_antigravity(&homes.session, &homes.user, &[server("ours")])
    };
    for (config, count) in [("\u{feff}{\"mcpServers\":\r\n{\"mine\":{}}}", 2), ("", 1), ("{}", 1)] {
        let prepared = prepare(config).unwrap();
        assert_eq!(parsed(&prepared.files[0])["mcpServers"].as_object().unwrap().len(), count);
        assert_eq!(prepared.credentials, Credentials::Canonical);
    }
    for config in ["{", "[]", r#"{"mcpServers":1}"#] {
        assert!(prepare(config).unwrap_err().to_string().contains("mcp_config.json"));
    }
}

#[test]
fn only_a_newer_copy_of_the_same_login_is_promoted() {
    let (old, new) = (codex_login("ada", 100), codex_login("ada", 200));
    let cases = [
        (Some(&*old), &*new, Some(&*new)),
        (Some(&new), &old, Some(&new)),
        (Some(&old), &codex_login("eve", 200), Some(&old)),
        (Some(&old), "{half", Some(&old)),
        (None, &new, None),
    ];
    for ((users, copy, expected), login) in
        cases.into_iter().flat_map(|case| [(case, Login::User), (case, Login::Account)])
    {
        let homes = Homes::new();
        let canonical = homes.write(".codex/auth.json", users.unwrap_or_default());
        if users.is_none() {
            fs::remove_file(&canonical).unwrap();
        }
        homes.session.write("auth.json", copy.as_bytes()).unwrap();
        let expected_copy = expected.filter(|_| matches!(login, Login::User));
        let prepared = homes.codex(vec![], login).unwrap();
        assert_eq!([text(canonical).as_deref(), text(homes.at("auth.json")).as_deref()], [expected, expected_copy]);
        assert_eq!(prepared.credentials == Credentials::Copied, expected_copy.is_some());
    }
}

#[test]
fn a_promotion_changes_one_file_and_a_failed_one_keeps_the_copy() {
    let homes = Homes::new();
    let (canonical, real) = (homes.user.join("linked.json"), homes.write("dotfiles/auth.json", "{half"));
    symlink(&real, &canonical).unwrap();
    let credential = SessionCredential { dir: homes.session.clone(), canonical, freshness: Freshness::of_cursor };
    homes.session.write("auth.json", cursor_login("ada", 200).as_bytes()).unwrap();
    assert!(credential.release().unwrap_err().to_string().contains("not valid JSON"));

    fs::write(&real, cursor_login("ada", 100)).unwrap();
    let mut expected = snapshot(&homes.user);
    credential.release().unwrap();
    expected.insert(real, (0o100600, Some(cursor_login("ada", 200))));
    expected.get_mut(&credential.canonical).unwrap().1 = Some(cursor_login("ada", 200));
    assert_eq!((snapshot(&homes.user), text(homes.at("auth.json"))), (expected, None));
}

#[test]
fn a_key_takes_the_place_of_the_login_and_never_reaches_the_user() {
    let homes = Homes::new();
    let (before, key) = (snapshot(&homes.user), || Login::ApiKey("s3cret".into()));
    assert_eq!(homes.codex(vec![], key()).unwrap().credentials, Credentials::ApiKey);
    assert_eq!(parsed(&homes.at("auth.json"))["OPENAI_API_KEY"], "s3cret");
    homes.codex(vec![], Login::User).unwrap();
    assert_eq!(text(homes.at("auth.json")), Some(codex_login("ada", 100)));

    let login_of = |prepared: &Prepared| Path::new(&prepared.variables["XDG_CONFIG_HOME"]).join("cursor/auth.json");
    let prepared = homes.cursor(vec![], key()).unwrap();
    assert_eq!((&*prepared.variables["CURSOR_API_KEY"], text(login_of(&prepared))), ("s3cret", None));
    assert!(!format!("{prepared:?} {:?}", key()).contains("s3cret"));
    fs::write(login_of(&prepared), cursor_login("ada", 999)).unwrap();
    assert_eq!(text(login_of(&homes.cursor(vec![], Login::User).unwrap())), Some(cursor_login("ada", 100)));
    assert_eq!(text(login_of(&homes.cursor(vec![], Login::Account).unwrap())), None);
    assert_eq!(text(homes.at(".cursor/cli-config.json")).unwrap(), "{}");
    assert_eq!(fs::read_link(homes.at(".local/share/cursor-agent")).unwrap(), homes.user);
    assert_eq!(snapshot(&homes.user), before);
}
