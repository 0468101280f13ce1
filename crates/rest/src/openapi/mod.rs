//! Imports operations from an OpenAPI 3.0 or 3.1 document. Only the operation that is asked for is
//! ever built, so a large document costs little more than its text.

mod arguments;
mod body;
mod document;
mod keyword;
mod parameter;
mod schema;
mod shape;

use serde_json::Value;
use serde_json::value::RawValue;

use self::arguments::Arguments;
use self::document::{Document, Members, entries, flag, members, read, text};
use self::schema::Schemas;
use crate::media::{self, Media};
use crate::route::{Method, Route};
use crate::{header, suggestion};

const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];

pub struct OpenApi<'a> {
    document: Document<'a>,
    is_3_0: bool,
    entries: Vec<Entry<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub route: Route,
    pub title: Option<String>,
    pub description: String,
    /// A self-contained JSON Schema 2020-12 that refuses undeclared arguments.
    pub input_schema: Value,
    pub deprecated: bool,
}

impl<'a> OpenApi<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let document = Document::new(serde_json::from_str(text).map_err(|error| not_json(text, &error))?);
        let version = document.optional("#/openapi");
        let version = version.as_str().map_or_else(|| version.to_string(), |it| it.trim().into());
        let is_3_0 = match version.split('.').take(2).collect::<Vec<_>>().as_slice() {
            ["3", "0"] => true,
            ["3", "1"] => false,
            _ if document.find("#/swagger").is_ok() => {
                return Err("the document is Swagger 2; convert it to OpenAPI 3".into());
            }
            ["null"] => {
                return Err("the document has no `openapi` version, so it is not OpenAPI".into());
            }
            _ => {
                return Err(format!("the document is OpenAPI {version}; Sluice reads 3.0 and 3.1"));
            }
        };
        let paths = document.find("#/paths").map(members).unwrap_or_default();
        let entries = (paths.iter().filter(|(path, _)| !path.starts_with("x-")))
            .flat_map(|(path, item)| Entry::all(&document, path, item))
            .collect();
        Ok(Self { document, is_3_0, entries })
    }

    /// An operation with no id of its own is known by its method and path, as in `GET /pets/{id}`.
    pub fn operation_ids(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.id.clone()).collect()
    }

    /// The document's server URLs, with each variable at its default. They may be relative.
    pub fn servers(&self) -> Vec<String> {
        let url = |server: &Value| {
            let url = text(server, "url")?.to_owned();
            Some(entries(server, "variables").fold(url, |url, (name, variable)| {
                url.replace(&format!("{{{name}}}"), text(variable, "default").unwrap_or_default())
            }))
        };
        self.document.optional("#/servers").as_array().into_iter().flatten().filter_map(url).collect()
    }

    /// The operation with this id, or with this method and path.
    pub fn operation(&self, id: &str) -> Result<Operation, String> {
        let id = id.trim();
        let mut found = self.entries.iter().filter(|entry| entry.id == id || entry.is_at(id));
        match (found.next(), found.next()) {
            (Some(entry), None) => self.import(entry).map_err(|why| format!("operation `{id}` cannot be used: {why}")),
            (Some(one), Some(other)) => {
                Err(format!("operation `{id}` is ambiguous: write `{}` or `{}`", one.address(), other.address()))
            }
            (None, _) => {
                let hint = suggestion(id, self.entries.iter().map(|entry| entry.id.as_str()));
                Err(format!("the OpenAPI document has no operation `{id}`{hint}"))
            }
        }
    }

    fn import(&self, entry: &Entry<'a>) -> Result<Operation, String> {
        let method = Method::parse(&entry.method.to_ascii_uppercase())?;
        let mut fields = members(entry.operation);
        let responses = fields.remove("responses").map(members).unwrap_or_default();
        let operation = (fields.into_iter().filter(|(key, _)| !key.starts_with("x-")))
            .map(|(key, raw)| Ok((key, read(raw)?)))
            .collect::<Result<Value, String>>()?;
        let shared = entry.shared_parameters.map(read).transpose()?.unwrap_or_default();

        let mut arguments = Arguments::new(Schemas::new(&self.document, self.is_3_0));
        let path = parameter::import(&self.document, &entry.path, &shared, &operation, &mut arguments)?;
        let body = match operation.get("requestBody") {
            Some(body) => body::import(&self.document, method, body, &mut arguments)?,
            None => None,
        };
        let (args, input_schema) = arguments.finish()?;
        let title = text(&operation, "summary");
        let description = text(&operation, "description").or(title);
        Ok(Operation {
            route: Route { method, path, args, body, accept: self.accept(&responses) }.compact(),
            title: title.map(String::from),
            description: description.map_or_else(|| entry.address(), String::from),
            input_schema,
            deprecated: flag(&operation, "deprecated"),
        })
    }

    /// The best media type that a success comes in, where plain JSON is not on offer.
    fn accept(&self, responses: &Members<'a>) -> Option<String> {
        (responses.iter().filter(|(status, _)| status.starts_with('2')))
            .filter_map(|(_, response)| resolved(&self.document, response).remove("content"))
            .flat_map(|content| members(content).into_keys())
            .filter(|offer| header::is_value(offer) && !offer.contains('*'))
            .min_by_key(|offer| (!is_plain_json(offer), Media::of(offer)))
            .filter(|offer| !is_plain_json(offer))
    }
}

struct Entry<'a> {
    id: String,
    method: &'static str,
    path: String,
    operation: &'a RawValue,
    shared_parameters: Option<&'a RawValue>,
}

impl<'a> Entry<'a> {
    fn all(document: &Document<'a>, path: &str, item: &'a RawValue) -> Vec<Self> {
        let item = resolved(document, item);
        let entry = |method| {
            let operation = *item.get(method)?;
            let shared_parameters = item.get("parameters").copied();
            let mut entry = Self { id: String::new(), method, path: path.into(), operation, shared_parameters };
            entry.id = string(&members(operation), "operationId").unwrap_or_else(|| entry.address());
            Some(entry)
        };
        METHODS.into_iter().filter_map(entry).collect()
    }

    fn address(&self) -> String {
        format!("{} {}", self.method.to_ascii_uppercase(), self.path)
    }

    fn is_at(&self, address: &str) -> bool {
        (address.split_once(' '))
            .is_some_and(|(method, path)| path == self.path && method.eq_ignore_ascii_case(self.method))
    }
}

/// An object's members, over those of the object that it refers to.
fn resolved<'a>(document: &Document<'a>, raw: &'a RawValue) -> Members<'a> {
    let own = members(raw);
    let target = string(&own, "$ref").and_then(|reference| document.find(&reference).ok());
    target.map(members).into_iter().flatten().chain(own).collect()
}

fn string(members: &Members, key: &str) -> Option<String> {
    let text: String = serde_json::from_str(members.get(key)?.get()).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn is_plain_json(media_type: &str) -> bool {
    media_type.split(';').next().is_some_and(|it| it.trim().eq_ignore_ascii_case(media::JSON))
}

fn not_json(text: &str, error: &serde_json::Error) -> String {
    if text.lines().any(|line| line.starts_with("swagger:")) {
        "the document is Swagger 2 in YAML; convert it to OpenAPI 3 in JSON".into()
    } else if text.lines().any(|line| line.starts_with("openapi:")) {
        "the document is YAML; convert it to JSON".into()
    } else if text.trim_start().starts_with('<') {
        "the document is HTML or XML, not OpenAPI in JSON".into()
    } else if error.is_data() {
        "the document is not a JSON object".into()
    } else {
        format!("the document is not valid JSON: {error}")
    }
}
