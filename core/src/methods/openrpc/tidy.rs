//! Rewrites schemars' schemas into the plain kind that code generators read rightly.
//!
//! Generators lose the fields of a `$ref` that has `properties` beside it, and number every type that has no name.
//! So each variant of a union becomes a named type with all of its fields, and each enum one list of strings.

use serde_json::{Map, Value, json};

pub(super) const SCHEMAS: &str = "/components/schemas";
/// What Rust reads any newer value as. No host writes it.
const CATCH_ALL: &str = "unknown";

pub(super) fn name_in(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap()
}

pub(super) fn definitions(all: Map<String, Value>) -> Map<String, Value> {
    let mut tidied = Map::new();
    for (name, schema) in &all {
        let mut schema = schema.clone();
        if schema["oneOf"].as_array().is_some_and(|variants| variants.iter().all(|it| it["type"] == "object")) {
            for (own_name, variant) in split_union(name, &mut schema, &all) {
                assert!(!all.contains_key(&own_name), "two types are named {own_name}");
                tidied.insert(own_name, inner(variant));
            }
        }
        tidied.insert(name.clone(), inner(schema));
    }
    tidied
}

/// Leaves references in the union, and gives the variants that they name.
fn split_union(name: &str, union: &mut Value, all: &Map<String, Value>) -> Vec<(String, Value)> {
    let fields = union.as_object_mut().unwrap();
    let mut shared = json!({"properties": fields.remove("properties"), "required": fields.remove("required")});
    fields.remove("type");
    // They are explained once, and not in each variant.
    for (name, field) in shared["properties"].as_object_mut().into_iter().flatten() {
        let text = field.as_object_mut().unwrap().remove("description").unwrap();
        let so_far = union["description"].as_str().unwrap();
        union["description"] = format!("{so_far}\n\n`{name}`: {}", text.as_str().unwrap()).into();
    }
    let mut variants = Vec::new();
    for mut variant in std::mem::take(union["oneOf"].as_array_mut().unwrap()) {
        let tag = variant["properties"].as_object().unwrap().values().find_map(|field| field["const"].as_str());
        let Some(own_name) = tag.filter(|tag| *tag != CATCH_ALL).map(|tag| pascal_case(tag) + name) else { continue };
        if let Some(inherited) = variant.as_object_mut().unwrap().remove("$ref") {
            add_fields(&mut variant, &all[name_in(inherited.as_str().unwrap())]);
        }
        add_fields(&mut variant, &shared);
        variants.push((own_name, variant));
    }
    union["oneOf"] = variants.iter().map(|(name, _)| json!({"$ref": format!("#{SCHEMAS}/{name}")})).collect();
    variants
}

fn add_fields(object: &mut Value, from: &Value) {
    for (name, field) in from["properties"].as_object().into_iter().flatten() {
        object["properties"].as_object_mut().unwrap().entry(name).or_insert(field.clone());
    }
    object["required"].as_array_mut().unwrap().extend(from["required"].as_array().into_iter().flatten().cloned());
}

fn pascal_case(tag: &str) -> String {
    tag.split(['-', '.', '_']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// Tidies one schema and those inside it.
pub(super) fn inner(schema: Value) -> Value {
    let Value::Object(mut fields) = schema else { return inner(json!({})) };
    // Formats such as `uint64` are Rust's, and a default would make generators fill it in.
    fields.retain(|key, _| !["format", "default", "writeOnly"].contains(&key.as_str()));
    if let Some(description) = fields.get_mut("description") {
        *description = prose(description);
    }
    merge_enum(&mut fields);
    if fields.keys().all(|key| key == "description") {
        // json-schema-to-typescript would take any value for an object. Other readers pass over the key.
        fields.insert("tsType".into(), "unknown".into());
    } else if fields.len() > 1
        && let Some(reference) = fields.remove("$ref")
    {
        // OpenRPC has draft 7 of JSON Schema, which ignores whatever is beside a reference.
        fields.insert("allOf".into(), json!([{"$ref": reference}]));
        return fields.into();
    }
    if let Some(Value::Array(mut parts)) = fields.remove("prefixItems") {
        assert!(parts.iter().all(|part| *part == parts[0]), "a tuple's parts are of one type");
        fields.insert("items".into(), parts.remove(0));
    }
    let required = fields.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for (key, value) in &mut fields {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                for (name, field) in properties {
                    let given = field.take();
                    *field = inner(if required.contains(&json!(name)) { given } else { without_null(given) });
                }
            }
            ("oneOf" | "anyOf", Value::Array(choices)) => choices.iter_mut().for_each(|it| *it = inner(it.take())),
            ("items" | "additionalProperties", value) if *value != false => *value = inner(value.take()),
            _ => {}
        }
    }
    fields.into()
}

/// An optional field is left out, and never `null`.
fn without_null(mut field: Value) -> Value {
    let Some(fields) = field.as_object_mut() else { return field };
    if let Some(Value::Array(types)) = fields.get("type") {
        fields.insert("type".into(), types[0].clone());
    }
    if let Some([own, null]) = fields.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && null["type"] == "null"
    {
        fields.extend(own.as_object().unwrap().clone());
        fields.remove("anyOf");
    }
    field
}

/// Makes a choice among documented strings into one `enum`, and moves their texts into its description.
fn merge_enum(fields: &mut Map<String, Value>) {
    let Some(choices) = fields.get("oneOf").and_then(Value::as_array) else { return };
    if !choices.iter().all(|choice| choice["const"].is_string()) {
        return;
    }
    let values: Value = choices.iter().map(|choice| choice["const"].clone()).collect();
    let line = |choice: &Value| {
        format!("\n- `{}`: {}", choice["const"].as_str().unwrap(), prose(&choice["description"]).as_str().unwrap())
    };
    let lines: String = choices.iter().map(line).collect();
    let description = format!("{}\n{lines}", fields["description"].as_str().unwrap());
    *fields = Map::from_iter(
        [("description", description.into()), ("type", "string".into()), ("enum", values)]
            .map(|(key, value)| (key.to_owned(), value)),
    );
}

/// A doc comment without its links into the Rust API, and without the line breaks within a paragraph.
pub(super) fn prose(text: &Value) -> Value {
    let mut text = text.as_str().unwrap_or_default().replace("\n\n", "\r").replace('\n', " ").replace('\r', "\n\n");
    while let Some(start) = text.find("](") {
        let end = start + text[start..].find(')').unwrap();
        text.replace_range(start + 1..=end, "");
    }
    text.replace("[`", "`").replace("`]", "`").into()
}
