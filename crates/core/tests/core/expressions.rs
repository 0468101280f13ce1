//! CEL over JSON.

use crate::fixture::{assert_fails, eval};

#[test]
fn strings_lists_optionals_and_time_are_at_hand() {
    let args = r#"{"to": " Ana@Example.com ", "ids": [3, 1, 3], "at": "2027-01-14T09:00:00Z"}"#;
    for (source, value) in [
        ("args.to.trim().lowerAscii().split('@')[1]", r#""example.com""#),
        ("['a', 'b'].join('-').replace('a', '中').substring(0, 2)", r#""中-""#),
        ("args.to.matches('(?i)example\\\\.com')", "true"),
        ("args.ids.distinct().sort()", "[1,3]"),
        ("[args.ids.slice(0, 1), lists.range(2)].flatten()", "[3,0,1]"),
        ("args.?cc.orValue('nobody')", r#""nobody""#),
        ("has(args.cc) || 1 in args.ids", "true"),
        ("now - timestamp(args.at) < duration('24h')", "true"),
        ("now", r#""2027-01-15T08:00:00Z""#),
    ] {
        assert_eq!(eval(source, args).as_deref(), Ok(value), "{source}");
    }
}

#[test]
fn a_map_keeps_the_order_in_which_it_was_written() {
    assert_eq!(eval("{'to': 1, 'text': 2, 'billing': 3}", "{}").unwrap(), r#"{"to":1,"text":2,"billing":3}"#);
}

#[test]
fn a_number_that_passes_through_keeps_its_digits() {
    for number in ["0.10", "9007199254740993", "18446744073709551615", "123456789012345678901234567890", "-1.50"] {
        let args = format!(r#"{{"n": {number}}}"#);
        assert_eq!(eval("args.n", &args).unwrap(), number);
        assert_eq!(eval("[args].map(a, {'n': a.n})", &args).unwrap(), format!(r#"[{{"n":{number}}}]"#));
    }
}

#[test]
fn a_threshold_holds_however_the_number_is_spelled() {
    for (number, over) in [("100", false), ("100.0", false), ("1e2", false), ("100.01", true), ("1e30", true)] {
        assert_eq!(eval("args.n > 100", &format!(r#"{{"n": {number}}}"#)).unwrap(), over.to_string(), "{number}");
    }
    assert!(eval("args.n > 100", r#"{"n": "101"}"#).is_err());
}

#[test]
fn an_error_never_quotes_a_value() {
    let args = r#"{"text": "(private", "number": 4155550142, "map": {}}"#;
    for source in [
        "int(args.text)",
        "double(args.text)",
        "timestamp(args.text)",
        "duration(args.text)",
        "args.text + 1",
        "args.text > 1",
        "!args.text",
        "args.map[args.text]",
        "[1][args.number]",
        "args.text.substring(args.number)",
        "'a'.matches(args.text)",
        "'%d'.format([args.text])",
        "args.number * args.number * args.number",
        "args.number / 0",
        "args.text.all(c, true)",
    ] {
        let why = eval(source, args).unwrap_err();
        assert!(!why.contains("private") && !why.contains("4155550142"), "{source}: {why}");
    }
}

#[test]
fn a_missing_field_is_named_and_never_taken_for_null() {
    assert_fails(eval("args.amount", "{}"), "`amount` is missing");
    assert_fails(eval("args.amount < 5", "{}"), "`amount` is missing");
}

#[test]
fn what_json_cannot_hold_is_an_error() {
    assert_fails(eval("1.0 / 0.0", "{}"), "not finite");
    assert_fails(eval("b'a'", "{}"), "cannot be written as JSON");
}
