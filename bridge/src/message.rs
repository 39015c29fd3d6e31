//! The little that the bridge reads and writes of JSON-RPC. Everything else passes as bytes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const INITIALIZED: &str = "notifications/initialized";
pub(crate) const CANCELLED: &str = "notifications/cancelled";

pub(crate) const HOST_UNAVAILABLE: i32 = -32000;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const PARSE_ERROR: i32 = -32700;

#[derive(Deserialize)]
pub(crate) struct Message<'a> {
    #[serde(skip)]
    pub(crate) text: &'a str,
    #[serde(borrow)]
    pub(crate) id: Option<&'a RawValue>,
    pub(crate) method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    pub(crate) error: Option<IgnoredAny>,
}

impl<'a> Message<'a> {
    pub(crate) fn parse(line: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(line).ok()?.trim_start_matches('\u{feff}').trim_ascii();
        // Serde would fill the fields from an array too.
        let message = serde_json::from_str(text).ok().filter(|_| text.starts_with('{'))?;
        Some(Self { text, ..message })
    }

    /// The id of the request that this message cancels, if it is a cancellation.
    pub(crate) fn cancelled_id(&self) -> Option<&'a RawValue> {
        #[derive(Deserialize)]
        struct Params<'a> {
            #[serde(borrow, rename = "requestId")]
            id: &'a RawValue,
        }
        let params = self.params.filter(|_| self.method.as_deref() == Some(CANCELLED))?;
        serde_json::from_str::<Params>(params.get()).ok().map(|params| params.id)
    }

    /// The text with one of its own ids swapped for another.
    pub(crate) fn replacing(&self, old: &RawValue, new: &Value) -> String {
        let start = old.get().as_ptr().addr() - self.text.as_ptr().addr();
        format!("{}{new}{}", &self.text[..start], &self.text[start + old.get().len()..])
    }
}

/// An id as a value, so that two spellings of one string are equal.
pub(crate) fn id_value(id: &RawValue) -> Value {
    serde_json::from_str(id.get()).unwrap_or_default()
}

/// What the two ends of a message show of it: the members before and after its bulk.
pub(crate) struct Outline {
    pub(crate) id: Value,
    pub(crate) has_method: bool,
}

impl Outline {
    pub(crate) fn of(head: &[u8], tail: &[u8]) -> Self {
        // Only a cut at a comma of the outermost object leaves something that parses.
        let starts = memchr::memchr_iter(b',', head).map(|comma| [&head[..comma], b"}"].concat());
        let ends = memchr::memchr_iter(b',', tail).map(|comma| [b"{", &tail[comma + 1..]].concat());
        let mut outline = Self { id: Value::Null, has_method: false };
        for part in starts.chain(ends) {
            if let Some(message) = Message::parse(&part) {
                outline.id = message.id.map_or(outline.id, id_value);
                outline.has_method |= message.method.is_some();
            }
        }
        outline
    }
}

pub(crate) fn error(id: &Value, code: i32, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string()
}
