//! Claude Code's requests to the host: permissions and questions.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{context::LaunchContext, messages, read_only, tools};
use crate::{
    driver::{Ask, Step},
    drivers::{
        edits,
        elicitation::{self, Form},
        json::Lenient,
        reading,
    },
    event::{Action, Answer, Body, Decision, FileDiff, Question, QuestionOption, Scope, ToolCategory},
};

const ALLOW: &str = "allow";
const ALLOW_FOR_SESSION: &str = "allow-session";
const DENY: &str = "deny";
const MAX_KEPT_RULES: usize = 128;

pub(super) fn key(frame: &Value) -> String {
    frame["request_id"].to_string()
}

pub(super) fn ask(frame: &Value, given: &LaunchContext, step: &mut Step<'_>) {
    let (id, request) = (&frame["request_id"], &frame["request"]);
    if request["subtype"] == "hook_callback" {
        let verdict = read_only::judge(&request["input"], given, step);
        return respond(id, verdict, step);
    }
    if request["subtype"] == "elicitation" {
        let server = request["mcp_server_name"].text().or(Some("An MCP server"));
        return match elicitation::read(server, request, &request["requested_schema"]) {
            Ok((form, ask)) => step.ask(Ask { key: key(frame), memo: json!({ "id": id, "form": form }), ..ask }),
            Err(why) => {
                step.warn(format!("A question from an MCP server was refused: {why}"));
                respond(id, json!({ "action": "cancel" }), step);
            }
        };
    }
    if request["subtype"] != "can_use_tool" {
        let response = json!({ "subtype": "error", "request_id": id, "error": "The host does not take this request" });
        return step.write(&json!({ "type": "control_response", "response": response }));
    }
    let input = &request["input"];
    // Nobody may be asked to allow what they cannot be shown.
    let (Some(name), true) = (request["tool_name"].text(), input.is_object()) else {
        step.warn("Claude Code asked for a permission that cannot be read, and was denied");
        return respond(id, denial("The host cannot read this request"), step);
    };
    let ask = Ask {
        key: key(frame),
        reason_route: crate::driver::ReasonRoute::Answer,
        speaker: messages::speaker(request, step),
        ..Ask::default()
    };
    let questions = if name == "AskUserQuestion" { questions(input) } else { Vec::new() };
    if !questions.is_empty() {
        let message = questions.iter().map(|question| question.question.as_str()).collect::<Vec<_>>().join("\n");
        return step.ask(Ask { memo: json!({ "id": id, "input": input }), message, questions, ..ask });
    }

    let mut call = tools::card(request["tool_use_id"].text().unwrap_or_default(), name, input);
    let edits = Vec::from_iter(edits::in_input(input).filter(|_| call.category == ToolCategory::Edit));
    if let Some(notebook) = input["notebook_path"].text().filter(|_| name == "NotebookEdit") {
        call.diffs.push(FileDiff::between(
            &call.call_id,
            notebook,
            Some(""),
            input["new_source"].as_str().or(Some("")),
        ));
    }
    let message = call.title.as_ref().map_or_else(|| name.to_owned(), |title| format!("{name}: {title}"));
    let (for_session, updates) = session_offer(request).unzip();
    let allow = Action::new(ALLOW, "Allow once", Decision::Allow, Some(Scope::Once));
    let deny = Action::new(DENY, "Deny", Decision::Deny, Some(Scope::Once));
    let actions = [Some(allow), for_session, Some(deny)].into_iter().flatten().collect();
    let memo = json!({ "id": id, "updates": updates });
    let paths =
        input["command"].text().filter(|_| name == "Bash" && step.setup().is_read_only()).and_then(reading::paths_read);
    let ask = Ask { only_reads: paths.is_some(), paths: paths.unwrap_or_default(), ..ask };
    step.ask(Ask { memo, message, actions, edits, tool_call: Some(Box::new(call)), ..ask });
}

