//! A conversation as Markdown.

use std::collections::HashMap;

use super::{Body, Event, TaskState, ToolCall, ToolStatus};

/// Turns a session's events into one Markdown document: the prompts, what the agent said, and a line for each tool call.
#[derive(Debug, Default)]
pub struct MarkdownExport {
    last: Option<Part>,
    /// The next call that ends has the user's answer for its output.
    has_asked: bool,
    /// Those of the calls that run, since a call's end need not repeat its title.
    titles: HashMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Prompt,
    Message,
    /// The next message goes on where the last has ended.
    Continued,
    Call,
}

impl MarkdownExport {
    /// What that event adds to the document, which is often nothing.
    pub fn push(&mut self, event: &Event) -> String {
        let (part, text) = match &event.body {
            _ if event.subagent_id.is_some() => return String::new(),
            Body::UserMessage { text, images: 0 } => (Part::Prompt, text.clone()),
            Body::UserMessage { text, images } => (Part::Prompt, format!("{text}\n\n*With images: {images}*")),
            Body::AssistantMessage { text } => (Part::Message, text.clone()),
            Body::AssistantContinued if self.last == Some(Part::Message) => (Part::Continued, String::new()),
            Body::ToolCall(call) => {
                self.titles.extend(call.title.clone().map(|title| (call.call_id.clone(), title)));
                if !call.status.is_terminal() {
                    return String::new();
                }
                let shows_output = std::mem::take(&mut self.has_asked) || call.status != ToolStatus::Completed;
                (Part::Call, list_item(call, self.titles.remove(&call.call_id), shows_output))
            }
            Body::UserQuestion { questions, .. } => {
                self.has_asked = true;
                let questions: Vec<_> = questions.iter().map(|it| it.question.as_str()).collect();
                (Part::Call, format!("- Asked: {}", code(&questions.join(" "))))
            }
            Body::MessageCompleted { status, error } if *status != TaskState::Completed => {
                let why = error.as_ref().map(|error| format!(": {}", code(&error.message))).unwrap_or_default();
                (Part::Message, format!("> Task {status}{why}"))
            }
            Body::Gap { .. } => (Part::Message, "> Some events are no longer stored.".to_owned()),
            _ => return String::new(),
        };
        let last = self.last.replace(part);
        let gap = if last.is_some() { "\n\n" } else { "" };
        match (last, part) {
            (_, Part::Prompt) => format!("{gap}## User\n\n{text}"),
            (None | Some(Part::Prompt), _) => format!("{gap}## {}\n\n{text}", event.agent),
            (_, Part::Continued) | (Some(Part::Continued), Part::Message) => text,
            (Some(Part::Call), Part::Call) => format!("\n{text}"),
            _ => format!("{gap}{text}"),
        }
    }
}

fn list_item(call: &ToolCall, title: Option<String>, shows_output: bool) -> String {
    let title = title.filter(|title| *title != call.name).map(|title| format!(": {title}"));
    let outcome = if call.status == ToolStatus::Completed { "" } else { " (did not succeed)" };
    let output = call.output.as_deref().map(str::trim).filter(|output| shows_output && !output.is_empty());
    let output = output.map(|output| format!(": {}", code(&format!("{output:.300}")))).unwrap_or_default();
    format!("- {}{outcome}{output}", code(&format!("{}{}", call.name, title.unwrap_or_default())))
}

/// On one line, and between more backticks than it has in a row.
fn code(text: &str) -> String {
    let ticks = "`".repeat(text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{}{space}{ticks}", text.replace(['\n', '\r'], " "))
}
