//! A home in which Gemini CLI finds further skills.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use crate::{
    antigravity::mirror,
    dir::PrivateDir,
    error::{At, Error},
};

/// Makes `shadow` a `GEMINI_CLI_HOME` that mirrors `user_home`, with each skill of the folders
/// `skills` among the user's own in `.agents/skills`. Run it before each launch.
///
/// The only change to `user_home` is that `.gemini` is created if it is missing: the login and the
/// conversations live there, and must outlast the shadow.
pub fn prepare_gemini_home(shadow: &PrivateDir, user_home: &Path, skills: &[PathBuf]) -> Result<(), Error> {
    let (user_gemini, user_agents) = (user_home.join(".gemini"), user_home.join(".agents"));
    DirBuilder::new().recursive(true).mode(0o700).create(&user_gemini).at(&user_gemini)?;

    let agents = shadow.child(".agents")?;
    agents.remove("skills")?;
    let all = agents.child("skills")?;
    mirror(&all, &user_agents.join("skills"))?;
    for (index, folder) in skills.iter().enumerate() {
        for (number, entry) in fs::read_dir(folder).at(folder)?.enumerate() {
            // A skill's name is in its front matter.
            all.symlink(&format!("supermux-{index}-{number}"), &entry.at(folder)?.path())?;
        }
    }
    mirror(&agents, &user_agents)?;
    mirror(shadow, user_home)
}
