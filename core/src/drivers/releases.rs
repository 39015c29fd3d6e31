//! The releases that the drivers are tested against. A test holds this equal to what the real-agent
//! tests install, and to the docs.

/// The npm package and its version. `None` if the driver never met its real CLI.
pub(crate) fn tested_release(agent: &str) -> Option<(&'static str, &'static str)> {
    Some(match agent {
        "claude" => ("@anthropic-ai/claude-code", "2.1.358"),
        "codex" => ("@openai/codex", "0.177.3"),
        "copilot" => ("@github/copilot", "1.0.102"),
        "gemini" => ("@google/gemini-cli", "0.72.0"),
        "grok" => ("@xai-official/grok", "1.0.41"),
        "opencode" => ("opencode-ai", "1.19.5"),
        _ => return None,
    })
}
