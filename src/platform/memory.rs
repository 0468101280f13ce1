//! The objects of an isolate share its 128 MB, and a body costs several times its size while it is
//! parsed and screened. Large bodies therefore take turns.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use sluice_core::time::Span;

use super::signal;

/// A body up to this size needs no lease. Calls in flight are capped, which bounds their sum.
pub const FREE_BYTES: usize = 128 * 1024;
const POOL_BYTES: usize = 12 << 20;
/// The runtime can end a request without dropping its futures, so a lease also lapses.
const LEASE_MILLIS: f64 = 60_000.0;
/// For this long a lease holds room for all that is to come. After that it holds only what has
/// come, so that a stalled upload or a quiet stream keeps nobody waiting.
const PROMISE_MILLIS: f64 = 1000.0;
const POLL: Span = Span(10);

thread_local! {
    static LEASES: RefCell<Vec<Weak<Held>>> = RefCell::default();
}

/// Separate, so that a call which holds a large request never waits on itself for its reply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pool {
    Requests,
    Replies,
}

/// Room for one large body, until this is dropped.
pub struct Lease(Rc<Held>);

struct Held {
    pool: Pool,
    promised: usize,
    filled: Cell<usize>,
    since: f64,
}

impl Lease {
    /// Says how much of the room is in use.
    pub(super) fn fill(&self, bytes: usize) {
        self.0.filled.set(bytes);
    }
}

impl Held {
    fn bytes(&self, now: f64) -> usize {
        self.filled.get().max(if now - self.since < PROMISE_MILLIS { self.promised } else { 0 })
    }
}

impl Pool {
    /// Waits for room. A pool that is all but empty has room for any one body. It polls, because a request may
    /// not be woken by another.
    pub async fn lease(self, bytes: usize) -> Lease {
        loop {
            let now = js_sys::Date::now();
            let granted = LEASES.with_borrow_mut(|leases| {
                leases.retain(|lease| lease.upgrade().is_some_and(|held| now - held.since < LEASE_MILLIS));
                let held = leases.iter().filter_map(Weak::upgrade).filter(|held| held.pool == self);
                let used = held.fold(0, |used: usize, held| used.saturating_add(held.bytes(now)));
                let lease = (used <= FREE_BYTES || used.saturating_add(bytes) <= POOL_BYTES)
                    .then(|| Rc::new(Held { pool: self, promised: bytes, filled: Cell::new(0), since: now }))?;
                leases.push(Rc::downgrade(&lease));
                Some(Lease(lease))
            });
            match granted {
                Some(lease) => return lease,
                None => signal::sleep(POLL).await,
            }
        }
    }
}
