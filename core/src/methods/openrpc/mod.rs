//! Holds `docs/openrpc.json` to the types. `UPDATE_SCHEMA=1` writes it instead.

mod tidy;

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{
    coordinator::{
        CoordinatorInfo,
        wire::{CANCEL, HELLO, Hello},
    },
    error::ErrorCode,
};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openrpc.json");

/// What is read and what is written differ: a field with a default is optional in the one, and always in the other.
pub(super) struct Description {
    read: SchemaGenerator,
    written: SchemaGenerator,
    methods: Vec<Value>,
}

/// Ends a call that waits, which then gets no response. It cancels no work. Send it as a notification.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes")]
struct Cancel {
    /// The `id` of that call.
    id: Value,
}

impl Description {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = tidy::SCHEMAS.into());
        let (read, written) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
        Self { read, written, methods: Vec::new() }
    }

    pub(super) fn add<Params: JsonSchema, Output: JsonSchema>(
        &mut self,
        name: &str,
        done_if_repeated: Option<ErrorCode>,
    ) {
        let own = Params::json_schema(&mut self.read).to_value();
        // A method can be a wrapper of its parameters' type.
        let params = own["$ref"].as_str().map_or(&own, |path| &self.read.definitions()[tidy::name_in(path)]).clone();
        let mut params = tidy::inner(params);
        let describe = |(name, mut schema): (String, Value)| {
            let required = params["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let description = schema.as_object_mut().and_then(|fields| fields.remove("description"));
            let schema = schema.pointer("/allOf/0").unwrap_or(&schema);
            without_nulls(json!({"name": name, "description": description, "required": required, "schema": schema}))
        };
        let fields = params["properties"].as_object().cloned().unwrap_or_default();
        let mut described: Vec<_> = fields.into_iter().map(describe).collect();
        // OpenRPC wants the required ones first.
        described.sort_by_key(|param| param["required"] != true);
        let result = tidy::inner(self.written.subschema_for::<Output>().to_value());
        let description = own.get("description").map_or_else(|| params["description"].take(), tidy::prose);
        self.methods.push(without_nulls(json!({
            "name": name,
            "description": description,
            "x-done-if-repeated": done_if_repeated,
            "paramStructure": "by-name",
            "params": described,
            "result": (name != CANCEL).then(|| json!({"name": "result", "schema": result})),
        })));
    }

    fn finish(mut self) -> Value {
        // A type that goes both ways is described as it is read, which is true of both.
        let mut schemas = self.written.take_definitions(true);
        schemas.extend(self.read.take_definitions(true));
        let about = "JSON-RPC 2.0 on a Unix socket, one message a line. An error's `data` is an `ErrorInfo`. Later \
                     versions add methods, fields, event kinds and values of enums.";
        json!({
            "openrpc": "1.3.2",
            "info": {"title": "The supermux coordinator's protocol", "version": "1", "description": about},
            "methods": self.methods,
            "components": {"schemas": tidy::definitions(schemas)},
        })
    }
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

/// One method or type a line keeps the file short, and its diffs to the point.
fn layout(document: &Value) -> String {
    let methods = document["methods"].as_array().unwrap().iter().map(|method| format!("    {method}"));
    let schemas: &Map<_, _> = document["components"]["schemas"].as_object().unwrap();
    let schemas = schemas.iter().map(|(name, schema)| format!("    {}: {schema}", json!(name)));
    format!(
        "{{\n  \"openrpc\": {},\n  \"info\": {},\n  \"methods\": [\n{}\n  ],\n  \"components\": {{\"schemas\": {{\n{}\n  }}}}\n}}\n",
        document["openrpc"],
        document["info"],
        methods.collect::<Vec<_>>().join(",\n"),
        schemas.collect::<Vec<_>>().join(",\n"),
    )
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let mut description = Description::new();
    description.add::<Hello, CoordinatorInfo>(HELLO, None);
    description.add::<Cancel, ()>(CANCEL, None);
    super::describe_all(&mut description);
    let text = layout(&description.finish());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(PATH, &text).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap() == text, "the schema is out of date; run this with UPDATE_SCHEMA=1");
}
