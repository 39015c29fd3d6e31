//! Looks for secrets where none may be.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tracing_subscriber::filter::LevelFilter;

use crate::Sandbox;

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
        let files = [self.state(), self.home()].into_iter().flat_map(|root| files_below(&root));
        let files = files.filter(|file| !allowed.iter().any(|allowed| file.starts_with(allowed)));
        let mut places =
            vec![("the log".to_owned(), capture_logs()), ("arguments".into(), format!("{:?}", self.processes()))];
        places.extend(files.filter_map(|file| Some((file.display().to_string(), read_elsewhere(self, &file)?))));
        assert!(places.iter().any(|(place, _)| place.ends_with("accounts.json")), "the state directory was not read");
        for (secret, (place, text)) in secrets.iter().flat_map(|secret| places.iter().map(move |place| (secret, place)))
        {
            assert!(!text.contains(secret.as_ref()), "{} is in {place}", secret.as_ref());
        }
    }
}

/// Closing a database's file would drop the locks that a core in this process holds on it.
fn read_elsewhere(sandbox: &Sandbox, file: &Path) -> Option<String> {
    let bytes = match file.parent() == Some(&sandbox.state()) {
        true => std::process::Command::new("cat").arg(file).output().ok()?.stdout,
        false => fs::read(file).ok()?,
    };
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn files_below(directory: &Path) -> Vec<PathBuf> {
    let below = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_below(&entry.path()),
        Ok(kind) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    fs::read_dir(directory).into_iter().flatten().flatten().flat_map(below).collect()
}
