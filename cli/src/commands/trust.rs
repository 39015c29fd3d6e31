//! `supermux trust`: edits and lists the repositories whose own hooks, servers and rules may apply.

use std::path::PathBuf;

use serde_json::json;

use super::shared::help;
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::style,
};

/// Let a repository's own hooks, servers, allow rules and definitions apply
#[derive(clap::Args)]
#[command(after_help = help::examples(&[
    "supermux trust  # the repository around here",
    "supermux trust --remove ~/src/fork",
]))]
pub(super) struct Args {
    /// A directory of the repository, or one that is in none [default: here]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Take the trust back
    #[arg(long)]
    remove: bool,
    /// List what you have trusted
    #[arg(long, conflicts_with_all = ["remove", "directory"])]
    list: bool,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    if args.list {
        return list(context).await;
    }
    let directory = context.directory(args.directory.as_deref(), "DIR").await?;
    let trust = context.connect().await?.trust();
    let entry = if args.remove { trust.remove(directory).await? } else { trust.add(directory).await? };
    let folder = entry.folder.display();
    let remark = match &entry.trusted_through {
        Some(_) if !args.remove => format!("{folder} is trusted"),
        Some(above) => format!("{folder} is still trusted, as part of {}", above.display()),
        None => format!("{folder} is now off your list; an agent whose own records trust it still does"),
    };
    context.output.done("trust", &entry, &remark)
}

async fn list(context: &mut Context) -> Result {
    for folder in context.connect().await?.trust().list().await? {
        if context.output.is_json() {
            context.output.json("trust", &json!({"folder": folder, "trustedThrough": folder}))?;
        } else {
            context.output.line(style::PLAIN, &folder.to_string_lossy())?;
        }
    }
    Ok(Exit::Done)
}
