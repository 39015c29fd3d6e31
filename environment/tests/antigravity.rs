//! Antigravity's shadow HOME, on a real file system.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use supermux_environment::{Error, PrivateDir, prepare_antigravity_home};
use tempfile::TempDir;

/// A user's home with these files, each holding its own name, and a shadow that lies inside it.
fn homes(files: &[&str]) -> (TempDir, PathBuf, PrivateDir) {
    let scratch = tempfile::tempdir().unwrap();
    let user = scratch.path().canonicalize().unwrap().join("zoë's home");
    for file in files {
        fs::create_dir_all(user.join(file).parent().unwrap()).unwrap();
        fs::write(user.join(file), file).unwrap();
    }
    let shadow = PrivateDir::open_root(&user.join(".local/state/shadow")).unwrap();
    (scratch, user, shadow)
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn everything_is_linked_around_three_real_directories() {
    let files = [
        ".gitconfig",
        ".gemini/GEMINI.md",
        ".gemini/antigravity-cli/settings.json",
        ".gemini/config/mcp_config.json",
        ".gemini/config/skills/greet/SKILL.md",
        ".gemini/config/plugins/mine/plugin.json",
    ];
    let (_scratch, user, shadow) = homes(&files);
    prepare_antigravity_home(&shadow, &user).unwrap();
    for file in files {
        assert_eq!(shadow.path().join(file).canonicalize().unwrap(), user.join(file));
    }
    let plugins = shadow.path().join(".gemini/config/plugins");
    assert_eq!(plugins.canonicalize().unwrap(), plugins);
}

#[test]
fn the_first_conversation_lands_in_the_users_home() {
    let (_scratch, user, shadow) = homes(&[]);
    prepare_antigravity_home(&shadow, &user).unwrap();
    fs::write(shadow.path().join(".gemini/antigravity-cli/c.db"), "kept").unwrap();
    shadow.remove(".gemini").unwrap();
    assert_eq!(text(&user.join(".gemini/antigravity-cli/c.db")), "kept");
    assert_eq!(fs::read_dir(user.join(".gemini")).unwrap().count(), 1);
}

#[test]
fn a_later_launch_follows_the_users_home_and_keeps_the_agents_files() {
    let (_scratch, user, shadow) = homes(&["gone", "bent"]);
    prepare_antigravity_home(&shadow, &user).unwrap();
    fs::remove_file(user.join("gone")).unwrap();
    shadow.symlink("bent", Path::new("elsewhere")).unwrap();
    shadow.write("both", b"the agent's").unwrap();
    for name in ["both", "new"] {
        fs::write(user.join(name), name).unwrap();
    }
    prepare_antigravity_home(&shadow, &user).unwrap();
    assert_eq!(shadow.names().unwrap(), [".gemini", ".local", "bent", "both", "new"]);
    assert_eq!(["bent", "both", "new"].map(|name| text(&shadow.path().join(name))), ["bent", "the agent's", "new"]);
}

#[test]
fn a_link_in_place_of_a_real_directory_is_not_followed() {
    let (_scratch, user, shadow) = homes(&[".gemini/GEMINI.md"]);
    symlink(user.join(".gemini"), shadow.path().join(".gemini")).unwrap();
    assert!(matches!(prepare_antigravity_home(&shadow, &user), Err(Error::Unsafe { .. })));
    assert_eq!(fs::read_dir(user.join(".gemini")).unwrap().count(), 1);
}

#[test]
fn a_shadow_that_overlaps_what_it_mirrors_is_refused() {
    let (scratch, user, _) = homes(&[]);
    for path in [scratch.path(), &user, &user.join(".gemini/shadow")] {
        let shadow = PrivateDir::open_root(path).unwrap();
        assert!(matches!(prepare_antigravity_home(&shadow, &user), Err(Error::Unsafe { .. })), "{path:?}");
    }
}
