//! Screening. Sections: path rules as `RULE PATH` lines, then JSON or any other text.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use sluice_core::json;
use sluice_fuzz::{assert_json_object, is_json, sections};
use sluice_screen::{Context, Detectors, Kind, Occasion, Parts, Rules, Screen, Sealer};

const KINDS: [Kind; 7] = [
    Kind::Resource,
    Kind::Prompt,
    Kind::Listing,
    Kind::Completion,
    Kind::Notification,
    Kind::InputRequest,
    Kind::Error,
];
/// Planted beside the input, which cannot be what lets it through.
const EMAIL: &str = "planted.person@example.com";

static SEALER: LazyLock<Sealer> = LazyLock::new(|| Sealer::new(&[7; 32]));

fuzz_target!(|input: &str| {
    let [paths, text] = sections(input);
    let (detectors, secrets) = (Detectors::default(), ["policy-secret-value".to_owned()]);
    let context = Context {
        sealer: &SEALER,
        detectors: &detectors,
        secrets: &secrets,
        tenant: "acme",
        sees_personal: false,
        nonce: *b"\x9a\x41\x07\xe3\x5c\xd8\x26\xbf",
        result_chars: 200_000,
        page_items: 2,
    };
    let tight = Context { result_chars: paths.len() * 8 + 1, sees_personal: text.len() % 2 == 0, ..context };
    json_stays_json(if text.len() % 3 == 0 { tight } else { context }, &rules(paths), text);
    if !text.to_lowercase().contains("planted") {
        a_planted_address_is_masked(context, text);
    }
    text_is_restored(context, text);
    let label = Screen::new(context).named_label(paths, text);
    assert_eq!(
        label,
        Screen::new(Context { nonce: [1; 8], ..context }).named_label(paths, text),
        "a search would miss"
    );
});

fn rules(lines: &str) -> Rules {
    let mut rules = Rules::default();
    for (rule, path) in lines.lines().take(6).filter_map(|line| line.split_once(' ')) {
        let Ok(path) = path.parse() else { continue };
        match rule {
            "drop" => rules.drop.push(path),
            "mask" => rules.mask.push(path),
            "keep" => rules.keep.push(path),
            "html" => rules.html.push(path),
            "untrusted" => rules.untrusted.push(path),
            "reveal" => rules.reveal.push(path),
            "restore" => rules.restore.push(path),
            _ => rules.page_items = Some(path),
        }
    }
    rules
}

fn json_stays_json(context: Context<'_>, rules: &Rules, text: &str) {
    let mut screen = Screen::new(context);
    let data = if is_json(text) { text.to_owned() } else { json!({"text": text}).to_string() };
    if let Ok(mut value) = json::parse(&data) {
        screen.learn(rules, &value);
        assert!(is_json(screen.preview(rules, &value).json()));
        screen.arguments(rules, &mut value).ok();
    }
    let result = format!(r#"{{"content":[{}],"structuredContent":{data}}}"#, json!({"type": "text", "text": text}));
    assert_json_object(screen.tool_result(rules, &result, Occasion::Confirmation).expect("a write is answered").json());
    if data.starts_with('{') {
        let kind = KINDS[text.len() % KINDS.len()];
        let screened = [screen.tool_result(rules, &data, Occasion::Read), screen.message(rules, &data, kind)];
        screened.iter().flatten().for_each(|screened| assert_json_object(screened.json()));
    }
    Screen::new(context).recall(&screen.hidden());
}

fn a_planted_address_is_masked(context: Context<'_>, text: &str) {
    let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"a": text, "b": EMAIL}});
    let screened = Screen::new(context).tool_result(&Rules::default(), &result.to_string(), Occasion::Write).unwrap();
    assert!(!screened.json().contains(EMAIL), "{}", screened.json());
    let screened: Value = serde_json::from_str(screened.json()).unwrap();
    let fenced = screened["content"][0]["text"].as_str().unwrap();
    assert!(fenced.matches("</untrusted-9a4107e35cd826bf>").count() <= 1, "data closed the fence: {fenced}");
}

/// A file that is read with masks in it and written back is refused, or is the same file.
fn text_is_restored(context: Context<'_>, text: &str) {
    let parts = Parts { untrusted: false, ..Parts::default() };
    let rules = Rules { parts, restore: vec!["$.text".parse().unwrap()], ..Rules::default() };
    let result = json!({"content": [{"type": "text", "text": text}]}).to_string();
    let screened = Screen::new(context).tool_result(&rules, &result, Occasion::Write).unwrap();
    let screened: Value = serde_json::from_str(screened.json()).unwrap();
    let mut arguments = json!({"text": screened["content"][0]["text"]});
    // In JSON text, a number that is masked comes back as a string.
    if Screen::new(context).arguments(&rules, &mut arguments).is_ok() && !is_json(text) {
        assert_eq!(arguments["text"], text);
    }
}
