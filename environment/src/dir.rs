//! The walk from the root to an entry, and the operations on directories.

use std::ffi::{CString, OsStr};
use std::fs::DirBuilder;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use crate::error::{At, Error};

/// Of a file that is being written, and is not listed.
pub(crate) const TEMPORARY_PREFIX: &str = ".supermux-new-";

const OPEN_DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A directory that only our user can enter.
///
/// It holds no descriptor, so a program can keep thousands. Each operation walks down from the root
/// again, one `openat` at a time, and fails with [`Error::Unsafe`] at a link or at anything that
/// belongs to another user. Every `name` is a single path component.
#[derive(Clone, Debug)]
pub struct PrivateDir {
    root: PathBuf,
    path: PathBuf,
    tightens: bool,
}

impl PrivateDir {
    /// Opens the top of a private tree, creating it and its parents if needed.
    ///
    /// `path` may itself be a link. The directory is tightened to mode 0700 if it is ours, and
    /// refused if it is another user's.
    pub fn open_root(path: &Path) -> Result<Self, Error> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(path).at(path)?;
        let root = Self::unchecked(path.canonicalize().at(path)?);
        root.open()?;
        Ok(root)
    }

    /// Opens the top of a private tree if there is one. It is not created, and no directory's mode is
    /// changed, there or below.
    pub fn existing_root(path: &Path) -> Result<Option<Self>, Error> {
        let Some(path) = if_present(path.canonicalize().at(path))? else { return Ok(None) };
        let root = Self { tightens: false, ..Self::unchecked(path) };
        root.open()?;
        Ok(Some(root))
    }

    /// Where this directory is, with no link in the path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The [`path`](Self::path) of the root that this directory was reached from.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Opens a subdirectory, creating it with mode 0700 if needed.
    pub fn child(&self, name: &str) -> Result<Self, Error> {
        let entry = self.entry(name)?;
        match fs::mkdirat(&entry.parent, name, Mode::RWXU) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(errno) => return Err(errno).at(&entry.path),
        }
        self.descend(entry)
    }

    /// Opens a subdirectory if there is one.
    pub fn existing_child(&self, name: &str) -> Result<Option<Self>, Error> {
        if_present(self.descend(self.entry(name)?))
    }

    /// The names in this directory, sorted. Unfinished [`write`](Self::write)s are left out, and so
    /// are names that are not UTF-8, which no method here could have made.
    pub fn names(&self) -> Result<Vec<String>, Error> {
        let mut names: Vec<String> = list(self.open()?.as_fd())
            .at(&self.path)?
            .into_iter()
            .filter_map(|name| name.into_string().ok())
            .filter(|name| !name.starts_with(TEMPORARY_PREFIX))
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Removes a file, a link or a whole tree, following no link. An absent name is fine.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        let entry = self.entry(name)?;
        remove_tree(entry.parent.as_fd(), name.as_ref()).at(&entry.path)
    }

    /// Removes what [`write`](Self::write)s that were killed left. Hold a lock that keeps writers out.
    pub fn remove_unfinished(&self) -> Result<(), Error> {
        let names = list(self.open()?.as_fd()).at(&self.path)?;
        let mut unfinished =
            names.iter().filter_map(|name| name.to_str().ok()).filter(|name| name.starts_with(TEMPORARY_PREFIX));
        unfinished.try_for_each(|name| self.remove(name))
    }

    /// A root that is checked only when it is used.
    pub(crate) fn unchecked(path: PathBuf) -> Self {
        let root = path.clone();
        Self { root, path, tightens: true }
    }

    pub(crate) fn entry<'a>(&self, name: &'a str) -> Result<Entry<'a>, Error> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
            let problem = format!("{name:?} is not a single path component");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem)).at(&self.path);
        }
        Ok(Entry { parent: self.open()?, name, path: self.path.join(name) })
    }

    fn open(&self) -> Result<OwnedFd, Error> {
        let mut reached = self.root.clone();
        let mut directory = self.open_directory(fs::CWD, self.root.as_ref(), &reached)?;
        for name in self.path.iter().skip(self.root.iter().count()) {
            reached.push(name);
            directory = self.open_directory(directory.as_fd(), name, &reached)?;
        }
        Ok(directory)
    }

    fn descend(&self, entry: Entry<'_>) -> Result<Self, Error> {
        self.open_directory(entry.parent.as_fd(), entry.name.as_ref(), &entry.path)?;
        Ok(Self { path: entry.path, ..self.clone() })
    }

    fn open_directory(&self, parent: BorrowedFd<'_>, name: &OsStr, path: &Path) -> Result<OwnedFd, Error> {
        let opened = fs::openat(parent, name, OPEN_DIRECTORY, Mode::empty());
        if opened.is_err()
            && let Ok(stat) = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
        {
            check(&stat, FileType::Directory, path)?;
        }
        let directory = opened.at(path)?;
        let stat = fs::fstat(&directory).at(path)?;
        check(&stat, FileType::Directory, path)?;
        if self.tightens && stat.st_mode & 0o777 != 0o700 {
            fs::fchmod(&directory, Mode::RWXU).at(path)?;
        }
        Ok(directory)
    }
}

