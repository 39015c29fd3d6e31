//! How values are shown, to people and as JSON lines.

pub(crate) mod accounts;
pub(crate) mod context;
pub(crate) mod lists;
pub(crate) mod requests;
pub(crate) mod status;
pub(crate) mod tasks;
pub(crate) mod transcript;

use serde::Serialize;
use serde_json::Value;
use supermux_core::CoordinatorInfo;

use crate::{failure::Result, output::Output, style};

pub(crate) fn coordinator(output: &mut Output, info: &CoordinatorInfo) -> Result<()> {
    if output.is_json() {
        return output.json("coordinator", info);
    }
    let CoordinatorInfo { pid, instance_id, protocol, .. } = info;
    output.line(style::PLAIN, &format!("coordinator: pid {pid}, protocol {protocol}, instance {instance_id}"))
}

/// A value as JSON names it, without the punctuation.
pub(crate) fn name(value: &impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key}={}", name(value)));
            fields.collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}
