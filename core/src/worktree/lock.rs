//! Locks on folders, and the signal that ends a wait for one.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::io_failed;
use crate::error::{Error, ErrorCode, Result};

pub(super) const POLL: Duration = Duration::from_millis(10);

/// How work on a blocking thread learns that it is no longer wanted.
#[derive(Clone, Default)]
pub(crate) struct Abort {
    /// Nobody waits for it here, but the next host may. Its processes run on.
    pub(crate) leave: CancellationToken,
    /// Its processes are to be killed.
    pub(crate) stop: CancellationToken,
}

impl Abort {
    pub(crate) fn check(&self) -> Result<()> {
        match (self.stop.is_cancelled(), self.leave.is_cancelled()) {
            (true, _) => Err(Error::new(ErrorCode::Cancelled, "it was cancelled")),
            (_, true) => Err(crate::store::closed()),
            _ => Ok(()),
        }
    }
}

/// A process that is given [`Lock::file`] holds the lock on if this one dies. So the next host waits for a Git that
/// is still at work.
pub(crate) struct Lock {
    file: Arc<File>,
    /// The folder, if it was made for the lock. It goes with the lock unless it has files by then.
    made: Option<PathBuf>,
}

impl Lock {
    /// For a folder that may not be there, or that the lock's last holder removes.
    pub(super) fn make_and_wait(folder: &Path, abort: &Abort) -> Result<Self> {
        loop {
            fs::create_dir_all(folder).map_err(io_failed("create", folder))?;
            match Self::try_take(folder) {
                Ok(Some(file)) => return Ok(Self { file, made: Some(folder.to_owned()) }),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(io_failed("lock", folder)(error)),
                _ => pause(abort)?,
            }
        }
    }

    pub(super) fn wait(folder: &Path, abort: &Abort) -> Result<Self> {
        loop {
            match Self::try_take(folder).map_err(io_failed("lock", folder))? {
                Some(file) => return Ok(Self { file, made: None }),
                None => pause(abort)?,
            }
        }
    }

    fn try_take(folder: &Path) -> io::Result<Option<Arc<File>>> {
        let file = File::open(folder)?;
        // Its last holder may have replaced the folder.
        Ok((try_lock(&file)? && file.metadata()?.ino() == folder.metadata()?.ino()).then(|| file.into()))
    }

    pub(super) fn file(&self) -> Arc<File> {
        self.file.clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.made.iter().for_each(|folder| _ = fs::remove_dir(folder));
        // A daemon that Git has started may have a copy of the file.
        let _ = self.file.unlock();
    }
}

pub(super) fn pause(abort: &Abort) -> Result<()> {
    abort.check().map(|()| std::thread::sleep(POLL))
}

pub(super) fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
