//! What a client has said that it can do. A 2026-07-28 client says so in each request. An older one
//! says it once, and Sluice hands it back inside the session id, so that no session is stored.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use sluice_core::json::{self, Object};
use sluice_core::protocol::upstream::INPUT_METHODS;
use sluice_core::protocol::{Era, LogLevel, Request, header, meta};

use crate::{Host, random};

const MAX_SESSION_CHARS: usize = 1024;

pub(crate) struct Client {
    pub era: Era,
    /// Tells the clients of one key apart. It proves nothing: the token does.
    pub session: String,
    /// Those of its capabilities that are about giving input.
    pub capabilities: Object,
    pub takes_stream: bool,
    pub progress_token: Option<Value>,
    /// What a 2026-07-28 client asked for in this request.
    pub log_level: Option<LogLevel>,
}

impl Client {
    pub fn new(request: &Request, headers: &dyn Fn(&str) -> Option<String>) -> Self {
        let (session, declared) = match request.era {
            Era::Stateless => (String::new(), request.meta.get(meta::CAPABILITIES).cloned()),
            Era::Handshake => session(headers),
        };
        let takes_stream = headers("accept")
            .is_some_and(|accept| accept.split(',').any(|kind| header::is_media_type(kind, "text/event-stream")));
        Self {
            era: request.era,
            session,
            // Requests for input reach an older client on the response stream, or not at all.
            capabilities: input_capabilities(
                declared.as_ref().filter(|_| takes_stream || request.era == Era::Stateless),
            ),
            takes_stream,
            progress_token: request
                .meta
                .get(meta::PROGRESS_TOKEN)
                .filter(|token| token.is_string() || token.is_number())
                .cloned(),
            log_level: request.meta.get(meta::LOG_LEVEL).and_then(|level| serde_json::from_value(level.clone()).ok()),
        }
    }

    /// The method's own name, if it is a request for input that this client takes.
    pub fn can_answer(&self, method: &str) -> Option<&'static str> {
        let taken = |(name, capability): &(&str, &str)| *name == method && self.capabilities.contains_key(*capability);
        INPUT_METHODS.into_iter().find(taken).map(|(name, _)| name)
    }
}

pub(crate) fn new_session(host: &dyn Host, capabilities: Option<&Value>) -> String {
    let name = hex::encode(random::<16>(host));
    let session = format!("{name}.{}", URL_SAFE_NO_PAD.encode(json::write(&input_capabilities(capabilities))));
    if session.len() > MAX_SESSION_CHARS { name } else { session }
}

/// The name of the session in a request's headers, and the capabilities that it carries.
pub(crate) fn session(headers: &dyn Fn(&str) -> Option<String>) -> (String, Option<Value>) {
    let id = headers(header::SESSION).filter(|id| id.len() <= MAX_SESSION_CHARS).unwrap_or_default();
    let (name, capabilities) = id.split_once('.').unwrap_or((&id, ""));
    let capabilities =
        URL_SAFE_NO_PAD.decode(capabilities).ok().and_then(|text| json::parse(std::str::from_utf8(&text).ok()?).ok());
    (name.to_owned(), capabilities)
}

fn input_capabilities(declared: Option<&Value>) -> Object {
    let declared = |(_, name): (&str, &str)| {
        Some((name.to_owned(), declared?.get(name).filter(|value| value.is_object())?.clone()))
    };
    INPUT_METHODS.into_iter().filter_map(declared).collect()
}
