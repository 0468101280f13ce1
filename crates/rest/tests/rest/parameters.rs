//! Where an imported operation's arguments go.

use serde_json::{Value, json};
use sluice_rest::Operation;

use crate::{accepts, argument_names, assert_fails, header, import, send, target};

fn get(parameters: Value) -> Operation {
    let schemes = json!({ "securitySchemes": { "key": { "type": "apiKey", "in": "query", "name": "key" } } });
    import("3.1.0", json!({ "get": { "parameters": parameters } }), schemes).unwrap()
}

fn post(content: Value) -> Operation {
    let base = json!({ "required": ["name"], "properties": { "name": { "type": "string" } } });
    let item = json!({ "post": { "requestBody": { "required": true, "content": content } } });
    import("3.0.3", item, json!({ "schemas": { "Base": base } })).unwrap()
}

#[test]
fn each_query_style_is_written_as_specified() {
    let (list, object) = (json!([1, 2]), json!({ "x": 1, "y": 2 }));
    for (mut parameter, value, query) in [
        (json!({}), &list, "q=1&q=2"),
        (json!({ "explode": false }), &list, "q=1%2C2"),
        (json!({ "explode": false }), &object, "q=x%2C1%2Cy%2C2"),
        (json!({ "schema": { "type": "object" } }), &object, "x=1&y=2"),
        (json!({ "style": "spaceDelimited" }), &list, "q=1%202"),
        (json!({ "style": "pipeDelimited" }), &list, "q=1%7C2"),
        (json!({ "style": "deepObject" }), &object, "q%5Bx%5D=1&q%5By%5D=2"),
        (json!({ "content": { "application/json": {} } }), &list, "q=%5B1%2C2%5D"),
    ] {
        (parameter["name"], parameter["in"]) = (json!("q"), json!("query"));
        let route = get(json!([parameter])).route;
        assert_eq!(target(&route, json!({ "id": 7, "q": value })), format!("/things/7?{query}"));
    }
}

#[test]
fn one_item_cannot_become_two() {
    let route = get(json!([{ "name": "to", "in": "query", "explode": false }])).route;
    assert_fails(send(&route, json!({ "id": 7, "to": ["a,b"] })), "separator");
}

#[test]
fn a_spread_object_cannot_set_another_parameter() {
    let filter = json!({ "name": "filter", "in": "query", "schema": { "type": "object" } });
    let route = get(json!([filter, { "name": "tenant", "in": "query" }])).route;
    for key in ["tenant", "Tenant", "id"] {
        assert_fails(send(&route, json!({ "id": 7, "filter": { key: "other" } })), "not its own");
    }
}

#[test]
fn an_operations_parameter_replaces_the_paths() {
    let limit = |maximum| json!({ "name": "limit", "in": "query", "schema": { "maximum": maximum } });
    let item = json!({
        "parameters": [{ "$ref": "#/components/parameters/id" }, limit(10)],
        "get": { "parameters": [limit(99)] },
    });
    let id = json!({ "name": "id", "in": "path", "schema": { "type": "integer" } });
    let operation = import("3.0.3", item, json!({ "parameters": { "id": id } })).unwrap();
    assert!(accepts(&operation, json!({ "id": 1, "limit": 50 })));
    for args in [json!({ "limit": 50 }), json!({ "id": "1" }), json!({ "id": 1, "undeclared": 1 })] {
        assert!(!accepts(&operation, args));
    }
}

#[test]
fn awkward_and_clashing_names_are_renamed_for_the_agent_alone() {
    let operation = get(["page[size]", "date<", "id"].map(|name| json!({ "name": name, "in": "query" })).into());
    assert_eq!(argument_names(&operation), ["id", "page_size", "date_lt", "id_2"]);
    let args = json!({ "id": 1, "page_size": 2, "date_lt": 3, "id_2": 4 });
    assert_eq!(target(&operation.route, args), "/things/1?page%5Bsize%5D=2&date%3C=3&id=4");
}

#[test]
fn credentials_and_reserved_headers_are_not_arguments() {
    let names = ["Authorization", "Host", "Sluice-Tenant", "Idempotency-Key", "X-Forwarded-For", "If-Match"];
    let mut parameters = names.map(|name| json!({ "name": name, "in": "header" })).to_vec();
    parameters.push(json!({ "name": "key", "in": "query" }));
    let operation = get(parameters.into());
    assert_eq!(argument_names(&operation), ["id", "If-Match"]);
    let with = |value: &str| send(&operation.route, json!({ "id": 1, "If-Match": value }));
    assert_eq!(header(&with("\"v1\"").unwrap(), "if-match"), Some("\"v1\""));
    assert_fails(with("a\r\nHost: example.org"), "printable ASCII");
}

#[test]
fn a_bodys_fields_become_arguments() {
    let schema = json!({ "allOf": [{ "$ref": "#/components/schemas/Base" }, { "properties": { "@type": {} } }] });
    let operation = post(json!({ "multipart/form-data": {}, "application/json": { "schema": schema } }));
    assert_eq!(argument_names(&operation), ["id", "name", "type"]);
    assert_eq!(operation.input_schema["required"], json!(["id", "name"]));
    let request = send(&operation.route, json!({ "id": "1", "name": "Rex", "type": "dog" })).unwrap();
    assert_eq!(request.body.unwrap(), r#"{"name":"Rex","@type":"dog"}"#);
}

#[test]
fn a_body_that_fields_cannot_express_is_one_argument() {
    for (schema, body) in [
        (json!({ "type": "array" }), json!([1])),
        (json!({ "type": "object" }), json!({ "any": 1 })),
        (json!({ "properties": { "ID": {} } }), json!({ "ID": 2 })),
        (json!({ "properties": { "a": {} }, "oneOf": [{ "required": ["a"] }] }), json!({ "a": 1 })),
    ] {
        let operation = post(json!({ "application/json": { "schema": schema } }));
        assert_eq!(operation.input_schema["required"], json!(["id", "body"]));
        let request = send(&operation.route, json!({ "id": "1", "body": body })).unwrap();
        assert_eq!(request.body.unwrap(), body.to_string());
    }
}

#[test]
fn a_form_body_follows_its_encoding() {
    let form = "application/x-www-form-urlencoded";
    let operation = post(json!({ form: {
        "schema": { "properties": { "to": {}, "items": {}, "meta": { "type": "object" } } },
        "encoding": { "items": { "style": "deepObject" } },
    } }));
    let args = json!({ "id": "1", "to": ["+1", "b"], "items": [{ "n": 1 }], "meta": {} });
    let request = send(&operation.route, args).unwrap();
    assert_eq!(header(&request, "content-type"), Some(form));
    assert_eq!(request.body.unwrap(), "to=%2B1&to=b&items%5B0%5D%5Bn%5D=1&meta=%7B%7D");
}

#[test]
fn a_text_body_is_sent_as_it_is() {
    let route = post(json!({ "text/markdown": {} })).route;
    assert_eq!(send(&route, json!({ "id": "1", "body": "# \"Hi\"" })).unwrap().body.unwrap(), "# \"Hi\"");
}
