//! Looks for secrets where none may be.

use std::{
    io,
    sync::{Mutex, PoisonError},
};

use tracing_subscriber::filter::LevelFilter;

use crate::{Sandbox, files_holding};

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// From now on keeps all that this process logs, through `tracing` or `log`, down to trace level.
/// Returns what it has so far.
pub fn capture_logs() -> String {
    _ = tracing_subscriber::fmt().with_max_level(LevelFilter::TRACE).with_writer(|| LogWriter).try_init();
    String::from_utf8_lossy(&LOG.lock().unwrap_or_else(PoisonError::into_inner)).into_owned()
}

impl Sandbox {
    /// Asserts that no secret is in the captured logs, in any process's arguments, in the user's
    /// home, or in the state directory apart from the vault and the accounts' homes.
    #[track_caller]
    pub fn assert_kept_secret(&self, secrets: &[impl AsRef<str>]) {
        let allowed = ["accounts/vault", "accounts/homes"].map(|path| self.state().join(path));
        assert!(self.state().join("accounts/accounts.json").exists(), "this is not the state directory");
        let (log, arguments) = (capture_logs(), format!("{:?}", self.processes()));
        for secret in secrets.iter().map(AsRef::as_ref) {
            let mut files = [self.state(), self.home()].map(|root| files_holding(&root, secret)).concat();
            files.retain(|file| !allowed.iter().any(|allowed| file.starts_with(allowed)));
            assert!(files.is_empty(), "{secret} is in {files:?}");
            assert!(!log.contains(secret), "{secret} is in the log");
            assert!(!arguments.contains(secret), "{secret} is in {arguments}");
        }
    }
}
