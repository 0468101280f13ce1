//! One key's gate: its account, and what its calls share while they are in flight.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_channel::oneshot;
use futures_util::lock::Mutex;
use sluice_core::account::{Account, Store, StoreError, Ticket};
use sluice_core::audit::Row;
use sluice_core::keyring::Keyring;
use sluice_core::protocol::Verdict;
use sluice_core::time::Span;

use crate::line::Switchboard;
use crate::upstream::Links;
use crate::{Database, Host, LogLine};

pub struct Gate {
    pub(crate) id: String,
    pub(crate) host: Rc<dyn Host>,
    pub(crate) database: Rc<dyn Database>,
    pub(crate) keyring: Rc<Keyring>,
    pub(crate) links: Links,
    pub(crate) switchboard: Switchboard,
    /// Held by a confirmation of a watched tool, from its inspection to its outcome.
    pub(crate) confirming: Mutex<()>,
    pub(crate) delivering: Cell<bool>,
    pub(crate) enlisted: Cell<bool>,
    store: Box<dyn Fn() -> Box<dyn Store>>,
    account: RefCell<Option<Account>>,
    /// How many times the account has been loaded.
    loads: Cell<u64>,
    /// The calls that wait for a commit that another call is about to make.
    sharing_commit: RefCell<Option<Vec<oneshot::Sender<()>>>>,
    /// The calls that wait for a proposal to move on.
    watchers: RefCell<Vec<oneshot::Sender<()>>>,
}

impl Gate {
    /// Only one gate may run on a store at a time, which is what a Durable Object guarantees.
    pub fn new(
        id: String,
        store: impl Fn() -> Box<dyn Store> + 'static,
        host: Rc<dyn Host>,
        database: Rc<dyn Database>,
        keyring: Rc<Keyring>,
    ) -> Rc<Self> {
        Rc::new(Self {
            id,
            host,
            database,
            keyring,
            links: Links::default(),
            switchboard: Switchboard::default(),
            confirming: Mutex::new(()),
            delivering: Cell::new(false),
            enlisted: Cell::new(false),
            store: Box::new(store),
            account: RefCell::default(),
            loads: Cell::new(0),
            sharing_commit: RefCell::default(),
            watchers: RefCell::default(),
        })
    }

    /// Runs one synchronous step on the account. No other call can run until it returns.
    pub(crate) fn account<T, E: From<StoreError>>(
        &self,
        step: impl FnOnce(&mut Account) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut slot = self.account.borrow_mut();
        slot.take_if(|account| account.needs_reloading());
        let account = match &mut *slot {
            Some(account) => account,
            empty => {
                self.loads.set(self.loads.get() + 1);
                let loaded = Account::load(&self.id, (self.store)(), Rc::clone(&self.keyring), self.host.now());
                empty.insert(loaded.inspect_err(|error| self.fault("load", error))?)
            }
        };
        step(account)
    }

    /// Seals a call's row and makes it durable. Plain reads that finish together share one commit.
    pub(crate) async fn finish(&self, ticket: Ticket, verdict: &Verdict) -> Result<Row, StoreError> {
        let (row, can_wait) =
            self.account(|account| Ok((account.finish(ticket, verdict, self.host.now())?, account.commit_can_wait())))?;
        let load = self.loads.get();
        if can_wait {
            self.wait_for_company().await;
        }
        self.account(Account::commit).inspect_err(|error| self.fault("commit", error))?;
        if row.proposal_id.is_some() {
            self.wake_watchers();
        }
        // A reload since then means that a commit failed, and may have taken this row with it.
        if self.loads.get() == load { Ok(row) } else { Err(StoreError("a shared commit failed".into())) }
    }

    /// Completes when any proposal of this key may have moved on.
    pub(crate) fn watch(&self) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        let mut watchers = self.watchers.borrow_mut();
        watchers.retain(|watcher| !watcher.is_canceled());
        watchers.push(sender);
        receiver
    }

    pub(crate) fn wake_watchers(&self) {
        self.watchers.take();
    }

    pub(crate) fn fault(&self, during: &'static str, fault: &impl ToString) {
        self.host.log(&LogLine::fault(during, Some(&self.id), fault.to_string()));
    }

    /// The first call to finish waits out one turn of the event loop, and the rest wait for it.
    async fn wait_for_company(&self) {
        let (sender, receiver) = oneshot::channel();
        let joined = self.sharing_commit.borrow_mut().as_mut().map(|others| others.push(sender)).is_some();
        if joined {
            receiver.await.ok();
        } else {
            self.sharing_commit.replace(Some(Vec::new()));
            self.host.sleep(Span(0)).await;
            self.sharing_commit.take();
        }
    }
}
