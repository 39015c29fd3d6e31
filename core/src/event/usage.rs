//! What a turn cost, and how much of the account is left.

use serde::{Deserialize, Serialize};
pub use supermux_accounts::UsageWindow;

/// Whichever figures the agent gave. Token counts are increments, never running totals, so the
/// sum over a turn's events is that turn's usage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Tokens sent to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Tokens that the model read from its cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_tokens: Option<u64>,
    /// Tokens that the model wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The part of the output that was reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    /// How full the context is now, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_used: Option<u64>,
    /// The context's size, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_size: Option<u64>,
    /// What the conversation has cost so far, in US dollars, by the agent's estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cost_usd: Option<f64>,
    /// The account's usage windows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rate_limits: Vec<UsageWindow>,
}

/// Why a session leaves its account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SwitchReason {
    /// The host chose another.
    Manual,
    /// It reached a usage or rate limit.
    Limit,
    /// It was refused, or its secret cannot be had.
    Unavailable,
}
