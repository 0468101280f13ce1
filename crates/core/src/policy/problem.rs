//! What is wrong with a policy, where, and what was probably meant.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), line: None, column: None }
    }

    /// A problem at a byte offset of `source`. Lines and columns count from 1, in characters.
    pub fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = source.get(..source.floor_char_boundary(offset)).unwrap_or_default();
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self {
            message: message.into(),
            line: Some(before.matches('\n').count() + 1),
            column: Some(last_line.chars().count() + 1),
        }
    }

    pub fn from_toml(source: &str, error: &toml::de::Error) -> Self {
        let mut message =
            error.message().trim().replace("unknown field", "unknown key").replace("missing field", "missing key");
        if message.starts_with("unknown ") {
            // serde quotes the unknown name first, and then each name that it knows.
            let mut quoted = message.split('`').skip(1).step_by(2);
            let hint = quoted.next().map(|unknown| suggestion(unknown, quoted)).unwrap_or_default();
            if let Some((what, _)) = message.split_once(", expected").filter(|_| !hint.is_empty()) {
                message = format!("{what}{hint}");
            }
        }
        match error.span() {
            Some(span) => Self::at(source, span.start, message),
            None => Self::new(message),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(line), Some(column)) = (self.line, self.column) {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// "; did you mean `x`?" for the known name nearest to `unknown`, or nothing if none is near.
pub fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let unknown: String = unknown.chars().take(128).flat_map(char::to_lowercase).collect();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&unknown, &name.to_lowercase()), name));
    let nearest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}
