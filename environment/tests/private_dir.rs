//! `PrivateDir` on a real file system, with things planted in its way.

use std::fmt::Debug;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use supermux_environment::{Error, PrivateDir};
use tempfile::TempDir;

fn setup() -> (TempDir, PrivateDir) {
    let outside = tempfile::tempdir().unwrap();
    let dir = PrivateDir::open_root(&outside.path().join("a/state")).unwrap();
    (outside, dir)
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[track_caller]
fn assert_unsafe<T: Debug>(result: Result<T, Error>, expected: &str) {
    match result {
        Err(Error::Unsafe { reason, .. }) => assert_eq!(reason, expected),
        other => panic!("expected {expected:?}, got {other:?}"),
    }
}

#[test]
fn the_root_may_be_a_link_and_is_tightened() {
    let (outside, dir) = setup();
    fs::set_permissions(dir.path(), Permissions::from_mode(0o775)).unwrap();
    symlink(dir.path(), outside.path().join("link")).unwrap();
    let linked = PrivateDir::open_root(&outside.path().join("link")).unwrap();
    assert_eq!(linked.path(), dir.path());
    assert_eq!(mode(dir.path()), 0o700);
}

#[test]
fn another_users_directory_is_refused() {
    let (_outside, dir) = setup();
    let foreign = if rustix::process::geteuid().is_root() {
        chown(dir.path(), Some(1), None).unwrap();
        dir.path()
    } else {
        Path::new("/")
    };
    assert_unsafe(PrivateDir::open_root(foreign), "it belongs to another user");
}

#[test]
fn files_and_children_are_private() {
    let (_outside, dir) = setup();
    assert!(dir.existing_child("sub").unwrap().is_none());
    let sub = dir.child("sub").unwrap();
    assert_eq!(sub.read("b").unwrap(), None);
    sub.write("b", b"old").unwrap();
    sub.write("b", b"new").unwrap();
    sub.open_file("a").unwrap();
    assert_eq!(sub.read("b").unwrap().unwrap(), b"new");
    assert_eq!(sub.names().unwrap(), ["a", "b"]);
    assert_eq!(sub.root(), dir.path());
    let modes = ["", "a", "b"].map(|name| mode(&sub.path().join(name)));
    assert_eq!(modes, [0o700, 0o600, 0o600]);
}

#[test]
fn a_name_is_one_component() {
    let (_outside, dir) = setup();
    for name in ["", ".", "..", "a/b", "/a", "a\0"] {
        let message = dir.child(name).unwrap_err().to_string();
        assert!(message.contains("not a single path component"), "{message}");
        assert!(dir.remove(name).is_err());
    }
}

#[test]
fn planted_files_are_refused_and_their_target_is_untouched() {
    let (outside, dir) = setup();
    let victim = outside.path().join("victim");
    fs::write(&victim, "precious").unwrap();
    symlink(&victim, dir.path().join("soft")).unwrap();
    fs::hard_link(&victim, dir.path().join("hard")).unwrap();
    let made = Command::new("mkfifo").arg(dir.path().join("fifo")).status();
    assert!(made.unwrap().success());
    for (name, reason) in
        [("soft", "it is a symbolic link"), ("hard", "it is a hard link"), ("fifo", "it is not a regular file")]
    {
        assert_unsafe(dir.read(name), reason);
        assert_unsafe(dir.write(name, b"x"), reason);
        assert_unsafe(dir.open_file(name), reason);
        assert_unsafe(dir.check_file(name), reason);
        assert_unsafe(dir.try_lock(name), reason);
    }
    assert_unsafe(dir.socket_path("soft"), "it is a symbolic link");
    assert_unsafe(dir.listen("fifo"), "it is not a socket");
    assert_eq!(fs::read(victim).unwrap(), b"precious");
}

#[test]
fn a_parent_swapped_for_a_link_is_noticed() {
    let (outside, dir) = setup();
    let inner = dir.child("middle").unwrap().child("inner").unwrap();
    let moved = outside.path().join("moved");
    fs::rename(dir.path().join("middle"), &moved).unwrap();
    symlink(&moved, dir.path().join("middle")).unwrap();
    assert_unsafe(inner.write("x", b""), "it is a symbolic link");
    assert_unsafe(dir.child("middle"), "it is a symbolic link");
    assert_unsafe(dir.existing_child("middle"), "it is a symbolic link");
}

#[test]
fn links_are_replaced_and_removed_but_never_followed() {
    let (outside, dir) = setup();
    fs::write(outside.path().join("kept"), "").unwrap();
    let tree = dir.child("tree").unwrap();
    tree.child("deep").unwrap().write("file", b"").unwrap();
    tree.symlink("link", Path::new("nowhere")).unwrap();
    tree.symlink("link", outside.path()).unwrap();
    assert!(tree.path().join("link/kept").exists());
    assert_unsafe(tree.symlink("deep", dir.path()), "it is not a symbolic link");
    dir.remove("tree").unwrap();
    dir.remove("tree").unwrap();
    assert!(dir.names().unwrap().is_empty());
    assert!(outside.path().join("kept").exists());
}

#[test]
fn a_lock_has_one_holder() {
    let (_outside, dir) = setup();
    assert!(!dir.is_locked("lock").unwrap());
    let lock = dir.try_lock("lock").unwrap().unwrap();
    assert!(dir.is_locked("lock").unwrap());
    assert!(dir.try_lock("lock").unwrap().is_none());
    drop(lock);
    assert!(!dir.is_locked("lock").unwrap());
}

#[test]
fn a_slow_probe_is_not_taken_for_a_holder() {
    let (_outside, dir) = setup();
    let probe: File = dir.open_file("lock").unwrap();
    probe.lock_shared().unwrap();
    assert!(!dir.is_locked("lock").unwrap());
    let prober = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(20));
        probe.unlock().unwrap();
    });
    assert!(dir.try_lock("lock").unwrap().is_some());
    prober.join().unwrap();
}

#[test]
fn sockets_work_at_any_depth_and_replace_stale_ones() {
    let (_outside, root) = setup();
    let long = root.child(&"é ".repeat(50)).unwrap();
    for dir in [root, long] {
        drop(dir.listen("socket").unwrap());
        let _listener = dir.listen("socket").unwrap();
        let path = dir.socket_path("socket").unwrap();
        assert_eq!(mode(&path), 0o600);
        UnixStream::connect(&path).unwrap();
        dir.remove_socket("socket").unwrap();
        assert!(!path.exists());
    }
}
