//! What a media type says about a body.

pub const JSON: &str = "application/json";

/// In order of preference, for an operation that takes several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Media {
    Json,
    Form,
    Text,
    Binary,
}

impl Media {
    pub fn of(content_type: &str) -> Self {
        let essence = content_type.split(';').next().unwrap_or_default();
        let essence = essence.trim().to_ascii_lowercase();
        let (kind, subtype) = essence.split_once('/').unwrap_or_default();
        match (kind, subtype.rsplit('+').next().unwrap_or_default()) {
            (_, "json") => Self::Json,
            ("application", "x-www-form-urlencoded") => Self::Form,
            ("text", _) | ("application", "xml" | "yaml" | "x-yaml" | "x-ndjson" | "jsonl") => Self::Text,
            _ => Self::Binary,
        }
    }
}
