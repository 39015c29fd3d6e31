//! `supermux merge`: lands a session's work on the branch that it began from.

use serde_json::json;
use supermux_core::{MergeOptions, MergeResult};

use super::shared::help;
use crate::{
    client::Context,
    failure::{Failure, Result},
};

/// Land a session's work, committed or not, on the branch that it began from
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux merge fix --check 'cargo test'"]))]
pub(super) struct Args {
    /// The session
    session: String,
    /// Run this in the worktree after the rebase, with no shell, and land only if it succeeds
    #[arg(long, value_name = "PROGRAM ARGS")]
    check: Option<String>,
    /// The message for a commit of what is uncommitted [default: the prompt's first line]
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
}

pub(super) const WAITS_FOR: &str = "the merge";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let mut options = MergeOptions::default();
    // A relative program stays relative: it is the worktree's copy that is to be checked.
    let words = args.check.as_deref().map(shell_words::split).transpose();
    (options.check, options.message) =
        (words.map_err(|error| Failure::usage(format!("--check: {error}")))?, args.message);
    let session = context.session(&args.session).await?;
    let result = session.merge(options).await?;
    let MergeResult { target, commit, commits, diffstat, .. } = &result;
    let remark = match commits {
        0 => format!("there is nothing to merge into {target}"),
        _ => format!("merged into {target}, which is now at {commit:.12}: {diffstat}"),
    };
    let mut line = json!(result);
    line["sessionId"] = json!(session.id());
    context.output.done("merged", &line, &remark)
}
