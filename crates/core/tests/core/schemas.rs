//! Arguments against a tool's JSON Schema.

use serde_json::{Value, json};
use sluice_core::schema::{Schema, respelled};

use crate::fixture::assert_fails;

fn object(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}})
}

fn validate(property: &Value, value: Value) -> Result<(), String> {
    Schema::new(object(property.clone())).unwrap().validate(&json!({"a": value}))
}

#[test]
fn the_pattern_that_zod_writes_for_an_address_is_enforced_lookaheads_and_all() {
    let email = json!({"pattern": r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"});
    assert_eq!(Schema::check(&object(email.clone())), Ok(vec![]));
    assert_eq!(validate(&email, json!("a.b@example.com")), Ok(()));
    assert_eq!(validate(&email, Value::Null), Ok(()), "a pattern says nothing of other types");
    for address in [".a@example.com", "a..b@example.com", "a@example"] {
        assert_fails(validate(&email, json!(address)), "`a`");
    }
}

#[test]
fn lookaheads_accept_exactly_the_strings_that_they_describe() {
    let schema = Schema::new(object(json!({"pattern": r"^(?=.*[0-9)])(?!a|b\()(?!.*(aa))[ab1()]{2,4}$"}))).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let text: String = (0..rng.usize(..6)).map(|_| rng.choice(['a', 'b', '1', '(', ')']).unwrap()).collect();
        let ruled_out = text.starts_with('a') || text.starts_with("b(") || text.contains("aa");
        let expected = text.contains(['1', ')']) && !ruled_out && (2..=4).contains(&text.len());
        assert_eq!(schema.validate(&json!({"a": text})).is_ok(), expected, "{text}");
    }
}

#[test]
fn a_pattern_that_needs_backtracking_is_reported_and_left_to_the_upstream() {
    for pattern in [r"^(a)\1$", "(?<=a)b", "^a(?=b)", "^(?!a)b|c"] {
        let property = json!({"pattern": pattern, "maxLength": 3});
        assert_eq!(Schema::check(&object(property.clone())), Ok(vec![pattern.into()]));
        assert_eq!(validate(&property, json!("zzz")), Ok(()));
        assert!(validate(&property, json!("zzzz")).is_err());
    }
}

#[test]
fn data_that_looks_like_a_pattern_is_left_alone() {
    let data = json!({"pattern": "^(?!a)"});
    assert_eq!(validate(&json!({"const": data}), data), Ok(()));
}

#[test]
fn a_fault_names_the_argument_and_never_quotes_its_value() {
    for (property, value) in [
        (json!({"pattern": "^x"}), json!("4155550142")),
        (json!({"enum": ["x"]}), json!("4155550142")),
        (json!({"const": "x"}), json!("4155550142")),
        (json!({"type": "number"}), json!("4155550142")),
        (json!({"maximum": 5}), json!(4_155_550_142_u64)),
        (json!({"multipleOf": 5}), json!(4_155_550_142_u64)),
        (json!({"items": {"anyOf": [{"maxLength": 1}, {"type": "null"}]}}), json!(["4155550142"])),
    ] {
        let why = validate(&property, value).unwrap_err();
        assert!(why.starts_with("`a") && !why.contains("4155550142"), "{why}");
    }
}

#[test]
fn a_schema_that_is_invalid_or_refers_outside_itself_is_rejected() {
    for property in [json!({"type": "text"}), json!({"pattern": "("}), json!({"$ref": "https://example.com/a.json"})] {
        assert!(Schema::check(&object(property.clone())).is_err(), "{property}");
    }
    assert_fails(Schema::check(&json!({"type": "array"})), r#""type": "object""#);
}

#[test]
fn a_second_spelling_is_found_at_any_depth_and_through_references() {
    let schema = json!({
        "properties": {"tenant_id": {}, "task": {}, "lines": {"items": {"$ref": "#/$defs/line"}}},
        "$defs": {"line": {"anyOf": [{"properties": {"amount": {}}}, {"$ref": "#/$defs/line"}]}},
    });
    for (arguments, found) in [
        (json!({"tenant_id": 1, "tenantId": 2}), Some(("tenantId", "tenant_id"))),
        (json!({"Tenant-ID": 2}), Some(("Tenant-ID", "tenant_id"))),
        (json!({"taſ\u{212a}": 2}), Some(("taſ\u{212a}", "task"))),
        (json!({"lines": [{"amount": 1}, {"Amount": 9}]}), Some(("Amount", "amount"))),
        (json!({"tenant_id": {"Task": 1}, "other": 1, "lines": [{"amount": 1}]}), None),
    ] {
        assert_eq!(respelled(&schema, &arguments), found);
    }
}
