//! All that outlives the gate: the clock, chance, storage, the database and the record of events.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use futures_channel::oneshot;
use futures_util::FutureExt;
use sluice_core::account::MemoryStore;
use sluice_core::keyring::Keyring;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::Task;

use crate::database::Tables;
use crate::model::History;

pub const KEY_ID: &str = "key_0102030405060708";

pub struct World {
    pub seed: u64,
    pub now: Cell<Timestamp>,
    pub alarm: Cell<Option<Timestamp>>,
    pub records: MemoryStore,
    pub tables: RefCell<Tables>,
    pub history: RefCell<History>,
    /// How often each kind of thing happened.
    pub seen: RefCell<BTreeMap<String, u64>>,
    /// While this is set, nothing fails.
    pub calm: Cell<bool>,
    rng: RefCell<Rng>,
    timers: RefCell<BTreeMap<Timestamp, Vec<oneshot::Sender<()>>>>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            now: Cell::new(Timestamp(1_800_000_000_000)),
            alarm: Cell::default(),
            records: MemoryStore::default(),
            tables: RefCell::default(),
            history: RefCell::default(),
            seen: RefCell::default(),
            calm: Cell::new(true),
            rng: RefCell::new(Rng::with_seed(seed)),
            timers: RefCell::default(),
        }
    }

    /// In the other half of the histories storage and alarms never fail, and no sweep runs: there
    /// the alarm alone must see to everything.
    pub fn is_treacherous(&self) -> bool {
        self.seed % 2 == 1
    }

    pub fn roll(&self, range: Range<u64>) -> u64 {
        self.rng.borrow_mut().u64(range)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.roll(0..choices.len() as u64) as usize].clone()
    }

    /// Whether something that goes wrong `percent` of the time does so now.
    pub fn mishap(&self, percent: u64) -> bool {
        !self.calm.get() && self.roll(0..100) < percent
    }

    pub fn count(&self, what: &str) {
        *self.seen.borrow_mut().entry(what.to_owned()).or_default() += 1;
    }

    pub fn sleep(&self, span: Span) -> Task<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        self.timers.borrow_mut().entry(self.now.get() + span).or_default().push(sender);
        receiver.map(drop).boxed_local()
    }

    /// The time that a message takes: long enough for other things to happen meanwhile.
    pub fn travel(&self) -> Task<'static, ()> {
        let longest = if self.mishap(15) { 3000 } else { 60 };
        self.sleep(Span(self.roll(0..longest)))
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        let mut timers = self.timers.borrow_mut();
        timers.retain(|_, waiting| waiting.iter().any(|timer| !timer.is_canceled()));
        timers.keys().next().copied()
    }

    pub fn fire_next_timer(&self) {
        self.timers.borrow_mut().pop_first();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Replay this history with SIMULATION_SEEDS={}..{}", self.seed, self.seed + 1);
        }
    }
}

pub fn keyring() -> Keyring {
    Keyring::new("a signing secret for the simulation", [])
}
