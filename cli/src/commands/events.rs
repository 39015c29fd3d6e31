//! `events` and `history`.

use supermux_core::{EventQuery, PageRequest};

use crate::{
    args::{Events, OneSession},
    context::Context,
    failure::{Exit, Result},
    render::transcript::{Transcript, View},
    style,
};

pub(super) async fn events(context: &mut Context, args: Events) -> Result {
    let mut query = EventQuery::default();
    (query.after, query.follow, query.native) = (args.after, args.follow, args.native);
    let mut events = context.session(&args.session).await?.events(query);
    let output = &mut context.output;
    let mut transcript = Transcript::new(if output.is_json() || args.native { View::Json } else { View::Log });
    while let Some(event) = output.wait_for(events.next()).await?? {
        transcript.event(output, &event)?;
    }
    Ok(Exit::Done)
}

pub(super) async fn history(context: &mut Context, args: OneSession) -> Result {
    let session = context.session(&args.session).await?;
    let output = &mut context.output;
    let mut transcript = Transcript::new(View::Log);
    let mut request = PageRequest::default();
    loop {
        let page = output.wait_for(session.history(request.clone())).await??;
        for turn in &page.turns {
            if output.is_json() {
                output.json("turn", turn)?;
            } else {
                output.line(style::QUIET, &format!("turn {}", turn.id))?;
                turn.items.iter().try_for_each(|item| transcript.body(output, None, item))?;
            }
        }
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            return Ok(Exit::Done);
        }
    }
}
