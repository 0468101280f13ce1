//! Turns path, query and header parameters into arguments.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::arguments::{Argument, Arguments};
use super::document::{Document, entries, flag, items, text};
use super::shape::Shape;
use crate::header;
use crate::media::Media;
use crate::path::PathTemplate;
use crate::route::Location;
use crate::style::Style;
use crate::template::{self, Piece};

/// Declares the parameters, and returns `path` with its placeholders under their argument names.
pub fn import(
    document: &Document,
    path: &str,
    shared: &Value,
    operation: &Value,
    arguments: &mut Arguments,
) -> Result<PathTemplate, String> {
    let mut parameters: Vec<Value> = Vec::new();
    for parameter in shared.as_array().into_iter().flatten().chain(items(operation, "parameters")) {
        let parameter = document.follow(parameter)?;
        parameters.retain(|earlier| identity(earlier) != identity(&parameter));
        parameters.push(parameter);
    }
    // A fragment is how some documents describe two operations at one method and path.
    let path = path.split('#').next().unwrap_or_default();
    let path = import_path(path, &parameters, arguments)?;
    let credentials = credentials(document);
    for parameter in parameters.iter().filter(|it| !credentials.contains(&identity(it))) {
        let argument = argument(parameter)?;
        let name = argument.name;
        match text(parameter, "in").unwrap_or_default() {
            "query" => {
                let is_object = Shape::of(document, argument.schema)?.is_object;
                arguments.place(&argument, Location::Query, style(name, parameter, is_object)?)?;
            }
            "header" if header::is_open_to_arguments(name) => {
                let style = if is_json(parameter) { Style::Json } else { Style::Comma };
                arguments.place(&argument, Location::Header, style)?;
            }
            "cookie" if argument.required => return Err(format!("it needs the cookie `{name}`")),
            "path" | "header" | "cookie" => {}
            other => {
                return Err(format!("parameter `{name}` is in `{other}`, which OpenAPI 3 does not have"));
            }
        }
    }
    Ok(path)
}

/// The style of a query parameter, or of a form field from its encoding object.
pub fn style(name: &str, parameter: &Value, is_object: bool) -> Result<Style, String> {
    let explode = parameter.get("explode").and_then(Value::as_bool);
    Ok(match (text(parameter, "style").unwrap_or("form"), explode) {
        _ if is_json(parameter) => Style::Json,
        ("form", Some(false)) => Style::Comma,
        ("form", _) if is_object => Style::Spread,
        ("form", _) | ("spaceDelimited" | "pipeDelimited", Some(true)) => Style::Repeat,
        ("spaceDelimited", _) => Style::Space,
        ("pipeDelimited", _) => Style::Pipe,
        ("deepObject", _) => Style::Deep,
        (other, _) => return Err(format!("parameter `{name}` has the style `{other}`")),
    })
}

fn import_path(path: &str, parameters: &[Value], arguments: &mut Arguments) -> Result<PathTemplate, String> {
    let pieces = template::parse(path, |name| Ok(name.to_owned())).map_err(|why| format!("path `{path}`: {why}"))?;
    let mut renamed = String::new();
    let mut declared = BTreeMap::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => renamed += &text,
            Piece::Slot(name) => {
                if !declared.contains_key(&name) {
                    declared.insert(name.clone(), declare_placeholder(&name, parameters, arguments)?);
                }
                renamed.extend(declared.get(&name).map(|known_as| format!("{{{known_as}}}")));
            }
        }
    }
    renamed.try_into()
}

fn declare_placeholder(name: &str, parameters: &[Value], arguments: &mut Arguments) -> Result<String, String> {
    let undeclared = json!({ "name": name, "schema": { "type": "string" } });
    let parameter = (parameters.iter())
        .find(|it| text(it, "in") == Some("path") && text(it, "name") == Some(name))
        .unwrap_or(&undeclared);
    match text(parameter, "style") {
        None | Some("simple") if !is_json(parameter) => {
            arguments.declare(&Argument { required: true, ..argument(parameter)? })
        }
        style => Err(format!("path parameter `{name}` has the style `{}`", style.unwrap_or("JSON"))),
    }
}

fn argument(parameter: &Value) -> Result<Argument<'_>, String> {
    let holder = entries(parameter, "content").next().map_or(parameter, |(_, media)| media);
    Ok(Argument {
        name: text(parameter, "name").ok_or("a parameter has no name")?,
        schema: holder.get("schema").unwrap_or(&Value::Null),
        description: text(parameter, "description"),
        required: flag(parameter, "required"),
    })
}

fn is_json(parameter: &Value) -> bool {
    entries(parameter, "content").any(|(media_type, _)| Media::of(media_type) == Media::Json)
}

/// Where a parameter is, and its name there.
fn identity(parameter: &Value) -> (String, String) {
    let location = text(parameter, "in").unwrap_or_default();
    let name = text(parameter, "name").unwrap_or_default();
    (location.into(), if location == "header" { name.to_ascii_lowercase() } else { name.into() })
}

/// The parameters that carry an API key. Those are for the policy to supply, never an agent.
fn credentials(document: &Document) -> Vec<(String, String)> {
    let schemes = document.optional("#/components/securitySchemes");
    (schemes.as_object().into_iter().flatten())
        .filter_map(|(_, scheme)| document.follow(scheme).ok())
        .filter(|scheme| text(scheme, "type") == Some("apiKey"))
        .map(|scheme| identity(&scheme))
        .collect()
}
