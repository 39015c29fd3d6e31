//! Renders events as a conversation: the agent's text as it streams, with a line for each tool call, diff or
//! warning.
//!
//! [`View`] selects which events are shown, and on which stream.

use std::collections::HashMap;

use anstyle::Style;
use supermux_core::event::{
    Body, Decision, Event, FileDiff, SubagentPhase, TaskState, ToolCall, ToolCategory, ToolStatus,
};

use super::{
    output::Output,
    progress::call_label,
    sessions, style,
    table::name,
    tasks,
    text::brief,
    writer::{Channel, Form, TextWriter},
};
use crate::failure::Result;

pub(crate) const RETRACTED: &str = "the agent gave up the text above, which is no part of its answer";

const OUTPUT_LINES: usize = 5;
const DIFF_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    /// Each event as a line of JSON.
    Json,
    /// Activity on stderr, and no text.
    Activity,
    /// Text on stdout, and activity on stderr.
    Live,
    /// All on stdout, with the prompts, requests and ends that a waiting command shows by itself.
    Log,
}

pub(crate) struct Transcript {
    view: View,
    /// What has been shown of the open message.
    shown: String,
    /// A message has ended. Its line ends with the next event, unless that continues it.
    owes_line_end: bool,
    /// The tool calls that have been announced and have not ended.
    open_calls: HashMap<String, String>,
    /// The call that the last line was about.
    last_call: Option<String>,
}

impl Transcript {
    pub(crate) fn new(view: View) -> Self {
        Self { view, shown: String::new(), owes_line_end: false, open_calls: HashMap::new(), last_call: None }
    }

    pub(crate) fn event(&mut self, output: &mut Output, event: &Event) -> Result<()> {
        match self.view {
            View::Json => output.json("event", event),
            _ => self.body(output, event.subagent_id.as_deref(), &event.body),
        }
    }

    pub(crate) fn body(&mut self, output: &mut impl TextWriter, speaker: Option<&str>, body: &Body) -> Result<()> {
        let shows_text = speaker.is_none() && self.view != View::Activity;
        if !matches!(body, Body::Usage(_))
            && std::mem::take(&mut self.owes_line_end)
            && *body != Body::AssistantContinued
        {
            output.end_line()?;
        }
        match body {
            Body::AssistantDelta { text, .. } if shows_text => {
                self.shown.push_str(text);
                output.text(text)
            }
            Body::AssistantMessage { text, .. } if shows_text => {
                self.owes_line_end = true;
                output.text(text.strip_prefix(&std::mem::take(&mut self.shown)).unwrap_or_default())
            }
            Body::AssistantRetracted if shows_text => {
                self.shown.clear();
                output.end_line()?;
                self.line(output, None, style::NOTICE, RETRACTED)
            }
            Body::TurnComplete { .. } if shows_text => {
                self.shown.clear();
                output.end_line()
            }
            Body::ToolCall(call) => self.tool_call(output, speaker, call),
            Body::FileDiff(diff) => self.diff(output, speaker, diff),
            Body::Reasoning { text, redacted: false, .. } => {
                self.cut_line(output, speaker, style::QUIET, "thinking: ", text)
            }
            Body::AssistantMessage { text, .. } if speaker.is_some() => {
                self.cut_line(output, speaker, style::QUIET, "", text)
            }
            Body::Plan { entries, .. } => entries.iter().try_for_each(|entry| {
                let mark = match entry.status {
                    ToolStatus::Completed => 'x',
                    ToolStatus::InProgress => '>',
                    _ => ' ',
                };
                self.cut_line(output, speaker, style::QUIET, &format!("[{mark}] "), &entry.content)
            }),
            _ => match activity(body).or_else(|| record(body).filter(|_| self.view == View::Log)) {
                Some((style, text)) => self.line(output, speaker, style, &text),
                None => Ok(()),
            },
        }
    }

