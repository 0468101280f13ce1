//! What a client posts to `/mcp`. The body is parsed once, and nothing of it is passed on as text.

use serde_json::{Value, json};

use super::{Era, STATELESS_VERSION, VERSIONS, error, header, meta};
use crate::json::{self, Object};

pub enum Incoming {
    Request(Request),
    /// An older client no longer wants the answer to this request.
    Cancelled(Value),
    /// An older client's reply to a request for input: its `result`, or else its `error`.
    Reply {
        id: Value,
        body: Result<Value, Value>,
    },
    Ignored,
}

pub struct Request {
    pub id: Value,
    pub era: Era,
    pub method: Method,
    /// Without `_meta`.
    pub params: Object,
    pub meta: Object,
}

/// A message that breaks the protocol, and the HTTP status that says so.
#[derive(Debug)]
pub struct Rejection {
    pub status: u16,
    pub id: Option<Value>,
    pub code: i64,
    pub message: String,
    pub data: Option<Box<Value>>,
}

macro_rules! methods {
    ($($variant:ident => $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method { $($variant,)* }

        impl Method {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

methods! {
    Discover => "server/discover",
    Initialize => "initialize",
    Ping => "ping",
    SetLogLevel => "logging/setLevel",
    ListTools => "tools/list",
    CallTool => "tools/call",
    ListResources => "resources/list",
    ListTemplates => "resources/templates/list",
    ReadResource => "resources/read",
    Subscribe => "resources/subscribe",
    Unsubscribe => "resources/unsubscribe",
    ListPrompts => "prompts/list",
    GetPrompt => "prompts/get",
    Complete => "completion/complete",
}

impl Method {
    /// The parameter that `Mcp-Name` repeats.
    pub fn subject(self) -> Option<&'static str> {
        match self {
            Self::CallTool | Self::GetPrompt => Some("name"),
            Self::ReadResource => Some("uri"),
            _ => None,
        }
    }

    pub(super) fn is_cacheable(self) -> bool {
        matches!(
            self,
            Self::Discover
                | Self::ListTools
                | Self::ListResources
                | Self::ListTemplates
                | Self::ReadResource
                | Self::ListPrompts
        )
    }

    fn exists_in(self, era: Era) -> bool {
        match self {
            Self::Discover => era == Era::Stateless,
            Self::Initialize | Self::Ping | Self::SetLogLevel | Self::Subscribe | Self::Unsubscribe => {
                era == Era::Handshake
            }
            _ => true,
        }
    }
}

impl Incoming {
    pub fn parse(body: &[u8], headers: &dyn Fn(&str) -> Option<String>) -> Result<Self, Rejection> {
        let parsed = std::str::from_utf8(body)
            .map_err(|error| error.to_string())
            .and_then(|text| json::parse(text).map_err(|error| error.to_string()));
        let mut message = match parsed {
            Ok(Value::Object(message)) => message,
            Ok(_) => return Err(invalid("Send one JSON-RPC message, as an object. Batches are not accepted.")),
            Err(why) => return Err(Rejection::new(400, error::PARSE, format!("The body is not usable JSON: {why}."))),
        };
        let id = message.swap_remove("id");
        if id.as_ref().is_some_and(|id| !id.is_string() && !id.is_number()) {
            return Err(invalid("`id` must be a string or a number."));
        }
        Self::classify(id.clone(), message, headers).map_err(|rejection| Rejection { id, ..rejection })
    }

    fn classify(
        id: Option<Value>,
        mut message: Object,
        headers: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Rejection> {
        if message.get("jsonrpc").and_then(Value::as_str) != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\"."));
        }
        let mut params = take_object(&mut message, "params")?;
        let meta = take_object(&mut params, "_meta")?;
        let era = era(headers(header::VERSION).as_deref(), &meta)?;
        match (message.swap_remove("method"), id) {
            (Some(Value::String(method)), Some(id)) => {
                Request::new(id, era, &method, params, meta, headers).map(Self::Request)
            }
            (Some(Value::String(method)), None) if method == "notifications/cancelled" => {
                Ok(params.swap_remove("requestId").map_or(Self::Ignored, Self::Cancelled))
            }
            (Some(Value::String(method)), None) if method.starts_with("notifications/") => Ok(Self::Ignored),
            (Some(Value::String(_)), None) => Err(invalid("A request needs an `id`.")),
            (None, Some(id)) => match (message.swap_remove("result"), message.swap_remove("error")) {
                (Some(result), None) => Ok(Self::Reply { id, body: Ok(result) }),
                (None, Some(error)) => Ok(Self::Reply { id, body: Err(error) }),
                _ => Err(invalid("A request needs a `method`.")),
            },
            _ => Err(invalid("`method` must be a string.")),
        }
    }
}

impl Request {
    /// A parameter that is a string.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.params.get(name)?.as_str()
    }

    /// The name or URI that the request is about.
    pub fn subject(&self) -> &str {
        self.method.subject().and_then(|name| self.text(name)).unwrap_or_default()
    }

    fn new(
        id: Value,
        era: Era,
        name: &str,
        params: Object,
        meta: Object,
        headers: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Rejection> {
        if era == Era::Stateless
            && !(meta.contains_key(meta::VERSION) && meta.get(meta::CAPABILITIES).is_some_and(Value::is_object))
        {
            let message = format!("`params._meta` must hold `{}` and `{}`.", meta::VERSION, meta::CAPABILITIES);
            return Err(Rejection::new(400, error::INVALID_PARAMS, message));
        }
        // Older clients need not send these headers, but nobody may send them wrong.
        let repeats = |header: &str, body: &str| match headers(header) {
            Some(value) if header::decode(&value).as_deref() == Some(body) => Ok(()),
            None if era == Era::Handshake => Ok(()),
            _ => Err(mismatch(header)),
        };
        repeats(header::METHOD, name)?;
        let method = Method::named(name).filter(|method| method.exists_in(era)).ok_or_else(|| {
            // To an older client, 404 says that its session has ended.
            Rejection::new(if era == Era::Stateless { 404 } else { 200 }, error::METHOD_NOT_FOUND, "Method not found.")
        })?;
        if let Some(subject) = method.subject() {
            let missing =
                || Rejection::new(400, error::INVALID_PARAMS, format!("`params.{subject}` must be a string."));
            repeats(header::NAME, params.get(subject).and_then(Value::as_str).ok_or_else(missing)?)?;
        }
        Ok(Self { id, era, method, params, meta })
    }
}

impl Rejection {
    pub fn new(status: u16, code: i64, message: impl Into<String>) -> Self {
        Self { status, id: None, code, message: message.into(), data: None }
    }

    pub fn body(&self) -> String {
        let mut error =
            Object::from_iter([("code".into(), self.code.into()), ("message".into(), self.message.as_str().into())]);
        error.extend(self.data.clone().map(|data| ("data".into(), *data)));
        let mut message = Object::from_iter([("jsonrpc".into(), "2.0".into())]);
        message.extend(self.id.clone().map(|id| ("id".into(), id)));
        message.insert("error".into(), error.into());
        json::write(&message)
    }
}

fn era(header: Option<&str>, meta: &Object) -> Result<Era, Rejection> {
    if meta.get(meta::VERSION).is_some_and(|version| version.as_str().is_none() || version.as_str() != header) {
        return Err(mismatch(header::VERSION));
    }
    match header {
        Some(STATELESS_VERSION) => Ok(Era::Stateless),
        Some(version) if !VERSIONS.contains(&version) => Err(Rejection {
            data: Some(Box::new(json!({"supported": VERSIONS, "requested": version}))),
            ..Rejection::new(400, error::UNSUPPORTED_VERSION, "Unsupported protocol version.")
        }),
        _ => Ok(Era::Handshake),
    }
}

fn take_object(parent: &mut Object, name: &str) -> Result<Object, Rejection> {
    match parent.swap_remove(name) {
        Some(Value::Object(object)) => Ok(object),
        None | Some(Value::Null) => Ok(Object::new()),
        Some(_) => Err(invalid(&format!("`{name}` must be an object."))),
    }
}

fn invalid(message: &str) -> Rejection {
    Rejection::new(400, error::INVALID_REQUEST, message)
}

fn mismatch(header: &str) -> Rejection {
    Rejection::new(400, error::HEADER_MISMATCH, format!("The header `{header}` is missing or does not match the body."))
}
