//! The conversations that an agent keeps in its own files, which its own interface can take up.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use serde_json::Value;

use super::{
    json::{self, Budget},
    transcript::ReadEntry,
};
use crate::{
    driver::{Setup, Workdir},
    event::Body,
    model::{SavedConversation, millis},
    prompt::title_of,
};

/// The first prompt is looked for in this much of a file.
const HEAD_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub(crate) struct Archive {
    /// The arguments that open its own interface on the conversation whose id follows.
    pub(crate) resume: fn(&Setup) -> &'static [&'static str],
    /// Those of the working directory, in any order.
    pub(crate) list: fn(&Workdir<'_>) -> Vec<SavedConversation>,
    /// As [`Driver::turns_since`](crate::driver::Driver::turns_since), where that is too slow to do before each prompt.
    pub(crate) turns_since: fn(&Workdir<'_>, &str, u64) -> Vec<Body>,
}

/// A conversation's id and working directory, if that entry of that file gives them.
pub(super) type Identify = fn(&Path, &Value) -> Option<(String, PathBuf)>;

/// For an agent that has one file of JSON lines for each conversation. One with no prompt is left out.
pub(super) fn list(
    workdir: &Workdir<'_>,
    files: impl Iterator<Item = PathBuf>,
    identify: Identify,
    read: ReadEntry,
) -> Vec<SavedConversation> {
    let saved = |path: PathBuf| {
        let file = File::open(Some(&path).filter(|path| path.is_file())?).ok()?;
        let updated_at = millis(file.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?);
        let mut identity = None;
        for line in BufReader::new(file.take(HEAD_BYTES)).lines().map_while(Result::ok) {
            let Some(entry) = json::parse_whole(&crate::session::mend_surrogates(line.into()), Budget::LINE) else {
                continue;
            };
            identity = identity.or_else(|| identify(&path, &entry));
            let Some((id, cwd)) = &identity else { continue };
            if cwd != workdir.path() {
                return None;
            }
            if let Some(Body::UserMessage { text, .. }) = read(&entry).and_then(|(_, events)| events.into_iter().next())
            {
                return Some(SavedConversation { id: id.clone(), title: title_of(&text), updated_at });
            }
        }
        None
    };
    files.filter_map(saved).collect()
}

pub(super) fn name_of(path: &Path) -> Option<String> {
    Some(path.file_stem()?.to_str()?.to_owned())
}
