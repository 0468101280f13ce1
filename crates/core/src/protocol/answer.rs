//! What Sluice replies. Outside this crate an [`Answer`] can hold an upstream's words only if it
//! is made from [`Screened`] text, so no byte of theirs can reach a client unscreened.

use std::borrow::Cow;

use serde_json::{Value, json};
use sluice_screen::Screened;

use super::{Era, Method, error, meta};
use crate::audit::Outcome;
use crate::json;
use crate::refusal::{Code, Refusal};
use crate::time::Span;

pub struct Answer {
    pub status: u16,
    pub retry_after: Option<Span>,
    pub verdict: Verdict,
    kind: Kind,
    /// A JSON object: the result, or the error.
    json: String,
}

/// How a call ended, as its audit row and its log line tell it.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub code: Option<Cow<'static, str>>,
}

enum Kind {
    Complete,
    InputRequired,
    Error,
}

impl Answer {
    pub fn empty() -> Self {
        Self::own("{}".into())
    }

    pub fn result(result: Screened) -> Self {
        let verdict = if result.is_error() { Verdict::new(Outcome::Error, "tool_error") } else { Verdict::OK };
        Self { verdict, ..Self::own(result.into_json()) }
    }

    /// An upstream's JSON-RPC error.
    pub fn error(error: Screened, status: u16, outcome: Outcome) -> Self {
        Self {
            status,
            kind: Kind::Error,
            verdict: Verdict::new(outcome, "upstream_error"),
            ..Self::own(error.into_json())
        }
    }

    /// Asks a 2026-07-28 client for input. Each request is its key, its method and its parameters.
    pub fn input_required(requests: &[(String, &'static str, Screened)], state: &str) -> Self {
        let request = |(key, method, params): &(String, &str, Screened)| {
            format!(r#"{}:{{"method":"{method}","params":{}}}"#, json::write(key), params.json())
        };
        let requests = match requests.iter().map(request).collect::<Vec<_>>().join(",") {
            none if none.is_empty() => none,
            some => format!(r#""inputRequests":{{{some}}},"#),
        };
        let json = format!(r#"{{{requests}"requestState":{}}}"#, json::write(state));
        Self { kind: Kind::InputRequired, verdict: Verdict::new(Outcome::Ok, "input_required"), ..Self::own(json) }
    }

    /// A tool call is refused with a result that the model reads. Other methods have no such
    /// result, and get a JSON-RPC error, as do the few refusals that clients must handle.
    pub fn refusal(refusal: &Refusal, method: Method, subject: &str) -> Self {
        let mut details = json::Object::from_iter([("code".into(), refusal.code.name().into())]);
        details.extend(refusal.retry_after.map(|wait| ("retry_after".into(), wait.whole_seconds().into())));
        details.extend(refusal.details.iter().map(|(name, value)| ((*name).into(), value.as_str().into())));
        let error = match refusal.code {
            Code::Unauthorized => Some((401, error::REFUSED)),
            Code::NetworkDenied => Some((403, error::REFUSED)),
            Code::RateLimited => Some((429, error::REFUSED)),
            Code::HeaderMismatch => Some((400, error::HEADER_MISMATCH)),
            Code::UnknownTool | Code::InvalidParams | Code::NotAllowed => Some((200, error::INVALID_PARAMS)),
            _ => (method != Method::CallTool).then_some((200, error::REFUSED)),
        };
        let (status, kind, json) = match error {
            Some((status, code)) => {
                let mut data = json::Object::from_iter([(meta::REFUSAL.into(), details.into())]);
                data.extend((method == Method::ReadResource).then(|| ("uri".into(), subject.into())));
                (status, Kind::Error, json!({"code": code, "message": refusal.to_string(), "data": data}))
            }
            None => {
                let content = json!([{"type": "text", "text": refusal.to_string()}]);
                (200, Kind::Complete, json!({"content": content, "isError": true, "_meta": {meta::REFUSAL: details}}))
            }
        };
        Self { status, retry_after: refusal.retry_after, verdict: Verdict::from(refusal), kind, json: json.to_string() }
    }

    /// For a write that ran, but whose result is too large to read.
    pub fn result_withheld() -> Self {
        let text = "The upstream took the write and answered, but its answer is too large to pass on. Do not repeat the write; read the result back if you need it.";
        Self {
            verdict: Verdict::new(Outcome::Ok, "result_withheld"),
            ..Self::own(json!({"content": [{"type": "text", "text": text}]}).to_string())
        }
    }

    /// The whole JSON-RPC response.
    pub fn message(&self, id: &Value, era: Era, method: Method) -> String {
        let (member, added) = match (&self.kind, era) {
            (Kind::Error, _) => ("error", ""),
            (_, Era::Handshake) => ("result", ""),
            (Kind::InputRequired, _) => ("result", r#""resultType":"input_required""#),
            // What a key sees can change with its next call, so nothing may be cached or shared.
            _ if method.is_cacheable() => ("result", r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#),
            _ => ("result", r#""resultType":"complete""#),
        };
        let members = self.json.trim_start().strip_prefix('{').unwrap_or("}").trim_start();
        let comma = if added.is_empty() || members.starts_with('}') { "" } else { "," };
        [r#"{"jsonrpc":"2.0","id":"#, &json::write(id), ",\"", member, "\":{", added, comma, members, "}"].concat()
    }

    /// A result that Sluice wrote itself.
    pub(crate) fn own(json: String) -> Self {
        Self { status: 200, retry_after: None, verdict: Verdict::OK, kind: Kind::Complete, json }
    }
}

impl Verdict {
    pub const OK: Self = Self { outcome: Outcome::Ok, code: None };

    pub const fn new(outcome: Outcome, code: &'static str) -> Self {
        Self { outcome, code: Some(Cow::Borrowed(code)) }
    }
}

impl From<&Refusal> for Verdict {
    fn from(refusal: &Refusal) -> Self {
        Self { outcome: refusal.code.outcome(), code: Some(refusal.code.name()) }
    }
}
