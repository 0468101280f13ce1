//! HTTP headers that repeat part of an MCP message, and those that a policy may add.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::json;

pub const VERSION: &str = "mcp-protocol-version";
pub const METHOD: &str = "mcp-method";
pub const NAME: &str = "mcp-name";
pub const SESSION: &str = "mcp-session-id";

const RESERVED: [&str; 10] = [
    "accept",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "idempotency-key",
    "traceparent",
    "transfer-encoding",
];
const RESERVED_PREFIXES: [&str; 2] = ["mcp-", "sluice-"];

/// An argument that a tool's schema marks with `x-mcp-header`.
#[derive(Debug)]
pub struct Mirror {
    pub header: String,
    pub path: Vec<String>,
}

impl Mirror {
    /// The text that the header must carry for these arguments, before encoding.
    pub fn value(&self, arguments: &Value) -> Option<String> {
        let value = self.path.iter().try_fold(arguments, |value, name| value.get(name))?;
        (!value.is_null()).then(|| json::plain(value))
    }

    pub fn agrees(&self, header: Option<&str>, arguments: &Value) -> bool {
        let number = |text: &str| text.parse::<f64>().ok();
        let numeric = self.path.iter().try_fold(arguments, |value, name| value.get(name)).is_some_and(Value::is_number);
        match (header.map(decode), self.value(arguments)) {
            (Some(Some(sent)), Some(expected)) => sent == expected || numeric && number(&sent) == number(&expected),
            (sent, expected) => sent.is_none() && expected.is_none(),
        }
    }
}

pub fn mirrored(schema: &Value) -> Result<Vec<Mirror>, String> {
    let mut mirrors: Vec<Mirror> = Vec::new();
    let mut pending = vec![(Vec::new(), schema)];
    while let Some((path, schema)) = pending.pop() {
        for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            let path = [path.clone(), vec![name.clone()]].concat();
            if let Some(suffix) = property.get("x-mcp-header") {
                let header = suffix
                    .as_str()
                    .filter(|suffix| is_name(suffix))
                    .map(|suffix| format!("mcp-param-{}", suffix.to_ascii_lowercase()));
                let header = header.filter(|header| mirrors.iter().all(|other| other.header != *header));
                let header =
                    header.ok_or_else(|| format!("the `x-mcp-header` of `{name}` is not a header name of its own"))?;
                mirrors.push(Mirror { header, path: path.clone() });
            }
            pending.push((path, property));
        }
    }
    Ok(mirrors)
}

/// Text as a header value: as it is where that is safe, and otherwise as `=?base64?…?=`.
pub fn encode(text: &str) -> String {
    let plain =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && encoded(text).is_none();
    if plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}

pub fn decode(value: &str) -> Option<String> {
    match encoded(value) {
        Some(base64) => String::from_utf8(STANDARD.decode(base64).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}

/// Whether a policy may give this header a value.
pub fn is_settable(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    is_name(&name)
        && !RESERVED.contains(&name.as_str())
        && !RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a `Content-Type` names `media_type`, in any case and with any parameters.
pub fn is_media_type(content_type: &str, media_type: &str) -> bool {
    content_type.split(';').next().is_some_and(|named| named.trim().eq_ignore_ascii_case(media_type))
}

/// The trace id in a W3C `traceparent`.
pub fn trace_id(traceparent: &str) -> Option<&str> {
    let id = traceparent.trim().split('-').nth(1)?;
    let valid = id.len() == 32
        && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        && id.bytes().any(|byte| byte != b'0');
    valid.then_some(id)
}

fn encoded(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}
