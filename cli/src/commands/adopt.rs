//! `supermux adopt`: creates a session on a conversation that began outside supermux, and prints the new id.

use super::shared::{
    help,
    session::{SessionDraft, SessionOptions, ask_for_trust, print_new_session},
};
use crate::{
    client::Context,
    failure::Result,
    terminal::{progress, table},
};

/// Make a session of a conversation that an agent already has
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux adopt claude --list", "supermux adopt claude 0b5e7c1a-52d4-4f0e-9c37-8d1f6a2e4b90 --id earlier"]))]
pub(super) struct Args {
    /// The agent; `supermux agents` lists them
    agent: String,
    /// The agent's own id for the conversation
    #[arg(required_unless_present = "list")]
    conversation: Option<String>,
    /// List the agent's conversations in this directory
    #[arg(long, conflicts_with = "conversation")]
    list: bool,
    #[command(flatten)]
    session: SessionOptions,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let Some(conversation) = args.conversation else {
        let cwd = context.directory(args.session.cwd.as_deref(), "--cwd").await?;
        let found = context.connect().await?.agents().conversations(&args.agent, cwd).await?;
        return table::list(&mut context.output, "conversation", &found, ["CONVERSATION", "AGE", "TITLE"], |it| {
            [it.id.clone(), progress::age(it.updated_at), it.title.clone()]
        });
    };
    let draft = SessionDraft::new(context, args.agent, args.session).await?;
    let client = context.connect().await?;
    let session = draft.complete(&client).await?;
    ask_for_trust(context, &client, &session, false).await?;
    let session = client.sessions().adopt(session, conversation).await?;
    print_new_session(context, &session).await
}
