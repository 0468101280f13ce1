//! The crate through its public API, a file for each topic.
#![cfg(test)]

mod document;
mod parameters;
mod paths;
mod replies;
mod routes;
mod schemas;
mod signing;

use serde_json::{Value, json};
use sluice_rest::{OpenApi, Operation, Request, Route};

const BASE: &str = "https://api.example.com/v1";

/// A written-out route whose schema declares `a`, `b` and `c`.
fn route(method: &str, path: &str, query: &[&str]) -> Result<Route, String> {
    let query: Vec<String> = query.iter().map(ToString::to_string).collect();
    Route::new(method, path, &query, &json!({ "properties": { "a": {}, "b": {}, "c": {} } }))
}

fn send_to(base: &str, route: &Route, args: Value) -> Result<Request, String> {
    let request = route.request(&base.parse().unwrap(), args.as_object().unwrap());
    request.map_err(|error| error.to_string())
}

fn send(route: &Route, args: Value) -> Result<Request, String> {
    send_to(BASE, route, args)
}

/// The path and query that follow the base URL.
fn target(route: &Route, args: Value) -> String {
    send(route, args).unwrap().url.strip_prefix(BASE).unwrap().into()
}

fn header<'r>(request: &'r Request, name: &str) -> Option<&'r str> {
    let found = request.headers.iter().find(|(key, _)| key == name);
    found.map(|(_, value)| value.as_str())
}

/// Imports the one operation of a document with this path item at `/things/{id}`.
fn import(version: &str, item: Value, components: Value) -> Result<Operation, String> {
    let paths = json!({ "/things/{id}": item });
    let text = json!({ "openapi": version, "paths": paths, "components": components }).to_string();
    let api = OpenApi::parse(&text)?;
    api.operation(&api.operation_ids()[0])
}

fn accepts(operation: &Operation, args: Value) -> bool {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:tool", operation.input_schema.clone()).unwrap();
    let schema = compiler.compile("urn:tool", &mut schemas).unwrap();
    schemas.validate(&args, schema).is_ok()
}

fn argument_names(operation: &Operation) -> Vec<&str> {
    let properties = operation.input_schema["properties"].as_object().unwrap();
    properties.keys().map(String::as_str).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, String>, cause: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}
