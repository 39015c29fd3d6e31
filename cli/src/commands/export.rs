//! `supermux export`: prints a session's conversation as Markdown.

use serde_json::json;
use supermux_core::{EventQuery, event::MarkdownExport};

use super::shared::help;
use crate::{
    client::Context,
    failure::{Exit, Result},
};

/// Print a session's conversation as Markdown
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux export fix > fix.md"]))]
pub(super) struct Args {
    /// The session
    session: String,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let session = context.session(&args.session).await?;
    let (mut events, mut export) = (session.events(EventQuery::default()), MarkdownExport::default());
    let (output, mut whole) = (&mut context.output, String::new());
    while let Some(event) = events.next().await? {
        let text = export.push(&event);
        if output.is_json() { whole += &text } else { output.text(&text)? }
    }
    if output.is_json() {
        output.json("export", &json!({"sessionId": session.id(), "markdown": whole}))?;
    }
    Ok(Exit::Done)
}
