//! An account's view of its store: JSON records of any size, with changes staged until `commit`.
//! Reads see what is committed, not what is staged.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::{Change, Listing, Store, StoreError};
use crate::json;
use crate::time::Timestamp;

/// A Durable Object stores rows of up to 2 MB. A longer value is stored as `*N`, and N parts.
const PART_BYTES: usize = 1 << 20;
const PAGE: usize = 256;
const EXPIRY: &str = "expiry";

pub(super) struct Records {
    store: Box<dyn Store>,
    staged: Vec<Change>,
    armed: Option<Timestamp>,
    wake_at: Option<Timestamp>,
    /// No record expires before this. It is stored with the change that moves it, or an eviction
    /// could leave a record that nothing wakes up to delete.
    expiry: Option<Timestamp>,
    /// After a failure, memory may be ahead of storage or behind it, so nothing more is stored.
    fault: RefCell<Option<StoreError>>,
}

impl Records {
    pub fn open(store: Box<dyn Store>) -> Result<Self, StoreError> {
        let records =
            Self { store, staged: Vec::new(), armed: None, wake_at: None, expiry: None, fault: RefCell::default() };
        Ok(Self { expiry: records.get(EXPIRY)?.flatten(), ..records })
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        self.expiry
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        self.text(key)?.map(|text| self.decode(&text)).transpose()
    }

    pub fn text(&self, key: &str) -> Result<Option<String>, StoreError> {
        self.watch(self.store.get(key))?.map(|value| self.whole(key, value)).transpose()
    }

    pub fn first<T: DeserializeOwned>(&self, prefix: &str, limit: usize) -> Result<Vec<(String, T)>, StoreError> {
        self.decode_all(self.watch(self.store.first(prefix, "", limit))?)
    }

    pub fn last<T: DeserializeOwned>(&self, prefix: &str, limit: usize) -> Result<Vec<(String, T)>, StoreError> {
        self.decode_all(self.watch(self.store.last(prefix, limit))?)
    }

    pub fn all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>, StoreError> {
        let mut all = Vec::new();
        self.each(prefix, |_, text| self.decode(text).map(|record| all.push(record)))?;
        Ok(all)
    }

    /// Visits every record under `prefix`, holding one page at a time.
    pub fn each(
        &self,
        prefix: &str,
        mut visit: impl FnMut(&str, &str) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut after = String::new();
        loop {
            let page = self.watch(self.store.first(prefix, &after, PAGE))?;
            let last_page = page.len() < PAGE;
            for (key, value) in page {
                visit(&key, &self.whole(&key, value)?)?;
                after = key;
            }
            if last_page {
                return Ok(());
            }
        }
    }

    pub fn decode<T: DeserializeOwned>(&self, text: &str) -> Result<T, StoreError> {
        self.watch(
            serde_json::from_str(text)
                .map_err(|error| StoreError(format!("a record is unreadable ({:?})", error.classify()))),
        )
    }

    pub fn put<T: Serialize>(&mut self, key: &str, record: &T, expires: Option<Timestamp>) {
        self.put_text(key, json::write(record), expires);
    }

    pub fn put_text(&mut self, key: &str, mut value: String, expires: Option<Timestamp>) {
        if value.len() > PART_BYTES {
            let mut parts = 0;
            for part in json::parts(&value, PART_BYTES) {
                self.staged.push(Change::Put { key: part_key(key, parts), value: part.to_owned(), expires });
                parts += 1;
            }
            value = format!("*{parts}");
        }
        self.staged.push(Change::Put { key: key.to_owned(), value, expires });
        self.set_expiry(earliest(self.expiry, expires));
    }

    /// No key may be the start of another, except where both are meant to go.
    pub fn delete(&mut self, key: &str) {
        self.staged.push(Change::Delete { prefix: key.to_owned() });
    }

    /// Deletes a record that may have parts, now or at a later time.
    pub fn erase(&mut self, key: &str, later: Option<Timestamp>) {
        for prefix in [key.to_owned(), format!("part/{key}/")] {
            self.staged.push(match later {
                Some(at) => Change::Expire { prefix, at },
                None => Change::Delete { prefix },
            });
        }
        self.set_expiry(earliest(self.expiry, later));
    }

    /// Has the next commit set the alarm for `at`, unless it will ring by then anyway.
    pub fn wake_by(&mut self, at: Timestamp) {
        if self.armed.is_none_or(|armed| at < armed) {
            (self.armed, self.wake_at) = (Some(at), Some(at));
        }
    }

    /// Forgets an alarm that has rung, or should have.
    pub fn disarm(&mut self, by: Timestamp) {
        self.armed = self.armed.filter(|armed| *armed > by);
    }

    pub fn has_staged(&self) -> bool {
        !self.staged.is_empty()
    }

    pub fn commit(&mut self) -> Result<(), StoreError> {
        let (changes, wake_at) = (std::mem::take(&mut self.staged), self.wake_at.take());
        self.health()?;
        if changes.is_empty() && wake_at.is_none() {
            return Ok(());
        }
        self.watch(self.store.commit(changes, wake_at))
    }

    pub fn purge(&mut self, now: Timestamp) -> Result<(), StoreError> {
        self.commit()?;
        self.set_expiry(self.watch(self.store.purge(now))?);
        Ok(())
    }

    pub fn health(&self) -> Result<(), StoreError> {
        self.fault.borrow().clone().map_or(Ok(()), Err)
    }

    fn set_expiry(&mut self, expiry: Option<Timestamp>) {
        if std::mem::replace(&mut self.expiry, expiry) != expiry {
            self.staged.push(Change::Put { key: EXPIRY.into(), value: json::write(&expiry), expires: None });
        }
    }

    fn watch<T>(&self, result: Result<T, StoreError>) -> Result<T, StoreError> {
        result.inspect_err(|error| *self.fault.borrow_mut() = Some(error.clone()))
    }

    fn whole(&self, key: &str, value: String) -> Result<String, StoreError> {
        let Some(parts) = value.strip_prefix('*').and_then(|parts| parts.parse().ok()) else { return Ok(value) };
        let part = |index| {
            self.watch(
                self.store
                    .get(&part_key(key, index))
                    .and_then(|part| part.ok_or_else(|| StoreError("a record lacks a part".into()))),
            )
        };
        (0..parts).map(part).collect()
    }

    fn decode_all<T: DeserializeOwned>(&self, listing: Listing) -> Result<Vec<(String, T)>, StoreError> {
        listing.into_iter().map(|(key, value)| Ok((key.clone(), self.decode(&self.whole(&key, value)?)?))).collect()
    }
}

fn part_key(key: &str, index: usize) -> String {
    format!("part/{key}/{index}")
}

fn earliest(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    a.into_iter().chain(b).min()
}
