//! A request to `/mcp`, once it has reached its key: authenticated, parsed, and answered at once
//! or started as a call.

use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use serde_json::Value;
use sluice_core::builtin;
use sluice_core::decide::{Caller, Situation};
use sluice_core::json;
use sluice_core::key::Credential;
use sluice_core::protocol::{Answer, Era, Incoming, Method, Rejection, Request, error, event_stream, header};
use sluice_core::refusal::{Code, Refusal};
use sluice_core::time::{Span, Timestamp};

use crate::call::{self, Circumstances};
use crate::client::{self, Client};
use crate::host::unless;
use crate::line::{Frame, Line, Listener, Subject};
use crate::{Gate, LogLine, Task, request_id, within};

/// A comment on a quiet stream keeps proxies from closing it, and shows when the client has.
const HEARTBEAT: Span = Span::seconds(3);

/// Looks up a request header by its lower-case name.
pub type Headers = Box<dyn Fn(&str) -> Option<String>>;

pub struct Arrival {
    pub credential: Credential,
    /// The gateway's own scheme and host, as the client addressed it.
    pub origin: String,
    pub headers: Headers,
    /// Already held to the policy's `body_bytes`.
    pub body: Vec<u8>,
    /// Completes if the client hangs up.
    pub gone: Task<'static, ()>,
}

pub enum Response {
    Accepted,
    Json {
        status: u16,
        body: String,
        retry_after: Option<Span>,
        session: Option<String>,
    },
    /// Server-sent events. Dropping the stream cancels a read.
    Events(LocalBoxStream<'static, String>),
}

/// What is needed to frame the answer to a request.
struct Envelope {
    id: Value,
    era: Era,
    method: Method,
    subject: Subject,
}

impl Gate {
    pub async fn receive(self: &Rc<Self>, arrival: Arrival) -> Response {
        let Arrival { credential, origin, headers, body, gone } = arrival;
        let started = self.host.now();
        let snapshot = self.database.refresh_policy().await;
        let incoming = Incoming::parse(&body, &headers);
        drop(body);
        let address = headers("cf-connecting-ip");
        let caller = self.account(|account| account.authenticate(&credential, address.as_deref(), self.host.now()));
        let (caller, request) = match (caller, incoming) {
            (Err(refusal), incoming) => return self.log("/mcp", started, turn_away(&refusal, incoming.ok())),
            (_, Err(rejection)) => return self.log("/mcp", started, Response::from(rejection)),
            (Ok(caller), Ok(Incoming::Request(request))) => (caller, request),
            (_, Ok(notice)) => return self.log("notification", started, self.take_notice(notice, &headers)),
        };

        let envelope = Envelope {
            id: request.id.clone(),
            era: request.era,
            method: request.method,
            subject: Subject::of(&self.id, &request),
        };
        if let Some(answer) = self.answer_at_once(&request, &caller, &snapshot) {
            let session = (request.method == Method::Initialize)
                .then(|| client::new_session(&*self.host, request.params.get("capabilities")));
            return self.log(request.method.name(), started, envelope.json(&answer, session));
        }
        let listener = self.resume(&request, &envelope.subject).unwrap_or_else(|| {
            let (client, request_id) = (Client::new(&request, &headers), request_id(&*self.host));
            let (line, listener) = Line::open(self, &request_id, &client.session, &request);
            let subject = envelope.subject.clone();
            let circumstances = Circumstances {
                credential,
                address,
                origin,
                headers,
                client,
                request_id,
                subject,
                caller,
                snapshot,
                started,
            };
            self.host.spawn(Box::pin(call::run(Rc::clone(self), circumstances, request, line)));
            self.enlist();
            listener
        });
        unless(gone, self.respond(listener, envelope)).await.flatten().unwrap_or(Response::Accepted)
    }

    /// Whether `credential` is not this key's, or no longer holds.
    pub fn refuses(&self, credential: &Credential) -> bool {
        let caller = self.account(|account| account.authenticate(credential, None, self.host.now()));
        caller.is_err_and(|refusal| refusal.code == Code::Unauthorized)
    }