/// The narrowest of Claude Code's suggestions. As offered, they would be written to a settings file.
fn session_offer(request: &Value) -> Option<(Action, Value)> {
    let action = |label: &str, description: String| Action {
        description: Some(description),
        ..Action::new(ALLOW_FOR_SESSION, label, Decision::Allow, Some(Scope::Session))
    };
    let suggestions = request["permission_suggestions"].list();
    let allows = |suggestion: &&Value| suggestion["type"] == "addRules" && suggestion["behavior"] == "allow";
    let rules: Vec<&Value> = suggestions.iter().filter(allows).flat_map(|allowed| allowed["rules"].list()).collect();
    if !rules.is_empty() {
        let spelled = rules.iter().copied().map(spell).collect::<Option<Vec<_>>>()?.join(", ");
        let update = json!([{ "type": "addRules", "rules": rules, "behavior": "allow", "destination": "session" }]);
        return Some((action("Allow for this session", format!("Allows {spelled}")), update));
    }
    suggestions.iter().find(|suggestion| suggestion["type"] == "setMode" && suggestion["mode"] == "acceptEdits")?;
    let update = json!([{ "type": "setMode", "mode": "acceptEdits", "destination": "session" }]);
    Some((action("Allow all edits for this session", "Switches to the mode acceptEdits".to_owned()), update))
}

fn spell(rule: &Value) -> Option<String> {
    let tool = rule["toolName"].text()?;
    Some(rule["ruleContent"].text().map_or(tool.to_owned(), |content| format!("{tool}({content})")))
}

/// Keeps rules for the next process. One with brackets of its own could read as two on a command line.
fn keep_rules(rules: &Value, step: &mut Step<'_>) {
    let is_plain = |rule: &&Value| !rule["ruleContent"].as_str().is_some_and(|it| it.contains(['(', ')', '\\', '\0']));
    let allowed = &mut step.conversation().allowed;
    let room = MAX_KEPT_RULES.saturating_sub(allowed.len());
    allowed.extend(rules.list().iter().filter(is_plain).filter_map(spell).filter(|it| it.len() <= 512).take(room));
}

/// Claude Code gives neither questions nor options an id, so they are numbered from 1.
fn questions(input: &Value) -> Vec<Question> {
    let option = |(option, number): (&Value, u64)| {
        let (label, description) = (option["label"].string()?, option["description"].string());
        Some(QuestionOption { id: format!("o{number}"), label, description })
    };
    let question = |(question, number): (&Value, u64)| {
        Some(Question {
            id: format!("q{number}"),
            question: question["question"].string()?,
            header: question["header"].string(),
            options: question["options"].list().iter().zip(1..).filter_map(option).collect(),
            multi_select: question["multiSelect"] == true,
            options_only: false,
        })
    };
    input["questions"].list().iter().zip(1..).filter_map(question).collect()
}

pub(super) fn answer(memo: &Value, answer: Option<&Answer>, step: &mut Step<'_>) {
    if let Ok(form) = Form::deserialize(&memo["form"]) {
        return respond(&memo["id"], form.result(answer), step);
    }
    let response = match answer {
        Some(Answer::Action { action_id, message, .. }) => match action_id.as_str() {
            ALLOW => json!({ "behavior": "allow" }),
            ALLOW_FOR_SESSION => {
                keep_rules(&memo["updates"][0]["rules"], step);
                json!({ "behavior": "allow", "updatedPermissions": memo["updates"] })
            }
            _ => denial(message.as_deref().filter(|text| !text.is_empty()).unwrap_or("The user denied this")),
        },
        Some(Answer::Answers { answers }) => {
            let answered = |asked: Question| Some((asked.question, answers.get(&asked.id)?.join(", ").into()));
            let answers: Map<String, Value> = questions(&memo["input"]).into_iter().filter_map(answered).collect();
            let mut input = memo["input"].as_object().cloned().unwrap_or_default();
            input.insert("answers".into(), answers.into());
            json!({ "behavior": "allow", "updatedInput": input })
        }
        Some(Answer::Decline | Answer::Allow | Answer::Deny { .. }) => denial("The user declined to answer"),
        None => denial("The request was cancelled"),
    };
    respond(&memo["id"], response, step);
}

fn denial(message: &str) -> Value {
    json!({ "behavior": "deny", "message": message })
}

fn respond(id: &Value, response: Value, step: &mut Step<'_>) {
    let response = json!({ "subtype": "success", "request_id": id, "response": response });
    step.write(&json!({ "type": "control_response", "response": response }));
}

/// A rule or the mode refused a call, so nobody was asked.
pub(super) fn report_denial(frame: &Value, step: &mut Step<'_>) {
    let call = frame["tool_use_id"].text().zip(frame["tool_name"].text());
    let tool_call = call.map(|(id, name)| Box::new(tools::card(id, name, &Value::Null)));
    let speaker = messages::speaker(frame, step);
    step.emit(speaker.as_deref(), Body::PermissionAuto { tool_call, option_id: None, decision: Decision::Deny });
}
