//! What the platform does for a key's object: runs its tasks, rings its alarm, and evicts it.

use std::cell::Cell;
use std::rc::Rc;

use futures_executor::LocalPool;
use futures_util::task::LocalSpawnExt;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Command, Gate};

use crate::database::Connection;
use crate::network::Network;
use crate::storage::Storage;
use crate::world::{KEY_ID, World, keyring};

const IDLE_EVICTION: Span = Span::seconds(10);
const MOST_ALARMS_IN_A_WAIT: usize = 5000;

pub struct Runtime {
    pub world: Rc<World>,
    tasks: LocalPool,
    gate: Option<Rc<Gate>>,
    ringing: Rc<Cell<bool>>,
}

impl Runtime {
    pub fn new(seed: u64) -> Self {
        Self { world: Rc::new(World::new(seed)), tasks: LocalPool::new(), gate: None, ringing: Rc::default() }
    }

    /// Starts `work`, and runs it as far as it gets without time passing.
    pub fn start(&mut self, work: impl AsyncFnOnce(Rc<Gate>, Rc<World>) + 'static) {
        let (world, spawner) = (&self.world, self.tasks.spawner());
        let gate = self.gate.get_or_insert_with(|| {
            let stored = Rc::clone(world);
            let host = Rc::new(Network { world: Rc::clone(world), spawner: spawner.clone() });
            let store = move || Box::new(Storage(Rc::clone(&stored))) as _;
            Gate::new(KEY_ID.into(), store, host, Rc::new(Connection(Rc::clone(world))), Rc::new(keyring()))
        });
        let (gate, world) = (Rc::clone(gate), Rc::clone(world));
        spawner.spawn_local(async move { work(gate, world).await }).unwrap();
        self.tasks.run_until_stalled();
    }

    /// Ends every task where it stands. An alarm that was running is run again.
    pub fn crash(&mut self) {
        (self.tasks, self.gate) = (LocalPool::new(), None);
        if self.ringing.take() && self.world.alarm.get().is_none() {
            self.world.alarm.set(Some(self.world.now.get() + Span::seconds(2)));
        }
    }

    pub fn wait(&mut self, span: Span) {
        let end = self.world.now.get() + span;
        let mut alarms = 0;
        loop {
            let (timer, alarm) = (self.world.next_timer(), self.world.alarm.get().filter(|_| !self.ringing.get()));
            let next = [timer, alarm].into_iter().flatten().min().filter(|next| *next <= end);
            self.move_clock(next.unwrap_or(end), timer.is_none());
            match next {
                None => return,
                next if next == timer => self.world.fire_next_timer(),
                _ => {
                    alarms += 1;
                    assert!(alarms < MOST_ALARMS_IN_A_WAIT, "the alarm spins");
                    self.ring();
                }
            }
            self.tasks.run_until_stalled();
        }
    }

    pub fn sweep(&mut self) {
        if self.world.is_treacherous() {
            self.start(async |gate, _| drop(gate.command(Command::Flush).await));
        }
    }

    /// Lets everything work again, for long enough that all pending work should be done.
    pub fn recover(&mut self) {
        self.world.calm.set(true);
        self.world.tables.borrow_mut().down_until = Timestamp(0);
        self.wait(Span::MINUTE);
        self.sweep();
        self.wait(Span::HOUR.times(2));
    }

    /// Longer than anything is kept. The sweep has long since stopped visiting.
    pub fn lie_idle(&mut self) {
        self.wait(Span::DAY.times(9));
    }

    fn move_clock(&mut self, to: Timestamp, is_idle: bool) {
        if is_idle && to - self.world.now.get() >= IDLE_EVICTION {
            self.crash();
        }
        self.world.now.set(to.max(self.world.now.get()));
    }

    fn ring(&mut self) {
        self.world.alarm.set(None);
        if self.world.is_treacherous() && self.world.mishap(3) {
            return self.world.count("lost alarm");
        }
        let ringing = Rc::clone(&self.ringing);
        ringing.set(true);
        self.start(async move |gate, _| {
            gate.alarm().await;
            ringing.set(false);
        });
    }
}
