//! A folder of plugins, for an agent that takes skills only inside one.

use std::path::PathBuf;

use serde_json::json;

use super::{digest, utf8};
use crate::{
    driver::{AgentContext, Launch, PrivateDir},
    error::Result,
};

/// Its name in the session's directory.
pub(in crate::drivers) const FOLDER: &str = "plugins";
/// What our names begin with. Whatever else is in the folder is the user's.
const GENERATED: &str = "supermux-skills-";
const LINKED: &str = "supermux-plugin-";

/// For an agent that takes each plugin by a flag of its own.
pub(in crate::drivers) fn flags(launch: &Launch<'_>) -> Result<Vec<String>> {
    let AgentContext { skills, plugins, .. } = launch.context();
    let mut paths = Vec::new();
    if !skills.is_empty() {
        paths = stage(&launch.directory()?.child(FOLDER)?, skills, &[])?;
    }
    paths.extend(plugins.iter().map(|plugin| plugin.display().to_string()));
    Ok(paths.into_iter().map(|path| format!("--plugin-dir={path}")).collect())
}

/// Makes `folder` hold a generated plugin for each folder of `skills` and a link to each of
/// `plugins`, and no earlier ones. Gives the generated plugins' paths.
///
/// A name comes from its path alone, because the agent puts it in front of each skill's.
pub(in crate::drivers) fn stage(folder: &PrivateDir, skills: &[PathBuf], plugins: &[PathBuf]) -> Result<Vec<String>> {
    let (mut names, mut generated) = (Vec::new(), Vec::new());
    for source in skills {
        let name = format!("{GENERATED}{}", digest(source));
        let (plugin, manifest) = (folder.child(&name)?, json!({"name": name}).to_string());
        // Agents look for it in one place or the other.
        plugin.write("plugin.json", manifest.as_bytes())?;
        plugin.child(".claude-plugin")?.write("plugin.json", manifest.as_bytes())?;
        plugin.symlink("skills", source)?;
        generated.push(utf8(plugin.path())?);
        names.push(name);
    }
    for source in plugins {
        let name = format!("{LINKED}{}", digest(source));
        folder.symlink(&name, source)?;
        names.push(name);
    }
    let is_ours = |name: &str| name.starts_with(GENERATED) || name.starts_with(LINKED);
    for stale in folder.names()?.iter().filter(|name| is_ours(name) && !names.contains(name)) {
        folder.remove(stale)?;
    }
    Ok(generated)
}
