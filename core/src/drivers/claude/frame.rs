//! Reading one line from Claude Code, whatever it holds.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

pub(super) enum Frame<'a> {
    Text(Cow<'a, str>),
    Thinking(Cow<'a, str>),
    /// The rest of the model's stream, which `assistant` frames repeat in whole.
    OtherStreamEvent,
    Whole(Value),
    Unreadable,
}

pub(super) fn parse(line: &str) -> Frame<'_> {
    match serde_json::from_str::<Streamed<'_>>(line) {
        Ok(frame) if frame.r#type == "stream_event" => match (frame.parent_tool_use_id, frame.event.delta) {
            (None, Delta { text, .. }) if !text.is_empty() => Frame::Text(text),
            (None, Delta { thinking, .. }) if !thinking.is_empty() => Frame::Thinking(thinking),
            _ => Frame::OtherStreamEvent,
        },
        _ => match salvage(line, 2) {
            frame if frame["type"].is_string() => Frame::Whole(frame),
            _ => Frame::Unreadable,
        },
    }
}

#[derive(Deserialize)]
struct Streamed<'a> {
    r#type: &'a str,
    #[serde(borrow, default)]
    event: StreamEvent<'a>,
    #[serde(borrow)]
    parent_tool_use_id: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct StreamEvent<'a> {
    #[serde(borrow, default)]
    delta: Delta<'a>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow, default)]
    text: Cow<'a, str>,
    #[serde(borrow, default)]
    thinking: Cow<'a, str>,
}

/// A field that no `Value` can hold (nested too deeply, or a number out of range) becomes `null`
/// instead of costing us the frame.
fn salvage(json: &str, depth: u8) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
        Ok(fields) if depth > 0 => fields.into_iter().map(|(key, raw)| (key, salvage(raw.get(), depth - 1))).collect(),
        _ => Value::Null,
    })
}

/// Reads a field as absent when it is missing or of another type.
pub(super) trait Fields {
    /// A string that is not empty.
    fn text(&self, key: &str) -> Option<&str>;

    fn list(&self, key: &str) -> &[Value];

    fn owned(&self, key: &str) -> Option<String> {
        self.text(key).map(str::to_owned)
    }

    /// A string short enough to keep in the state.
    fn id(&self, key: &str) -> Option<&str> {
        self.text(key).filter(|id| id.len() <= 256)
    }
}

impl Fields for Value {
    fn text(&self, key: &str) -> Option<&str> {
        self[key].as_str().filter(|text| !text.is_empty())
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }
}
