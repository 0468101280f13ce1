//! The key's storage. It can fail while dropping a write, or while keeping it.

use std::rc::Rc;

use sluice_core::account::{Change, Listing, Store, StoreError};
use sluice_core::time::Timestamp;

use crate::model;
use crate::world::World;

pub struct Storage(pub Rc<World>);

impl Storage {
    fn may_fail(&self, per_thousand: u64, when: &str) -> Result<(), StoreError> {
        if self.0.is_treacherous() && self.0.mishap(10) && self.0.mishap(per_thousand) {
            self.0.count(&format!("storage failed {when}"));
            return Err(StoreError("simulated".into()));
        }
        Ok(())
    }
}

impl Store for Storage {
    fn get(&self, key: &str) -> Result<Option<String>, StoreError> {
        self.may_fail(3, "to read")?;
        self.0.records.get(key)
    }

    fn first(&self, prefix: &str, after: &str, limit: usize) -> Result<Listing, StoreError> {
        self.may_fail(3, "to read")?;
        self.0.records.first(prefix, after, limit)
    }

    fn last(&self, prefix: &str, limit: usize) -> Result<Listing, StoreError> {
        self.may_fail(3, "to read")?;
        self.0.records.last(prefix, limit)
    }

    fn commit(&self, changes: Vec<Change>, wake_at: Option<Timestamp>) -> Result<(), StoreError> {
        self.may_fail(15, "before a write")?;
        model::around_commit(&self.0, || self.0.records.commit(changes, wake_at))?;
        self.0.alarm.set(wake_at.or(self.0.alarm.get()));
        self.may_fail(15, "after a write")
    }

    fn purge(&self, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
        self.may_fail(15, "before a write")?;
        let next = self.0.records.purge(now)?;
        self.may_fail(15, "after a write").map(|()| next)
    }
}
