//! Tests a host of supermux with real keepers, and with no model and no account.
//!
//! Make this a dev-dependency. A test program that links it can be started as a keeper, a bridge or the scripted
//! agent, so a plain `#[tokio::test]` needs no `main` of its own and nothing installed.

use std::path::{Path, PathBuf};

use supermux_core::{Agent, Client, CloseMode, Core, CoreBuilder, demo};
use tempfile::TempDir;

/// The test harness has its own `main`, so this calls `dispatch` before it, as the loader does for C constructors.
// SAFETY: the section holds such function pointers. `dispatch` needs only the arguments, which the standard library
// has by then with glibc and on macOS.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = dispatch;

extern "C" fn dispatch() {
    // SAFETY: no other thread exists yet. Rust's runtime would do the same before `main`, and keepers rely on it.
    let before = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    supermux_core::dispatch();
    // SAFETY: as above.
    unsafe { libc::signal(libc::SIGPIPE, before) };
}

/// The scripted agent under that name, such as that of the real agent which it stands in for. It plays the
/// `[[directives]]` of each prompt.
pub fn scripted(name: &str) -> Agent {
    scripted_with(name, [])
}

/// The same with rules, for prompts that the test does not write. Each is a text and a script, and the first whose
/// text is in the prompt is played.
pub fn scripted_with<'a>(name: &str, rules: impl IntoIterator<Item = (&'a str, &'a str)>) -> Agent {
    if cfg!(target_env = "musl") {
        // There, a program has no arguments before `main`, and would run its tests again in place of a keeper.
        panic!("supermux-testkit does not work with musl");
    }
    demo::scripted(name, rules).expect("the test program can be found")
}

/// A state directory and a working directory. Dropping it ends every agent that still runs there and deletes both.
///
/// Declare it before the core, so that the core is dropped first.
#[derive(Debug)]
pub struct Sandbox {
    state: PathBuf,
    work: PathBuf,
    _root: TempDir,
}

impl Sandbox {
    /// Makes both in the system's temporary directory.
    #[expect(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("supermux-").tempdir().expect("a temporary directory");
        let path = root.path().canonicalize().expect("the temporary directory exists");
        std::fs::create_dir(path.join("work")).expect("a working directory");
        Self { state: path.join("state"), work: path.join("work"), _root: root }
    }

    /// The state directory.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// A working directory for sessions.
    pub fn work(&self) -> &Path {
        &self.work
    }

    /// A builder on its state directory with no agents, so that no test starts a real one by mistake. To test a
    /// crash, drop the core and open another.
    pub fn core(&self) -> CoreBuilder {
        Core::builder(&self.state).without_agents()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let shut_down = async { Client::for_shutdown(&self.state).await?.close_host(CloseMode::Shutdown).await };
        // On a thread of its own, since the test's runtime cannot be blocked on.
        let run =
            || Ok::<_, Box<dyn std::error::Error + Send + Sync>>(tokio::runtime::Runtime::new()?.block_on(shut_down)?);
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(run).join())
            && !std::thread::panicking()
        {
            panic!("the sandbox's agents could not be ended; is a core still open? {error}");
        }
    }
}
