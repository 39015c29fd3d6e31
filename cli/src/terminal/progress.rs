//! Derives from a session's events what its agent is doing, and words times and usage, for progress lines and the views.

use std::time::{Duration, UNIX_EPOCH};

use supermux_core::event::{Body, Event, ToolCall, UsageTotals};

use super::text::brief;

const SPINNER: [char; 8] = ['⠋', '⠙', '⠹', '⠼', '⠴', '⠦', '⠧', '⠏'];
pub(crate) const SPINNER_STEP: Duration = Duration::from_millis(125);

#[derive(Clone, Default)]
pub(crate) struct Progress {
    doing: &'static str,
    /// The running tool calls, by id, oldest first.
    calls: Vec<(String, String)>,
    context_percent: Option<u64>,
}

impl Progress {
    pub(crate) fn apply(&mut self, event: &Event) {
        match &event.body {
            Body::Usage(usage) if event.subagent_id.is_none() => {
                let used = usage.context_used.zip(usage.context_size);
                let percent = used.and_then(|(used, size)| used.saturating_mul(100).checked_div(size));
                self.context_percent = percent.or(self.context_percent);
            }
            Body::ToolCall(call) if call.status.is_terminal() => self.calls.retain(|(id, _)| *id != call.call_id),
            Body::ToolCall(call) => {
                self.doing = "working";
                match self.calls.iter_mut().find(|(id, _)| *id == call.call_id) {
                    Some((_, label)) if call.title.is_some() => *label = call_label(call),
                    Some(_) => {}
                    None => self.calls.push((call.call_id.clone(), call_label(call))),
                }
            }
            _ if event.subagent_id.is_some() => {}
            Body::TurnStart | Body::AssistantMessage { .. } | Body::Reasoning { .. } => self.doing = "working",
            Body::ReasoningDelta { .. } => self.doing = "thinking",
            Body::AssistantDelta { .. } => self.doing = "writing",
            Body::Compaction { status, .. } => self.doing = if status.is_terminal() { "working" } else { "compacting" },
            Body::TurnComplete { .. } => (self.doing, self.calls) = ("", Vec::new()),
            _ => {}
        }
    }

    /// Empty between turns.
    pub(crate) fn activity(&self) -> &str {
        self.calls.last().map_or(self.doing, |(_, label)| label)
    }

    /// Whichever figures the agent gave.
    pub(crate) fn usage(&self, totals: Option<UsageTotals>) -> String {
        let context = self.context_percent.map(|percent| format!("context {percent}%"));
        let totals = totals.unwrap_or_default();
        [tokens(&totals), context, cost(&totals)].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// Such as `12.3k tokens`.
pub(crate) fn tokens(totals: &UsageTotals) -> Option<String> {
    Some(match [totals.input_tokens, totals.output_tokens].into_iter().flatten().reduce(u64::saturating_add)? {
        count @ ..1000 => format!("{count} tokens"),
        count @ ..999_950 => format!("{:.1}k tokens", count as f64 / 1e3),
        count => format!("{:.1}M tokens", count as f64 / 1e6),
    })
}

pub(crate) fn cost(totals: &UsageTotals) -> Option<String> {
    totals.cost_usd.map(|cost| format!("${cost:.2}"))
}

pub(crate) fn since(unix_ms: u64) -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(Duration::from_millis(unix_ms))
}

/// How long ago that was, in its largest unit.
pub(crate) fn age(unix_ms: u64) -> String {
    match since(unix_ms).as_secs() / 60 {
        0 => "now".into(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// Such as `Bash: cargo test`.
pub(crate) fn call_label(call: &ToolCall) -> String {
    match call.title.as_ref().filter(|title| **title != call.name) {
        Some(title) => format!("{}: {}", brief(&call.name), brief(title)),
        None => brief(&call.name).into_owned(),
    }
}

/// The progress line for something that has taken this long.
pub(crate) fn line(what: &str, taken: Duration) -> String {
    let spinner = SPINNER[(taken.as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len()];
    let time = match taken.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    };
    format!("{spinner} {time} {what}")
}
