//! Reading long lists in parts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    id::SessionId,
};

/// Part of a list, in the order of admission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "{T}Page"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page<T> {
    /// The entries.
    pub items: Vec<T>,
    /// Gives the next page. Absent on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn into_parts(self) -> (Vec<T>, Option<PageRequest>) {
        (self.items, self.next_cursor.map(PageRequest::after))
    }
}

/// Which part of a list to read. The default is the first 100 entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PageRequest {
    /// The `next_cursor` of the page before. It holds across restarts.
    pub cursor: Option<String>,
    /// From 1 to 1,000.
    pub limit: Option<u32>,
}

impl PageRequest {
    /// The page at that cursor.
    pub fn after(cursor: impl Into<String>) -> Self {
        Self { cursor: Some(cursor.into()), limit: None }
    }

    /// The same with that limit.
    pub fn with_limit(self, limit: u32) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(crate) fn checked_limit(&self) -> Result<u32> {
        let limit = Some(self.limit.unwrap_or(100)).filter(|limit| (1..=1000).contains(limit));
        limit.ok_or_else(|| Error::invalid_input("a page has 1 to 1,000 entries"))
    }
}

/// Which of a session's events to read. The default is all that are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EventQuery {
    /// Only those after this `seq`.
    pub after: u64,
    /// Also those to come, until the session is closed.
    pub follow: bool,
    /// With the frames that they were made from.
    pub native: bool,
}

/// Which of all sessions' events to read. An event must pass every field that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct EventFilter {
    /// Only those of these sessions.
    pub session_ids: BTreeSet<SessionId>,
    /// Only those of this group's sessions. A session that was forgotten is in no group.
    pub group: Option<String>,
    /// Only those of these kinds, as JSON names them. `seq` then skips, and says nothing of gaps.
    pub kinds: BTreeSet<String>,
}

impl EventFilter {
    /// The same with one more session.
    pub fn with_session(mut self, id: SessionId) -> Self {
        self.session_ids.insert(id);
        self
    }

    /// The same with one more kind.
    pub fn with_kind(mut self, kind: impl Into<String>) -> Self {
        self.kinds.insert(kind.into());
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
