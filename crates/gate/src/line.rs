//! The line between a call in flight and its client. The call runs as a task of its own, so it
//! ends properly even if the client goes away. Notifications and requests for input travel down
//! the line; cancellations and the client's input come back through the key's switchboard.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::{Pending, pending};
use std::rc::Rc;

use futures_channel::{mpsc, oneshot};
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Abortable, abortable};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_core::json;
use sluice_core::keyring::Purpose;
use sluice_core::protocol::{Answer, Era, Method, Request};
use sluice_core::time::{Span, Timestamp};
use sluice_screen::Screened;

use crate::host::unless;
use crate::{Gate, request_id, within};

/// How long a call waits for a person to answer a request for input.
pub(crate) const INPUT_PATIENCE: Span = Span::MINUTE.times(10);

/// A client's `result`, or else its `error`.
pub(crate) type Input = Result<Value, Value>;

/// The call's end of the line.
pub(crate) struct Line {
    gate: Rc<Gate>,
    name: String,
    events: mpsc::UnboundedSender<Event>,
    /// Completes when the client no longer wants the answer.
    pub cancelled: Abortable<Pending<()>>,
}

/// The client's end. Dropping it cancels the call.
pub(crate) struct Listener {
    events: mpsc::UnboundedReceiver<Event>,
    cancel: AbortHandle,
}

/// What a `requestState` must have been issued for: this key, method, name and arguments.
#[derive(Clone, Default)]
pub(crate) struct Subject(String);

/// What a `requestState` stands for. An upstream's own state stays with the key.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub question: String,
    pub until: Timestamp,
    /// Whether the call is still in flight here, waiting on an older upstream's stream.
    pub parked: bool,
}

pub(crate) enum Frame {
    /// A JSON-RPC message ahead of the answer.
    Interim(String),
    Final(Answer),
}

#[derive(Default)]
pub(crate) struct Switchboard {
    /// Older clients' calls by line, each under its session and JSON-RPC id.
    calls: RefCell<HashMap<String, (String, Value, AbortHandle)>>,
    questions: RefCell<HashMap<String, oneshot::Sender<Input>>>,
    /// By question: 2026-07-28 clients' ends of the line, while they fetch the input.
    parked: RefCell<HashMap<String, Listener>>,
}

enum Event {
    Notification(&'static str, Screened),
    Question { id: String, method: &'static str, params: Screened },
    Done(Answer),
}

impl Line {
    pub fn open(gate: &Rc<Gate>, name: &str, session: &str, request: &Request) -> (Self, Listener) {
        let (sender, receiver) = mpsc::unbounded();
        let (cancelled, cancel) = abortable(pending());
        if request.era == Era::Handshake {
            gate.switchboard
                .calls
                .borrow_mut()
                .insert(name.to_owned(), (session.to_owned(), request.id.clone(), cancel.clone()));
        }
        (
            Self { gate: Rc::clone(gate), name: name.to_owned(), events: sender, cancelled },
            Listener { events: receiver, cancel },
        )
    }

    pub fn notify(&self, method: &'static str, params: Screened) {
        self.send(Event::Notification(method, params));
    }

    /// None if the client cancels or takes too long.
    pub async fn ask(&mut self, method: &'static str, params: Screened) -> Option<Input> {
        let (id, (sender, receiver)) = (request_id(&*self.gate.host), oneshot::channel());
        let switchboard = &self.gate.switchboard;
        switchboard.questions.borrow_mut().insert(id.clone(), sender);
        self.send(Event::Question { id: id.clone(), method, params });
        let input = within(&*self.gate.host, INPUT_PATIENCE, unless(&mut self.cancelled, receiver)).await;
        switchboard.questions.borrow_mut().remove(&id);
        switchboard.parked.borrow_mut().remove(&id);
        input??.ok()
    }

    pub fn close(self, answer: Answer) {
        self.gate.switchboard.calls.borrow_mut().remove(&self.name);
        self.send(Event::Done(answer));
    }

    fn send(&self, event: Event) {
        // A client that has gone changes nothing about how the call ends.
        self.events.unbounded_send(event).ok();
    }
}

impl Listener {
    /// The next frame for the client, and the listener again unless that frame was the last.
    pub async fn next(mut self, gate: &Gate, era: Era, subject: &Subject) -> Option<(Frame, Option<Self>)> {
        let message = |id: &str, method: &str, params: &Screened| {
            format!(r#"{{"jsonrpc":"2.0",{id}"method":"{method}","params":{}}}"#, params.json())
        };
        Some(match self.events.next().await? {
            Event::Done(answer) => (Frame::Final(answer), None),
            Event::Notification(method, params) => (Frame::Interim(message("", method, &params)), Some(self)),
            Event::Question { id, method, params } if era == Era::Handshake => {
                (Frame::Interim(message(&format!(r#""id":"{id}","#), method, &params)), Some(self))
            }
            Event::Question { id, method, params } => {
                let state = subject.seal(gate, &id, true);
                gate.switchboard.parked.borrow_mut().insert(id.clone(), self);
                (Frame::Final(Answer::input_required(&[(id, method, params)], &state)), None)
            }
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.cancel.abort();
    }
}

impl Subject {
    pub fn of(key_id: &str, request: &Request) -> Self {
        if request.era == Era::Handshake
            || !matches!(request.method, Method::CallTool | Method::GetPrompt | Method::ReadResource)
        {
            return Self::default();
        }
        let arguments = request
            .params
            .get("arguments")
            .filter(|arguments| arguments.as_object().is_some_and(|members| !members.is_empty()));
        Self(json::write(&[
            key_id,
            request.method.name(),
            request.subject(),
            &arguments.map(json::digest).unwrap_or_default(),
        ]))
    }

    pub fn seal(&self, gate: &Gate, question: &str, parked: bool) -> String {
        let state = State { question: question.to_owned(), until: gate.host.now() + INPUT_PATIENCE, parked };
        gate.keyring.seal(Purpose::RequestState, &self.0, &state)
    }

    pub fn open(&self, gate: &Gate, sealed: &str) -> Option<State> {
        gate.keyring.open::<State>(Purpose::RequestState, &self.0, sealed).filter(|state| state.until > gate.host.now())
    }
}

impl Switchboard {
    pub fn cancel(&self, session: &str, id: &Value) {
        let calls = self.calls.borrow();
        calls.values().filter(|call| call.0 == session && call.1 == *id).for_each(|call| call.2.abort());
    }

    pub fn answer(&self, question: &str, input: Input) {
        if let Some(waiting) = self.questions.borrow_mut().remove(question) {
            waiting.send(input).ok();
        }
    }

    /// Hands a parked call its input, and returns the line on which it goes on.
    pub fn resume(&self, question: &str, input: Value) -> Option<Listener> {
        let listener = self.parked.borrow_mut().remove(question)?;
        self.answer(question, Ok(input));
        Some(listener)
    }
}
