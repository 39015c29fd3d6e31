//! Places at which a test can have the host die. Builds without debug assertions have none.

/// Under `SUPERMUX_CRASH_AT=NAME:N`, the process kills itself the Nth time that it passes `name`.
#[cfg(debug_assertions)]
pub(crate) fn crash_point(name: &str) {
    use std::sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    };

    use rustix::process::{Signal, getpid, kill_process};

    static WANTED: LazyLock<Option<(String, AtomicU64)>> = LazyLock::new(|| {
        let setting = std::env::var("SUPERMUX_CRASH_AT").ok()?;
        let (name, passes) = setting.split_once(':')?;
        Some((name.to_owned(), AtomicU64::new(passes.parse().ok()?)))
    });
    if WANTED.as_ref().is_some_and(|(wanted, passes)| wanted == name && passes.fetch_sub(1, Ordering::Relaxed) == 1) {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

#[cfg(not(debug_assertions))]
pub(crate) fn crash_point(_: &str) {}
