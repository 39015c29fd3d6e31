//! Renders permission requests and questions. The text is never truncated: users must see all that they allow.

use std::fmt::Display;

use serde_json::Value;
use supermux_core::event::{Request, RequestKind, ToolCategory};

use super::{
    output::Output,
    style,
    table::name,
    writer::{Channel, TextWriter},
};
use crate::failure::Result;

/// A request, with the commands that answer it.
pub(crate) fn pending(output: &mut Output, channel: Channel, request: &Request) -> Result<()> {
    if output.is_json() {
        return output.json("request", request);
    }
    let place = output.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    channel.line(output, style::STRONG, &format!("request {} of session {}{place}", request.id, request.session_id))?;
    let answers = if request.kind == RequestKind::Question {
        for question in &request.questions {
            channel.line(output, style::NOTICE, &format!("? {}: {}", question.id, question.question))?;
            for option in &question.options {
                choice(output, channel, &option.id, &option.label, option.description.as_deref())?;
            }
        }
        "--answer QUESTION=TEXT | --decline"
    } else {
        permission(output, channel, request)?;
        for action in &request.actions {
            choice(output, channel, &action.id, &action.label, action.description.as_deref())?;
        }
        if request.grants.is_some() {
            "--allow | --deny | --action ID --grant ID"
        } else {
            "--allow | --deny | --action ID"
        }
    };
    let advice = format!("answer with: {} respond {} {answers}", output.program(), request.id);
    channel.line(output, style::PLAIN, &advice)
}

/// What a permission request asks for.
pub(crate) fn permission(output: &mut impl TextWriter, channel: Channel, request: &Request) -> Result<()> {
    question(output, channel, &request.message)?;
    let diffs = request.tool_call.as_ref().map_or(&[][..], |call| &call.diffs);
    for diff in diffs {
        channel.line(output, style::STRONG, &format!("    {} {}", name(&diff.change_kind), indented(&diff.path)))?;
        diff.diff.lines().try_for_each(|line| channel.line(output, style::of_diff(line), &format!("    | {line}")))?;
    }
    // An edit's input only repeats its diffs, so it is left out.
    let call = request.tool_call.as_ref().filter(|call| diffs.is_empty() || call.category == ToolCategory::Execute);
    let input = call.and_then(|call| call.input.as_ref()?.as_object());
    for (key, value) in input.into_iter().flatten() {
        let value = match value {
            Value::Null => continue,
            Value::String(text) if request.message.ends_with(text.as_str()) => continue,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        channel.line(output, style::PLAIN, &format!("    {}", indented(&format!("{key}: {value}"))))?;
    }
    for grant in request.grants.iter().flatten() {
        channel.line(output, style::PLAIN, &format!("    grant {}: {}", grant.id, indented(&grant.label)))?;
    }
    Ok(())
}

pub(crate) fn question(output: &mut impl TextWriter, channel: Channel, text: &str) -> Result<()> {
    channel.line(output, style::NOTICE, &format!("? {}", indented(text)))
}

pub(crate) fn choice(
    output: &mut impl TextWriter,
    channel: Channel,
    key: impl Display,
    label: &str,
    description: Option<&str>,
) -> Result<()> {
    let description = description.map(|text| format!(" ({text})")).unwrap_or_default();
    channel.line(output, style::PLAIN, &indented(&format!("  {key}) {label}{description}")))
}

/// Indents continuation lines, so that an agent's text cannot imitate supermux's own output.
fn indented(text: &str) -> String {
    text.trim_end().replace('\n', "\n    | ")
}
