//! Turns an upstream's HTTP reply into an MCP tool result.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::json;

use crate::media::Media;

/// The JSON text of a `CallToolResult`, on one line, for a 2xx or 4xx reply.
///
/// What Sluice says itself is a block of JSON, so that it survives on a tool that withholds prose.
pub fn tool_result(status: u16, content_type: &str, body: &[u8]) -> String {
    let mut note = json!({ "http_status": status });
    let body = Body::read(content_type, body);
    if let (Body::Binary { bytes }, Some(note)) = (&body, note.as_object_mut()) {
        note.insert("withheld".into(), format!("a body of {bytes} bytes that is not text").into());
    }
    let note = note.to_string();
    let (text, is_json) = match &body {
        Body::Json(json) => (Some(json.as_str()), true),
        Body::Text(text) => (Some(text.as_ref()), false),
        Body::Empty | Body::Binary { .. } => (None, true),
    };
    if !(200..300).contains(&status) {
        let content: Vec<_> = [note.as_str()].into_iter().chain(text).map(block).collect();
        return format!(r#"{{"content":[{}],"isError":true}}"#, content.join(","));
    }
    let text = text.unwrap_or(&note);
    if is_json {
        format!(r#"{{"content":[{}],"structuredContent":{text}}}"#, block(text))
    } else {
        format!(r#"{{"content":[{}]}}"#, block(text))
    }
}

enum Body<'a> {
    Empty,
    /// Always an object, so that one JSONPath fits both the text and the structured content.
    Json(String),
    Text(Cow<'a, str>),
    Binary {
        bytes: usize,
    },
}

impl<'a> Body<'a> {
    fn read(content_type: &str, bytes: &'a [u8]) -> Self {
        let unmarked = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if unmarked.trim_ascii().is_empty() {
            return Self::Empty;
        }
        let media = if content_type.trim().is_empty() { Media::Json } else { Media::of(content_type) };
        let text = (media != Media::Binary).then(|| decode(content_type, unmarked)).flatten();
        match text {
            Some(text) if media == Media::Json && serde_json::from_str::<IgnoredAny>(&text).is_ok() => {
                let json = minify(&text);
                Self::Json(if json.starts_with('{') { json } else { format!(r#"{{"result":{json}}}"#) })
            }
            Some(text) => Self::Text(text),
            None => Self::Binary { bytes: bytes.len() },
        }
    }
}

fn decode<'a>(content_type: &str, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    // UTF-16 can pass for UTF-8, with a NUL between the digits that screening looks for.
    if bytes.contains(&0) {
        return None;
    }
    match std::str::from_utf8(bytes) {
        Ok(text) => Some(text.into()),
        Err(_) => (content_type.to_ascii_lowercase().split(['=', '"', ';', ' ']))
            .any(|word| word == "iso-8859-1")
            .then(|| bytes.iter().copied().map(char::from).collect()),
    }
}

/// Removes the white space between the tokens of valid JSON.
fn minify(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut json = json.to_owned();
    json.retain(|c| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    });
    json
}

fn block(text: &str) -> String {
    json!({ "type": "text", "text": text }).to_string()
}
