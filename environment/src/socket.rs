//! Unix sockets, whose paths must be far shorter than a directory's may be.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use crate::dir::PrivateDir;
use crate::error::{At, Error};

/// What fits `sun_path` with its terminator on macOS. Linux has four bytes more.
const MAX_SOCKET_PATH: usize = 103;

impl PrivateDir {
    /// Where the socket `name` is: in this directory if that path is short enough, else in
    /// `/tmp/supermux-<uid>`. Every process gets the same answer, whatever its `TMPDIR`.
    pub fn socket_path(&self, name: &str) -> Result<PathBuf, Error> {
        let (dir, name) = self.socket_place(name)?;
        Ok(dir.path().join(name))
    }

    /// Listens at [`socket_path`](Self::socket_path), with mode 0600. Any socket that is already
    /// there is taken to be stale, so hold a [`Lock`](crate::Lock) first.
    pub fn listen(&self, name: &str) -> Result<UnixListener, Error> {
        let (dir, name) = self.socket_place(name)?;
        dir.remove(&name)?;
        let path = dir.path().join(&name);
        let listener = UnixListener::bind(&path).at(&path)?;
        // `bind` takes only a path, so walk again to see that it led here.
        let entry = dir.entry(&name)?;
        entry.check(FileType::Socket)?;
        let mode = Mode::RUSR | Mode::WUSR;
        fs::chmodat(&entry.parent, &name, mode, fs::AtFlags::empty()).at(&path)?;
        Ok(listener)
    }

    /// Removes the socket `name`, wherever it is. An absent one is fine.
    pub fn remove_socket(&self, name: &str) -> Result<(), Error> {
        let (dir, name) = self.socket_place(name)?;
        dir.remove(&name)
    }

    fn socket_place(&self, name: &str) -> Result<(Self, String), Error> {
        let entry = self.entry(name)?;
        entry.check(FileType::Socket)?;
        let path = entry.path.as_os_str().as_bytes();
        if path.len() <= MAX_SOCKET_PATH {
            return Ok((self.clone(), name.to_owned()));
        }
        let (dir, name) = (short_dir()?, hex::encode(&Sha256::digest(path)[..16]));
        dir.entry(&name)?.check(FileType::Socket)?;
        Ok((dir, name))
    }
}

/// Whether the process at the other end belongs to our own user.
pub fn is_same_user(stream: &UnixStream) -> io::Result<bool> {
    Ok(peer_uid(stream)? == rustix::process::geteuid().as_raw())
}

#[cfg(target_os = "linux")]
fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(stream)?.uid.as_raw())
}

#[cfg(target_os = "macos")]
fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    let (descriptor, mut uid, mut gid) = (std::os::fd::AsRawFd::as_raw_fd(stream), 0, 0);
    // SAFETY: the descriptor is open, and both pointers are to locals.
    match unsafe { libc::getpeereid(descriptor, &mut uid, &mut gid) } {
        0 => Ok(uid),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Anyone can plant a link in `/tmp`, so unlike other roots this one may not be one.
fn short_dir() -> Result<PrivateDir, Error> {
    let tmp = Path::new("/tmp");
    let uid = rustix::process::geteuid().as_raw();
    let path = tmp.canonicalize().at(tmp)?.join(format!("supermux-{uid}"));
    match fs::mkdir(&path, Mode::RWXU) {
        Ok(()) | Err(Errno::EXIST) => Ok(PrivateDir::unchecked(path)),
        Err(errno) => Err(errno).at(&path),
    }
}
