//! The storage that an account needs: ordered text records, changed atomically, and one alarm.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use crate::refusal::{Code, Refusal};
use crate::time::{Span, Timestamp};

/// Records as `(key, value)`.
pub type Listing = Vec<(String, String)>;

pub trait Store {
    fn get(&self, key: &str) -> Result<Option<String>, StoreError>;
    /// Up to `limit` records under `prefix` whose keys sort after `after`, in order.
    fn first(&self, prefix: &str, after: &str, limit: usize) -> Result<Listing, StoreError>;
    /// Up to `limit` records under `prefix`, from the last one backwards.
    fn last(&self, prefix: &str, limit: usize) -> Result<Listing, StoreError>;
    /// Makes all of the changes or none, and moves the alarm to `wake_at`. Nothing that is sent
    /// afterwards may leave before they are durable. After an error, either may have happened.
    fn commit(&self, changes: Vec<Change>, wake_at: Option<Timestamp>) -> Result<(), StoreError>;
    /// Deletes the records that have expired, and returns when the next one will.
    fn purge(&self, now: Timestamp) -> Result<Option<Timestamp>, StoreError>;
}

#[derive(Clone, Debug)]
pub enum Change {
    Put { key: String, value: String, expires: Option<Timestamp> },
    Delete { prefix: String },
    Expire { prefix: String, at: Timestamp },
}

#[derive(Clone, Debug)]
pub struct StoreError(pub String);

/// A store in memory, for trying a policy offline. Its clones share their records.
#[derive(Clone, Default)]
pub struct MemoryStore(Rc<RefCell<BTreeMap<String, Stored>>>);

struct Stored {
    value: String,
    expires: Option<Timestamp>,
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the key's storage failed: {}", self.0)
    }
}

impl std::error::Error for StoreError {}

impl From<StoreError> for Refusal {
    fn from(_: StoreError) -> Self {
        Code::Busy.because("The gateway could not record this call, so it refused it.").retry_after(Span::seconds(5))
    }
}

impl MemoryStore {
    fn under(&self, prefix: &str) -> Listing {
        let records = self.0.borrow();
        let under = records.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        under.map(|(key, stored)| (key.clone(), stored.value.clone())).collect()
    }
}

impl Store for MemoryStore {
    fn get(&self, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.0.borrow().get(key).map(|stored| stored.value.clone()))
    }

    fn first(&self, prefix: &str, after: &str, limit: usize) -> Result<Listing, StoreError> {
        Ok(self.under(prefix).into_iter().filter(|(key, _)| key.as_str() > after).take(limit).collect())
    }

    fn last(&self, prefix: &str, limit: usize) -> Result<Listing, StoreError> {
        Ok(self.under(prefix).into_iter().rev().take(limit).collect())
    }

    fn commit(&self, changes: Vec<Change>, _wake_at: Option<Timestamp>) -> Result<(), StoreError> {
        let mut records = self.0.borrow_mut();
        for change in changes {
            match change {
                Change::Put { key, value, expires } => drop(records.insert(key, Stored { value, expires })),
                Change::Delete { prefix } => records.retain(|key, _| !key.starts_with(&prefix)),
                Change::Expire { prefix, at } => {
                    records
                        .iter_mut()
                        .filter(|(key, _)| key.starts_with(&prefix))
                        .for_each(|(_, stored)| stored.expires = Some(at));
                }
            }
        }
        Ok(())
    }

    fn purge(&self, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
        let mut records = self.0.borrow_mut();
        records.retain(|_, stored| stored.expires.is_none_or(|at| at > now));
        Ok(records.values().filter_map(|stored| stored.expires).min())
    }
}
