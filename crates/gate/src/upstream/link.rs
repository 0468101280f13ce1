//! One key's standing with an upstream. Sessions are kept with the key's account, so that none is
//! shared between keys, and none is abandoned each time the key's object is evicted.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures_util::lock::Mutex;
use serde_json::{Value, json};
use sluice_core::json::{self, Object};
use sluice_core::key::Key;
use sluice_core::policy::Kind;
use sluice_core::protocol::Era;
use sluice_core::protocol::upstream::{Message, Reply};
use sluice_core::time::Span;
use sluice_rest::Request;
use sluice_screen::Screen;

use super::door::{Door, override_headers};
use super::mcp::{Greeting, Messages};
use super::{Failure, Outgoing, Target, read_body};
use crate::line::Input;
use crate::{Gate, within};

const SESSION_KEPT: Span = Span::DAY;
/// How long an upstream gets to take note of a cancellation.
const COURTESY: Span = Span::seconds(2);
/// What an older upstream may be told that the client can do. Never `roots`: servers take roots as
/// the directories that they may reach, for the whole session, writes included.
const SESSION_CAPABILITIES: [&str; 2] = ["elicitation", "sampling"];

#[derive(Default)]
pub(crate) struct Links {
    /// By [`Link::identity`].
    greetings: RefCell<HashMap<String, Greeting>>,
    /// Calls that arrive together share one handshake. By the upstream's name.
    turns: RefCell<HashMap<String, Rc<Mutex<()>>>>,
}

pub(crate) struct Link<'a> {
    gate: &'a Gate,
    door: Door<'a>,
    key: &'a Key,
    capabilities: &'a Object,
    greeting: Greeting,
}

impl<'a> Link<'a> {
    /// `era` is what the upstream spoke when it was pinned.
    pub async fn open(
        gate: &'a Gate,
        target: Target<'a>,
        key: &'a Key,
        era: Option<Era>,
        capabilities: &'a Object,
        headers: &[(String, String)],
    ) -> Result<Self, Failure> {
        let door = if Door::takes_time(target.upstream) {
            patiently(target, Door::open(target)).await?
        } else {
            Door::open(target).await?
        };
        let mut link = Self { gate, door, key, capabilities, greeting: Greeting::stateless() };
        let presumed_stateless = era == Some(Era::Stateless) && gate.links.greetings.borrow().is_empty();
        if target.upstream.kind == Kind::Mcp && !presumed_stateless {
            let known = gate.links.greetings.borrow().get(&link.identity()).cloned();
            match known {
                Some(greeting) => link.greeting = greeting,
                None if era == Some(Era::Stateless) => {}
                None => patiently(target, link.greet(era, None, headers)).await?,
            }
        }
        Ok(link)
    }

