//! What `run` and `send` share: a task's options, and what follows once the task is submitted.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use serde_json::Value;
use supermux_core::{Client, OnLimit, Receipt, SendOptions, Submission};

use super::{
    follow::{Follower, WatchOptions},
    prompt::{PromptSource, read_text},
    values::{dollars, one_of, time},
};
use crate::{
    client::Context,
    failure::{Exit, Failure, Result},
    terminal::{output::Output, table::name},
};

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
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) deadline: Option<Duration>,
    /// After a lost agent, a reboot or a passing fault of the service, go on with a continuation, up to N times
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100))]
    retry: Option<u32>,
    /// At a usage limit: fail, or wait for the reset and then go on
    #[arg(long, value_parser = one_of::<OnLimit>(&["fail", "wait"]))]
    on_limit: Option<OnLimit>,
    /// A JSON Schema that the answer must fit; stdout is then one JSON value
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Stop the task and its descendants once they have used more input and output tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// The same for their cost
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Keep the task queued, with no agent, while N tasks of its --group run
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_parallel: Option<u32>,
    #[command(flatten)]
    pub(crate) watch: WatchOptions,
}

impl TaskOptions {
    /// `None` with `--detach`. The time of `--timeout` runs from this call.
    pub(crate) fn follower(&self) -> Option<Follower> {
        (!self.detach).then(|| Follower::new(&self.watch, self.prompt.is_stdin()))
    }

    pub(crate) fn send_options(&self) -> Result<SendOptions> {
        let mut options = SendOptions::default();
        options.key.clone_from(&self.key);
        (options.retry, options.on_limit) = (self.retry, self.on_limit);
        options.deadline_ms = self.deadline.map(|deadline| deadline.as_millis().try_into().unwrap_or(u64::MAX));
        (options.max_tokens, options.max_cost_usd) = (self.max_tokens, self.max_cost);
        options.max_parallel = self.max_parallel;
        options.output_schema = self.output_schema.as_deref().map(read_schema).transpose()?;
        Ok(options)
    }
}

fn read_schema(path: &Path) -> Result<Value> {
    let name = format!("the output schema {}", path.display());
    match serde_json::from_str(&read_text(&name, File::open(path))?) {
        Ok(Value::Null) => Err(Failure::usage(format!("{name} is null"))),
        parsed => parsed.map_err(|error| Failure::usage(format!("{name} is not JSON: {error}"))),
    }
}

/// Prints the receipt, and follows the task unless the command detaches.
pub(crate) async fn report_and_follow(
    context: &mut Context,
    client: &Client,
    submission: Submission,
    follower: Option<Follower>,
) -> Result {
    print_receipt(&mut context.output, &submission.receipt)?;
    match follower {
        Some(follower) => follower.of_sender().follow(&mut context.output, &client.requests(), &submission.task).await,
        None => Ok(Exit::Done),
    }
}

fn print_receipt(output: &mut Output, receipt: &Receipt) -> Result {
    let Receipt { session_id, task_id, requested_delivery: requested, effective_delivery: effective, .. } = receipt;
    let mut remark = format!("session {session_id}, task {task_id}");
    if requested != effective {
        remark += &format!(" (delivered by {} instead of {})", name(effective), name(requested));
    }
    output.done("receipt", receipt, &remark)
}
