//! What the gate needs from the place where it runs.

use std::any::Any;
use std::future::Future;
use std::pin::pin;
use std::rc::Rc;

use futures_util::future::{Either, LocalBoxFuture, select};
use sluice_core::account::{Batch, Pending};
use sluice_core::policy::Rulebook;
use sluice_core::time::{Span, Timestamp};

use crate::{Delivery, LogLine};

pub type Task<'a, T> = LocalBoxFuture<'a, T>;

pub trait Host {
    fn now(&self) -> Timestamp;
    fn fill_random(&self, bytes: &mut [u8]);
    /// A variable or a secret, trimmed. An empty one is None.
    fn variable(&self, name: &str) -> Option<String>;
    /// Dropping it clears the timer.
    fn sleep(&self, span: Span) -> Task<'static, ()>;
    /// Runs `task` to its end, whether or not anyone still waits for it.
    fn spawn(&self, task: Task<'static, ()>);
    /// Sends `request` once and follows no redirect. Dropping the task or the response aborts it.
    /// The error is for operators, and does not hold the URL.
    fn fetch(&self, request: HttpRequest) -> Task<'static, Result<Box<dyn HttpResponse>, String>>;
    fn log(&self, line: &LogLine);
    /// Waits until there is memory for this many bytes of arguments, and keeps it until what it
    /// yields is dropped. Only a host whose memory is shared and tight needs to.
    fn reserve(&self, _bytes: usize) -> Task<'static, Box<dyn Any>> {
        Box::pin(async { Box::new(()) as Box<dyn Any> })
    }
}

pub struct HttpRequest {
    /// The service binding to send it through, in place of the network.
    pub binding: Option<String>,
    pub method: &'static str,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

pub trait HttpResponse {
    fn status(&self) -> u16;
    fn header(&self, name: &str) -> Option<String>;
    /// The next part of the body, or None at its end.
    fn chunk(&mut self) -> Task<'_, Result<Option<Vec<u8>>, String>>;
}

/// The store that all keys share. Every write to it may be repeated without harm.
pub trait Database {
    /// The policy as it is known at this instant.
    fn policy(&self) -> Snapshot;
    /// The policy, after checking its version if that is due.
    fn refresh_policy(&self) -> Task<'_, Snapshot>;
    fn store_rows<'a>(&'a self, key_id: &'a str, batch: &'a Batch) -> Task<'a, Result<(), String>>;
    fn store_exports<'a>(&'a self, pending: &'a Pending) -> Task<'a, Result<(), String>>;
    fn store_deliveries<'a>(&'a self, deliveries: &'a [Delivery]) -> Task<'a, Result<(), String>>;
    /// Puts a key on the list that the sweep for lost alarms visits.
    fn enlist<'a>(&'a self, key_id: &'a str) -> Task<'a, Result<(), String>>;
}

#[derive(Clone, Default)]
pub struct Snapshot {
    /// None if the policy has never been loaded here.
    pub rulebook: Option<Rc<Rulebook>>,
    /// Whether it was lately confirmed to be the newest version. Writes need that; reads do not.
    pub verified: bool,
}

pub fn random<const N: usize>(host: &dyn Host) -> [u8; N] {
    let mut bytes = [0; N];
    host.fill_random(&mut bytes);
    bytes
}

pub fn request_id(host: &dyn Host) -> String {
    format!("req_{}", hex::encode(random::<12>(host)))
}

/// What `work` yields, or None if that takes longer than `limit`.
pub async fn within<T>(host: &dyn Host, limit: Span, work: impl Future<Output = T>) -> Option<T> {
    unless(host.sleep(limit), work).await
}

/// What `work` yields, or None if `interruption` comes first.
pub(crate) async fn unless<T>(interruption: impl Future, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(interruption)).await {
        Either::Left((value, _)) => Some(value),
        Either::Right(_) => None,
    }
}
