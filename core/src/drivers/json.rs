//! Reading an agent's JSON, whatever it holds.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

/// A field that no `Value` can hold (nested too deeply, or a number out of range) becomes `null`
/// instead of costing us the frame.
pub(super) fn salvage(json: &str, depth: u8) -> Value {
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
