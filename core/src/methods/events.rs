//! Pages of one session's events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Method,
    splice::{Events, Splice, is_json},
};
use crate::{
    error::{Error, ErrorCode, Result},
    id::SessionId,
    methods::Backend,
    model::EventQuery,
    session::{Channel, SessionRecord, not_found},
    store::Batch,
};

/// The next events of a session. With `follow` it waits until there is one, or the session is closed.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ReadEvents {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) query: EventQuery,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct EventPage {
    #[cfg_attr(test, schemars(with = "Vec<crate::event::Event>"))]
    pub(crate) events: Events,
    /// The `after` of the next call.
    pub(crate) cursor: u64,
    /// The session's newest event.
    pub(crate) newest: u64,
    /// None will come after that, unless the session is resumed.
    pub(crate) closed: bool,
}

impl Method for ReadEvents {
    const NAME: &str = "events.read";
    const READS: bool = true;
    type Output = EventPage;

    async fn run(self, backend: &Arc<Backend>) -> Result<EventPage> {
        let Self { session_id: id, query } = &self;
        if !query.follow {
            return stored_page(backend, id, *query).await;
        }
        let probe = |channel: Arc<Channel>| async move {
            if let Some(batches) = channel.recent_after(query.after).filter(|_| !query.native) {
                let mut events = Splice::default();
                batches.iter().for_each(|batch| events.add(batch, query.after, None));
                let cursor = batches.last().map_or(query.after, |batch| batch.last_seq);
                return Ok(Some(EventPage { events: events.finish()?, cursor, newest: cursor, closed: false }));
            }
            Ok(Some(stored_page(backend, id, *query).await?).filter(|page| page.closed || page.cursor > query.after))
        };
        backend.engine.observe(id, true, probe).await
    }
}

async fn stored_page(backend: &Backend, id: &SessionId, query: EventQuery) -> Result<EventPage> {
    let (id, after) = (id.clone(), query.after);
    let read = backend.store.read(move |store| {
        let (record, newest) = store.session::<SessionRecord>(&id)?.ok_or_else(|| not_found(&id))?;
        if after > newest {
            let message = format!("session {id} has no event {after}; its newest is {newest}");
            return Err(Error::new(ErrorCode::InvalidCursor, message));
        }
        let mut batches = store.events(&id, after, query.native)?;
        let cursor = batches.last().map_or(newest, |batch| batch.last_seq);
        let splice = |batches: &[Batch]| {
            let (mut events, mut seen) = (Splice::default(), after.max(record.after_seq));
            for batch in batches {
                events.gap(&record, seen, batch.first_seq - 1);
                events.add(batch, after, query.native.then_some(&record.protocol));
                seen = batch.last_seq;
            }
            events.gap(&record, seen, cursor);
            events.finish()
        };
        let events = splice(&batches).or_else(|_| {
            batches.retain(|batch| batch.after(0).all(|(line, _)| is_json(line)));
            splice(&batches)
        })?;
        Ok(EventPage { events, cursor, newest, closed: !record.state.is_open() })
    });
    read.await
}
