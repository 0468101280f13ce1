//! The stated limits on nesting, policy size and the cost of an expression: each is met exactly,
//! and what is past it is refused by name.

use serde_json::json;
use sluice_core::json;
use sluice_core::policy::Policy;

use crate::fixture::{assert_fails, eval};

#[test]
fn json_nests_64_levels_and_no_more() {
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested = |depth| json::parse(&format!("{}0.5{}", open.repeat(depth), close.repeat(depth)));
        assert!(nested(64).is_ok());
        assert_fails(nested(65), "64 levels");
        assert_fails(nested(100_000), "64 levels");
    }
}

#[test]
fn a_policy_holds_a_mebibyte_and_no_more() {
    assert!(Policy::parse(&"#".repeat(1 << 20)).is_ok());
    assert_fails(Policy::parse(&"#".repeat((1 << 20) + 1)), "limited to 1048576 bytes");
}

#[test]
fn deep_nesting_in_a_policy_is_an_error_and_not_a_crash() {
    for value in ["[".repeat(100_000), "{a=".repeat(100_000), format!("{{ {}a = 1 }}", "a.".repeat(100_000))] {
        assert!(Policy::parse(&format!("[tools.t]\nschema = {value}")).is_err());
    }
}

#[test]
fn an_expression_holds_4096_characters_and_no_more() {
    let of_length = |length: usize| eval(&format!("size('{}')", "中".repeat(length - 8)), "{}");
    assert_eq!(of_length(4096).unwrap(), "4088");
    assert_fails(of_length(4097), "limited to 4096 characters");
}

#[test]
fn an_evaluation_takes_100_000_steps_and_no_more() {
    let pairs = |items| eval("args.all(a, args.all(b, a == b))", &json!(vec![0; items]).to_string());
    assert_eq!(pairs(315).unwrap(), "true");
    assert_fails(pairs(317), "more than 100000 steps");
}

#[test]
fn a_small_request_cannot_expand_into_lists_of_over_12_mebibytes() {
    let copies = |count: usize| {
        let args = json!({"ids": vec![0; count], "text": "x".repeat(30_000)});
        eval("size(args.ids.map(id, {'to': id, 'text': args.text}))", &args.to_string())
    };
    assert_eq!(copies(400).unwrap(), "400");
    assert_fails(copies(420), "more than 12582912 bytes");
}
