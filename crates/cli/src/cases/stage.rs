//! The scripted world around a gate under test: a clock that moves when it is told to, a database
//! that holds only the policy, and upstreams that answer as the case says.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::future::ready;
use std::rc::Rc;

use futures_channel::oneshot;
use futures_executor::{LocalPool, LocalSpawner};
use futures_util::FutureExt;
use futures_util::task::LocalSpawnExt;
use serde_json::{Value, json};
use sluice_core::account::{Batch, Pending};
use sluice_core::audit::Labels;
use sluice_core::json;
use sluice_core::policy::{Auth, Rulebook};
use sluice_core::protocol::header;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Database, Delivery, Host, HttpRequest, HttpResponse, LogLine, Snapshot, Task};

use super::format::Variables;

pub struct Stage {
    pub rulebook: Rc<Rulebook>,
    pub now: Cell<Timestamp>,
    /// What the upstreams will answer, in order.
    pub answers: RefCell<VecDeque<Scripted>>,
    /// What they were sent.
    pub requests: RefCell<Vec<HttpRequest>>,
    /// Those of the last call's audit row.
    pub labels: RefCell<Labels>,
    variables: RefCell<BTreeMap<String, String>>,
    timers: RefCell<Vec<(Timestamp, oneshot::Sender<()>)>>,
    /// Seeded, so that every run is the same.
    random: RefCell<fastrand::Rng>,
    spawner: LocalSpawner,
}

/// What a tool answers: data or text, or the text of an error.
pub type Scripted = Result<Value, String>;

struct Canned {
    status: u16,
    content_type: &'static str,
    body: Option<String>,
}

impl Stage {
    pub fn new(rulebook: &Rc<Rulebook>, now: Timestamp, pool: &LocalPool) -> Rc<Self> {
        Rc::new(Self {
            rulebook: Rc::clone(rulebook),
            now: Cell::new(now),
            answers: RefCell::default(),
            requests: RefCell::default(),
            labels: RefCell::default(),
            variables: RefCell::default(),
            timers: RefCell::default(),
            random: RefCell::new(fastrand::Rng::with_seed(0)),
            spawner: pool.spawner(),
        })
    }

    pub fn set_variables(&self, variables: &Variables) {
        self.variables.borrow_mut().extend(variables.iter().map(|(name, value)| (name.clone(), json::plain(&value.0))));
    }

    /// Runs `work` to its end. Whenever everything waits, time jumps to the next timer.
    pub fn complete<T: 'static>(&self, pool: &mut LocalPool, work: impl Future<Output = T> + 'static) -> Option<T> {
        let (sender, mut finished) = oneshot::channel();
        self.spawn(Box::pin(work.map(|value| drop(sender.send(value)))));
        loop {
            pool.run_until_stalled();
            if let Some(value) = finished.try_recv().ok()? {
                return Some(value);
            }
            let mut timers = self.timers.borrow_mut();
            timers.retain(|(_, timer)| !timer.is_canceled());
            timers.sort_by_key(|(due, _)| std::cmp::Reverse(*due));
            self.now.set(self.now.get().max(timers.pop()?.0));
        }
    }

    fn answer(&self, request: HttpRequest) -> Result<Canned, String> {
        let mut upstreams = self.rulebook.policy.upstreams.values();
        if upstreams
            .any(|it| matches!(&it.auth, Some(Auth::Oauth(client)) if client.token_url.get_ref().trim() == request.url))
        {
            return Ok(Canned::new(200, &json!({"access_token": "stand-in-access-token"})));
        }
        let id = mcp_message(&request).map(|mut message| message.get_mut("id").map(Value::take));
        self.requests.borrow_mut().push(request);
        let answer = self.answers.borrow_mut().pop_front().ok_or("the case gives it no answer")?;
        let Some(id) = id else {
            return Ok(answer.map_or_else(|error| Canned::new(404, &error.into()), |data| Canned::new(200, &data)));
        };
        let content = |text: String| json!([{"type": "text", "text": text}]);
        let result = match answer {
            Ok(data) if data.is_object() => json!({"content": content(data.to_string()), "structuredContent": data}),
            Ok(other) => json!({"content": content(json::plain(&other))}),
            Err(error) => json!({"content": content(error), "isError": true}),
        };
        Ok(Canned::new(200, &json!({"jsonrpc": "2.0", "id": id, "result": result})))
    }
}

/// The value of a secret that the policy names: the cases file's, or else a stand-in.
pub fn secret(variables: &Variables, name: &str) -> String {
    variables.get(name).map_or_else(|| format!("stand-in-for-{name}"), |value| json::plain(&value.0))
}

/// The JSON-RPC message in a request, unless it is for a REST service.
pub fn mcp_message(request: &HttpRequest) -> Option<Value> {
    request.headers.iter().find(|(name, _)| name == header::METHOD)?;
    serde_json::from_str(request.body.as_deref()?).ok()
}

impl Host for Stage {
    fn now(&self) -> Timestamp {
        self.now.get()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.random.borrow_mut().fill(bytes);
    }

    fn variable(&self, name: &str) -> Option<String> {
        let given = self.variables.borrow().get(name).map(|value| value.trim().to_owned());
        let is_secret = || self.rulebook.policy.secret_names().iter().any(|secret| *secret.get_ref() == name);
        given.or_else(|| is_secret().then(|| secret(&Variables::new(), name))).filter(|value| !value.is_empty())
    }

    fn sleep(&self, span: Span) -> Task<'static, ()> {
        let (timer, rung) = oneshot::channel();
        self.timers.borrow_mut().push((self.now() + span, timer));
        Box::pin(rung.map(drop))
    }

    fn spawn(&self, task: Task<'static, ()>) {
        self.spawner.spawn_local(task).ok();
    }

    fn fetch(&self, request: HttpRequest) -> Task<'static, Result<Box<dyn HttpResponse>, String>> {
        Box::pin(ready(self.answer(request).map(|response| Box::new(response) as Box<dyn HttpResponse>)))
    }

    fn log(&self, line: &LogLine) {
        self.labels.replace(line.labels.clone());
    }
}

impl Database for Stage {
    fn policy(&self) -> Snapshot {
        Snapshot { rulebook: Some(Rc::clone(&self.rulebook)), verified: true }
    }

    fn refresh_policy(&self) -> Task<'_, Snapshot> {
        Box::pin(ready(self.policy()))
    }

    fn store_rows<'a>(&'a self, _: &'a str, _: &'a Batch) -> Task<'a, Result<(), String>> {
        Box::pin(ready(Ok(())))
    }

    fn store_exports<'a>(&'a self, _: &'a Pending) -> Task<'a, Result<(), String>> {
        Box::pin(ready(Ok(())))
    }

    fn store_deliveries<'a>(&'a self, _: &'a [Delivery]) -> Task<'a, Result<(), String>> {
        Box::pin(ready(Ok(())))
    }

    fn enlist<'a>(&'a self, _: &'a str) -> Task<'a, Result<(), String>> {
        Box::pin(ready(Ok(())))
    }
}

impl Canned {
    fn new(status: u16, body: &Value) -> Self {
        let content_type = if body.is_string() { "text/plain" } else { "application/json" };
        Self { status, content_type, body: Some(json::plain(body)) }
    }
}

impl HttpResponse for Canned {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        (name == "content-type").then(|| self.content_type.into())
    }

    fn chunk(&mut self) -> Task<'_, Result<Option<Vec<u8>>, String>> {
        Box::pin(ready(Ok(self.body.take().map(String::into_bytes))))
    }
}
