//! `wait --next`: one response of a task that may give several.

use futures_util::{FutureExt, TryStreamExt};
use serde_json::json;
use supermux_core::{Client, Task};

use crate::{
    args::Wait,
    context::Context,
    failure::{Exit, Result},
    follow::{Follower, needs_you, timed_out},
};

pub(super) async fn wait(context: &mut Context, client: &Client, task: &Task, args: &Wait) -> Result {
    let mut responses = task.responses(args.after.as_deref());
    let mut stuck = task
        .watch()
        .try_filter(|now| std::future::ready(!now.requests.is_empty() || now.pause.is_some()))
        .into_stream();
    // A response that is there already comes before any request or timeout.
    let given = task.snapshot().await?.response_id;
    let response = if given != args.after {
        responses.next().await?
    } else {
        let timeout = match args.watch.timeout {
            Some(timeout) => tokio::time::sleep(timeout).boxed(),
            None => std::future::pending().boxed(),
        };
        tokio::select! {
            response = responses.next() => response?,
            Ok(Some(now)) = stuck.try_next() => return needs_you(&mut context.output, &now),
            () = timeout => return Err(timed_out(task)),
        }
    };
    let output = &mut context.output;
    let Some(response) = response else {
        return Follower::new(&args.watch, false).follow(output, &client.requests(), task, &[]).await;
    };
    let mut line = json!(response);
    (line["sessionId"], line["taskId"]) = (json!(task.session().id()), json!(task.id()));
    if !output.is_json() {
        output.text(&response.text)?;
        output.end_line()?;
    }
    output.done("response", &line, &format!("response {} ({})", response.response_id, response.state))?;
    Ok(Exit::Done)
}
