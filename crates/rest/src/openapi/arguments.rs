//! Gathers an operation's parameters and body into one flat set of tool arguments.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::schema::Schemas;
use crate::route::{Location, Place};
use crate::style::Style;

/// Model APIs take names of up to 64 characters; this leaves room to tell two apart.
const MAX_NAME_CHARS: usize = 60;
const MAX_ARGUMENTS: usize = 1000;

pub struct Arguments<'d, 'a> {
    pub schemas: Schemas<'d, 'a>,
    properties: Map<String, Value>,
    required: Vec<String>,
    places: BTreeMap<String, Place>,
}

/// One argument as the document describes it.
pub struct Argument<'v> {
    pub name: &'v str,
    pub schema: &'v Value,
    pub description: Option<&'v str>,
    pub required: bool,
}

impl<'d, 'a> Arguments<'d, 'a> {
    pub fn new(schemas: Schemas<'d, 'a>) -> Self {
        Self { schemas, properties: Map::new(), required: Vec::new(), places: BTreeMap::new() }
    }

    /// Names that differ only in case are one name to many servers, and to `bind`.
    pub fn has(&self, name: &str) -> bool {
        self.properties.keys().any(|taken| taken.eq_ignore_ascii_case(name))
    }

    /// Adds an argument to the schema, and returns the name that agents know it by.
    pub fn declare(&mut self, argument: &Argument) -> Result<String, String> {
        if self.properties.len() >= MAX_ARGUMENTS {
            return Err(format!("it has over {MAX_ARGUMENTS} arguments"));
        }
        let stem = portable(argument.name);
        let mut name = stem.clone();
        for number in 2.. {
            if !self.has(&name) {
                break;
            }
            name = format!("{stem}_{number}");
        }
        let mut schema = self.schemas.argument(argument.schema)?;
        if let Some(description) = argument.description {
            schema.insert("description".into(), description.into());
        }
        self.properties.insert(name.clone(), schema.into());
        self.required.extend(argument.required.then(|| name.clone()));
        Ok(name)
    }

    pub fn place(&mut self, argument: &Argument, location: Location, style: Style) -> Result<(), String> {
        let known_as = self.declare(argument)?;
        let name = (known_as != argument.name && location != Location::Body).then(|| argument.name.into());
        self.places.insert(known_as, Place { location, name, style });
        Ok(())
    }

    pub fn finish(self) -> Result<(BTreeMap<String, Place>, Value), String> {
        let definitions = self.schemas.definitions()?;
        let members = [
            Some(("type", json!("object"))),
            Some(("properties", self.properties.into())),
            (!self.required.is_empty()).then(|| ("required", self.required.into())),
            Some(("additionalProperties", false.into())),
            (!definitions.is_empty()).then(|| ("$defs", definitions.into())),
        ];
        Ok((self.places, members.into_iter().flatten().collect()))
    }
}

/// A name that every model API takes as a property: `page[size]` is `page_size`, `date<` is `date_lt`.
pub fn portable(name: &str) -> String {
    let name = name.replace('<', " lt").replace('>', " gt");
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.is_empty() { "arg".into() } else { name.chars().take(MAX_NAME_CHARS).collect() }
}
