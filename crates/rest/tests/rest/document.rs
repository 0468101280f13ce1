//! Reading an OpenAPI document and finding its operations.

use serde_json::json;
use sluice_rest::{OpenApi, Route};

use crate::{assert_fails, header, import, send};

const PETS: &str = r##"{
  "openapi": "3.0.3",
  "servers": [{"url": "https://{region}.example.com/v1", "variables": {"region": {"default": "eu"}}}],
  "paths": {
    "/cats": {"get": {"operationId": "twin"}, "put": {"operationId": "twin"}},
    "/dogs": {"$ref": "#/components/pathItems/dogs"},
    "/pets": {
      "get": {"operationId": "listPets", "summary": "List pets", "deprecated": true},
      "post": {"operationId": "broken", "parameters": [{"$ref": "#/nowhere"}]}
    }
  },
  "components": {"pathItems": {"dogs": {"delete": {}}}}
}"##;

#[test]
fn a_document_lists_its_operations_and_servers() {
    let text = format!("\u{feff}{}", PETS.replace('\n', "\r\n"));
    let api = OpenApi::parse(&text).unwrap();
    assert_eq!(api.operation_ids(), ["twin", "twin", "DELETE /dogs", "listPets", "broken"]);
    assert_eq!(api.servers(), ["https://eu.example.com/v1"]);
    let list = api.operation("listPets").unwrap();
    assert_eq!((list.title.as_deref(), list.description.as_str()), (Some("List pets"), "List pets"));
    assert!(list.deprecated && list.route.is_safe());
    assert!(api.operation("DELETE /dogs").unwrap().route.is_delete());
}

#[test]
fn a_wrong_id_says_what_to_write() {
    let api = OpenApi::parse(PETS).unwrap();
    assert_fails(api.operation("list_pets"), "did you mean `listPets`?");
    assert_fails(api.operation("twin"), "write `GET /cats` or `PUT /cats`");
    assert_eq!(api.operation("PUT /cats").unwrap().route.method(), "PUT");
}

#[test]
fn other_kinds_of_document_are_named() {
    let deep = "[".repeat(10_000);
    for (text, cause) in [
        (r#"{"swagger": "2.0"}"#, "Swagger 2"),
        ("# pets\nopenapi: 3.0.0\n", "YAML"),
        ("<!doctype html>", "HTML"),
        (r#"{"openapi": "4.0.0"}"#, "OpenAPI 4.0.0"),
        ("{}", "no `openapi` version"),
        ("", "not valid JSON"),
        (&deep, "not a JSON object"),
    ] {
        assert_fails(OpenApi::parse(text).map(drop), cause);
    }
}

#[test]
fn an_unusable_operation_is_named_with_the_reason() {
    let body = |media: &str| json!({ "required": true, "content": { media: {} } });
    let parameter = |parameter| json!({ "get": { "parameters": [parameter] } });
    for (item, cause) in [
        (json!({ "post": { "requestBody": body("multipart/form-data") } }), "multipart/form-data"),
        (json!({ "get": { "requestBody": body("application/json") } }), "body on a GET"),
        (json!({ "trace": {} }), "method `TRACE`"),
        (parameter(json!({ "$ref": "common.json#/a" })), "external `$ref`"),
        (parameter(json!({ "$ref": "#/nowhere" })), "points at nothing"),
        (parameter(json!({ "$ref": "#/paths/~1things~1%7Bid%7D/get/parameters/0" })), "back to itself"),
        (parameter(json!({ "name": "s", "in": "cookie", "required": true })), "cookie `s`"),
        (parameter(json!({ "name": "id", "in": "path", "style": "matrix" })), "style `matrix`"),
    ] {
        let result = import("3.1.0", item, json!({}));
        assert_fails(result.clone(), "/things/{id}` cannot be used");
        assert_fails(result, cause);
    }
}

#[test]
fn a_request_asks_for_what_the_operation_offers() {
    for (content, accept) in [
        (json!({ "application/xml": {}, "application/json": {} }), "application/json"),
        (json!({ "text/csv": {}, "application/vnd.api+json": {} }), "application/vnd.api+json"),
        (json!({ "*/*": {} }), "application/json"),
    ] {
        let item = json!({ "get": { "responses": { "200": { "content": content } } } });
        let route = import("3.1.0", item, json!({})).unwrap().route;
        assert_eq!(header(&send(&route, json!({ "id": 1 })).unwrap(), "accept"), Some(accept));
    }
}

#[test]
fn an_operation_is_written_out_only_if_it_sends_the_same() {
    let with = |parameter| {
        let content = json!({ "application/json": { "schema": { "properties": { "n": {} } } } });
        let item = json!({ "post": { "parameters": [parameter], "requestBody": { "content": content } } });
        import("3.1.0", item, json!({})).unwrap()
    };
    let plain = with(json!({ "name": "dry", "in": "query" }));
    let inline = plain.route.inline(&plain.input_schema).unwrap();
    assert_eq!(inline.query, ["dry"]);
    assert_eq!(Route::new(inline.method, &inline.path, &inline.query, &plain.input_schema), Ok(plain.route));

    for (parameter, cause) in [
        (json!({ "name": "If-Match", "in": "header" }), "is a header"),
        (json!({ "name": "$top", "in": "query" }), "another name"),
        (json!({ "name": "ids", "in": "query", "explode": false }), "style"),
        (json!({ "name": "n", "in": "query" }), "whole body"),
    ] {
        let operation = with(parameter);
        assert_fails(operation.route.inline(&operation.input_schema), cause);
    }
}

#[test]
fn a_fragment_that_tells_operations_apart_is_not_sent() {
    let text = r#"{"openapi": "3.0.0", "paths": {"/files/{id}#share": {"put": {"operationId": "share"}}}}"#;
    let operation = OpenApi::parse(text).unwrap().operation("share").unwrap();
    assert_eq!(operation.route.path(), "/files/{id}");
}
