//! HTTP replies as tool results.

use serde_json::{Value, json};
use sluice_rest::tool_result;

fn result(status: u16, content_type: &str, body: impl AsRef<[u8]>) -> Value {
    let text = tool_result(status, content_type, body.as_ref());
    assert!(!text.contains('\n'));
    serde_json::from_str(&text).unwrap()
}

fn texts(result: &Value) -> Vec<&str> {
    let blocks = result["content"].as_array().unwrap();
    blocks.iter().map(|block| block["text"].as_str().unwrap()).collect()
}

#[test]
fn a_json_object_is_both_structured_content_and_text() {
    let body = "\u{feff}{\r\n \"n\": 0.10, \"s\": \"a \\\" b\\\\\", \"t\": \" \"\n}";
    let compact = r#"{"n":0.10,"s":"a \" b\\","t":" "}"#;
    for content_type in ["Application/JSON; charset=utf-8", "application/hal+json", ""] {
        let result = result(200, content_type, body);
        assert_eq!(result["structuredContent"].to_string(), compact);
        assert_eq!(texts(&result), [compact]);
        assert!(result.get("isError").is_none());
    }
}

#[test]
fn other_json_is_wrapped_in_both_places() {
    let result = result(200, "application/json", "[1, 2]");
    assert_eq!(result["structuredContent"], json!({ "result": [1, 2] }));
    assert_eq!(texts(&result), [r#"{"result":[1,2]}"#]);
}

#[test]
fn a_body_that_only_claims_to_be_json_is_text() {
    let body = r#"{"a":1},"isError":true"#;
    assert_eq!(result(200, "application/json", body), json!({ "content": [{ "type": "text", "text": body }] }));
}

#[test]
fn text_is_text() {
    assert_eq!(texts(&result(200, "text/csv", "a,b\n1,2")), ["a,b\n1,2"]);
    assert_eq!(texts(&result(200, "text/plain; charset=ISO-8859-1", b"caf\xe9")), ["café"]);
}

#[test]
fn an_empty_body_says_the_status() {
    assert_eq!(texts(&result(204, "", "")), [r#"{"http_status":204}"#]);
    assert_eq!(result(404, "text/html", "\n")["isError"], true);
}

#[test]
fn what_screening_cannot_read_is_withheld() {
    for (content_type, body) in
        [("application/pdf", &b"%PDF"[..]), ("text/plain", b"5\x005\x00"), ("", b"\xff\xfe\xfd\xfc")]
    {
        let notice = r#"{"http_status":200,"withheld":"a body of 4 bytes that is not text"}"#;
        assert_eq!(texts(&result(200, content_type, body)), [notice]);
    }
}

#[test]
fn a_client_error_keeps_its_json_in_a_block_of_its_own() {
    let result = result(409, "application/problem+json", r#"{"code": "closed"}"#);
    assert_eq!(texts(&result), [r#"{"http_status":409}"#, r#"{"code":"closed"}"#]);
    assert_eq!(result["isError"], true);
    assert!(result.get("structuredContent").is_none());
}
