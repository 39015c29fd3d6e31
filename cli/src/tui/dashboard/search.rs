//! The sessions that a typed text has found.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use supermux_core::{Api, Error};

use super::board::{self, Entry, Key};

const MAX_SESSIONS: usize = 100;

pub(super) struct Found {
    pub(super) text: String,
    /// Each with the words around its newest match.
    pub(super) sessions: BTreeMap<Key, (Entry, String)>,
}

impl Found {
    /// Takes one machine's answer. The first answer for a new text replaces all those for the last.
    pub(super) fn add(self, to: &mut Option<Self>) {
        match to.as_mut().filter(|all| all.text == self.text) {
            Some(all) => all.sessions.extend(self.sessions),
            None => *to = Some(self),
        }
    }
}

pub(super) async fn search(machine: usize, api: Api, group: Option<String>, text: String) -> Result<Found, Error> {
    let matches: Vec<_> = api.sessions().search(&text, group.as_deref()).try_collect().await?;
    let mut excerpts = BTreeMap::new();
    for found in matches.into_iter().rev() {
        if excerpts.len() < MAX_SESSIONS {
            excerpts.entry(found.session_id).or_insert(found.text);
        }
    }
    let snapshots = board::snapshots(&api, &BTreeSet::from_iter(excerpts.keys().cloned())).await?;
    let with_excerpt = snapshots.into_iter().filter_map(|session| {
        let (id, excerpt) = excerpts.remove_entry(&session.session_id)?;
        Some(((machine, id), (Entry { machine, session, queued: Vec::new(), subagents: Vec::new() }, excerpt)))
    });
    Ok(Found { sessions: with_excerpt.collect(), text })
}
