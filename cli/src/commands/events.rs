//! `supermux events`: prints what supermux stored of a session, as a transcript or as JSON lines.

use supermux_core::{EventFilter, EventQuery};

use super::shared::help;
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::{
        transcript::{Transcript, View},
        writer::Form,
    },
};

/// Print a session's stored events
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux events fix --follow", "supermux events fix --after 120 --json", "supermux events --all --follow"]))]
#[command(visible_alias = "logs")]
pub(super) struct Args {
    /// The session's id
    #[arg(required_unless_present = "all")]
    session: Option<String>,
    /// The events of every session, as JSON lines, each with a cursor that holds across restarts
    #[arg(long, conflicts_with_all = ["session", "native"])]
    all: bool,
    /// With --all, only the events of this kind; give it again for more
    #[arg(long, conflicts_with = "session")]
    kind: Vec<String>,
    /// Only the events after this one: its seq, or with --all its cursor
    #[arg(long, value_name = "SEQ|CURSOR", default_value_t = 0)]
    after: u64,
    /// Go on printing until the session is closed; with --all, for ever
    #[arg(long, short)]
    follow: bool,
    /// Print JSON lines, each with the agent's own frame
    #[arg(long)]
    native: bool,
    /// Cut no output, diff or thought short
    #[arg(long)]
    full: bool,
}

pub(super) const WAITS_FOR: &str = "more events";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let query = EventQuery::default().with_after(args.after).with_follow(args.follow).with_native(args.native);
    let mut events = match &args.session {
        Some(id) => context.session(id).await?.events(query),
        None => {
            let mut filter = args.kind.iter().fold(EventFilter::default(), EventFilter::with_kind);
            filter.group = context.global.group();
            context.connect().await?.events_where(filter, Some(args.after), args.follow).await?
        }
    };
    let output = &mut context.output;
    if args.full {
        output.form = Form::Full;
    }
    let mut transcript =
        Transcript::new(if output.is_json() || args.native || args.all { View::Json } else { View::Log });
    while let Some(event) = output.wait_for(events.next()).await?? {
        transcript.event(output, &event)?;
    }
    Ok(Exit::Done)
}
