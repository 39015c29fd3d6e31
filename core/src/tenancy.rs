//! Notices when files are deleted under a running host.
//!
//! If only a socket or the endpoint has gone, its server makes it again. If the lock has, the directory may
//! belong to another host by now, and this one leaves without touching it.

use std::{
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use supermux_environment::Lock;
use tokio::sync::watch;

use crate::{
    methods::Backend,
    state_dir::{LOCK, SOCKET, StateDir},
    types::lock,
};

/// Long enough for an `rm -r` to finish, which a file made again would keep from removing the directory.
const SETTLE: Duration = Duration::from_millis(300);

/// A host's hold on its state directory.
pub(crate) struct Tenancy {
    lock_path: PathBuf,
    lock_identity: Option<(u64, u64)>,
    /// The files that are made again, each with the channel to its server.
    kept: Mutex<Vec<(PathBuf, watch::Sender<()>)>>,
}

impl Tenancy {
    pub(crate) fn new(state: &StateDir, lock: &Lock) -> Self {
        Self { lock_path: state.path().join(LOCK), lock_identity: lock.identity(), kept: Mutex::default() }
    }

    /// Changes when that file has been deleted, and the directory is still ours.
    pub(crate) fn deletions_of(&self, path: PathBuf) -> watch::Receiver<()> {
        let (sender, deletions) = watch::channel(());
        lock(&self.kept).push((path, sender));
        deletions
    }

    fn missing(&self) -> Vec<watch::Sender<()>> {
        lock(&self.kept).iter().filter(|(path, _)| !path.exists()).map(|(_, sender)| sender.clone()).collect()
    }

    /// Whether the lock at our path is still the one that we hold.
    pub(crate) fn holds(&self) -> bool {
        match self.lock_path.symlink_metadata() {
            Ok(file) => Some((file.dev(), file.ino())) == self.lock_identity,
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }
}

pub(crate) fn watch(backend: &Arc<Backend>) {
    let (host, state) = (backend.clone(), &backend.launcher.state);
    let sockets = state.root.socket_path(SOCKET).ok().and_then(|socket| Some(socket.parent()?.to_owned()));
    let deletions = match system::Deletions::in_folders(sockets.into_iter().chain([state.path().to_owned()])) {
        Ok(deletions) => deletions,
        Err(error) => return tracing::warn!(%error, "the state directory cannot be watched for deletions"),
    };
    backend.spawn(async move {
        let attend = async {
            while deletions.next().await.is_ok() {
                // Looked up before the wait, so that each file has been gone for all of it.
                let missing = host.tenancy.missing();
                tokio::time::sleep(SETTLE).await;
                if !host.tenancy.holds() {
                    return host.core_dropped();
                }
                missing.iter().for_each(|file| file.send_replace(()));
            }
        };
        tokio::select! {
            () = host.engine.closed() => {}
            () = attend => {}
        }
    });
}

#[cfg(target_os = "linux")]
mod system {
    use std::{io, os::fd::OwnedFd, path::PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    use tokio::io::{Interest, unix::AsyncFd};

    pub(super) struct Deletions(AsyncFd<OwnedFd>);

    impl Deletions {
        pub(super) fn in_folders(folders: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            for folder in folders {
                inotify::add_watch(
                    &queue,
                    folder,
                    WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVE_SELF,
                )?;
            }
            // SAFETY: the descriptor is owned, and is neither closed nor replaced while it is registered.
            Ok(Self(unsafe { AsyncFd::register_with_interest(queue, Interest::READABLE) }?))
        }

        pub(super) async fn next(&self) -> io::Result<()> {
            self.0
                .async_io(Interest::READABLE, |queue| Ok(rustix::io::read(queue, &mut [0; 16 << 10]).map(drop)?))
                .await
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::{io, path::PathBuf, time::Duration};

    /// It looks every few seconds.
    pub(super) struct Deletions;

    impl Deletions {
        pub(super) fn in_folders(_: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
            Ok(Self)
        }

        pub(super) async fn next(&self) -> io::Result<()> {
            tokio::time::sleep(Duration::from_secs(5)).await;
            Ok(())
        }
    }
}
