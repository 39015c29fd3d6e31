//! The arguments of the commands that give, watch and answer work.

use std::{path::PathBuf, time::Duration};

use clap::{
    ArgGroup, Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::de::DeserializeOwned;
use supermux_core::Delivery;

use super::SessionOptions;

#[derive(Args)]
pub(crate) struct Run {
    /// The agent; `supermux agents` lists them
    pub(crate) agent: String,
    #[command(flatten)]
    pub(crate) task: TaskOptions,
    /// Shut the session down when the task ends, however it ends
    #[arg(long)]
    pub(crate) close: bool,
    #[command(flatten)]
    pub(crate) session: SessionOptions,
}

#[derive(Args)]
pub(crate) struct SendPrompt {
    /// The session's id
    pub(crate) session: String,
    #[command(flatten)]
    pub(crate) task: TaskOptions,
    /// How it meets a running task: wait for it, join it, stop it, or be refused
    #[arg(long, default_value = "queue", value_parser = one_of::<Delivery>(&["queue", "steer", "interrupt", "reject"]))]
    pub(crate) delivery: Delivery,
}

#[derive(Args)]
pub(crate) struct TaskOptions {
    #[command(flatten)]
    pub(crate) prompt: PromptSource,
    /// Return as soon as the task is stored
    #[arg(long)]
    pub(crate) detach: bool,
    /// Makes it safe to repeat: the same key and input give the first task again
    #[arg(long)]
    pub(crate) key: Option<String>,
    /// Have the task cancelled after this long, whether or not anyone waits
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) deadline: Option<Duration>,
    #[command(flatten)]
    pub(crate) watch: WatchOptions,
}

#[derive(Args)]
pub(crate) struct PromptSource {
    /// The prompt, or - to read it from stdin
    #[arg(value_name = "PROMPT", group = "source", required_unless_present_any = ["prompt", "prompt_file", "image"])]
    pub(crate) text: Option<String>,
    /// The prompt, even if it begins with a dash
    #[arg(long, value_name = "TEXT", group = "source", allow_hyphen_values = true)]
    pub(crate) prompt: Option<String>,
    /// Read the prompt from a UTF-8 file
    #[arg(long, value_name = "FILE", group = "source")]
    pub(crate) prompt_file: Option<PathBuf>,
    /// Attach a PNG, JPEG, GIF or WebP image; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) image: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct WatchOptions {
    /// Stop waiting after this long and exit 3; the task goes on
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
    /// Print all text as it comes, as on a terminal; with --json, the task's events
    #[arg(long)]
    pub(crate) stream: bool,
}

#[derive(Args)]
pub(crate) struct Wait {
    /// A task, or a session for its newest task
    #[arg(value_name = "TASK", required = true)]
    pub(crate) tasks: Vec<String>,
    /// Give one task's next response; a task that delegates gives one after each of its turns
    #[arg(long)]
    pub(crate) next: bool,
    /// The last response that you have
    #[arg(long, value_name = "RESPONSE", requires = "next")]
    pub(crate) after: Option<String>,
    #[command(flatten)]
    pub(crate) watch: WatchOptions,
}

#[derive(Args)]
pub(crate) struct Events {
    /// The session's id
    pub(crate) session: String,
    /// Only the events after this one
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    pub(crate) after: u64,
    /// Go on printing until the session is closed
    #[arg(long, short)]
    pub(crate) follow: bool,
    /// Print JSON lines, each with the agent's own frame
    #[arg(long)]
    pub(crate) native: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("reply").required(true))]
pub(crate) struct Respond {
    /// The request's id
    pub(crate) request: String,
    /// Allow it, this once
    #[arg(long, group = "reply")]
    pub(crate) allow: bool,
    /// Deny it, this once
    #[arg(long, group = "reply")]
    pub(crate) deny: bool,
    /// Take one of the request's actions
    #[arg(long, group = "reply", value_name = "ID")]
    pub(crate) action: Option<String>,
    /// Give one of the request's grants with that action; may be repeated
    #[arg(long, value_name = "ID", conflicts_with_all = ["allow", "deny", "answer", "decline"])]
    pub(crate) grant: Vec<String>,
    /// Answer a question, named by its id, with an option or free text; may be repeated
    #[arg(long, group = "reply", value_name = "QUESTION=TEXT")]
    pub(crate) answer: Vec<String>,
    /// Leave the questions unanswered
    #[arg(long, group = "reply")]
    pub(crate) decline: bool,
}

/// Reads one of the core's enums by its names in JSON.
pub(super) fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 90 or 0.5")
}
