//! `supermux diff`: prints what a session, or one of its tasks, has changed in its worktree.

use supermux_core::{ChangedFile, Diff, DiffOptions};

use super::shared::help;
use crate::{
    client::{Context, ids},
    failure::{Exit, Result},
    terminal::{output::Output, pager, patch, style},
};

/// Show what a session has changed in its worktree, as a patch
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux diff fix --stat", "supermux diff fix > fix.patch"]))]
pub(super) struct Args {
    /// The session
    session: String,
    /// Only count the lines of each file
    #[arg(long)]
    stat: bool,
    /// Only what this task has changed [default: all that is not merged]
    #[arg(long)]
    task: Option<String>,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let (client, session) = context.connect_to(&args.session).await?;
    let mut options = DiffOptions::default().with_stat(args.stat);
    if let Some(task) = &args.task {
        options.task_id = Some(ids::task(&client, &context.global, task).await?);
    }
    let (diff, output) = (session.diff(options).await?, &mut context.output);
    match diff.patch_bytes() {
        _ if output.is_json() => output.json("diff", &diff)?,
        None => print_counts(output, &diff)?,
        Some(patch) if !output.is_terminal() => output.bytes(&patch)?,
        Some(patch) if patch.is_empty() => output.note(style::QUIET, "no changes")?,
        Some(patch) => pager::show(&painted(output, &String::from_utf8_lossy(&patch)))?,
    }
    Ok(Exit::Done)
}

fn print_counts(output: &mut Output, diff: &Diff) -> Result<()> {
    for ChangedFile { path, renamed_from, insertions, deletions, binary, .. } in &diff.files {
        let counts = if *binary { "binary".to_owned() } else { format!("+{insertions} -{deletions}") };
        let from = renamed_from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
        output.line(style::PLAIN, &format!("{counts:14} {from}{path}").replace('\n', "^J"))?;
    }
    output.line(style::STRONG, &diff.diffstat.to_string())
}

fn painted(output: &Output, patch: &str) -> String {
    patch::lines(patch).flat_map(|(style, line)| [output.paint(style, line), "\n".into()]).collect()
}
