//! How times, named values and ids are written on the command line.

use serde_json::Value;
use sluice_core::json;
use sluice_core::time::{Span, Timestamp};

use crate::failure::{Exit, Result};

/// A time as it is written, or what `relative` makes of a duration.
pub fn instant(text: &str, relative: impl FnOnce(Span) -> Timestamp) -> std::result::Result<Timestamp, String> {
    text.parse().or_else(|_| text.parse().map(relative)).map_err(|_: String| {
        format!("`{text}` is neither a time like 2027-01-31 or 2027-01-31T09:00:00Z, nor a duration like 12h or 30d")
    })
}

/// `NAME=TEXT` or `NAME:=JSON`.
pub fn assignment(text: &str) -> Result<(String, Value)> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| Exit::Usage.because(format!("`{text}` is not NAME=VALUE")))?;
    let Some(name) = name.strip_suffix(':') else { return Ok((name.to_owned(), value.into())) };
    let value = json::parse(value).map_err(|error| Exit::Usage.because(format!("`{name}:=` takes JSON: {error}")))?;
    Ok((name.to_owned(), value))
}

/// Parses an id from the command line. It becomes part of a path, so it must not be able to leave it.
pub fn id(text: &str) -> std::result::Result<String, String> {
    let text = text.trim();
    let plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    plain.then(|| text.to_owned()).ok_or_else(|| "an id has only letters, digits, `_` and `-`".into())
}
