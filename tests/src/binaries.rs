//! The workspace's programs. Cargo builds only a package's own for its tests, so we ask it for all.

use std::{env, path::PathBuf, process::Command, sync::LazyLock};

static DIRECTORY: LazyLock<Result<PathBuf, String>> =
    LazyLock::new(|| env::var_os("SUPERMUX_TEST_BINARIES").map_or_else(build, |given| Ok(given.into())));

/// The path of a program of the workspace: `supermux`, `supermux-keeper` or `fake-agent`.
///
/// The first call builds them all, unless `SUPERMUX_TEST_BINARIES` names their directory.
pub fn binary(name: &str) -> PathBuf {
    let directory = DIRECTORY.as_ref().unwrap_or_else(|error| panic!("{error}"));
    let path = directory.join(name);
    assert!(path.is_file(), "{} was not built", path.display());
    path
}

/// The path of an example of any crate of the workspace.
pub fn example(name: &str) -> PathBuf {
    binary(&format!("examples/{name}"))
}

/// Like [`binary`], but never panics.
pub(crate) fn try_binary(name: &str) -> Option<PathBuf> {
    Some(DIRECTORY.as_ref().ok()?.join(name))
}

fn build() -> Result<PathBuf, String> {
    // A test runs from TARGET/PROFILE/deps.
    let test = env::current_exe().map_err(|error| error.to_string())?;
    let directory = test.ancestors().nth(2).ok_or("the test is not in a target directory")?;
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch what Cargo set for this test, and would run again at every change of caller.
    let is_this_packages = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_this_packages)) {
        cargo.env_remove(name);
    }
    let output = cargo
        .args(["build", "--workspace", "--bins", "--examples"])
        .args(directory.ends_with("release").then_some("--release"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    if !output.status.success() {
        return Err(format!("cargo build failed:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(directory.to_owned())
}
