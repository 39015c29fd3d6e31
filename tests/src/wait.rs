//! Waiting on conditions.

use std::{
    thread,
    time::{Duration, Instant},
};

/// How long anything may take. It only turns a hang into a failure, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(120);

const POLL: Duration = Duration::from_millis(10);

/// Blocks until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Blocks until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(value) => value,
        None => panic!("timed out waiting: {what}"),
    }
}

/// [`wait_until`] for async tests: the runtime keeps running meanwhile.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(POLL).await;
        }
    };
    let outcome = tokio::time::timeout(PATIENCE, waiting).await;
    assert!(outcome.is_ok(), "timed out waiting: {what}");
}

/// Looks less often as time passes, because a probe may be costly.
pub(crate) fn poll<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let value = probe();
        if value.is_some() || started.elapsed() > patience {
            return value;
        }
        thread::sleep((started.elapsed() / 10).clamp(POLL / 10, POLL * 10));
    }
}
