//! `supermux rewind`: puts a session's files back as they were when a task ended.

use serde_json::json;

use super::shared::help;
use crate::{
    client::{Context, ids},
    failure::Result,
};

/// Put a session's files back as they were when a task ended
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux rewind fix --to t3f9", "supermux rewind fix --undo"]))]
pub(super) struct Args {
    /// The session
    session: String,
    /// The task whose files to go back to
    #[arg(long, value_name = "TASK", required_unless_present = "undo")]
    to: Option<String>,
    /// Go back to the files that the newest rewind replaced
    #[arg(long, conflicts_with = "to")]
    undo: bool,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let (client, session) = context.connect_to(&args.session).await?;
    let id = session.id();
    let (worktree, remark) = match &args.to {
        Some(task) => {
            let task = ids::task(&client, &context.global, task).await?;
            let remark = format!("the files are as task {task} left them; `supermux rewind {id} --undo` undoes that");
            (session.rewind(&task).await?, remark)
        }
        None => (session.undo_rewind().await?, "the files are as they were before the rewind".into()),
    };
    context.output.done("rewound", &json!({"sessionId": id, "worktree": worktree}), &remark)
}
