//! `supermux respond`: turns its flags into the answer to one pending request.

use std::collections::BTreeMap;

use clap::ArgGroup;
use serde_json::json;
use supermux_core::event::{Answer, Decision, Request, RequestKind};

use super::shared::help;
use crate::{
    client::{Context, ids},
    failure::{Failure, Result},
};

/// Answer a permission request or a question
#[derive(clap::Args)]
#[command(after_help = help::examples(&[
    "supermux respond r3f9a --allow",
    "supermux respond fix --deny --message 'Use the staging database'",
    "supermux respond r3f9a --answer q1=PostgreSQL",
]))]
#[command(group = ArgGroup::new("reply").required(true))]
pub(super) struct Args {
    /// The request's id, or a session that has one pending request
    request: String,
    /// Allow it, this once
    #[arg(long, group = "reply")]
    allow: bool,
    /// Deny it, this once
    #[arg(long, group = "reply")]
    deny: bool,
    /// With --deny, tell the agent why
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["allow", "answer", "decline"])]
    message: Option<String>,
    /// Take one of the request's actions
    #[arg(long, group = "reply", value_name = "ID")]
    action: Option<String>,
    /// Give one of the request's grants with that action; may be repeated
    #[arg(long, value_name = "ID", conflicts_with_all = ["allow", "deny", "answer", "decline"])]
    grant: Vec<String>,
    /// Answer a question, named by its id, with an option or free text; may be repeated
    #[arg(long, group = "reply", value_name = "QUESTION=TEXT")]
    answer: Vec<String>,
    /// Leave the questions unanswered
    #[arg(long, group = "reply")]
    decline: bool,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let client = context.connect().await?;
    let request = ids::request(&client, &context.global, &args.request).await?;
    client.requests().respond(&request.id, answer(&request, args)?).await?;
    let line = json!({"requestId": request.id, "sessionId": request.session_id, "taskId": request.task_id});
    let remark = format!("answered; `supermux wait {}` gives the result", request.session_id);
    context.output.done("answered", &line, &remark)
}

fn answer(request: &Request, args: Args) -> Result<Answer> {
    if let Some(action_id) = args.action {
        let allows = request.actions.iter().any(|action| action.id == action_id && action.decision == Decision::Allow);
        let takes_grants = allows && request.grants.is_some();
        let grants = (takes_grants || !args.grant.is_empty()).then_some(args.grant);
        if allows && args.message.is_some() {
            return Err(Failure::usage("--message tells why something is denied, and that action allows"));
        }
        return Ok(Answer::Action { action_id, grants, message: args.message });
    }
    if args.allow || args.deny {
        let once = if args.allow {
            request.allow_once()
        } else {
            request.deny_once().map(|_| Answer::Deny { message: args.message })
        };
        return once.ok_or_else(|| match request.kind {
            RequestKind::Question => Failure::usage("that is a question: use --answer QUESTION=TEXT or --decline"),
            _ => Failure::usage("that request has no such once-only action: choose one with --action"),
        });
    }
    if args.decline {
        return Ok(Answer::Decline);
    }
    let mut answers = BTreeMap::<_, Vec<_>>::new();
    for given in &args.answer {
        let (question, text) = split_answer(request, given)?;
        answers.entry(question.to_owned()).or_default().push(text.to_owned());
    }
    Ok(Answer::Answers { answers })
}

/// A question is named by its id or by its words, and either may hold `=` itself.
fn split_answer<'a>(request: &'a Request, given: &'a str) -> Result<(&'a str, &'a str)> {
    let after = |name: &str| given.strip_prefix(name)?.strip_prefix('=');
    let mut questions = request.questions.iter();
    let known = questions.find_map(|it| Some((it.id.as_str(), after(&it.id).or_else(|| after(&it.question))?)));
    known.or_else(|| given.split_once('=')).ok_or_else(|| Failure::usage("--answer takes QUESTION=TEXT"))
}
