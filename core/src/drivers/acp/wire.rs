//! Reading frames leniently.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// The `result` of a reply, or its `error`.
pub(super) type Outcome<'a> = Result<&'a Value, &'a Value>;

/// A piece of a message.
pub(super) struct Chunk<'a> {
    pub(super) session: Option<&'a str>,
    pub(super) voice: Voice,
    pub(super) message_id: Option<&'a str>,
    pub(super) text: Cow<'a, str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum Voice {
    #[serde(rename = "agent_message_chunk")]
    Message,
    #[serde(rename = "agent_thought_chunk")]
    Thought,
    #[serde(rename = "user_message_chunk")]
    User,
}

impl<'a> Chunk<'a> {
    /// The hot path: reads a well-formed chunk without building a tree.
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Frame<'a> {
            method: &'a str,
            #[serde(borrow)]
            params: Params<'a>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            session_id: &'a str,
            #[serde(borrow)]
            update: Update<'a>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Update<'a> {
            session_update: Voice,
            message_id: Option<&'a str>,
            #[serde(borrow)]
            content: Content<'a>,
        }
        #[derive(Deserialize)]
        struct Content<'a> {
            #[serde(borrow)]
            text: Cow<'a, str>,
        }

        let Frame { method, params: Params { session_id, update } } = serde_json::from_str(line).ok()?;
        (method == "session/update").then_some(Self {
            session: Some(session_id),
            voice: update.session_update,
            message_id: update.message_id,
            text: update.content.text,
        })
    }

    /// Reads a chunk that has an odd field.
    pub(super) fn salvage(frame: &'a Value) -> Option<Self> {
        let update = &frame["params"]["update"];
        (frame["method"] == "session/update").then_some(Self {
            session: frame["params"]["sessionId"].as_str(),
            voice: Voice::deserialize(&update["sessionUpdate"]).ok()?,
            message_id: update["messageId"].as_str(),
            text: update["content"]["text"].as_str()?.into(),
        })
    }
}

/// Parses a frame. A field that no [`Value`] can hold, such as a tool input nested hundreds deep,
/// becomes null instead of costing the whole frame.
pub(super) fn parse(line: &str) -> Value {
    fn within(json: &str, levels: u8) -> Value {
        serde_json::from_str(json).unwrap_or_else(|_| match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
            Ok(fields) if levels > 0 => {
                fields.into_iter().map(|(key, raw)| (key, within(raw.get(), levels - 1))).collect()
            }
            _ => Value::Null,
        })
    }
    within(line, 3)
}

/// A string that is not empty.
pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A string that is short enough to be remembered.
pub(super) fn name(value: &Value) -> Option<&str> {
    value.as_str().filter(|name| (1..=1024).contains(&name.len()))
}

/// An array's items. Anything else has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first `limit` bytes, or a few less.
pub(super) fn clip(text: &str, limit: usize) -> &str {
    text.get(..text.floor_char_boundary(limit)).unwrap_or_default()
}

/// Lets the state recognise a text without holding it.
pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
