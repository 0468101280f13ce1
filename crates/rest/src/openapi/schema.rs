//! Converts OpenAPI schemas to JSON Schema 2020-12, gathering what they refer to under `$defs`.

use serde_json::{Map, Value, json};

use super::arguments::portable;
use super::document::{Document, flag, text};
use super::keyword;
use super::shape::Shape;

/// A schema is stored with each policy version and sent to the model with each tool list.
const MAX_BYTES: usize = 256 * 1024;
/// With the policy's own nesting around it, a stored schema must stay within a JSON parser's 128 levels.
const MAX_DEPTH: usize = 32;

type Object = Map<String, Value>;

pub struct Schemas<'d, 'a> {
    document: &'d Document<'a>,
    is_3_0: bool,
    /// Each reference met so far, and its name under `$defs`.
    references: Vec<(String, String)>,
    bytes: usize,
}

impl<'d, 'a> Schemas<'d, 'a> {
    pub fn new(document: &'d Document<'a>, is_3_0: bool) -> Self {
        Self { document, is_3_0, references: Vec::new(), bytes: 0 }
    }

    /// The schema of a top-level argument. A bare reference is written out, so that its type shows.
    pub fn argument(&mut self, schema: &Value) -> Result<Object, String> {
        match text(schema, "$ref").filter(|_| schema.as_object().is_some_and(|it| it.len() == 1)) {
            Some(reference) => self.counted(&self.document.value(reference)?),
            None => self.counted(schema),
        }
    }

    /// All that the arguments refer to, directly or not. A queue, so cycles and long chains need no stack.
    pub fn definitions(mut self) -> Result<Object, String> {
        let mut definitions = Object::new();
        while let Some((reference, name)) = self.references.get(definitions.len()).cloned() {
            definitions.insert(name, self.counted(&self.document.value(&reference)?)?.into());
        }
        Ok(definitions)
    }

    fn counted(&mut self, schema: &Value) -> Result<Object, String> {
        let converted = self.convert(schema, 0)?;
        self.bytes += serde_json::to_vec(&converted).map_err(|error| error.to_string())?.len();
        if self.bytes > MAX_BYTES {
            return Err(format!("its schema is over {} KB", MAX_BYTES / 1024));
        }
        Ok(converted)
    }

    fn convert(&mut self, schema: &Value, depth: usize) -> Result<Object, String> {
        if depth > MAX_DEPTH {
            return Err(format!("its schema is nested over {MAX_DEPTH} deep"));
        }
        // Clients expect an object wherever a schema stands.
        if *schema == false {
            return Ok(Object::from_iter([("not".into(), json!({}))]));
        }
        let is_reference_object = self.is_3_0 && schema.get("$ref").is_some();
        let mut converted = Object::new();
        for (key, value) in schema.as_object().into_iter().flatten() {
            if !is_reference_object || key == "$ref" || key == "description" {
                let member = self.member(schema, key, value, depth + 1)?;
                converted.extend(member.map(|(key, value)| (key.to_owned(), value)));
            }
        }
        keyword::describe_lost_pattern(schema, &mut converted);
        if converted.contains_key("properties") || converted.contains_key("required") {
            self.drop_read_only(schema, &mut converted)?;
        }
        Ok(if flag(schema, "nullable") { keyword::allow_null(converted) } else { converted })
    }

    fn member<'k>(
        &mut self,
        schema: &Value,
        key: &'k str,
        value: &Value,
        depth: usize,
    ) -> Result<Option<(&'k str, Value)>, String> {
        Ok(Some(match (key, value) {
            ("$ref", Value::String(reference)) => (key, self.refer(reference).into()),
            ("patternProperties", Value::Object(members)) if !members.keys().all(|it| keyword::compiles(it)) => {
                return Err("its schema has `patternProperties` that cannot be checked".into());
            }
            ("$dynamicRef", _) => return Err("its schema uses `$dynamicRef`".into()),
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(members)) => {
                let member = |(name, schema)| Ok((name, self.convert(schema, depth)?));
                (key, members.iter().map(member).collect::<Result<_, String>>()?)
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(list)) if !list.is_empty() => {
                let key = match key {
                    "items" => "prefixItems",
                    // A discriminator picks the branch, so authors let branches overlap.
                    "oneOf" if schema.get("discriminator").is_some() && schema.get("anyOf").is_none() => "anyOf",
                    _ => key,
                };
                (key, list.iter().map(|schema| self.convert(schema, depth)).collect::<Result<_, _>>()?)
            }
            (
                "additionalProperties"
                | "unevaluatedProperties"
                | "unevaluatedItems"
                | "items"
                | "contains"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else",
                Value::Object(_) | Value::Bool(_),
            ) => (key, if value.is_boolean() { value.clone() } else { self.convert(value, depth)?.into() }),
            _ => return Ok(keyword::convert(schema, key, value)),
        }))
    }

    /// A read-only field is the server's to set, and `required` then applies to replies alone.
    fn drop_read_only(&self, schema: &Value, converted: &mut Object) -> Result<(), String> {
        let read_only = Shape::of(self.document, schema)?.read_only;
        if let Some(Value::Object(properties)) = converted.get_mut("properties") {
            properties.retain(|name, _| !read_only.contains(name));
        }
        if let Some(Value::Array(required)) = converted.get_mut("required") {
            required.retain(|name| name.as_str().is_some_and(|name| !read_only.contains(name)));
        }
        Ok(())
    }

    fn refer(&mut self, reference: &str) -> String {
        let known = self.references.iter().find(|(known, _)| known == reference);
        let name = known.map(|(_, name)| name.clone()).unwrap_or_else(|| {
            let mut name = portable(reference.rsplit('/').next().unwrap_or_default());
            while self.references.iter().any(|(_, taken)| *taken == name) {
                name = format!("{name}_{}", self.references.len());
            }
            self.references.push((reference.into(), name.clone()));
            name
        });
        format!("#/$defs/{name}")
    }
}
