//! An account's home: its login is its own, and its history is the user's, through links.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use supermux_environment::PrivateDir;

use crate::{
    error::{Error, ErrorKind, Result},
    registry::Registry,
    vendor::Vendor,
};

/// What every account of an agent has in common. A name that ends in `/` is a directory.
fn shared(vendor: Vendor) -> &'static [&'static str] {
    match vendor {
        Vendor::Antigravity => &["conversations/", "brain/"],
        Vendor::Claude => {
            &["projects/", "skills/", "commands/", "agents/", "plugins/", "history.jsonl", "settings.json", "CLAUDE.md"]
        }
        Vendor::Codex => {
            &["sessions/", "archived_sessions/", "thread-writer-locks/", "session_index.jsonl", "history.jsonl"]
        }
        _ => &[],
    }
}

impl Registry {
    pub(crate) fn homes(&self, vendor: Vendor) -> Result<PrivateDir> {
        Ok(self.directory.child("homes")?.child(vendor.name())?)
    }

    /// Creates the home if needed, and brings its links up to date.
    pub(crate) fn prepare_home(&self, vendor: Vendor, name: &str, isolated: bool) -> Result<PrivateDir> {
        let home = self.homes(vendor)?.child(name)?;
        if isolated {
            return Ok(home);
        }
        let root = self.variables().root(vendor, self.directory.path());
        let root = root.ok_or_else(|| Error::invalid_input("an account needs HOME, to share the user's history"))?;
        for entry in shared(vendor) {
            let name = entry.trim_end_matches('/');
            let target = root.join(name);
            create_if_missing(&target, entry.ends_with('/')).map_err(Error::io(&target))?;
            link(&home, name, &target)?;
        }
        if vendor == Vendor::Cursor {
            share_other_programs(&home.child("xdg")?, &root)?;
        }
        Ok(home)
    }
}

/// Drops what a login left under the shared names. Those are the CLI's defaults, and nobody's work.
pub(crate) fn clear_shared(vendor: Vendor, home: &PrivateDir) -> Result<()> {
    shared(vendor).iter().try_for_each(|entry| Ok(home.remove(entry.trim_end_matches('/'))?))
}

fn create_if_missing(target: &Path, is_directory: bool) -> io::Result<()> {
    if target.symlink_metadata().is_ok() {
        return Ok(());
    }
    let directory = if is_directory { target } else { target.parent().unwrap_or(target) };
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    if is_directory {
        return Ok(());
    }
    match File::options().write(true).create_new(true).mode(0o600).open(target) {
        Ok(mut file) if target.extension().is_some_and(|extension| extension == "json") => file.write_all(b"{}\n"),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn link(home: &PrivateDir, name: &str, target: &Path) -> Result<()> {
    let path = home.path().join(name);
    match path.symlink_metadata() {
        Ok(found) if found.is_symlink() && fs::read_link(&path).is_ok_and(|current| current == target) => return Ok(()),
        Ok(found) if found.is_file() && found.len() == 0 => home.remove(name)?,
        Ok(found) if found.is_dir() && fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none()) => {
            home.remove(name)?;
        }
        Ok(found) if !found.is_symlink() => {
            let message = format!("{path:?} must become a link to {target:?}, and is not empty; move it away");
            return Err(Error::new(ErrorKind::HomeConflict, message));
        }
        _ => {}
    }
    Ok(home.symlink(name, target)?)
}

/// Cursor's commands inherit its `XDG_CONFIG_HOME`, and should still find the settings of git or gh.
fn share_other_programs(xdg: &PrivateDir, root: &Path) -> Result<()> {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        if let Some(name) = entry.file_name().to_str().filter(|name| !name.eq_ignore_ascii_case("cursor"))
            && xdg.path().join(name).symlink_metadata().is_err()
        {
            xdg.symlink(name, &entry.path())?;
        }
    }
    Ok(())
}
