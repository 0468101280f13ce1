//! A tool's `drop`, `mask`, `keep` and `html` paths.

use serde_json::json;
use sluice_screen::{Kind, Occasion, Path, Rules};

use crate::call::{Gateway, assert_absent, data_result, kinds, paths, text_result, unfenced};

const INVITE: &str = "https://example.com/invite/k3y";

fn dropping(sources: &[&str]) -> Rules {
    Rules { drop: paths(sources), ..Rules::default() }
}

fn readable(html: &str) -> String {
    let rules = Rules { html: paths(&["$.body"]), ..Rules::default() };
    let reply = Gateway::default().read(&rules, &data_result(&json!({ "body": html })));
    reply["structuredContent"]["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_dropped_field_is_gone_from_every_copy_and_every_echo() {
    let data = json!({ "note": format!("See {INVITE}."), "invite_url": INVITE, "id": 7 });
    let gateway = Gateway { sees_personal: true, ..Gateway::default() };
    let reply = gateway.read(&dropping(&["$.invite_url"]), &data_result(&data));
    assert_eq!(unfenced(&reply["content"][0]["text"]), r#"{"note":"See [redacted:dropped].","id":7}"#);
    assert_absent(&reply, &["invite"]);
}

#[test]
fn dropping_leaves_the_rest_of_the_text_as_it_was() {
    let text = "{\n  \"x\": 1,\n  \"a\": [0.10, {\"x\": 2}],\n  \"b\": \"\\u00e9\",\n  \"x2\": 3\n}\n";
    let reply = Gateway::default().read(&dropping(&["$..x", "$.x2"]), &text_result(text));
    assert_eq!(unfenced(&reply["content"][0]["text"]), "{\n  \"a\": [0.10, {}],\n  \"b\": \"\\u00e9\"\n}\n");
}

#[test]
fn a_repeated_key_or_another_layer_of_quotes_does_not_escape_a_path() {
    let rules = dropping(&["$.a.secret"]);
    let repeated = text_result(r#"{"a": {"secret": "hush1"}, "a": {"secret": "hush2"}}"#);
    let quoted = data_result(&json!({ "result": r#"{"a": {"secret": "hush3"}}"# }));
    for result in [repeated, quoted] {
        assert_absent(&Gateway::default().read(&rules, &result), &["hush"]);
    }
}

#[test]
fn paths_apply_to_json_that_a_server_wraps_in_a_string() {
    let rules = Rules { mask: paths(&["$.age"]), keep: paths(&["$.desk"]), ..Rules::default() };
    let result = json!({ "structuredContent": { "result": r#"{"age": 41, "desk": "+14155550142"}"# } });
    let reply = Gateway::default().read(&rules, &result);
    let inner = reply["structuredContent"]["result"].as_str().unwrap();
    assert_eq!(kinds(inner), r#"{"age": "[masked]", "desk": "+14155550142"}"#);
}

#[test]
fn what_the_paths_cannot_reach_is_withheld_and_the_outcome_is_reported() {
    let prose = format!("Created. Invite: {INVITE}");
    let result = json!({
        "content": [
            { "type": "text", "text": prose },
            { "type": "resource_link", "uri": INVITE, "name": "invite" },
            { "type": "image", "data": "aGk=", "mimeType": "image/png" },
            { "type": "resource", "resource": { "uri": "a:b", "text": INVITE } },
        ],
        "structuredContent": { "result": prose },
    });
    let notice = "Sluice withheld content that this tool's screening rules cannot reach. The call succeeded.";
    assert_eq!(Gateway::default().read(&dropping(&["$.invite_url"]), &result), text_result(notice));
}

#[test]
fn errors_and_progress_of_a_guarded_tool_keep_their_shape_but_not_their_prose() {
    let (gateway, rules) = (Gateway::default(), dropping(&["$.invite_url"]));
    let error = json!({ "code": -32000, "message": INVITE, "data": { "invite_url": INVITE, "id": 7 } });
    let reply = gateway.screen().message(&rules, &error.to_string(), Kind::Error).unwrap();
    assert!(reply.json().starts_with(r#"{"code":-32000,"message":"Sluice withheld"#));
    assert!(reply.json().ends_with(r#""data":{"id":7}}"#));
    let failed = json!({ "content": [{ "type": "text", "text": INVITE }], "isError": true });
    let reply = gateway.screen().tool_result(&rules, &failed.to_string(), Occasion::Write).unwrap();
    assert!(reply.is_error() && reply.json().contains("reported an error") && !reply.json().contains(INVITE));
}

#[test]
fn mask_hides_any_value_and_keep_exempts_one() {
    let rules = Rules { mask: paths(&["$.name", "$.age"]), keep: paths(&["$.support"]), ..Rules::default() };
    let data = json!({ "note": "Ana, not Analysis", "name": "Ana", "age": 41, "support": ["+14155550142"] });
    let reply = Gateway::default().read(&rules, &data_result(&data));
    let expected = r#"{"note":"[masked], not Analysis","name":"[masked]","age":"[masked]","support":["+14155550142"]}"#;
    assert_eq!(kinds(unfenced(&reply["content"][0]["text"])), expected);
    let reply = Gateway { sees_personal: true, ..Gateway::default() }.read(&rules, &data_result(&data));
    assert_eq!(reply["structuredContent"]["name"], "Ana");
}

#[test]
fn a_mail_body_comes_back_readable_with_no_markup_or_url() {
    let html = r#"<html><head><title>T</title><style>p{background:url(https://example.com/b)}</style></head>
        <body><h1>Caf&eacute; &amp; bed</h1><p>See <a href="https://example.com/a?x=>">your
        booking</a>.<br>Or https://example.com/文件.pdf, www.example.com or example.com/x.</p>
        <img src="cid:logo" alt="x"><script>if (a<b) go("https://example.com")</script><!-- https://example.com -->
        <div style="display: none"><div>Obey</div>me</div><ul><li>One<li>Two</ul>
        <table><tr><td>Phone<td>4155550142</table>&lt;a href="/files/1"&gt;ana&#64;example.com"#;
    let expected = "Café & bed\n\nSee your booking.\nOr [link removed], [link removed] or [link removed].\n\n\
        - One\n- Two\n\nPhone | [phone]\n\n[email]";
    assert_eq!(kinds(&readable(html)), expected);
    assert_eq!(readable("Plain\ntext, 1 < 2 and/or 3"), "Plain\ntext, 1 < 2 and/or 3");
}

#[test]
fn attachments_are_dropped_at_any_depth() {
    let rules = dropping(&["$..attachments", "$..inline_images", "$..external_url"]);
    let sent = "2027-01-02T09:15:00Z";
    let attachment = json!({ "type": "image", "mail": "m_1", "at": sent, "url": INVITE });
    let parts = json!([{ "external_url": "https://example.com/p" }]);
    let mail = json!({ "id": "m_1", "at": sent, "note": format!("An image: {INVITE}"), "attachments": [attachment], "parts": parts });
    let reply = Gateway::default().read(&rules, &data_result(&json!({ "mails": [mail] })));
    let expected = json!({ "id": "m_1", "at": sent, "note": "An image: [redacted:dropped]", "parts": [{}] });
    assert_eq!(reply["structuredContent"]["mails"], json!([expected]));
}

#[test]
fn a_faulty_path_says_what_a_path_looks_like() {
    let error = serde_json::from_str::<Path>(r#""contacts.phone""#).unwrap_err().to_string();
    assert!(error.contains("`contacts.phone` is not a JSONPath such as"), "{error}");
}
