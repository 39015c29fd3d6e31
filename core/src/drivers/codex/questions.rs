//! The three ways in which Codex asks questions: its own tool, inline in a message, and MCP forms.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    driver::Ask,
    drivers::json::Lenient,
    event::{Question, QuestionOption},
};

type Answers = BTreeMap<String, Vec<String>>;

/// An `item/tool/requestUserInput`, or why it cannot be put to the host.
pub(super) fn user_input(params: &Value) -> Result<Ask, &'static str> {
    let asked = params["questions"].list();
    if asked.iter().any(|question| question["isSecret"] == true) {
        return Err("it asks for a secret, and answers are stored");
    }
    let question = |question: &Value| {
        let options = options(question["options"].list(), |option| (&option["label"], &option["description"]));
        Some(Question {
            id: question["id"].string()?,
            question: question["question"].string()?,
            header: question["header"].string(),
            options_only: question["isOther"] == false && !options.is_empty(),
            options,
            multi_select: false,
        })
    };
    ask(asked.iter().filter_map(question).collect()).ok_or("it holds no question")
}

pub(super) fn user_input_result(answers: Option<&Answers>) -> Value {
    let answer = |(id, answers): (&String, _)| (id.clone(), json!({"answers": answers}));
    json!({"answers": answers.into_iter().flatten().map(answer).collect::<Map<_, _>>()})
}

/// Questions in a message. They have no ids, so the answer quotes them.
#[derive(Serialize, Deserialize)]
pub(super) struct Inline {
    thread: Value,
    turn: Value,
    questions: Vec<(String, String)>,
}

impl Inline {
    /// From the params of an `item/completed`.
    pub(super) fn read(params: &Value) -> Option<(Self, Ask)> {
        let question = |(question, number): (&Value, u32)| {
            Some(Question {
                id: format!("q{number}"),
                question: question["title"].string()?,
                options: options(question["options"].list(), |option| (option, &Value::Null)),
                ..Question::default()
            })
        };
        let ask = ask(params["item"]["questions"].list().iter().zip(1..).filter_map(question).collect())?;
        let questions = ask.questions.iter().map(|asked| (asked.id.clone(), asked.question.clone())).collect();
        Some((Self { thread: params["threadId"].clone(), turn: params["turnId"].clone(), questions }, ask))
    }

    /// The params of the `turn/steer` that answers, or declines.
    pub(super) fn steer(&self, answers: Option<&Answers>) -> Value {
        let entry = |(id, question): &(String, String)| {
            let answer = answers.and_then(|answers| answers.get(id)).map(|answer| answer.join(", "));
            format!("> {question}\n{}", answer.as_deref().unwrap_or("I decline to answer this."))
        };
        let text = self.questions.iter().map(entry).collect::<Vec<_>>().join("\n\n");
        json!({"threadId": self.thread, "expectedTurnId": self.turn, "input": [{"type": "text", "text": text}]})
    }
}

/// The type of each field of an MCP server's form.
#[derive(Serialize, Deserialize)]
pub(super) struct Form(BTreeMap<String, String>);

impl Form {
    /// One question for each field of the schema.
    pub(super) fn read(schema: &Value, message: &str) -> Result<(Self, Vec<Question>), &'static str> {
        let (mut types, mut questions) = (BTreeMap::new(), Vec::new());
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let kind = field["type"].as_str().unwrap_or("string");
            let options = match kind {
                "string" | "number" | "integer" => choices(field),
                "array" => choices(&field["items"]),
                "boolean" => choices(&json!({"enum": ["true", "false"]})),
                _ => return Err("its form has a field that is not text, a number or a choice"),
            };
            let title = field["title"].text().unwrap_or(name);
            types.insert(name.clone(), kind.to_owned());
            questions.push(Question {
                id: name.clone(),
                question: format!("{message} ({})", field["description"].text().unwrap_or(title)),
                header: Some(title.to_owned()),
                multi_select: kind == "array",
                options_only: !options.is_empty(),
                options,
            });
        }
        Ok((Self(types), questions))
    }

    /// An answer that is not of its field's type goes as text, for the server to judge.
    pub(super) fn fill(&self, answers: &Answers) -> Map<String, Value> {
        let field = |(name, kind): (&String, &String)| {
            let all = answers.get(name)?;
            let text = all.first()?;
            let value = match (kind.as_str(), text.trim().parse::<Value>()) {
                ("array", _) => json!(all),
                ("boolean", Ok(value @ Value::Bool(_))) | ("number" | "integer", Ok(value @ Value::Number(_))) => value,
                _ => json!(text),
            };
            Some((name.clone(), value))
        };
        self.0.iter().filter_map(field).collect()
    }
}

fn choices(field: &Value) -> Vec<QuestionOption> {
    match field.get("oneOf").or_else(|| field.get("anyOf")) {
        Some(titled) => options(titled.list(), |choice| (&choice["const"], &choice["title"])),
        None => options(field["enum"].list(), |choice| (choice, &Value::Null)),
    }
}

/// `read` finds an option's label and description. The label is its id too, so that no answer
/// can be taken for another option's id.
fn options(offered: &[Value], read: fn(&Value) -> (&Value, &Value)) -> Vec<QuestionOption> {
    let option = |(label, description): (&Value, &Value)| {
        Some(QuestionOption { id: label.string()?, label: label.string()?, description: description.string() })
    };
    offered.iter().map(read).filter_map(option).collect()
}

fn ask(questions: Vec<Question>) -> Option<Ask> {
    let message = questions.iter().map(|asked| asked.question.clone()).reduce(|all, next| all + "\n" + &next)?;
    Some(Ask { message, questions, ..Ask::default() })
}
