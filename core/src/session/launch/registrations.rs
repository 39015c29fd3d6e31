//! The agents that a `Host` has given single sessions. A session's children and forks run on its agents too.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
};

use crate::{driver::Agent, id::SessionId, session::records::SessionRecord, types::lock};

#[derive(Default)]
pub(crate) struct Registrations(Mutex<HashMap<SessionId, Registered>>);

#[derive(Default)]
struct Registered {
    agents: Vec<Agent>,
    /// The other sessions that were loaded with one of them.
    dependents: BTreeSet<SessionId>,
}

impl Registrations {
    pub(crate) fn insert(&self, id: &SessionId, agents: Vec<Agent>) {
        lock(&self.0).entry(id.clone()).or_default().agents = agents;
    }

    /// Gives the sessions that ran on its agents, and have none of their own.
    pub(crate) fn remove(&self, id: &SessionId) -> Vec<SessionId> {
        let mut all = lock(&self.0);
        let dependents = all.remove(id).unwrap_or_default().dependents;
        dependents.into_iter().filter(|dependent| !all.contains_key(dependent)).collect()
    }

    pub(crate) fn agents(&self, id: &SessionId) -> Vec<Agent> {
        lock(&self.0).get(id).map(|registered| registered.agents.clone()).unwrap_or_default()
    }

    /// The session whose registration that one runs on.
    pub(crate) fn of(&self, record: &SessionRecord) -> Option<SessionId> {
        let has_own = lock(&self.0).contains_key(&record.session_id);
        if has_own { Some(record.session_id.clone()) } else { record.registration.clone() }
    }

    pub(super) fn note_loaded(&self, record: &SessionRecord) {
        if let Some(owner) = &record.registration
            && let Some(registered) = lock(&self.0).get_mut(owner)
        {
            registered.dependents.insert(record.session_id.clone());
        }
    }
}
