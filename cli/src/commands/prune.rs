//! `supermux prune`: deletes the closed sessions that have not changed for a given time.

use std::{
    collections::HashSet,
    time::{Duration, UNIX_EPOCH},
};

use futures_util::{TryStreamExt, future::join_all};
use serde_json::json;
use supermux_core::{ErrorCode, SessionFilter, SessionSnapshot};

use super::shared::help;
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::{sessions::forgotten, style},
};

/// Delete the closed sessions that are old
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux prune --older-than 7d --dry-run"]))]
pub(super) struct Args {
    /// How long a session must have been unchanged, such as 12h, 7d or 0
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = age)]
    older_than: Duration,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub(super) const WAITS_FOR: &str = "the sessions to be deleted";

/// Sessions that are forgotten at the same time share one rewrite of the store.
const CONCURRENCY: usize = 1024;
/// In a session's metadata: someone, such as an open workflow, may still need its results and its keys.
const KEPT_FOR: &str = "supermux.keptFor";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let client = context.connect().await?;
    let sessions = client.sessions();
    let all: Vec<_> = sessions.list(SessionFilter::default()).try_collect().await?;
    let old = choose(&all, context.global.group(), args.older_than);
    let (output, mut exit) = (&mut context.output, Exit::Done);
    if old.is_empty() && !output.is_json() {
        let age = humantime::format_duration(args.older_than);
        output.note(style::QUIET, &format!("no closed session is older than {age}"))?;
    }
    let forget = async |id| if args.dry_run { Ok(()) } else { sessions.forget(id).await };
    for batch in old.chunks(CONCURRENCY) {
        let outcomes = join_all(batch.iter().map(|session| forget(&session.session_id))).await;
        for (SessionSnapshot { session_id: id, worktree, .. }, outcome) in batch.iter().zip(outcomes) {
            match outcome {
                Ok(()) if args.dry_run => {
                    _ = output.done(
                        "prunable",
                        &json!({"sessionId": id}),
                        &format!("session {id} would be deleted"),
                    )?;
                }
                Ok(()) => _ = forgotten(output, &client, id, worktree.as_deref()).await?,
                // The session was resumed or forgotten after it was listed.
                Err(error) if matches!(error.code, ErrorCode::SessionBusy | ErrorCode::SessionNotFound) => {}
                Err(error) => exit = exit.and(output.report(error.into())),
            }
        }
    }
    Ok(exit)
}

fn choose(all: &[SessionSnapshot], group: Option<String>, age: Duration) -> Vec<&SessionSnapshot> {
    let open: HashSet<_> = all.iter().filter(|it| it.state.is_open()).map(|it| &it.session_id).collect();
    let newest = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age).as_millis();
    // A record that cannot be read has no age, and an open parent may yet ask for its child.
    let is_old = |session: &&SessionSnapshot| {
        (1..=newest).contains(&session.updated_at.into())
            && session.metadata.get(KEPT_FOR).is_none()
            && (group.is_none() || session.group == group)
            && [&session.session_id].into_iter().chain(&session.parent_session_id).all(|id| !open.contains(id))
    };
    all.iter().filter(is_old).collect()
}

/// A bare 30 is refused: whoever means days would lose all but the last half minute.
fn age(text: &str) -> Result<Duration, &'static str> {
    super::shared::values::time_with_unit(text, "expected a time with its unit, such as 90s, 12h or 7d")
}
