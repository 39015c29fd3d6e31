//! Antigravity's errors as ours. Only their wording tells them apart.

use serde_json::Value;

use crate::{
    drivers::json::{self, Lenient},
    error::{Error, ErrorCode},
};

const SIGN_IN: &str = "run `agy` once and sign in";

pub(super) fn of_result(result: &Value) -> Error {
    match (result["error"].text(), result["status"].name()) {
        (Some(message), _) => classify(message),
        (None, status) => {
            let message = format!("Antigravity ended with the status {} and no reason", status.unwrap_or("unknown"));
            Error::new(ErrorCode::AgentError, message)
        }
    }
}

/// What stderr says of an exit without a `result`. A sign-in URL must not be quoted from it.
pub(super) fn of_exit(stderr: &str) -> Option<Error> {
    if ["Authentication required", "accounts.google.com/o/oauth2"].iter().any(|words| stderr.contains(words)) {
        return Some(Error::new(ErrorCode::AuthRequired, format!("Antigravity is not signed in: {SIGN_IN}")));
    }
    let report = json::parse(stderr.trim_end().lines().last()?.strip_prefix("AGY_ERROR: ")?);
    let mut message = report["short_error"].string()?;
    if let Some(status) = report["status"].name() {
        message += &format!(" ({status})");
    }
    if let Some(code) = report["error_code"].as_u64() {
        message += &format!(" (code {code})");
    }
    Some(classify(&message))
}

fn classify(message: &str) -> Error {
    let message = json::clip(message, 2000);
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let has_status = |status: &str| {
        words.windows(2).any(|pair| matches!(pair[0], "http" | "status" | "code" | "error") && pair[1] == status)
    };
    // The eligibility check also fails when it cannot reach its server, which is not the account's fault.
    let is_offline = says(&["dial tcp", "no such host", "connection re", "timeout", "deadline exceeded"]);

    if says(&["quota reached", "resource_exhausted"]) || has_status("429") {
        Error::new(ErrorCode::RateLimited, message)
    } else if says(&["authentication failed", "not signed in", "unauthenticated"]) || has_status("401") {
        Error::new(ErrorCode::AuthRequired, format!("{message} ({SIGN_IN})"))
    } else if says(&["permission_denied"]) || has_status("403") || (says(&["eligibility check"]) && !is_offline) {
        Error::new(ErrorCode::AuthRequired, message)
    } else {
        Error::new(ErrorCode::AgentError, message)
    }
}
