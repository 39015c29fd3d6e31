//! How values are shown, to people and as JSON lines.

pub(crate) mod accounts;
pub(crate) mod context;
pub(crate) mod lists;
pub(crate) mod progress;
pub(crate) mod requests;
pub(crate) mod status;
pub(crate) mod tasks;
pub(crate) mod text;
pub(crate) mod transcript;

use anstyle::Style;
use serde::Serialize;
use serde_json::Value;
use supermux_core::CoordinatorInfo;

use crate::{failure::Result, output::Output};

pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const PLAIN: Style = Style::new();
    pub(crate) const QUIET: Style = Style::new().dimmed();
    pub(crate) const STRONG: Style = Style::new().bold();
    pub(crate) const ACTIVITY: Style = AnsiColor::Cyan.on_default();
    pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
    pub(crate) const BAD: Style = AnsiColor::Red.on_default();
}

/// Where lines for people go: stdout when they are what the command was asked for.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    fn line(self, sink: &mut impl Sink, style: Style, text: &str) -> Result<()> {
        sink.put(self, style, text)
    }
}

/// Where a conversation is shown: the standard streams, or a part of the screen. It makes the text safe.
pub(crate) trait Sink {
    /// A piece of the agent's message.
    fn text(&mut self, text: &str) -> Result<()>;
    fn end_line(&mut self) -> Result<()>;
    /// A line of its own.
    fn put(&mut self, channel: Channel, style: Style, text: &str) -> Result<()>;
}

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