    /// Methods that reach no upstream and change nothing. They are neither counted nor audited.
    fn answer_at_once(&self, request: &Request, caller: &Caller, snapshot: &crate::Snapshot) -> Option<Answer> {
        Some(match (request.method, snapshot.rulebook.as_deref()) {
            (Method::Ping, _) => Answer::empty(),
            (Method::Discover, Some(rulebook)) => builtin::discovery(&rulebook.policy),
            (Method::Initialize, Some(rulebook)) => {
                builtin::initialization(&rulebook.policy, request.text("protocolVersion"))
            }
            (Method::ListTools, Some(rulebook)) => builtin::tool_list(&Situation {
                rulebook,
                caller,
                now: self.host.now(),
                variable: &|name| self.host.variable(name),
            }),
            (Method::Discover | Method::Initialize | Method::ListTools, None) => {
                Answer::refusal(&call::policy_unavailable(), request.method, "")
            }
            _ => return None,
        })
    }

    fn take_notice(&self, notice: Incoming, headers: &dyn Fn(&str) -> Option<String>) -> Response {
        match notice {
            Incoming::Cancelled(id) => self.switchboard.cancel(&client::session(headers).0, &id),
            Incoming::Reply { id, body } => self.switchboard.answer(&json::plain(&id), body),
            Incoming::Request(_) | Incoming::Ignored => {}
        }
        Response::Accepted
    }

    /// The line of a call that is waiting for the input in `request`.
    fn resume(&self, request: &Request, subject: &Subject) -> Option<Listener> {
        let state = subject.open(self, request.text("requestState")?).filter(|state| state.parked)?;
        let input = request.params.get("inputResponses")?.get(&state.question)?;
        self.switchboard.resume(&state.question, input.clone())
    }

    /// Plain JSON if the answer is the first thing to say, and an event stream otherwise.
    async fn respond(self: &Rc<Self>, listener: Listener, envelope: Envelope) -> Option<Response> {
        let (first, listener) = match listener.next(self, envelope.era, &envelope.subject).await? {
            (Frame::Final(answer), _) => return Some(envelope.json(&answer, None)),
            (Frame::Interim(message), listener) => (message, listener),
        };
        let rest = stream::unfold((Rc::clone(self), envelope, listener), |(gate, envelope, listener)| async move {
            let (frame, listener) = listener?.next(&gate, envelope.era, &envelope.subject).await?;
            let message = match frame {
                Frame::Interim(message) => message,
                Frame::Final(answer) => answer.message(&envelope.id, envelope.era, envelope.method),
            };
            Some((message, (gate, envelope, listener)))
        });
        let events = stream::iter([first]).chain(rest).map(|message| event_stream::frame(&message)).boxed_local();
        let with_heartbeat = stream::unfold((Rc::clone(&self.host), events), |(host, mut events)| async move {
            let event = within(&*host, HEARTBEAT, events.next()).await.unwrap_or_else(|| Some(":\n\n".into()))?;
            Some((event, (host, events)))
        });
        Some(Response::Events(with_heartbeat.boxed_local()))
    }

    fn log(&self, method: &'static str, started: Timestamp, response: Response) -> Response {
        self.host.log(&LogLine {
            message: "request",
            request_id: request_id(&*self.host),
            key_id: Some(self.id.clone()),
            method,
            status: if let Response::Json { status, .. } = &response { *status } else { 202 },
            duration_ms: (self.host.now() - started).0,
            ..LogLine::default()
        });
        response
    }
}

impl Envelope {
    fn json(&self, answer: &Answer, session: Option<String>) -> Response {
        let retry_after = answer.retry_after.filter(|_| answer.status == 429);
        Response::Json {
            status: answer.status,
            body: answer.message(&self.id, self.era, self.method),
            retry_after,
            session,
        }
    }
}

impl From<Rejection> for Response {
    fn from(rejection: Rejection) -> Self {
        Self::Json { status: rejection.status, body: rejection.body(), retry_after: None, session: None }
    }
}

impl Response {
    /// The headers that go with this response, beside its content type.
    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let Self::Json { retry_after, session, .. } = self else { return Vec::new() };
        let wait = retry_after.map(|wait| ("retry-after", wait.whole_seconds().to_string()));
        wait.into_iter().chain(session.clone().map(|session| (header::SESSION, session))).collect()
    }
}

/// The response to a caller who could not be authenticated.
fn turn_away(refusal: &Refusal, incoming: Option<Incoming>) -> Response {
    let status = match refusal.code {
        Code::Unauthorized => 401,
        Code::NetworkDenied => 403,
        _ => 503,
    };
    let id = if let Some(Incoming::Request(request)) = incoming { Some(request.id) } else { None };
    Response::from(Rejection { id, ..Rejection::new(status, error::REFUSED, refusal.to_string()) })
}
