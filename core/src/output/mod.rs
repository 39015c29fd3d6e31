//! Output schemas: whether a schema can be used, what the agent is told of it, and whether an answer fits it.

#[cfg(feature = "output-schemas")]
mod validator;

use serde_json::Value;

#[cfg(feature = "output-schemas")]
use self::validator::misfits;
use crate::{
    error::{Error, Result},
    types::to_json,
};

pub(crate) const MAX_REPAIRS: u32 = 2;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
/// As a tree, JSON can take thirty times the room of its text.
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// The answer's JSON without any fence around it, or else what does not fit.
pub(crate) type Verdict = Result<String, String>;

pub(crate) fn check_schema(schema: &Value) -> Result<()> {
    if to_json(schema).len() > MAX_SCHEMA_BYTES {
        return Err(Error::invalid_input("the output schema is over the limit of 64 KiB"));
    }
    misfits(schema, &Value::Null).map(drop).map_err(Error::invalid_input)
}

/// The paragraph that ends each prompt of a task with that schema.
pub(crate) fn request(schema: &Value) -> String {
    format!("Your final reply must be one JSON value that fits this JSON Schema, with no other text:\n{schema}")
}

pub(crate) fn repair_prompt(number: u32, misfit: &str) -> String {
    format!("[supermux: repair {number}] Your reply cannot be used: {misfit}\nDo no further work; only reply again.")
}

/// It can take long, so call it off the async threads.
pub(crate) fn judge(schema: &Value, answer: &str) -> Verdict {
    if answer.len() > MAX_ANSWER_BYTES {
        return Err("it is over the limit of 4 MiB".to_owned());
    }
    let answer = answer.trim();
    let (json, value) = match serde_json::from_str(answer) {
        Ok(value) => (answer, value),
        Err(error) => fenced_value(answer)?.ok_or_else(|| format!("it is not JSON: {error}"))?,
    };
    let misfits = misfits(schema, &value)?;
    if misfits.is_empty() { Ok(json.to_owned()) } else { Err(misfits.join("; ")) }
}

#[cfg(not(feature = "output-schemas"))]
fn misfits(_: &Value, _: &Value) -> Result<Vec<String>, String> {
    Err(Error::not_built("an output schema", "output-schemas").message)
}

/// The value in the answer's Markdown fences. Fences that hold no JSON are passed over.
fn fenced_value(answer: &str) -> Result<Option<(&str, Value)>, String> {
    let mut values = fenced(answer).into_iter().filter_map(|json| Some((json, serde_json::from_str(json).ok()?)));
    let first: Option<(&str, Value)> = values.next();
    match &first {
        Some((_, first)) if values.any(|(_, other)| other != *first) => Err("it holds several JSON values".to_owned()),
        _ => Ok(first),
    }
}

/// A JSON string holds no line break, so a line that begins a fence is never inside one.
fn fenced(text: &str) -> Vec<&str> {
    let (mut blocks, mut start, mut offset) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        let (line_start, line_end, line) = (offset, offset + line.len(), line.trim());
        offset = line_end;
        if let Some(inside) = line.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"))
            && !inside.trim_matches('`').is_empty()
        {
            blocks.push(inside.strip_prefix("json").unwrap_or(inside).trim());
        } else if line.starts_with("```") || line.starts_with("~~~") {
            match start.take() {
                Some(start) => blocks.push(text[start..line_start].trim()),
                None => start = Some(line_end),
            }
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_taken_bare_or_from_its_one_fence() {
        let (schema, json) = (json!({"type": "object"}), r#"{"z": "```", "a": 12345678901234567890123}"#);
        for wrapping in [
            " JSON\n",
            "```json\nJSON\n```",
            "Here:\r\n\r\n```JSON\r\nJSON\r\n```\r\nDone.",
            "```sh\nls\n```\n~~~\nJSON\n~~~",
            "````\nJSON\n````\n```\nJSON\n```",
            "```json JSON ```",
        ] {
            let answer = wrapping.replace("```JSON", "```Json").replace("JSON", json);
            assert_eq!(judge(&schema, &answer).as_deref(), Ok(json), "{answer}");
        }
        for (answer, cause) in [
            ("", "not JSON"),
            ("Sure: {}", "not JSON"),
            ("{} {}", "not JSON"),
            ("```\n{}", "not JSON"),
            ("```\n{}\n```\n```\n{\"a\":1}\n```", "several"),
            (&"[".repeat(100_000), "not JSON"),
            (&" ".repeat(MAX_ANSWER_BYTES + 1), "4 MiB"),
        ] {
            assert!(judge(&schema, answer).unwrap_err().contains(cause), "{answer:.40}");
        }
    }

    #[test]
    fn misfits_are_named_by_their_place_and_bounded() {
        let schema = json!({"items": {"type": "integer"}});
        assert_eq!(judge(&schema, r#"[1, "x"]"#).unwrap_err(), r#"at /1: "x" is not of type "integer""#);
        let misfit = judge(&schema, &to_json(&vec!["x".repeat(10_000); 100])).unwrap_err();
        assert!(misfit.len() < 1000 && misfit.contains("integer"), "{misfit}");
    }

    #[test]
    fn a_bad_schema_is_refused_and_no_reference_is_followed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        for (schema, cause) in [
            (json!({"type": "text"}), "/type"),
            (json!([]), "cannot be used"),
            (json!({"pattern": "("}), "regex"),
            (json!({"$ref": "#/$defs/missing"}), "missing"),
            (json!({"$ref": format!("file://{}", file.path().display())}), "fetches no reference"),
            (json!({"description": "x".repeat(MAX_SCHEMA_BYTES)}), "64 KiB"),
        ] {
            let message = check_schema(&schema).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let twins = json!({"a": {"anyOf": [{"$ref": "#/$defs/b"}]}, "b": {"not": {"$ref": "#/$defs/a"}}});
        for schema in
            [json!({"$ref": "#"}), json!({"allOf": [{"$ref": "#"}]}), json!({"$defs": twins, "$ref": "#/$defs/a"})]
        {
            assert!(matches!(judge(&schema, "1").as_deref(), Ok("1") | Err(_)));
        }
    }
}
