//! OpenAPI schemas as JSON Schema 2020-12.

use serde_json::{Map, Value, json};
use sluice_rest::Operation;

use crate::{accepts, assert_fails, import};

/// An operation whose body has one field, `v`, with this schema.
fn with(version: &str, schema: Value, schemas: Value) -> Result<Operation, String> {
    let content = json!({ "application/json": { "schema": { "properties": { "v": schema } } } });
    import(version, json!({ "put": { "requestBody": { "content": content } } }), json!({ "schemas": schemas }))
}

fn takes(operation: &Operation, value: Value) -> bool {
    accepts(operation, json!({ "id": "1", "v": value }))
}

fn reference(name: impl std::fmt::Display) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

#[test]
fn older_forms_keep_their_meaning() {
    let schemas = json!({ "Word": { "type": "string" }, "Stamp": { "readOnly": true } });
    for (schema, good, bad) in [
        (json!({ "type": "string", "nullable": true }), json!(null), json!(1)),
        (json!({ "type": "string", "enum": ["a"], "nullable": true }), json!(null), json!("b")),
        (json!({ "allOf": [reference("Word")], "nullable": true }), json!(null), json!(1)),
        (json!({ "minimum": 1, "exclusiveMinimum": true }), json!(2), json!(1)),
        (json!({ "maximum": 1, "exclusiveMaximum": false }), json!(1), json!(2)),
        (json!({ "$ref": "#/components/schemas/Word", "maxLength": 1 }), json!("ab"), json!(1)),
        (json!({ "required": ["at", "n"], "properties": { "at": reference("Stamp") } }), json!({ "n": 1 }), json!({})),
        (json!({ "oneOf": [{ "type": "object" }, { "type": "object" }], "discriminator": {} }), json!({}), json!(1)),
    ] {
        let operation = with("3.0.3", schema.clone(), schemas.clone()).unwrap();
        assert!(takes(&operation, good) && !takes(&operation, bad), "{schema}");
    }
}

#[test]
fn keywords_beside_a_reference_apply_in_3_1() {
    let schema = json!({ "$ref": "#/components/schemas/Word", "maxLength": 1 });
    let operation = with("3.1.0", schema, json!({ "Word": { "type": "string" } })).unwrap();
    assert!(takes(&operation, json!("a")) && !takes(&operation, json!("ab")));
}

#[test]
fn data_is_not_mistaken_for_keywords() {
    let schema = json!({ "properties": { "nullable": {}, "x-id": {} }, "example": { "$ref": "x" }, "xml": {} });
    let converted = json!({ "properties": { "nullable": {}, "x-id": {} }, "examples": [{ "$ref": "x" }] });
    assert_eq!(with("3.0.3", schema, json!({})).unwrap().input_schema["properties"]["v"], converted);
}

#[test]
fn a_pattern_is_enforced_or_else_described() {
    let plain = with("3.0.3", json!({ "pattern": "^\\d+$" }), json!({})).unwrap();
    assert!(takes(&plain, json!("12")) && !takes(&plain, json!("x")));
    let lookahead = with("3.0.3", json!({ "pattern": "^(?!x)" }), json!({})).unwrap();
    assert_eq!(lookahead.input_schema["properties"]["v"], json!({ "description": "Must match /^(?!x)/." }));
}

#[test]
fn a_recursive_schema_is_self_contained() {
    let node = json!({ "type": "object", "properties": { "next": reference("Node") } });
    let operation = with("3.1.0", reference("Node"), json!({ "Node": node, "Unused": {} })).unwrap();
    assert_eq!(operation.input_schema["$defs"].as_object().unwrap().len(), 1);
    assert!(takes(&operation, json!({ "next": { "next": {} } })));
    assert!(!takes(&operation, json!({ "next": { "next": 1 } })));
}

#[test]
fn size_and_depth_are_bounded() {
    let link = |n: usize| json!({ "description": "x".repeat(1000), "items": reference((n + 1) % 400) });
    let chain: Map<_, _> = (0..400).map(|n| (n.to_string(), link(n))).collect();
    assert_fails(with("3.1.0", reference(0), chain.into()), "over 256 KB");
    let nested = (0..50).fold(json!({}), |inner, _| json!({ "items": inner }));
    assert_fails(with("3.1.0", nested, json!({})), "nested over 32");
}

#[test]
fn whatever_imports_compiles() {
    const KEYWORDS: &[&str] = &[
        "type",
        "enum",
        "required",
        "properties",
        "items",
        "allOf",
        "oneOf",
        "not",
        "nullable",
        "minimum",
        "exclusiveMinimum",
        "maxLength",
        "multipleOf",
        "pattern",
        "patternProperties",
        "dependentRequired",
        "additionalProperties",
        "examples",
        "format",
        "$id",
        "$schema",
        "readOnly",
        "(",
    ];
    fn junk(random: &mut fastrand::Rng, depth: u8) -> Value {
        let leaves = json!([null, true, -1, 0, 2.5, "string", "file", "(", [], ["null", "null"], reference("A")]);
        match random.u8(..4) {
            _ if depth == 0 => leaves[random.usize(..11)].clone(),
            0 => junk(random, 0),
            1 => json!([junk(random, depth - 1)]),
            _ => (0..3).map(|_| (KEYWORDS[random.usize(..KEYWORDS.len())], junk(random, depth - 1))).collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(5);
    let mut imported = 0;
    for _ in 0..600 {
        let (schema, shared) = (junk(&mut random, 3), junk(&mut random, 2));
        if let Ok(operation) = with("3.0.3", schema, json!({ "A": shared })) {
            assert!(accepts(&operation, json!({ "id": "1" })));
            imported += 1;
        }
    }
    assert!(imported > 400, "{imported}");
}
