//! Holds a value against a JSON Schema.

use jsonschema::Validator;
use serde_json::Value;

const MAX_MISFITS: usize = 10;
const MAX_MISFIT_BYTES: usize = 300;

/// The first places in which the value does not fit. An error says why the schema cannot be used.
pub(super) fn misfits(schema: &Value, value: &Value) -> Result<Vec<String>, String> {
    Ok(compile(schema)?.iter_errors(value).take(MAX_MISFITS).map(|error| describe(&error)).collect())
}

fn compile(schema: &Value) -> Result<Validator, String> {
    // Another crate of the host's may have turned the library's own fetching on.
    let compiled = jsonschema::options().with_retriever(NoFetching).build(schema);
    compiled.map_err(|error| format!("the output schema cannot be used: {}", describe(&error)))
}

struct NoFetching;

impl jsonschema::Retrieve for NoFetching {
    fn retrieve(&self, _: &jsonschema::Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err("supermux fetches no reference; put its target under `$defs`".into())
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    // The message quotes the value, which may be most of the answer.
    let mut message = error.to_string();
    if message.len() > MAX_MISFIT_BYTES {
        message = error.masked().to_string();
        message.truncate(message.floor_char_boundary(MAX_MISFIT_BYTES));
    }
    match error.instance_path().to_string() {
        path if path.is_empty() => message,
        path => format!("at {path:.200}: {message}"),
    }
}
