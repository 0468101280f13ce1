//! Screened messages are still what MCP says they are.

use serde_json::{Value, json};
use sluice_screen::{Kind, Rules};

use crate::call::{CLOSE, Gateway, OPEN, kinds};

fn screened(kind: Kind, message: &Value) -> Value {
    let gateway = Gateway::default();
    let screened = gateway.screen().message(&Rules::default(), &message.to_string(), kind).unwrap();
    serde_json::from_str(&kinds(screened.json())).unwrap()
}

fn result(result: &Value) -> Value {
    serde_json::from_str(&kinds(&Gateway::default().read(&Rules::default(), result).to_string())).unwrap()
}

#[test]
fn the_gateways_own_fields_are_dropped_and_unknown_ones_are_screened() {
    let upstream = json!({
        "resultType": "complete", "ttlMs": 5, "cacheScope": "public",
        "_meta": { "sluice/refusal": {}, "io.modelcontextprotocol/serverInfo": {}, "phone": "4155550142" },
        "extra": { "by": "ana@example.com" },
    });
    assert_eq!(
        result(&upstream),
        json!({ "content": [], "_meta": { "phone": "[phone]" }, "extra": { "by": "[email]" } })
    );
    assert_eq!(result(&json!({})), json!({ "content": [] }));
    assert_eq!(result(&json!({ "content": null })), json!({ "content": [] }));
}

#[test]
fn base64_and_media_types_are_never_altered() {
    let data = "AAA/+14155550142/AKIAIOSFODNN7EXAMPLE/4111111111111111+A";
    let content = json!({ "content": [
        { "type": "image", "data": data, "mimeType": "image/svg+xml" },
        { "type": "resource", "resource": { "uri": "file:///a", "blob": data } },
    ] });
    assert_eq!(result(&content), content);
    let misplaced = |value: &str| json!({ "content": [{ "type": value, "data": value, "mimeType": value }] });
    assert_eq!(result(&misplaced("ana@example.com")), misplaced("[email]"));
}

#[test]
fn resources_and_prompts_are_fenced() {
    let (plain, fenced) = ("To ana@example.com", format!("{OPEN}To [email]{CLOSE}"));
    let resource = |text: &str| json!({ "contents": [{ "uri": "a://b", "text": text }] });
    assert_eq!(screened(Kind::Resource, &resource(plain)), resource(&fenced));
    let prompt = |text: &str| json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] });
    assert_eq!(screened(Kind::Prompt, &prompt(plain)), prompt(&fenced));
}

#[test]
fn other_messages_are_masked_and_keep_their_protocol_fields() {
    let messages = |value: &str| {
        let schema = json!({ "properties": { "phone": { "type": "string", "minLength": 10 } } });
        [
            (
                Kind::Listing,
                json!({ "resources": [{ "uri": "a://b", "name": value, "size": 52998224725_u64 }], "nextCursor": "eyJhbGciOiJub25lIn0.eyJwIjoyfQ.c2ln" }),
            ),
            (Kind::Completion, json!({ "completion": { "values": [value], "total": 1, "hasMore": false } })),
            (
                Kind::Notification,
                json!({ "progressToken": 52998224725_u64, "progress": 11144477735_u64, "message": value }),
            ),
            (Kind::Notification, json!({ "level": "info", "data": { "to": value } })),
            (Kind::InputRequest, json!({ "message": value, "requestedSchema": schema })),
            (Kind::Error, json!({ "code": -32602, "message": value, "data": [value] })),
        ]
    };
    for ((kind, message), (_, expected)) in messages("ana@example.com").into_iter().zip(messages("[email]")) {
        assert_eq!(screened(kind, &message), expected);
    }
}
