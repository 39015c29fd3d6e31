//! A page's events as JSON. It is spliced from the stored lines, which are not parsed for that.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{json, value::RawValue};

use crate::{
    error::{Error, ErrorCode, Result},
    event::{Event, Native},
    model::now_ms,
    session::SessionRecord,
    store::Batch,
    types::to_json,
};

/// What a filter reads of a stored line.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head<'a> {
    #[serde(borrow)]
    pub(super) session_id: Cow<'a, str>,
    pub(super) task_id: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub(super) kind: Cow<'a, str>,
    pub(super) seq: u64,
}

impl<'a> Head<'a> {
    /// `None` for a damaged line.
    pub(super) fn of(line: &'a str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}

pub(super) fn is_json(line: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()
}

/// A host has a page's events as text, and a client parses them as it reads the page: once is enough.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Events {
    Spliced(Box<RawValue>),
    Parsed(Vec<Event>),
}

impl Events {
    pub(crate) fn parse(self) -> Result<Vec<Event>> {
        match self {
            Self::Spliced(json) => super::decode(json.get()),
            Self::Parsed(events) => Ok(events),
        }
    }
}

impl<'de> Deserialize<'de> for Events {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Parsed)
    }
}

/// A JSON array in the making.
#[derive(Default)]
pub(super) struct Splice(String);

impl Splice {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn push(&mut self, json: &str) {
        self.0.push(if self.0.is_empty() { '[' } else { ',' });
        self.0.push_str(json);
    }

    /// Adds a field to the object.
    pub(super) fn push_with(&mut self, object: &str, name: &str, json: &str) {
        self.push(object);
        self.0.pop();
        self.0.extend([",\"", name, "\":", json, "}"]);
    }

    /// Stands for the events after `seen` through `last`, if there are any.
    pub(super) fn gap(&mut self, session: &SessionRecord, seen: u64, last: u64) {
        if last > seen {
            let (id, agent) = (&session.session_id, &session.agent);
            self.push(&to_json(
                &json!({"sessionId": id, "agent": agent, "seq": last, "ts": now_ms(), "kind": "gap", "from": seen + 1}),
            ));
        }
    }

    /// With a `protocol`, each event gets its native frame.
    pub(super) fn add(&mut self, batch: &Batch, after: u64, protocol: Option<&str>) {
        self.0.reserve(batch.lines.len() + 2);
        for (line, frame) in batch.after(after) {
            match protocol {
                Some(protocol) => self.push_with(line, "native", &native(protocol, frame)),
                None => self.push(line),
            }
        }
    }

    pub(super) fn finish(mut self) -> Result<Events> {
        self.0.push_str(if self.0.is_empty() { "[]" } else { "]" });
        RawValue::from_string(self.0)
            .map(Events::Spliced)
            .map_err(|_| Error::new(ErrorCode::InvalidSessionRecord, "a stored event is damaged"))
    }
}

fn native(protocol: &str, frame: Option<&str>) -> String {
    let Some(frame) = frame else { return json!({"protocol": "core", "payload": null}).to_string() };
    #[derive(Default, Deserialize)]
    struct Frame {
        method: Option<String>,
    }
    let method = serde_json::from_str::<Frame>(frame).unwrap_or_default().method;
    // A line that only began like JSON, or is nested too deeply for a reader, is given as text.
    let payload = crate::drivers::whole_json(frame).unwrap_or_else(|| frame.into());
    to_json(&Native { protocol: protocol.to_owned(), method, payload })
}
