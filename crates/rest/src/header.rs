//! Which headers an argument may set, and what a header may hold.

/// Credentials, framing, routing, and what Sluice itself tells the upstream.
const RESERVED: &[&str] = &[
    "accept",
    "accept-encoding",
    "api-key",
    "apikey",
    "authorization",
    "baggage",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "idempotency-key",
    "keep-alive",
    "origin",
    "te",
    "traceparent",
    "tracestate",
    "trailer",
    "transfer-encoding",
    "true-client-ip",
    "upgrade",
    "user-agent",
    "via",
    "x-access-token",
    "x-api-key",
    "x-auth-token",
    "x-method-override",
    "x-real-ip",
    "x-rewrite-url",
];
const RESERVED_PREFIXES: &[&str] =
    &["cf-", "proxy-", "sec-", "sluice-", "x-forwarded-", "x-http-method", "x-original-"];

pub fn is_name(name: &str) -> bool {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_token)
}

pub fn is_value(value: &str) -> bool {
    value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn is_open_to_arguments(name: &str) -> bool {
    // CGI-style servers read `_` and `-` as the same character.
    let name = name.to_ascii_lowercase().replace('_', "-");
    is_name(&name)
        && !RESERVED.contains(&name.as_str())
        && !RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
