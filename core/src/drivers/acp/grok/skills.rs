//! Grok tells the model of its skills only as a conversation begins. One that is taken up again may
//! have others by then, so it is told by a note.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use crate::driver::AgentContext;

const MAX_SKILLS: usize = 256;
const MAX_FRONT_MATTER_BYTES: u64 = 2048;

pub(super) fn note(context: &AgentContext) -> Option<String> {
    let folders = context.skills.iter().cloned().chain(context.plugins.iter().map(|plugin| plugin.join("skills")));
    let entries = folders.flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
    let mut files: Vec<_> = entries.map(|entry| entry.path().join("SKILL.md")).filter(|path| path.is_file()).collect();
    files.sort();
    let skills: String = files.iter().take(MAX_SKILLS).filter_map(|path| describe(path)).collect();
    (!skills.is_empty()).then(|| format!("This session has these skills now. Read one's file to use it.{skills}"))
}

fn describe(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(MAX_FRONT_MATTER_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let front_matter = start.lines().skip(1).take_while(|line| line.trim_end() != "---");
    Some(format!("\n\n{}\n{}", path.display(), front_matter.collect::<Vec<_>>().join("\n")))
}
