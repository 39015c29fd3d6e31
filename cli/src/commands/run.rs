//! `supermux run`: creates a session and submits its first task in one call, then follows that task.

use serde_json::json;
use supermux_core::SendOptions;

use super::shared::{
    follow::within_timeout,
    help,
    session::{SessionDraft, SessionOptions, ask_for_trust},
    task::{TaskOptions, report_and_follow},
};
use super::{attach, overview};
use crate::{
    client::Context,
    failure::{Failure, Result},
    tui,
};

/// Start a session and give its answer; with no prompt, on a terminal, attach to it
#[derive(clap::Args)]
#[command(after_help = help::examples(&[
    "supermux run claude 'Why does the build fail?' --approve reads --close",
    "supermux run codex --prompt-file task.md --id fix --detach --deadline 1h",
    "git diff | supermux run claude - --instructions 'Review this diff.' --close",
]))]
pub(super) struct Args {
    /// The agent; `supermux agents` lists them
    agent: String,
    #[command(flatten)]
    task: TaskOptions,
    /// Shut the session down when the task ends, however it ends
    #[arg(long)]
    close: bool,
    #[command(flatten)]
    session: SessionOptions,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    if args.task.prompt.is_absent() && args.agent.contains(char::is_whitespace) {
        return Err(Failure::usage(overview::needs_agent(&args.agent)));
    }
    let draft = within_timeout(&args.task.watch, SessionDraft::new(context, args.agent, args.session)).await?;
    if args.task.prompt.is_absent() && tui::has_terminal(&context.output) {
        if args.close || args.task.detach || json!(args.task.send_options()?) != json!(SendOptions::default()) {
            return Err(Failure::usage("those options are for a task, so they need a prompt"));
        }
        return converse(context, draft).await;
    }
    let prompt = args.task.prompt.read()?;
    let mut options = args.task.send_options()?;
    if options.max_parallel.is_some() && context.global.group().is_none() {
        return Err(Failure::usage("--max-parallel counts the tasks of a group; add --group NAME"));
    }
    let follower = args.task.follower();
    let client = within_timeout(&args.task.watch, context.connect()).await?;
    let session = draft.complete(&client).await?;
    ask_for_trust(context, &client, &session, args.task.prompt.is_stdin()).await?;
    options.close = args.close;
    let submission = context.cancel_scope.submit(client.sessions().run(session, prompt, options)).await?;
    report_and_follow(context, &client, submission, follower).await
}

async fn converse(context: &mut Context, draft: SessionDraft) -> Result {
    let client = context.connect().await?;
    let session = draft.complete(&client).await?;
    ask_for_trust(context, &client, &session, false).await?;
    let session = client.sessions().create(session).await?;
    attach::show(context, &client, session).await
}