/// A name in a directory that has been walked to and checked.
pub(crate) struct Entry<'a> {
    pub(crate) parent: OwnedFd,
    pub(crate) name: &'a str,
    pub(crate) path: PathBuf,
}

impl Entry<'_> {
    /// Passes if the name is absent, or is ours and of this kind. Opens nothing.
    pub(crate) fn check(&self, kind: FileType) -> Result<(), Error> {
        match fs::statat(&self.parent, self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(()),
            stat => check(&stat.at(&self.path)?, kind, &self.path),
        }
    }
}

/// Passes if `stat` describes something of ours, of this kind, with no second name.
pub(crate) fn check(stat: &Stat, kind: FileType, path: &Path) -> Result<(), Error> {
    let found = FileType::from_raw_mode(stat.st_mode);
    let reason = if found != kind {
        match (found, kind) {
            (FileType::Symlink, _) => "it is a symbolic link",
            (_, FileType::Directory) => "it is not a directory",
            (_, FileType::Socket) => "it is not a socket",
            (_, FileType::Symlink) => "it is not a symbolic link",
            _ => "it is not a regular file",
        }
    } else if stat.st_uid != rustix::process::geteuid().as_raw() {
        "it belongs to another user"
    } else if kind != FileType::Directory && stat.st_nlink > 1 {
        "it is a hard link"
    } else {
        return Ok(());
    };
    let path = path.to_owned();
    Err(Error::Unsafe { path, reason })
}

/// Turns "not found" into `None`.
pub(crate) fn if_present<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn list(directory: BorrowedFd<'_>) -> Result<Vec<CString>, Errno> {
    fs::Dir::read_from(directory)?
        .map(|entry| entry.map(|entry| entry.file_name().to_owned()))
        .filter(|name| !matches!(name, Ok(name) if matches!(name.to_bytes(), b"." | b"..")))
        .collect()
}

fn remove_tree(parent: BorrowedFd<'_>, name: &OsStr) -> Result<(), Errno> {
    let removed = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).and_then(|stat| {
        if FileType::from_raw_mode(stat.st_mode) != FileType::Directory {
            return fs::unlinkat(parent, name, AtFlags::empty());
        }
        let directory = fs::openat(parent, name, OPEN_DIRECTORY, Mode::empty())?;
        // Package caches in an agent's home are often read-only.
        if stat.st_mode & 0o700 != 0o700 {
            fs::fchmod(&directory, Mode::RWXU)?;
        }
        for child in list(directory.as_fd())? {
            remove_tree(directory.as_fd(), OsStr::from_bytes(child.to_bytes()))?;
        }
        fs::unlinkat(parent, name, AtFlags::REMOVEDIR)
    });
    match removed {
        Err(Errno::NOENT) => Ok(()),
        other => other,
    }
}
