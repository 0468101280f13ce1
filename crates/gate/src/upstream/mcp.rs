//! An MCP client for one upstream: finding its era, the handshake, and one request's messages.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluice_core::json::{self, Object};
use sluice_core::protocol::upstream::{Message, Reply};
use sluice_core::protocol::{
    self, Era, HANDSHAKE_VERSION, Method, STATELESS_VERSION, error, event_stream, header, meta,
};
use sluice_core::time::Span;
use sluice_rest::Request;

use super::door::Door;
use super::{Failure, read_body};
use crate::HttpResponse;

/// The least wait before resuming a stream.
const RESUME_AFTER: Span = Span(100);
const MAX_ERROR_BYTES: usize = 256 * 1024;

/// How to address an upstream, as the handshake settled it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Greeting {
    pub era: Era,
    version: String,
    session: Option<String>,
}

pub(crate) struct Outgoing {
    pub id: String,
    pub method: Method,
    pub params: Object,
    pub meta: Object,
    pub headers: Vec<(String, String)>,
}

/// The messages that an upstream sends in response to one request, up to its reply.
pub(crate) struct Messages {
    id: String,
    response: Box<dyn HttpResponse>,
    ready: VecDeque<Message>,
    events: event_stream::Reader,
    allowance: usize,
    limit: usize,
}

impl Greeting {
    pub fn stateless() -> Self {
        Self { era: Era::Stateless, version: STATELESS_VERSION.into(), session: None }
    }
}

impl Outgoing {
    pub fn new(method: Method, params: Object, headers: &[(String, String)]) -> Self {
        Self { id: method.name().to_owned(), method, params, meta: Object::new(), headers: headers.to_vec() }
    }

    fn body(&self, era: Era) -> String {
        #[derive(Serialize)]
        struct Params<'a> {
            #[serde(flatten)]
            params: &'a Object,
            #[serde(rename = "_meta", skip_serializing_if = "Object::is_empty")]
            meta: Object,
        }
        #[derive(Serialize)]
        struct Body<'a> {
            jsonrpc: &'a str,
            id: &'a str,
            method: &'a str,
            params: Params<'a>,
        }
        let mut meta = self.meta.clone();
        if era == Era::Stateless {
            meta.insert(meta::VERSION.into(), STATELESS_VERSION.into());
            meta.insert(meta::CLIENT_INFO.into(), protocol::implementation());
            meta.entry(meta::CAPABILITIES).or_insert_with(|| json!({}));
        }
        json::write(&Body {
            jsonrpc: "2.0",
            id: &self.id,
            method: self.method.name(),
            params: Params { params: &self.params, meta },
        })
    }
}

