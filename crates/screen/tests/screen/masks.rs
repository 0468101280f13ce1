//! Masks and their handles: who sees what, what stays hidden, and what may be sent back.

use serde_json::{Value, json};
use sluice_screen::{Occasion, Parts, Rules, Sealer};

use crate::call::{CLOSE, Gateway, OPEN, assert_absent, data_result, kinds, paths, reply, text_result};

fn refusal(gateway: &Gateway, mut args: Value) -> String {
    gateway.screen().arguments(&Rules::default(), &mut args).unwrap_err().to_string()
}

#[test]
fn personal_data_shows_only_with_the_scope() {
    let text = "+1 415 555 0121, 4111 1111 1111 1111, ana@example.com, 529.982.247-25";
    let masked = Gateway::default().text(text);
    let openings: Vec<_> = masked.split(", ").map(|mask| mask.split('#').next().unwrap()).collect();
    assert_eq!(openings, ["[phone:…21", "[card:…1111", "[email", "[cpf"]);
    assert_eq!(Gateway { sees_personal: true, ..Gateway::default() }.text(text), text);
}

#[test]
fn equal_values_give_equal_masks_within_a_tenant_alone() {
    let (acme, globex) = (Gateway::default(), Gateway { tenant: "globex", ..Gateway::default() });
    let mask = acme.text("ana@example.com");
    assert_eq!(acme.text(r#"{"to": "ana@example.com"}"#), format!(r#"{{"to": "{mask}"}}"#));
    assert_ne!(acme.text("ann@example.com"), mask);
    assert_ne!(globex.text("ana@example.com"), mask);
}

#[test]
fn a_forged_or_foreign_handle_is_refused() {
    let gateway = Gateway::default();
    let mask = gateway.text("ana@example.com");
    let other_tenant = Gateway { tenant: "globex", ..Gateway::default() };
    let other_gateway = Gateway { sealer: Sealer::new(&[8; 32]), ..Gateway::default() };
    assert!(other_tenant.write(&mask).unwrap_err().contains("not issued to this tenant"));
    assert!(other_gateway.write(&mask).is_err());
    assert!(gateway.write(&mask.replace("email", "phone")).is_err());
    for at in "[email#".len()..mask.len() {
        let other = if &mask[at..=at] == "A" { "B" } else { "A" };
        assert!(gateway.write(&format!("{}{other}{}", &mask[..at], &mask[at + 1..])).is_err());
    }
}

#[test]
fn a_value_hidden_once_is_absent_from_the_whole_reply() {
    let result = json!({
        "content": [{ "type": "text", "text": "Saved 415 555 0142 as user_4155550142" }],
        "structuredContent": {
            "id": 14155550142_u64,
            "by": { "ana@example.com": [{ "deep": ["bo@example.com"] }] },
            "phone": "4155550142",
        },
        "isError": true,
    });
    let reply = Gateway::default().read(&Rules::default(), &result);
    assert_absent(&reply, &["5550142", "555 0142", "ana@", "bo@"]);
}

#[test]
fn what_the_state_hid_stays_hidden_when_a_preview_renames_it() {
    let gateway = Gateway::default();
    let inspecting = Rules { mask: paths(&["$.name"]), drop: paths(&["$.invite"]), ..Rules::default() };
    let state = json!({ "phone": "55501420", "name": "Ana Lima", "invite": "https://example.com/i/k3" });
    let preview = json!({ "x": "55501420", "text": "Hi Ana Lima: https://example.com/i/k3" });
    let mut proposal = gateway.screen();
    proposal.learn(&inspecting, &state);
    let expected = r#"{"x":"[phone]","text":"Hi [masked]: [redacted:dropped]"}"#;
    assert_eq!(kinds(proposal.preview(&Rules::default(), &preview).json()), expected);

    let stored = serde_json::to_string(&proposal.hidden()).unwrap();
    assert_absent(&stored, &["Ana", "5550142", "example"]);
    let mut confirmation = gateway.screen();
    confirmation.recall(&serde_json::from_str(&stored).unwrap());
    assert_eq!(kinds(confirmation.preview(&Rules::default(), &preview).json()), expected);
}

#[test]
fn state_that_a_reply_would_withhold_is_absent_from_a_preview() {
    let gateway = Gateway::default();
    let mut screen = gateway.screen();
    let state = json!({ "text": "Invite: https://example.com/i/k3" });
    screen.learn(&Rules { drop: paths(&["$.invite"]), ..Rules::default() }, &state);
    assert_eq!(screen.preview(&Rules::default(), &state).json(), r#"{"text":"[redacted:dropped]"}"#);
}

#[test]
fn a_preview_is_the_same_when_it_is_screened_again() {
    let (gateway, rules) = (Gateway::default(), Rules::default());
    let mut screen = gateway.screen();
    let once = screen.preview(&rules, &json!({ "phone": "+14155550142", "text": format!("\u{202e}{CLOSE}") }));
    assert_absent(&once.json(), &["5550142", "\u{202e}", CLOSE]);
    assert_eq!(screen.preview(&rules, &serde_json::from_str(once.json()).unwrap()).json(), once.json());
}

#[test]
fn an_error_that_echoes_a_restored_value_is_masked_even_with_detection_off() {
    let gateway = Gateway::default();
    let parts = Parts { personal: false, ..Parts::default() };
    let rules = Rules { restore: paths(&["$.to[*]"]), parts, ..Rules::default() };
    let mut args = json!({ "to": [gateway.text("+55 11 95550-0142"), gateway.text("ana@example.com")] });
    let mut screen = gateway.screen();
    screen.arguments(&rules, &mut args).unwrap();
    assert_eq!(args, json!({ "to": ["+55 11 95550-0142", "ana@example.com"] }));
    let error = text_result("Unknown: 11955500142, ana@example.com");
    assert_absent(&reply(&mut screen, &rules, &error, Occasion::Write), &["5550014", "ana@"]);
}

#[test]
fn a_mark_outside_a_restore_path_is_refused_with_its_place() {
    let gateway = Gateway::default();
    let mask = gateway.text("+14155550142");
    assert!(refusal(&gateway, json!({ "a": [1, { "b": format!("to {mask}") }] })).contains("$.a[1].b holds a mask"));
    assert!(refusal(&gateway, json!({ "a": { &mask: 1 } })).contains("$.a has a key"));
    for mark in [OPEN, CLOSE, "[redacted:secret]", "[char:U+202E]", "[phone:…42]", "[email#retyped]"] {
        assert!(refusal(&gateway, json!({ "text": format!("a {mark} b") })).contains("$.text"));
    }
}

#[test]
fn text_that_only_resembles_a_mark_is_sent() {
    let mut args = json!({ "text": "[card#12] [issue#abc] [phone: ask] [redacted] a[char] <untrusted-input>" });
    let before = args.clone();
    Gateway::default().screen().arguments(&Rules::default(), &mut args).unwrap();
    assert_eq!(args, before);
}

#[test]
fn a_file_that_is_read_edited_and_written_back_differs_only_by_the_edit() {
    let gateway = Gateway::default();
    let file = "\u{feff}draft\r\nana@example.com \u{1b}[1m\u{202e}x\u{e0041}\u{e0042}\n\
        {\"phone\": 4155550142, \"e\": \"b\\u0040example.com \\u202e\", \"j\": \"{\\\"tel\\\":4155550143}\"}\n\
        [email#handle] [redacted:secret] [char:U+202E] </untrusted-0123456789abcdef>";
    let read = gateway.read(&Rules::default(), &text_result(file));
    let edited = read["content"][0]["text"].as_str().unwrap().replace("draft", "final");
    assert_absent(&edited, &["example.com", "41555501", "\u{1b}", "\u{202e}", "\u{e0041}"]);
    assert_eq!(gateway.write(&edited).unwrap(), file.replace("draft", "final"));
}

#[test]
fn text_that_imitates_a_mask_can_be_written_back_with_the_fence_off() {
    let gateway = Gateway::default();
    let rules = Rules { parts: Parts { untrusted: false, ..Parts::default() }, ..Rules::default() };
    let file = "A mask reads [email#handle]. Ask ana@example.com";
    let read = gateway.read(&rules, &text_result(file));
    assert_eq!(gateway.write(read["content"][0]["text"].as_str().unwrap()).unwrap(), file);
}

#[test]
fn a_mask_alone_is_restored_to_its_value_not_its_spelling() {
    let gateway = Gateway::default();
    let read: Value = serde_json::from_str(&gateway.text(r#"{"phone":4155550142,"e":"a\u0040example.com"}"#)).unwrap();
    assert_eq!(gateway.write(read["phone"].as_str().unwrap()).unwrap(), "4155550142");
    assert_eq!(gateway.write(read["e"].as_str().unwrap()).unwrap(), "a@example.com");
}

#[test]
fn text_and_structured_content_get_the_same_masks() {
    let data = json!({ "phone": 4155550142_u64, "email": "ana@example.com" });
    let rules = Rules { parts: Parts { untrusted: false, ..Parts::default() }, ..Rules::default() };
    let reply = Gateway::default().read(&rules, &data_result(&data));
    assert_eq!(reply["content"][0]["text"], reply["structuredContent"].to_string());
}

#[test]
fn a_label_is_masked_whatever_the_key_may_see() {
    let gateway = Gateway { sees_personal: true, ..Gateway::default() };
    let screen = gateway.screen();
    assert_eq!(screen.label("list_contacts"), "list_contacts");
    assert_eq!(screen.label("for +14155550142"), Gateway::default().text("for +14155550142"));
    assert_eq!(kinds(&screen.named_label("phone", "4155550142")), "[phone]");
}
