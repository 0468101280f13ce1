//! Limits on results, and inputs that would take a careless scanner quadratic time. Those tests
//! hold no clock: at these sizes a quadratic scan would not end.

use serde_json::{Value, json};
use sluice_screen::{Kind, Occasion, Rules};

use crate::call::{Gateway, assert_absent, data_result, kinds, paths, reply, text_result, unfenced};

fn limited(result_chars: usize) -> Gateway {
    Gateway { result_chars, ..Gateway::default() }
}

fn refusal(gateway: &Gateway, rules: &Rules, result: &Value) -> Option<String> {
    let screened = gateway.screen().tool_result(rules, &result.to_string(), Occasion::Read);
    screened.err().map(|error| error.to_string())
}

#[test]
fn the_limit_counts_characters_not_bytes() {
    let (gateway, rules) = (limited(100), Rules::default());
    assert_eq!(refusal(&gateway, &rules, &text_result(&"字\n".repeat(50))), None);
    assert_eq!(refusal(&gateway, &rules, &data_result(&json!({ "a": "字".repeat(92) }))), None);
    let error = refusal(&gateway, &rules, &text_result(&"字".repeat(101))).unwrap();
    assert_eq!(error, "the result has 101 characters, and the limit is 100");
    for field in ["structuredContent", "_meta", "extra"] {
        assert!(refusal(&gateway, &rules, &json!({ field: { "a": "x".repeat(101) } })).is_some());
    }
    let resource = json!({ "contents": [{ "uri": "a:b", "text": "x".repeat(101) }] }).to_string();
    assert!(gateway.screen().message(&rules, &resource, Kind::Resource).is_err());
}

#[test]
fn truncation_says_so_never_splits_a_value_and_cannot_be_written_back() {
    let (gateway, rules) = (limited(12), Rules { truncate: true, ..Rules::default() });
    let cut = gateway.read(&rules, &text_result("Mail to ana@example.com today"));
    let text = unfenced(&cut["content"][0]["text"]);
    assert_eq!(kinds(text), "Mail to [email][redacted:cut]");
    assert!(cut["content"][1]["text"].as_str().unwrap().contains("29 characters"));
    assert!(gateway.write(text).is_err());
}

#[test]
fn a_write_is_never_failed_by_the_size_of_its_result() {
    let gateway = limited(50);
    let mut result = data_result(&json!({ "rows": vec!["ana@example.com"; 100] }));
    result["extra"] = json!(vec!["ana@example.com"; 100]);
    for rules in [Rules::default(), Rules { keep: paths(&["$.id"]), ..Rules::default() }] {
        let cut = reply(&mut gateway.screen(), &rules, &result, Occasion::Write);
        assert!(cut["content"][1]["text"].as_str().unwrap().ends_with("The call succeeded."));
        assert_absent(&cut, &["ana@", "structuredContent", "extra", "isError"]);
        assert!(cut.to_string().len() < 500);
    }
}

#[test]
fn a_page_over_the_limit_is_refused_or_cut() {
    let gateway = Gateway::default();
    let page = |count: usize| data_result(&json!({ "items": vec![1; count] }));
    for path in ["$.items", "$.items[*]"] {
        let rules = Rules { page_items: paths(&[path]).pop(), ..Rules::default() };
        assert_eq!(refusal(&gateway, &rules, &page(50)), None);
        assert_eq!(refusal(&gateway, &rules, &page(51)).unwrap(), "the result has 51 items, and the limit is 50");
        let cut = gateway.read(&Rules { truncate: true, ..rules }, &page(51));
        assert_eq!(cut["structuredContent"]["items"], json!(vec![1; 50]));
        assert_eq!(unfenced(&cut["content"][0]["text"]), page(50)["content"][0]["text"]);
    }
}

#[test]
fn two_megabytes_of_one_character_come_through_unchanged() {
    let gateway = limited(usize::MAX);
    for unit in ["7", "@", "\"", "\\", "["] {
        let text = unit.repeat(2 << 20);
        assert!(gateway.text(&text) == text, "{unit}");
    }
}

#[test]
fn repeated_openings_of_every_detector_take_linear_time() {
    let gateway = limited(usize::MAX);
    let units = [
        "1 ",
        "1-",
        "+1",
        "a1",
        "１",
        "a@",
        "a.",
        "a%40",
        "sk-",
        "SG.",
        "eyJ",
        "://a:",
        "[\"",
        "\\\"{",
        "\"a,\n",
        "[phone:",
        "1\u{200b}",
        "GB82 ",
        "-----BEGIN PRIVATE KEY-----",
        "{\"value\":",
    ];
    for unit in units {
        let text = unit.repeat((1 << 18) / unit.len());
        assert!(gateway.write(&gateway.text(&text)) == Ok(text), "{unit}");
    }
}

#[test]
fn many_distinct_hidden_values_take_linear_time() {
    let links: Vec<_> = (0..20_000).map(|n| format!("https://example.com/invite/{n:x}z")).collect();
    let data = json!({ "echo": links.join(" "), "links": links });
    let rules = Rules { drop: paths(&["$.links"]), ..Rules::default() };
    let reply = limited(usize::MAX).read(&rules, &json!({ "structuredContent": data }));
    assert!(reply["structuredContent"]["echo"] == vec!["[redacted:dropped]"; 20_000].join(" "));
}

#[test]
fn json_nested_ten_thousand_deep_is_screened() {
    let (open, close) = ("[".repeat(10_000), "]".repeat(10_000));
    let raw = format!(r#"{{"content":{open}{close},"structuredContent":{open}"ana@example.com"{close}}}"#);
    for rules in [Rules::default(), Rules { drop: paths(&["$..a"]), ..Rules::default() }] {
        let gateway = Gateway::default();
        assert_absent(&gateway.screen().tool_result(&rules, &raw, Occasion::Read).unwrap().json(), &["ana@"]);
    }
}
