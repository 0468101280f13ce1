//! What a schema says about an object's fields, once `$ref` and `allOf` are seen through.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::document::{Document, entries, flag, items, text};

/// Keywords that say something about an object which a list of fields cannot.
const BEYOND_FIELDS: &[&str] = &[
    "anyOf",
    "const",
    "dependentRequired",
    "dependentSchemas",
    "enum",
    "if",
    "maxProperties",
    "minProperties",
    "not",
    "oneOf",
    "patternProperties",
    "propertyNames",
];
const MAX_PARTS: usize = 256;

#[derive(Default)]
pub struct Shape {
    pub is_object: bool,
    /// The fields that a request may hold, with their schemas as the document has them.
    pub fields: Map<String, Value>,
    pub required: BTreeSet<String>,
    pub read_only: BTreeSet<String>,
    is_closed: bool,
    says_more: bool,
}

impl Shape {
    pub fn of(document: &Document, schema: &Value) -> Result<Self, String> {
        let mut shape = Self::default();
        for part in parts(document, schema)? {
            shape.merge(document, &part)?;
        }
        shape.fields.retain(|name, _| !shape.read_only.contains(name));
        shape.required.retain(|name| !shape.read_only.contains(name));
        Ok(shape)
    }

    /// Whether `fields` and `required` say all that the schema does.
    pub fn is_only_fields(&self) -> bool {
        self.is_object
            && !self.says_more
            && (self.is_closed || !self.fields.is_empty())
            && self.required.iter().all(|name| self.fields.contains_key(name))
    }

    fn merge(&mut self, document: &Document, part: &Value) -> Result<(), String> {
        let types = || text(part, "type").into_iter().chain(items(part, "type").filter_map(Value::as_str));
        self.is_object |= types().any(|name| name == "object") || part.get("properties").is_some();
        self.says_more |= types().any(|name| name != "object" && name != "null")
            || BEYOND_FIELDS.iter().any(|keyword| part.get(keyword).is_some());
        for others in ["additionalProperties", "unevaluatedProperties"].iter().filter_map(|key| part.get(key)) {
            self.is_closed |= *others == false;
            self.says_more |= *others != false;
        }
        self.required.extend(items(part, "required").filter_map(Value::as_str).map(String::from));
        for (name, schema) in entries(part, "properties") {
            if parts(document, schema)?.iter().any(|part| flag(part, "readOnly")) {
                self.read_only.insert(name.clone());
            }
            (self.fields.entry(name))
                .and_modify(|earlier| *earlier = json!({ "allOf": [earlier.take(), schema] }))
                .or_insert_with(|| schema.clone());
        }
        Ok(())
    }
}

/// The schema and all that it includes, each once.
fn parts(document: &Document, schema: &Value) -> Result<Vec<Value>, String> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![schema.clone()];
    let mut parts = Vec::new();
    while let Some(part) = pending.pop() {
        if parts.len() >= MAX_PARTS {
            return Err(format!("a schema is made of over {MAX_PARTS} parts"));
        }
        pending.extend(items(&part, "allOf").cloned().collect::<Vec<_>>().into_iter().rev());
        if let Some(reference) = text(&part, "$ref").filter(|it| seen.insert((*it).to_owned())) {
            pending.push(document.value(reference)?);
        }
        parts.push(part);
    }
    Ok(parts)
}
