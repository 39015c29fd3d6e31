//! The words that differ between agents, and what no capability tells.

use crate::TestAgent;

pub(super) struct Habits {
    /// A model other than the default.
    pub(super) model: &'static str,
    /// Values of `--permissions` under which an edit raises no request and is made.
    pub(super) lax: &'static [&'static str],
    /// Values under which an edit is not made unless the host allows it.
    pub(super) strict: &'static [&'static str],
    /// A script that reads the file `PATH`, where the agent has a tool for that.
    pub(super) read: Option<&'static str>,
    /// Whether it asks before it reads outside the working directory.
    pub(super) asks_to_read: bool,
    /// Whether its edits come with a diff.
    pub(super) diffs: bool,
    /// What only the frame that ends a turn holds.
    pub(super) turn_end: &'static str,
}

const ACP: Habits = Habits {
    model: "other",
    lax: &["auto-approve"],
    strict: &["ask", "read-only"],
    read: None,
    asks_to_read: false,
    diffs: true,
    turn_end: "stopReason",
};

const CLAUDE: Habits = Habits {
    model: "claude-haiku-5-6",
    lax: &["acceptEdits"],
    strict: &["default", "dontAsk"],
    turn_end: r#""type":"result""#,
    ..ACP
};

const CODEX: Habits =
    Habits { lax: &["workspace-write"], strict: &["read-only", "read-only,never"], turn_end: "turn/completed", ..ACP };

impl Habits {
    pub(super) fn of(agent: TestAgent) -> Self {
        match agent {
            TestAgent::FakeClaude => CLAUDE,
            TestAgent::Claude => {
                Self { read: Some(r#"[[call Read {"file_path":"PATH"}]]"#), asks_to_read: true, ..CLAUDE }
            }
            TestAgent::FakeCodex => CODEX,
            TestAgent::Codex => Self { read: Some("[[shell cat PATH]]"), ..CODEX },
            TestAgent::FakeAcp => ACP,
            TestAgent::OpenCodeAsAcp => Self { model: "lab/other", ..ACP },
            TestAgent::OpenCode => Self {
                model: "lab/other",
                strict: &["ask", "read-only", "auto-approve,plan"],
                read: Some(r#"[[call read {"filePath":"PATH"}]]"#),
                asks_to_read: true,
                ..ACP
            },
            TestAgent::OpenCode2 => {
                Self { read: Some(r#"[[call read {"path":"PATH"}]]"#), ..Self::of(TestAgent::OpenCode) }
            }
            TestAgent::Grok => Self { read: Some(r#"[[call read_file {"target_file":"PATH"}]]"#), ..ACP },
            TestAgent::Copilot => Self {
                lax: &["auto-approve", "autopilot"],
                read: Some(r#"[[call view {"path":"PATH"}]]"#),
                asks_to_read: true,
                ..ACP
            },
            TestAgent::Gemini => Self {
                model: "gemini-2.5-pro",
                lax: &["auto-approve", "autoEdit"],
                read: Some(r#"[[call read_file {"file_path":"PATH"}]]"#),
                ..ACP
            },
            TestAgent::FakeCursor => Self {
                model: "composer-2.5[fast=true]",
                lax: &["agent", "auto-approve"],
                strict: &["ask", "read-only", "mode=ask"],
                read: Some(r#"[[call Read {"path":"PATH"}]]"#),
                ..ACP
            },
            TestAgent::FakeFx => Self { model: "lab/other", lax: &["auto-approve", "code"], diffs: false, ..ACP },
            TestAgent::FakeAntigravity => Self {
                model: "gemini-3.7-flash-low",
                lax: &["acceptEdits", "bypass"],
                strict: &["default", "plan"],
                diffs: false,
                turn_end: r#""event":"result""#,
                ..ACP
            },
        }
    }
}
