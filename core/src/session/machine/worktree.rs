//! A session with a Git worktree. No agent starts before that is made, and no prompt is sent before its files are
//! recorded. They are recorded again before a task ends, for which the task waits as it would for a child.

use super::{Machine, commands::Place};
use crate::{
    error::{Error, ErrorCode, Result},
    event::Body,
    id::TaskId,
    model::{Diffstat, MergeResult, TaskWorktree, WorktreeAction},
    prompt::Prompt,
    session::{
        records::{SessionWorktree, TaskFiles, TaskRecord},
        refusals::discarded,
    },
    worktree::{LastMerge, Preparation, Recorded, Snapshot, Worktree, WorktreeState, operation::Change},
};

/// What the worktree must be got ready for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WorktreeJob {
    pub(crate) is_new: bool,
    task: Option<TaskId>,
}

/// The outcome of a merge's step, a rewind or a discard.
pub(crate) struct WorktreeChanged {
    pub(crate) change: Change,
    pub(crate) diffstat: Option<Diffstat>,
}

impl Machine {
    fn worktree_state(&mut self) -> Option<&mut WorktreeState> {
        self.record.worktree.as_mut().map(|worktree| &mut worktree.state)
    }

    pub(super) fn lacks_worktree(&self) -> bool {
        self.record.worktree.as_ref().is_some_and(|worktree| !worktree.state.created)
    }

    pub(super) fn awaits_preparation(&self) -> bool {
        self.current_task().and_then(|task| task.files.as_ref()).is_some_and(|files| !files.is_prepared)
    }

    pub(super) fn require_worktree(&self) -> Result<()> {
        let is_removed = self.record.worktree.as_ref().is_some_and(|worktree| worktree.state.removed);
        if is_removed { Err(discarded(&self.record.session_id)) } else { Ok(()) }
    }

