//! Pages of the events of all sessions.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Method,
    splice::{Events, Head, Splice},
};
use crate::{
    error::Result,
    id::SessionId,
    methods::Backend,
    model::EventFilter,
    session::Life,
    store::{self, Reader},
};

/// The next events of all sessions, in the order of their commits. It waits until there is one.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AllEvents {
    /// The `cursor` of an event or of a page, or 0. Without it, no event is given, only the cursor of the present.
    pub(crate) after: Option<u64>,
    /// Answers at once, with no event if there is none.
    #[serde(default, skip_serializing_if = "crate::event::is_false")]
    pub(crate) no_wait: bool,
    #[serde(default, skip_serializing_if = "EventFilter::is_empty")]
    pub(crate) filter: EventFilter,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct AllEventsPage {
    #[cfg_attr(test, schemars(with = "Vec<crate::event::Event>"))]
    pub(crate) events: Events,
    /// The `after` of the next call.
    pub(crate) cursor: u64,
    /// Only without `after`: each session's newest `seq`. Where a later one skips, retention dropped events.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) newest: BTreeMap<SessionId, u64>,
}

impl Method for AllEvents {
    const NAME: &str = "events.all";
    const READS: bool = true;
    type Output = AllEventsPage;

    async fn run(self, backend: &Arc<Backend>) -> Result<AllEventsPage> {
        let Backend { engine, store, .. } = &**backend;
        let Some(mut after) = self.after else {
            let (cursor, newest) = store.read(|store| Ok((store.feed_end()?, store.newest_seqs()?))).await?;
            return Ok(AllEventsPage {
                events: Splice::default().finish()?,
                cursor,
                newest: newest.into_iter().collect(),
            });
        };
        let (mut commits, filter) = (engine.watch_all_events(), Arc::new(self.filter));
        loop {
            let was_closed = engine.life() == Life::Closed;
            let filter = filter.clone();
            let (events, cursor, is_last) = store.read(move |store| read_page(store, after, &filter)).await?;
            if !events.is_empty() || self.no_wait {
                return Ok(AllEventsPage { events: events.finish()?, cursor, newest: BTreeMap::new() });
            }
            if was_closed {
                return Err(store::closed());
            }
            after = cursor;
            if is_last {
                tokio::select! {
                    _ = commits.changed() => {}
                    () = engine.closed() => {}
                }
            }
        }
    }
}

/// The page's events that pass the filter, its cursor, and whether it was the last.
fn read_page(store: &Reader<'_>, after: u64, filter: &EventFilter) -> Result<(Splice, u64, bool)> {
    let (page, mut events, mut groups) = (store.feed(after)?, Splice::default(), HashMap::new());
    for (cursor, line) in page.events() {
        let Some(Head { session_id, kind, .. }) = Head::of(line) else { continue };
        let EventFilter { session_ids, group, kinds } = filter;
        if group.is_some() && !groups.contains_key(&session_id) {
            groups.insert(session_id.clone(), store.group_of(&session_id)?);
        }
        if (session_ids.is_empty() || session_ids.contains(&*session_id))
            && (kinds.is_empty() || kinds.contains(&*kind))
            && (group.is_none() || groups.get(&session_id) == Some(group))
        {
            events.push_with(line, "cursor", &cursor.to_string());
        }
    }
    Ok((events, page.cursor, page.is_empty()))
}