    fn tool_call(&mut self, output: &mut impl TextWriter, speaker: Option<&str>, call: &ToolCall) -> Result<()> {
        // A call is often reported before its input is known.
        if call.title.is_none() && call.input.is_none() && !call.status.is_terminal() {
            return Ok(());
        }
        let announced = self.open_calls.remove(&call.call_id);
        let is_new = announced.is_none();
        let label = announced.unwrap_or_else(|| call_label(call));
        let has_failed = call.status.is_terminal() && call.status != ToolStatus::Completed;
        let shows_output = has_failed || (call.status.is_terminal() && call.category == ToolCategory::Execute);
        let printed = call.output.as_deref().filter(|_| shows_output).unwrap_or_default().trim_end();
        let is_out_of_sight = self.last_call.as_ref() != Some(&call.call_id);
        if is_new || (is_out_of_sight && (has_failed || !printed.is_empty())) {
            output.in_form(Form::Short, |output| self.line(output, speaker, style::ACTIVITY, &format!("* {label}")))?;
            let title = call.title.as_ref().filter(|title| **title != call.name);
            let whole =
                title.map_or_else(|| format!("* {label}"), |title| indented(&format!("* {}: ", call.name), title));
            output.in_form(Form::Full, |output| self.line(output, speaker, style::ACTIVITY, &whole))?;
            self.last_call = Some(call.call_id.clone());
        }
        if !call.status.is_terminal() {
            self.open_calls.insert(call.call_id.clone(), label);
        }
        output.in_form(Form::Short, |output| {
            let skipped = printed.lines().count().saturating_sub(OUTPUT_LINES);
            if skipped > 0 {
                self.line(output, speaker, style::QUIET, &format!("  ({skipped} earlier lines)"))?;
            }
            printed
                .lines()
                .skip(skipped)
                .try_for_each(|line| self.line(output, speaker, style::QUIET, &format!("  {}", brief(line))))
        })?;
        output.in_form(Form::Full, |output| {
            let all = call.output.as_deref().filter(|_| call.status.is_terminal()).unwrap_or_default().trim_end();
            let last_call = self.last_call.clone();
            all.lines().try_for_each(|line| self.line(output, speaker, style::QUIET, &format!("  {line}")))?;
            self.last_call = last_call;
            Ok(())
        })?;
        if has_failed {
            let code = call.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
            self.line(output, speaker, style::BAD, &format!("  {}{code}", name(&call.status)))?;
        }
        Ok(())
    }

    fn diff(&mut self, output: &mut impl TextWriter, speaker: Option<&str>, diff: &FileDiff) -> Result<()> {
        self.line(output, speaker, style::STRONG, &format!("  {} {}", name(&diff.change_kind), brief(&diff.path)))?;
        output.in_form(Form::Short, |output| {
            let mut lines = diff.diff.lines();
            for line in lines.by_ref().take(DIFF_LINES) {
                self.line(output, speaker, style::of_diff(line), &format!("  {}", brief(line)))?;
            }
            match lines.count() {
                0 => Ok(()),
                more => self.line(output, speaker, style::QUIET, &format!("  ({more} more lines)")),
            }
        })?;
        output.in_form(Form::Full, |output| {
            diff.diff
                .lines()
                .try_for_each(|line| self.line(output, speaker, style::of_diff(line), &format!("  {line}")))
        })
    }

    /// A text of which the short form is the beginning.
    fn cut_line(
        &mut self,
        output: &mut impl TextWriter,
        speaker: Option<&str>,
        style: Style,
        lead: &str,
        text: &str,
    ) -> Result<()> {
        output.in_form(Form::Short, |output| self.line(output, speaker, style, &format!("{lead}{}", brief(text))))?;
        output.in_form(Form::Full, |output| self.line(output, speaker, style, &indented(lead, text)))
    }

    fn line(&mut self, output: &mut impl TextWriter, speaker: Option<&str>, style: Style, text: &str) -> Result<()> {
        self.last_call = None;
        let channel = if self.view == View::Log { Channel::Stdout } else { Channel::Stderr };
        match speaker {
            Some(speaker) => channel.line(output, style, &format!("[{}] {text}", brief(speaker))),
            None => channel.line(output, style, text),
        }
    }
}