    pub fn target(&self) -> Target<'a> {
        self.door.target
    }

    pub fn era(&self) -> Era {
        self.greeting.era
    }

    /// Has `screen` redact the credentials that were made for the requests so far.
    pub fn conceal_credentials(&self, screen: &mut Screen<'_>) {
        self.door.take_derived().iter().for_each(|secret| screen.conceal(secret));
    }

    /// An upstream that refuses the greeting has not run the request, so it is greeted anew and
    /// sent the request again, once.
    pub async fn send(&mut self, outgoing: &Outgoing) -> Result<Messages, Failure> {
        match self.door.request(&self.greeting, outgoing).await {
            Err(Failure::Ungreeted) => {}
            sent => return sent,
        }
        let refused = self.greeting.clone();
        self.greet(None, Some(&refused), &outgoing.headers).await.map_err(Failure::before_sending)?;
        if self.greeting == refused && refused.era == Era::Stateless {
            return Err(Failure::Ungreeted);
        }
        self.door.request(&self.greeting, outgoing).await
    }

    pub async fn next(&self, messages: &mut Messages, outgoing: &Outgoing) -> Result<Message, Failure> {
        self.door.next(&self.greeting, messages, &outgoing.headers).await
    }

    /// Answers a request that the upstream made on the way. If that fails, it will not reply.
    pub async fn reply(&self, outgoing: &Outgoing, id: Value, input: Input) {
        let message = match input {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.door.tell(&self.greeting, &outgoing.headers, &message).await.ok();
    }

    /// A 2026-07-28 upstream takes the closed connection for a cancellation. An older one is told.
    pub async fn cancel(&self, outgoing: &Outgoing) {
        if self.greeting.era == Era::Handshake {
            let notice =
                json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": outgoing.id}});
            within(self.door.target.host, COURTESY, self.door.tell(&self.greeting, &outgoing.headers, &notice)).await;
        }
    }

    /// The service's own 4xx errors are tool results, like its successes.
    pub async fn rest(&self, mut request: Request, headers: Vec<(String, String)>) -> Result<Reply, Failure> {
        override_headers(&mut request.headers, headers);
        let mut response = self.door.send(request).await?;
        let status = response.status();
        if !matches!(status, 200..300 | 400..500) || matches!(status, 401 | 429) {
            return Err(Failure::of(&*response, self.gate.host.now()));
        }
        let body = read_body(&mut *response, self.door.target.max_bytes)
            .await
            .map_err(|failure| if status < 400 { failure } else { Failure::Rejected(status) })?;
        Ok(Reply::Result(sluice_rest::tool_result(status, &response.header("content-type").unwrap_or_default(), &body)))
    }

    /// Takes the greeting that another call or an earlier life of the object settled, unless that
    /// is the `refused` one. Otherwise makes a new one.
    async fn greet(
        &mut self,
        era: Option<Era>,
        refused: Option<&Greeting>,
        headers: &[(String, String)],
    ) -> Result<(), Failure> {
        let (gate, identity) = (self.gate, self.identity());
        let turn = gate.links.turns.borrow_mut().entry(self.door.target.name.to_owned()).or_default().clone();
        let _turn = turn.lock().await;
        let note = format!("session/{}", json::digest(&identity.as_str().into()));
        let known = gate.links.greetings.borrow().get(&identity).cloned();
        let known =
            known.or_else(|| gate.account(|account| account.note(&note)).ok()?).filter(|known| Some(known) != refused);
        self.greeting = match known {
            Some(known) => known,
            None => {
                let capabilities = self.session_capabilities().map(|name| (name.to_owned(), json!({}))).collect();
                let greeting = match self.door.greet(era, &capabilities, headers).await {
                    Err(Failure::Ungreeted | Failure::Rejected(_)) if era.is_some() => {
                        self.door.greet(None, &capabilities, headers).await?
                    }
                    greeted => greeted?,
                };
                let kept = gate.account(|account| account.keep_note(&note, &greeting, gate.host.now() + SESSION_KEPT));
                kept.map_err(|error| Failure::Declined(format!("was not called: {error}")))?;
                greeting
            }
        };
        gate.links.greetings.borrow_mut().insert(identity, self.greeting.clone());
        Ok(())
    }

    /// All that a session may have been opened under. If any of it changes, so does the session.
    fn identity(&self) -> String {
        let Target { name, upstream, .. } = self.door.target;
        let capabilities: Vec<_> = self.session_capabilities().collect();
        json::write(&(name, upstream.address(), upstream.binding(), &self.key.tenant, &self.key.attrs, capabilities))
    }

    fn session_capabilities(&self) -> impl Iterator<Item = &'static str> {
        SESSION_CAPABILITIES.into_iter().filter(|name| self.capabilities.contains_key(*name))
    }
}

/// Awaits a step that comes before a call is sent, for as long as the upstream's timeout allows.
pub(super) async fn patiently<T>(
    target: Target<'_>,
    step: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let timeout = target.upstream.timeout;
    within(target.host, timeout, step).await.unwrap_or(Err(Failure::TimedOut(timeout))).map_err(Failure::before_sending)
}
