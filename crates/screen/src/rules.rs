//! One tool's screening settings.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use serde_json_path::JsonPath;

/// The default turns every part of screening on and names no path.
#[derive(Default, Clone, Debug)]
pub struct Rules {
    /// Removed from the reply.
    pub drop: Vec<Path>,
    /// Masked whatever they hold, unless the key may see personal data.
    pub mask: Vec<Path>,
    /// Exempt from the detection of personal data.
    pub keep: Vec<Path>,
    /// Turned into readable text with no URL.
    pub html: Vec<Path>,
    /// Fenced one by one, in place of each whole text block.
    pub untrusted: Vec<Path>,
    /// Exempt from the redaction of token formats, in a confirmation's reply.
    pub reveal: Vec<Path>,
    /// Arguments in which masks are turned back into their values.
    pub restore: Vec<Path>,
    pub parts: Parts,
    /// The array that holds a page's items.
    pub page_items: Option<Path>,
    /// Cut an oversized read instead of refusing it.
    pub truncate: bool,
}

/// Which parts of screening are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    pub personal: bool,
    pub secrets: bool,
    pub untrusted: bool,
}

/// A JSONPath, as RFC 9535 defines it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Path(JsonPath);

impl Rules {
    /// Whether any path applies to replies, which then have to be parsed.
    pub(crate) fn has_reply_paths(&self) -> bool {
        let lists = [&self.drop, &self.mask, &self.keep, &self.html, &self.untrusted, &self.reveal];
        self.page_items.is_some() || lists.iter().any(|paths| !paths.is_empty())
    }
}

impl Default for Parts {
    fn default() -> Self {
        Self { personal: true, secrets: true, untrusted: true }
    }
}

impl Path {
    pub(crate) fn select<'v>(&self, root: &'v Value) -> Vec<&'v Value> {
        self.0.query(root).all()
    }
}

/// Identifies a node within its document, for as long as the document is not reshaped.
pub(crate) fn address(node: &Value) -> usize {
    std::ptr::from_ref(node).addr()
}

impl FromStr for Path {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        // The parser recurses on brackets and backtracks on parentheses.
        if source.matches(['(', '?']).count() > 8 {
            return Err(format!("the JSONPath `{source}` has more than 8 filters and parentheses"));
        }
        JsonPath::parse(source.trim())
            .map(Self)
            .map_err(|error| format!("`{source}` is not a JSONPath such as `$.contacts[*].phone`: {error}"))
    }
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
