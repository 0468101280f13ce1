//! A gateway's side of a call, for the tests to share.

use serde_json::{Value, json};
use sluice_screen::{Context, Detectors, Occasion, Path, Rules, Screen, Sealer};

pub const OPEN: &str = "<untrusted-0123456789abcdef>";
pub const CLOSE: &str = "</untrusted-0123456789abcdef>";

pub struct Gateway {
    pub sealer: Sealer,
    pub detectors: Detectors,
    pub secrets: Vec<String>,
    pub tenant: &'static str,
    pub sees_personal: bool,
    pub result_chars: usize,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            sealer: Sealer::new(&[7; 32]),
            detectors: Detectors::default(),
            secrets: Vec::new(),
            tenant: "acme",
            sees_personal: false,
            result_chars: 200_000,
        }
    }
}

impl Gateway {
    pub fn screen(&self) -> Screen<'_> {
        Screen::new(Context {
            sealer: &self.sealer,
            detectors: &self.detectors,
            secrets: &self.secrets,
            tenant: self.tenant,
            sees_personal: self.sees_personal,
            nonce: 0x0123_4567_89ab_cdef_u64.to_be_bytes(),
            result_chars: self.result_chars,
            page_items: 50,
        })
    }

    pub fn read(&self, rules: &Rules, result: &Value) -> Value {
        reply(&mut self.screen(), rules, result, Occasion::Read)
    }

    /// What an agent reads when a tool returns `text`, without the fence.
    pub fn text(&self, text: &str) -> String {
        unfenced(&self.read(&Rules::default(), &text_result(text))["content"][0]["text"]).to_owned()
    }

    /// What an upstream gets when an agent sends `text` at a `restore` path.
    pub fn write(&self, text: &str) -> Result<String, String> {
        let rules = Rules { restore: paths(&["$.content"]), ..Rules::default() };
        let mut args = json!({ "content": text });
        self.screen().arguments(&rules, &mut args).map_err(|error| error.to_string())?;
        Ok(args["content"].as_str().unwrap().to_owned())
    }
}

pub fn reply(screen: &mut Screen, rules: &Rules, result: &Value, occasion: Occasion) -> Value {
    let screened = screen.tool_result(rules, &result.to_string(), occasion).unwrap();
    serde_json::from_str(screened.json()).unwrap()
}

pub fn text_result(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

/// A result as most servers give it: structured, and the same again as text.
pub fn data_result(data: &Value) -> Value {
    json!({ "content": [{ "type": "text", "text": data.to_string() }], "structuredContent": data })
}

pub fn unfenced(text: &Value) -> &str {
    text.as_str().unwrap().strip_prefix(OPEN).unwrap().strip_suffix(CLOSE).unwrap()
}

pub fn paths(sources: &[&str]) -> Vec<Path> {
    sources.iter().map(|source| source.parse().unwrap()).collect()
}

/// The text with each mask reduced to its kind, as `[phone]`.
pub fn kinds(text: &str) -> String {
    let mask = regex::Regex::new(r"\[([a-z_]+)(:…\d+)?#[\w-]{15,}\]").unwrap();
    mask.replace_all(text, "[$1]").into_owned()
}

#[track_caller]
pub fn assert_absent(reply: &impl ToString, values: &[&str]) {
    let reply = reply.to_string();
    for value in values {
        assert!(!reply.contains(value), "{value} is in {reply}");
    }
}
