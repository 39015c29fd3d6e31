//! Which results the user has looked at. It is kept in this machine's state directory, for the next dashboard.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use supermux_core::{SessionSnapshot, TaskId, event::TaskState};

use crate::terminal::progress::since;

const FILE: &str = "seen.json";
/// An older result counts as read, which keeps the file small.
const UNREAD_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Seen {
    folder: PathBuf,
    /// When each task ended.
    tasks: BTreeMap<TaskId, u64>,
}

impl Seen {
    pub(super) fn read(state_dir: &Path) -> Self {
        let tasks = fs::read(state_dir.join(FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { folder: state_dir.to_owned(), tasks: tasks.unwrap_or_default() }
    }

    pub(super) fn is_unread(&self, session: &SessionSnapshot) -> bool {
        result_of(session).is_some_and(|(task, ended)| self.tasks.get(task) != Some(&ended))
    }

    pub(super) fn mark(&mut self, session: &SessionSnapshot) {
        let Some((task, ended)) = result_of(session).filter(|_| self.is_unread(session)) else { return };
        self.tasks.extend(Self::read(&self.folder).tasks);
        self.tasks.insert(task.clone(), ended);
        self.tasks.retain(|_, ended| since(*ended) < UNREAD_FOR);
        // If it cannot be saved, a result is shown as unread once more.
        let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let Ok(file) = tempfile::NamedTempFile::new_in(&self.folder) else { return };
        if fs::write(&file, serde_json::to_vec(&self.tasks).unwrap_or_default()).is_ok() {
            let _ = file.persist(self.folder.join(FILE));
        }
    }
}

/// A child's result is for its lead, and whoever stops a task knows of that.
fn result_of(session: &SessionSnapshot) -> Option<(&TaskId, u64)> {
    let task = session.task.as_ref().filter(|task| task.parent_task_id.is_none())?;
    let ended = task.finished_at.filter(|_| matches!(task.state, TaskState::Completed | TaskState::Failed))?;
    (since(ended) < UNREAD_FOR).then_some((&task.task_id, ended))
}