    /// A session leaves its worktree only once that is discarded. Until then nothing else would know of it.
    pub(super) fn check_place(&self, place: Option<&Place>) -> Result<()> {
        match (place, self.record.worktree.as_deref()) {
            (None, _) => self.require_worktree(),
            (Some(place), Some(SessionWorktree { plan, state }))
                if !state.removed && !place.cwd.starts_with(&plan.path) =>
            {
                Err(Error::invalid_input(format!("the session has the worktree {:?}; discard that first", plan.path)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn files_of_new_task(&self) -> Option<Box<TaskFiles>> {
        let Worktree { path, branch, .. } = &self.record.worktree.as_ref()?.plan;
        let worktree = TaskWorktree { path: path.clone(), branch: branch.clone() };
        Some(Box::new(TaskFiles { worktree, is_prepared: false, before: None, after: None, diffstat: None }))
    }

    /// A task that is tried again keeps its beginning, unless another has run since.
    pub(super) fn reset_files(&self, task: &mut TaskRecord) {
        let is_newest = self.state.last_turn.task.as_ref() == Some(&task.task_id);
        let before = task.files.take().and_then(|files| files.before).filter(|_| is_newest);
        task.files = self.files_of_new_task().map(|files| Box::new(TaskFiles { before, ..*files }));
    }

    pub(crate) fn worktree_job(&self) -> Option<WorktreeJob> {
        let state = &self.record.worktree.as_ref().filter(|_| self.is_open())?.state;
        let task = self.state.work.open_turn().and_then(|turn| turn.task.clone()).filter(|_| self.awaits_preparation());
        let is_wanted = task.is_some() || (!state.created && self.wants_agent());
        (is_wanted && !state.removed).then_some(WorktreeJob { is_new: !state.created, task })
    }

    pub(crate) fn worktree_prepared(&mut self, job: WorktreeJob, outcome: Result<Preparation>, now: u64) {
        self.now = now;
        match outcome {
            Ok(prepared) => self.take_preparation(job, prepared),
            Err(error) if error.code == ErrorCode::Cancelled => {}
            Err(error) => self.fail(self.masked(error)),
        }
        self.settle();
    }

    fn take_preparation(&mut self, job: WorktreeJob, Preparation { before, warnings, setup_error }: Preparation) {
        if self.worktree_state().is_some_and(|state| !std::mem::replace(&mut state.created, true)) {
            // Or the next host could take it for half made after a power cut.
            self.next.synced = true;
            self.emit(None, &Body::WorktreeUpdated { action: WorktreeAction::Created });
        }
        warnings.into_iter().for_each(|warning| self.warn(self.mask.apply(&warning).into_owned()));
        if let Some(error) = setup_error {
            return self.fail(self.masked(error));
        }
        let Some(task) = job.task else { return };
        self.tasks.update(&task, self.now, |task| {
            let Some(files) = &mut task.files else { return };
            (files.is_prepared, files.before) = (true, files.before.take().or(before));
        });
    }

    fn masked(&self, error: Error) -> Error {
        Error::new(error.code, self.mask.apply(&error.message))
    }

    /// Adds what the agent has yet to be told of its files. A slash command would take that for its arguments.
    pub(super) fn with_worktree_note(&mut self, prompt: Prompt) -> Prompt {
        let Some(state) = self.worktree_state() else { return prompt };
        let Some(note) = state.note.as_ref().filter(|_| !prompt.text().trim_start().starts_with('/')) else {
            return prompt;
        };
        state.note_is_sent = true;
        prompt.with_paragraph(&format!("[supermux: {note}]"))
    }

    pub(super) fn forget_sent_note(&mut self) {
        if let Some(state) = self.worktree_state().filter(|state| state.note_is_sent) {
            (state.note, state.note_is_sent) = (None, false);
        }
    }

    /// Whether that task's files are to be recorded before it ends.
    pub(super) fn awaits_snapshot(&self, task: &TaskId) -> bool {
        self.tasks.get(task).and_then(|task| task.files.as_ref()).is_some_and(|files| files.is_prepared)
    }

    /// The worktree, and its files as the waiting task found them.
    pub(crate) fn files_to_record(&self) -> Option<(Worktree, Option<Snapshot>)> {
        Some((self.record.worktree.as_ref()?.plan.clone(), self.current_task()?.files.as_ref()?.before.clone()))
    }

    pub(crate) fn files_recorded(&mut self, outcome: Result<Recorded>) {
        self.needs_snapshot = false;
        let Some(TaskRecord { task_id, title, .. }) = self.current_task().cloned() else { return };
        match outcome {
            Ok(Recorded { after, of_task, of_session, warning }) => {
                warning.into_iter().for_each(|warning| self.warn(warning));
                if let Some(state) = self.worktree_state() {
                    state.diffstat = Some(of_session);
                    if of_task.is_none_or(|changes| changes.files > 0) {
                        state.message.get_or_insert(title);
                    }
                    // The agent has been told of the conflicts, and may have found a binary file right as it is.
                    state.conflict.take_if(|_| state.note.is_none());
                }
                self.tasks.update(&task_id, self.now, |task| {
                    task.files
                        .iter_mut()
                        .for_each(|files| (files.after, files.diffstat) = (Some(after.clone()), of_task));
                });
            }
            Err(error) => self.warn(format!("the files after this task were not recorded: {}", self.masked(error))),
        }
        self.end_waiting_task();
    }

    /// Replies with what has landed, if anything has.
    pub(super) fn worktree_changed(
        &mut self,
        WorktreeChanged { change, diffstat }: WorktreeChanged,
    ) -> Option<MergeResult> {
        let (at, task) = (self.now, self.record.newest_task_id.clone());
        let state = self.worktree_state()?;
        (state.diffstat, state.note_is_sent) = (diffstat, false);
        let (action, landed) = match change {
            Change::Rewind { before, note, .. } => {
                (state.before_rewind, state.note, state.conflict) = (Some(before), Some(note), None);
                (WorktreeAction::Rewound, None)
            }
            Change::Rebase { after, conflicts, message, note, .. } => {
                let earlier =
                    state.note.take().filter(|earlier| note.as_ref().is_none_or(|note| !note.starts_with(earlier)));
                let news = note.filter(|note| earlier.as_ref().is_none_or(|earlier| !earlier.ends_with(note)));
                state.note = earlier.into_iter().chain(news).reduce(|earlier, news| format!("{earlier} {news}"));
                state.conflict = (!conflicts.is_empty()).then_some((after, conflicts));
                state.message = state.conflict.is_some().then_some(message);
                (WorktreeAction::Rebased, None)
            }
            Change::Land { result, .. } => {
                (state.message, state.before_rewind) = (None, None);
                state.last_merge = Some(LastMerge { at, commit: result.commit.clone(), task });
                (WorktreeAction::Merged, Some(result))
            }
            Change::Remove => {
                *state = WorktreeState { created: true, removed: true, ..WorktreeState::default() };
                // It has been opened again meanwhile.
                self.clear_queue("the worktree was discarded");
                self.fail(discarded(&self.record.session_id));
                (WorktreeAction::Discarded, None)
            }
        };
        self.emit(None, &Body::WorktreeUpdated { action });
        landed
    }
}
