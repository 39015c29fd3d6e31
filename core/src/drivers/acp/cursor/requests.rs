//! Cursor's questions and plans.

use serde_json::{Value, json};

use super::super::{client::Client, requests, updates, vendor::Vendor};
use crate::{
    drivers::json::{self, Lenient},
    event::{Answer, Body, PlanEntry, Question, QuestionOption},
};

pub(super) const QUESTION: &str = "cursor/ask_question";
pub(super) const PLAN: &str = "cursor/create_plan";
const MAX_TODOS: usize = 256;

pub(super) fn ask(client: &mut Client<'_, '_>, vendor: &mut dyn Vendor, frame: &Value) {
    let params = &frame["params"];
    let option = |option: &Value| {
        Some(QuestionOption { id: option["id"].string()?, label: option["label"].string()?, description: None })
    };
    let question = |question: &Value| {
        Some(Question {
            id: question["id"].string()?,
            question: question["prompt"].string()?,
            header: params["title"].string(),
            options: question["options"].list().iter().filter_map(option).collect(),
            multi_select: question["allowMultiple"] == true,
            options_only: true,
        })
    };
    let questions: Vec<_> = params["questions"].list().iter().filter_map(question).collect();
    let ids = |question: &Question| -> Value { question.options.iter().map(|it| (&it.label, it.id.clone())).collect() };
    let ids_by_label = questions.iter().map(|question| (&question.id, ids(question))).collect();
    client.ask_questions(vendor, frame, questions, ids_by_label);
}

pub(super) fn answer(client: &mut Client<'_, '_>, memo: &Value, answer: Option<&Answer>) {
    let outcome = match answer {
        Some(Answer::Answers { answers }) => {
            let one = |(question, labels): (&String, &Vec<String>)| {
                let ids: Vec<_> = labels.iter().filter_map(|label| memo["questions"][question].get(label)).collect();
                json!({"questionId": question, "selectedOptionIds": ids})
            };
            json!({"outcome": "answered", "answers": Vec::from_iter(answers.iter().map(one))})
        }
        Some(Answer::Decline | Answer::Allow | Answer::Deny { .. }) => json!({"outcome": "skipped"}),
        Some(Answer::Action { action_id, .. }) if action_id == requests::ALLOW => json!({"outcome": "accepted"}),
        // The core gives the model a denial's reason.
        Some(Answer::Action { .. }) => json!({"outcome": "rejected"}),
        None => json!({"outcome": "cancelled"}),
    };
    client.respond(&memo["id"], json!({"outcome": outcome}));
}

pub(super) fn update_todos(client: &mut Client<'_, '_>, todos: &mut Vec<(String, PlanEntry)>, params: &Value) {
    if params["merge"] != true {
        todos.clear();
    }
    for todo in params["todos"].list().iter().take(MAX_TODOS) {
        let id = todo["id"].name().unwrap_or_default();
        if id.is_empty() || todos.iter().all(|(known, _)| known != id) {
            todos.push((id.to_owned(), PlanEntry::default()));
        }
        if let Some((_, entry)) = todos.iter_mut().rfind(|(known, _)| known == id) {
            entry.status = updates::status(&todo["status"]).unwrap_or(entry.status);
            if let Some(content) = todo["content"].as_str().filter(|content| !content.is_empty()) {
                json::clip(content, 4096).clone_into(&mut entry.content);
            }
        }
    }
    todos.truncate(MAX_TODOS);
    client.step.emit(None, Body::Plan { entries: todos.iter().map(|(_, entry)| entry.clone()).collect() });
}
