//! Reading an agent's JSON, whatever it holds.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

/// The longest id or name that a driver keeps in its state.
pub(super) const MAX_NAME_BYTES: usize = 1024;

/// Parses a frame. A field that no [`Value`] can hold (nested too deeply, or a number out of range)
/// becomes null instead of costing the whole frame.
pub(super) fn parse(line: &str) -> Value {
    salvage(line, 3)
}

/// [`parse`], where no field more than `depth` objects down is kept in part.
pub(super) fn salvage(json: &str, depth: u8) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
        Ok(fields) if depth > 0 => fields.into_iter().map(|(key, raw)| (key, salvage(raw.get(), depth - 1))).collect(),
        _ => Value::Null,
    })
}

/// Reads a value as absent when it is of another type.
pub(super) trait Lenient {
    /// A string that is not empty.
    fn text(&self) -> Option<&str>;

    /// An array's elements.
    fn list(&self) -> &[Value];

    /// A copy of [`Self::text`].
    fn string(&self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    /// A string that is short enough to be kept in the state.
    fn name(&self) -> Option<&str> {
        self.text().filter(|text| text.len() <= MAX_NAME_BYTES)
    }
}

impl Lenient for Value {
    fn text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

/// The first `limit` bytes, or a few less.
pub(super) fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}
