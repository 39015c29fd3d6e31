//! Tokens and rate limits.

use serde_json::Value;

use crate::{
    drivers::json::Lenient,
    event::{Usage, UsageWindow},
};

/// A `tokenUsage`. Codex repeats the last response's figures, so they count only if `spent`.
pub(super) fn tokens(usage: &Value, spent: bool) -> Usage {
    let last = &usage["last"];
    let count = |name: &str| last[name].as_u64().filter(|_| spent);
    Usage {
        input_tokens: count("inputTokens"),
        cached_input_tokens: count("cachedInputTokens"),
        output_tokens: count("outputTokens"),
        reasoning_tokens: count("reasoningOutputTokens"),
        context_used: last["totalTokens"].as_u64(),
        context_size: usage["modelContextWindow"].as_u64(),
        ..Usage::default()
    }
}

/// A `rateLimits`, unless it is all null, as it is for a provider that reports none.
pub(super) fn limits(limits: &Value) -> Option<Usage> {
    // Some models have a limit of their own beside the account's.
    let prefix = limits["limitId"].text().filter(|id| *id != "codex").map(|id| format!("{id}:")).unwrap_or_default();
    let window = |rank: &str| {
        let window = &limits[rank];
        let length = window["windowDurationMins"].as_u64().map_or(rank.to_owned(), |minutes| format!("{minutes}m"));
        Some(UsageWindow {
            name: format!("{prefix}{length}"),
            used_percent: window["usedPercent"].as_f64()?.clamp(0.0, 100.0),
            resets_at: window["resetsAt"].as_u64().map(|seconds| seconds.saturating_mul(1000)),
        })
    };
    let rate_limits: Vec<_> = ["primary", "secondary"].into_iter().filter_map(window).collect();
    (!rate_limits.is_empty()).then(|| Usage { rate_limits, ..Usage::default() })
}
