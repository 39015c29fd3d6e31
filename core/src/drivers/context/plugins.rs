//! A folder of plugins, for an agent that takes skills only inside one.

use std::path::PathBuf;

use serde_json::json;

use super::{digest, utf8};
use crate::{driver::PrivateDir, error::Result};

/// Whatever else is in the folder is the user's.
const PREFIX: &str = "supermux-";

/// Makes `folder` hold a generated plugin for each folder of `skills` and a link to each of
/// `plugins`, and no earlier ones. Gives the generated plugins' paths.
///
/// A name comes from its path alone, because the agent puts it in front of each skill's.
pub(in crate::drivers) fn stage(folder: &PrivateDir, skills: &[PathBuf], plugins: &[PathBuf]) -> Result<Vec<String>> {
    let (mut names, mut generated) = (Vec::new(), Vec::new());
    for source in skills {
        let name = format!("{PREFIX}skills-{}", digest(source));
        let (plugin, manifest) = (folder.child(&name)?, json!({"name": name}).to_string());
        // Agents look for it in one place or the other.
        plugin.write("plugin.json", manifest.as_bytes())?;
        plugin.child(".claude-plugin")?.write("plugin.json", manifest.as_bytes())?;
        plugin.symlink("skills", source)?;
        generated.push(utf8(plugin.path())?);
        names.push(name);
    }
    for source in plugins {
        let name = format!("{PREFIX}plugin-{}", digest(source));
        folder.symlink(&name, source)?;
        names.push(name);
    }
    for stale in folder.names()?.iter().filter(|name| name.starts_with(PREFIX) && !names.contains(name)) {
        folder.remove(stale)?;
    }
    Ok(generated)
}
