//! The schema keywords that hold plain values, and their JSON Schema 2020-12 forms.
//!
//! One invalid schema can break a client's whole tool list, so a keyword is kept only when it is
//! known and its value has the right type.

use serde_json::{Map, Value, json};

use super::document::{flag, items, text};

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// What `keyword` of `schema` becomes, if it is kept.
pub fn convert<'k>(schema: &Value, keyword: &'k str, value: &Value) -> Option<(&'k str, Value)> {
    let is_valid = match keyword {
        "example" => return Some(("examples", json!([value]))),
        "minimum" if flag(schema, "exclusiveMinimum") => {
            return convert(schema, "exclusiveMinimum", value);
        }
        "maximum" if flag(schema, "exclusiveMaximum") => {
            return convert(schema, "exclusiveMaximum", value);
        }
        "required" => return Some((keyword, names(schema, keyword).into())),
        "enum" => {
            let choices = distinct(items(schema, keyword));
            return (!choices.is_empty()).then(|| (keyword, choices.into()));
        }
        "type" if value.is_array() => {
            let names = distinct(items(schema, keyword));
            return (!names.is_empty() && names.iter().all(is_type)).then(|| (keyword, names.into()));
        }
        "dependentRequired" => {
            let lists = value.as_object()?.keys().map(|key| (key, names(value, key)));
            return Some((keyword, lists.collect()));
        }
        "type" => is_type(value),
        "const" | "default" => true,
        "title" | "description" | "format" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "pattern" => value.as_str().is_some_and(compiles),
        "deprecated" | "uniqueItems" => value.is_boolean(),
        "examples" => value.is_array(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.as_f64().is_some(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minContains" | "maxContains" | "minProperties"
        | "maxProperties" => {
            // Wasm counts in 32 bits, and no request comes near that.
            let count = value.as_f64().filter(|it| it.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(it));
            return count.map(|count| (keyword, (count as u32).into()));
        }
        _ => false,
    };
    is_valid.then(|| (keyword, value.clone()))
}

/// Tells the model of a pattern that cannot be checked here, such as one with look-around.
pub fn describe_lost_pattern(schema: &Value, converted: &mut Map<String, Value>) {
    if let Some(pattern) = text(schema, "pattern").filter(|_| !converted.contains_key("pattern")) {
        let description = format!("{} Must match /{pattern}/.", text(schema, "description").unwrap_or_default());
        converted.insert("description".into(), description.trim().into());
    }
}

/// Applies OpenAPI 3.0's `nullable: true`.
pub fn allow_null(mut schema: Map<String, Value>) -> Map<String, Value> {
    if ["$ref", "allOf", "anyOf", "oneOf", "not", "const"].iter().any(|key| schema.contains_key(*key)) {
        let description = schema.shift_remove_entry("description");
        let either = ("anyOf".to_owned(), json!([schema, { "type": "null" }]));
        return description.into_iter().chain([either]).collect();
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(value) = schema.get_mut(keyword) {
            let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            *value = distinct(listed.iter().chain([&null])).into();
        }
    }
    schema
}

/// Asks the validator itself, whose dialect is neither ECMAScript's nor quite the `regex` crate's.
pub fn compiles(pattern: &str) -> bool {
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("urn:pattern", json!({ "pattern": pattern })).is_ok()
        && compiler.compile("urn:pattern", &mut boon::Schemas::new()).is_ok()
}

fn is_type(name: &Value) -> bool {
    name.as_str().is_some_and(|name| TYPES.contains(&name))
}

fn names(holder: &Value, key: &str) -> Vec<Value> {
    distinct(items(holder, key).filter(|name| name.is_string()))
}

fn distinct<'v>(values: impl Iterator<Item = &'v Value>) -> Vec<Value> {
    let mut seen = std::collections::BTreeSet::new();
    values.filter(|value| seen.insert(value.to_string())).cloned().collect()
}
