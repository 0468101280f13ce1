//! What an MCP server sends back. Only the envelope is parsed; the content stays as text for
//! screening.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Era, error};
use crate::json::{self, Object};

/// The requests for input that Sluice relays, each with the client capability that it needs.
pub const INPUT_METHODS: [(&str, &str); 3] =
    [("elicitation/create", "elicitation"), ("sampling/createMessage", "sampling"), ("roots/list", "roots")];

#[derive(Debug)]
pub enum Message {
    /// `id` is None where the server could not tell which request it was refusing.
    Reply {
        id: Option<Value>,
        reply: Reply,
    },
    Request {
        id: Value,
        method: String,
        params: String,
    },
    Notification {
        method: String,
        params: String,
    },
}

/// The JSON text of a response's `result` or `error`, which is an object.
#[derive(Debug)]
pub enum Reply {
    Result(String),
    Error(String),
}

/// A 2026-07-28 server's way to ask for input.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InputRequired {
    result_type: String,
    #[serde(default)]
    pub input_requests: BTreeMap<String, InputRequest>,
    pub request_state: Option<String>,
}

#[derive(Deserialize)]
pub struct InputRequest {
    pub method: String,
    params: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl Message {
    /// None for anything that is not one JSON-RPC message.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let envelope: Envelope<'_> = serde_json::from_str(json::without_bom(std::str::from_utf8(bytes).ok()?)).ok()?;
        Some(match envelope {
            Envelope { method: Some(method), id: Some(id), params, .. } => {
                Self::Request { id, method, params: object_or_empty(params) }
            }
            Envelope { method: Some(method), params, .. } => {
                Self::Notification { method, params: object_or_empty(params) }
            }
            Envelope { id, error: Some(error), .. } => Self::Reply { id, reply: Reply::Error(object(error)?) },
            Envelope { id, result, .. } => Self::Reply { id, reply: Reply::Result(object(result?)?) },
        })
    }
}

impl Reply {
    pub fn error_code(&self) -> Option<i64> {
        let Self::Error(error) = self else { return None };
        serde_json::from_str::<Value>(error).ok()?.get("code")?.as_i64()
    }

    /// Whether it is a JSON-RPC error, or a tool result that reports one.
    pub fn is_failure(&self) -> bool {
        #[derive(Deserialize)]
        struct Flag {
            #[serde(rename = "isError")]
            is_error: bool,
        }
        match self {
            Self::Result(result) => serde_json::from_str::<Flag>(result).is_ok_and(|flag| flag.is_error),
            Self::Error(_) => true,
        }
    }

    /// This error as a client of `era` expects it. The eras differ in the code for a missing resource.
    pub fn error_for(&self, era: Era) -> String {
        let (Self::Result(text) | Self::Error(text)) = self;
        let mut error: Object = serde_json::from_str(text).unwrap_or_default();
        let code = match self.error_code() {
            Some(error::RESOURCE_NOT_FOUND) if era == Era::Stateless => error::INVALID_PARAMS,
            code => code.unwrap_or(error::INTERNAL),
        };
        error.insert("code".into(), code.into());
        let message = error.get("message").map_or_else(|| "The upstream reported an error.".into(), json::plain);
        error.insert("message".into(), message.into());
        json::write(&error)
    }

    pub fn input_required(&self) -> Option<InputRequired> {
        let Self::Result(result) = self else { return None };
        memchr::memmem::find(result.as_bytes(), b"\"input_required\"")?;
        serde_json::from_str::<InputRequired>(result).ok().filter(|asked| asked.result_type == "input_required")
    }
}

impl InputRequest {
    pub fn params(&self) -> String {
        object_or_empty(self.params.as_deref())
    }
}

fn object(raw: &RawValue) -> Option<String> {
    raw.get().starts_with('{').then(|| raw.get().to_owned())
}

fn object_or_empty(raw: Option<&RawValue>) -> String {
    raw.and_then(object).unwrap_or_else(|| "{}".into())
}
