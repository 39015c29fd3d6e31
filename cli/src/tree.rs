//! The tasks that a task has delegated, and theirs.

use futures_util::future::try_join_all;
use serde::Serialize;
use supermux_core::{Api, Result, TaskSummary};

#[derive(Serialize)]
pub(crate) struct Branch {
    #[serde(flatten)]
    pub(crate) task: TaskSummary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) children: Vec<Branch>,
}

pub(crate) async fn grow(api: &Api, children: &[TaskSummary]) -> Result<Vec<Branch>> {
    let branch = async |child: &TaskSummary| {
        let task = api.tasks().get(&child.task_id).await?.snapshot().await?;
        Ok(Branch { children: Box::pin(grow(api, &task.children)).await?, task: task.summary })
    };
    try_join_all(children.iter().map(branch)).await
}

/// Each task with the lines that lead to it.
pub(crate) fn outline(branches: &[Branch]) -> Vec<(String, &TaskSummary)> {
    let mut lines = Vec::new();
    for (index, branch) in branches.iter().enumerate() {
        let (own, below) = if index + 1 == branches.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.push((own.to_owned(), &branch.task));
        lines.extend(outline(&branch.children).into_iter().map(|(lead, task)| (below.to_owned() + &lead, task)));
    }
    lines
}