impl Door<'_> {
    /// Finds the upstream's era, unless `era` gives it, and opens a session where that needs one.
    pub(super) async fn greet(
        &self,
        era: Option<Era>,
        capabilities: &Object,
        headers: &[(String, String)],
    ) -> Result<Greeting, Failure> {
        if era == Some(Era::Stateless) || era.is_none() && self.is_stateless(headers).await? {
            return Ok(Greeting::stateless());
        }
        let mut greeting = Greeting { era: Era::Handshake, version: String::new(), session: None };
        let params = [
            ("protocolVersion", json!(HANDSHAKE_VERSION)),
            ("capabilities", json!(capabilities)),
            ("clientInfo", protocol::implementation()),
        ];
        let initialize = Outgoing::new(
            Method::Initialize,
            params.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            headers,
        );
        let mut messages = self.request(&greeting, &initialize).await?;
        greeting.session = messages.response.header(header::SESSION);
        let Reply::Result(result) = messages.reply().await? else { return Err(Failure::Ungreeted) };
        let version =
            json::parse(&result).ok().and_then(|result| Some(result.get("protocolVersion")?.as_str()?.to_owned()));
        greeting.version = version
            .filter(|version| header::is_name(version))
            .ok_or_else(|| Failure::Declined("named no protocol version".into()))?;
        self.tell(&greeting, headers, &json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        Ok(greeting)
    }

    pub(super) async fn request(&self, greeting: &Greeting, outgoing: &Outgoing) -> Result<Messages, Failure> {
        let mut headers = outgoing.headers.clone();
        if greeting.era == Era::Stateless {
            let subject = outgoing.method.subject().and_then(|name| outgoing.params.get(name)?.as_str());
            headers.push((header::METHOD.into(), outgoing.method.name().into()));
            headers.extend(subject.map(|subject| (header::NAME.into(), header::encode(subject))));
        }
        headers.extend(outgoing.meta.get("traceparent").map(|parent| ("traceparent".into(), json::plain(parent))));
        let mut response = self.post(greeting, "POST", headers, Some(outgoing.body(greeting.era))).await?;
        let limit = self.target.max_bytes;
        let first = match response.status() {
            200..300 if is_event_stream(&*response) => None,
            200..300 => {
                let message = Message::parse(&read_body(&mut *response, limit).await?)
                    .filter(|message| matches!(message, Message::Reply { .. }));
                Some(message.ok_or_else(|| Failure::Lost("answered with something that is not an MCP reply".into()))?)
            }
            404 if greeting.session.is_some() => return Err(Failure::Ungreeted),
            400 | 404 => Some(self.rejection(&mut *response).await?),
            _ => return Err(Failure::of(&*response, self.target.host.now())),
        };
        Ok(Messages {
            id: outgoing.id.clone(),
            response,
            ready: first.into_iter().collect(),
            events: event_stream::Reader::default(),
            allowance: limit,
            limit,
        })
    }

    /// The next message. An older server may close a stream that has event ids and expect the client
    /// to come back for the rest, which sends nothing again.
    pub(super) async fn next(
        &self,
        greeting: &Greeting,
        messages: &mut Messages,
        headers: &[(String, String)],
    ) -> Result<Message, Failure> {
        loop {
            let lost = match messages.next().await {
                Err(lost @ Failure::Lost(_)) if greeting.era == Era::Handshake => lost,
                message => return message,
            };
            let Some(last_id) = messages.events.last_id.clone() else { return Err(lost) };
            self.target.host.sleep(messages.events.retry.map_or(RESUME_AFTER, Span).max(RESUME_AFTER)).await;
            let headers = [headers, &[("last-event-id".into(), last_id)]].concat();
            let resumed = self.post(greeting, "GET", headers, None).await.ok();
            messages.response =
                resumed.filter(|response| response.status() == 200 && is_event_stream(&**response)).ok_or(lost)?;
            messages.events.restart();
        }
    }

    /// Sends a notification, or a reply to the upstream's own request.
    pub(super) async fn tell(
        &self,
        greeting: &Greeting,
        headers: &[(String, String)],
        message: &Value,
    ) -> Result<(), Failure> {
        let response = self.post(greeting, "POST", headers.to_vec(), Some(message.to_string())).await?;
        if (200..300).contains(&response.status()) {
            Ok(())
        } else {
            Err(Failure::of(&*response, self.target.host.now()))
        }
    }

    /// Ends a session, as a courtesy: a server may keep a whole process for each one.
    pub(super) async fn leave(&self, greeting: &Greeting, headers: &[(String, String)]) {
        if greeting.session.is_some() {
            self.post(greeting, "DELETE", headers.to_vec(), None).await.ok();
        }
    }

    /// Refused credentials, faults and timeouts say nothing about the era, so they are failures.
    async fn is_stateless(&self, headers: &[(String, String)]) -> Result<bool, Failure> {
        let discover = Outgoing::new(Method::Discover, Object::new(), headers);
        let reply = async { self.request(&Greeting::stateless(), &discover).await?.reply().await };
        match reply.await {
            Ok(Reply::Result(result)) => {
                let result = json::parse(&result).unwrap_or_default();
                Ok(result
                    .get("supportedVersions")
                    .and_then(Value::as_array)
                    .is_some_and(|versions| versions.contains(&STATELESS_VERSION.into())))
            }
            Ok(Reply::Error(_)) | Err(Failure::Ungreeted | Failure::Rejected(_)) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// A 400 or 404: the upstream's own JSON-RPC error, or a sign that it wants another greeting.
    async fn rejection(&self, response: &mut dyn HttpResponse) -> Result<Message, Failure> {
        let body = read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let message =
            Message::parse(&body).filter(|message| matches!(message, Message::Reply { reply: Reply::Error(_), .. }));
        let code = if let Some(Message::Reply { reply, .. }) = &message { reply.error_code() } else { None };
        // No code stands for an unknown session, and many servers answer one with 400.
        let said = String::from_utf8_lossy(&body).to_lowercase();
        let about_greeting = [
            "session id",
            "session-id",
            "session not found",
            "invalid session",
            "not initialized",
            "protocol version",
            "protocol-version",
            "protocolversion",
        ];
        if code == Some(error::UNSUPPORTED_VERSION) || about_greeting.iter().any(|phrase| said.contains(phrase)) {
            return Err(Failure::Ungreeted);
        }
        message.ok_or(Failure::Rejected(response.status()))
    }

    async fn post(
        &self,
        greeting: &Greeting,
        method: &'static str,
        mut headers: Vec<(String, String)>,
        body: Option<String>,
    ) -> Result<Box<dyn HttpResponse>, Failure> {
        headers.push(("content-type".into(), "application/json".into()));
        headers.push(("accept".into(), "application/json, text/event-stream".into()));
        headers.extend((!greeting.version.is_empty()).then(|| (header::VERSION.into(), greeting.version.clone())));
        headers.extend(greeting.session.clone().map(|session| (header::SESSION.into(), session)));
        self.send(Request { method, url: self.target.upstream.address().to_owned(), headers, body }).await
    }
}

impl Messages {
    /// After the reply there is nothing more to read, though the upstream may leave its stream open.
    pub async fn next(&mut self) -> Result<Message, Failure> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                return Ok(message);
            }
            let chunk = self
                .response
                .chunk()
                .await
                .ok()
                .flatten()
                .ok_or_else(|| Failure::Lost("closed its stream before it replied".into()))?;
            let overflow = Failure::TooLarge { limit: self.limit, answered: self.events.holds_result() };
            self.allowance = self.allowance.checked_sub(chunk.len()).ok_or(overflow)?;
            let ours = |message: &Message| !matches!(message, Message::Reply { id: Some(id), .. } if *id != *self.id);
            self.ready.extend(self.events.push(&chunk).iter().filter_map(|data| Message::parse(data)).filter(ours));
        }
    }

    pub async fn reply(&mut self) -> Result<Reply, Failure> {
        loop {
            if let Message::Reply { reply, .. } = self.next().await? {
                return Ok(reply);
            }
        }
    }
}

fn is_event_stream(response: &dyn HttpResponse) -> bool {
    response.header("content-type").is_some_and(|kind| header::is_media_type(&kind, "text/event-stream"))
}