/// So that an agent's further lines cannot pass for ours.
fn indented(lead: &str, text: &str) -> String {
    format!("{lead}{}", text.trim_end().replace('\n', "\n  "))
}

/// The line for something that the agent does beside its answer.
fn activity(body: &Body) -> Option<(Style, String)> {
    Some(match body {
        Body::Subagent(update) if update.phase != SubagentPhase::Progress => {
            let job = update.facts.description.as_ref().map(|job| format!(": {}", brief(job))).unwrap_or_default();
            (style::ACTIVITY, format!("subagent {}{job}", name(&update.phase)))
        }
        Body::BackgroundTask(task) => {
            let job = brief(task.description.as_ref().unwrap_or(&task.id));
            (style::QUIET, format!("in the background, {}: {job}", name(&task.status)))
        }
        Body::PermissionAuto { decision, tool_call, .. } if *decision != Decision::Allow => {
            let what = tool_call.as_ref().map_or("a tool call", |call| call.title.as_ref().unwrap_or(&call.name));
            (style::NOTICE, format!("denied by the session's policy: {}", brief(what)))
        }
        Body::Compaction { status: ToolStatus::Completed, .. } => (style::QUIET, "the context was compacted".into()),
        Body::Warning { message, .. } => (style::NOTICE, format!("warning: {message}")),
        Body::ContextDegraded { dropped, .. } => (style::NOTICE, sessions::dropped_context(dropped)),
        Body::AccountSwitched { from, to, reason, .. } => {
            (style::NOTICE, format!("account {from} gives way to {to} ({})", name(reason)))
        }
        Body::AccountExhausted { account, .. } => {
            (style::NOTICE, format!("no account is left to take over from {account}"))
        }
        Body::MessageParked { reason, error, until, .. } => {
            (style::NOTICE, format!("{} ({})", tasks::parked(*reason, *until), brief(&error.message)))
        }
        Body::MessageContinued { continuation, .. } => (style::NOTICE, format!("continuation {continuation}")),
        Body::MessageStalled { .. } => (style::NOTICE, "the agent has been silent for a long time".into()),
        Body::Gap { from, .. } => (style::NOTICE, format!("(events from {from} on are no longer stored)")),
        _ => return None,
    })
}

/// The line for an event that only [`View::Log`] shows.
fn record(body: &Body) -> Option<(Style, String)> {
    Some(match body {
        Body::UserMessage { text, .. } => (style::STRONG, format!("> {}", text.trim_end().replace('\n', "\n> "))),
        Body::PermissionRequest { request_id, message, .. } => (style::NOTICE, format!("? {request_id}: {message}")),
        Body::UserQuestion { request_id, questions, .. } => {
            let questions: Vec<_> = questions.iter().map(|it| it.question.as_str()).collect();
            (style::NOTICE, format!("? {request_id}: {}", questions.join(" ")))
        }
        Body::RequestResolved { request_id, outcome, action_id, .. } => {
            (style::QUIET, format!("  {request_id} {} {}", name(outcome), name(action_id)).trim_end().to_owned())
        }
        Body::MessageCompleted { status, error, .. } if *status != TaskState::Completed => {
            (style::BAD, format!("task {status}: {}", name(&error.as_ref().map(|error| &error.message))))
        }
        Body::SessionFailed { error, .. } => (style::BAD, format!("session failed: {error}")),
        Body::ContextUpdated { applied, .. } => {
            (style::QUIET, applied.iter().map(sessions::context_change).collect::<Vec<_>>().join("\n"))
        }
        Body::WorktreeUpdated { action, .. } => (style::QUIET, format!("worktree {}", name(action))),
        Body::PolicyUpdate { approve, .. } => (style::QUIET, format!("the policy is now `{}`", name(approve))),
        Body::SessionResumed => (style::QUIET, "session resumed".into()),
        _ => return None,
    })
}
