//! The shared database. It has outages, and a write to it can fail before or after it is applied.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::FutureExt;
use sluice_core::account::{Batch, Export, Pending};
use sluice_core::audit::{Consent, Row};
use sluice_core::key::Key;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Database, Delivery, Snapshot, Task};

use crate::policy;
use crate::world::World;

#[derive(Default)]
pub struct Tables {
    pub policy_version: u32,
    pub down_until: Timestamp,
    /// By `seq`.
    pub rows: BTreeMap<u64, Row>,
    pub consents: BTreeMap<u64, Consent>,
    /// By revision.
    pub keys: BTreeMap<u32, Key>,
    /// The Worker has just checked the policy for a request that is arriving.
    pub just_checked: bool,
}

pub struct Connection(pub Rc<World>);

impl Connection {
    fn is_down(&self) -> bool {
        self.0.now.get() < self.0.tables.borrow().down_until
    }

    fn write<'a>(&'a self, apply: impl FnOnce(&mut Tables) + 'a) -> Task<'a, Result<(), String>> {
        Box::pin(async move {
            self.0.travel().await;
            if self.is_down() || self.0.mishap(5) {
                return Err("it was not applied".into());
            }
            apply(&mut self.0.tables.borrow_mut());
            if self.0.mishap(3) {
                self.0.sleep(Span::HOUR).await;
            }
            self.0.travel().await;
            if self.0.mishap(10) { Err("it was applied, and the reply was lost".into()) } else { Ok(()) }
        })
    }
}

impl Database for Connection {
    fn policy(&self) -> Snapshot {
        Snapshot { rulebook: Some(policy::rulebook(self.0.tables.borrow().policy_version)), verified: !self.is_down() }
    }

    fn refresh_policy(&self) -> Task<'_, Snapshot> {
        let at_once = std::mem::take(&mut self.0.tables.borrow_mut().just_checked) || !self.0.mishap(30);
        if at_once { Box::pin(async { self.policy() }) } else { self.0.travel().map(|()| self.policy()).boxed_local() }
    }

    fn store_rows<'a>(&'a self, _: &'a str, batch: &'a Batch) -> Task<'a, Result<(), String>> {
        self.write(|tables| {
            for row in serde_json::from_str::<Vec<Row>>(&batch.rows).unwrap() {
                assert_eq!(tables.rows.entry(row.seq).or_insert(row.clone()), &row, "two rows have one number");
            }
        })
    }

    fn store_exports<'a>(&'a self, pending: &'a Pending) -> Task<'a, Result<(), String>> {
        self.write(|tables| {
            for export in pending.exports().cloned() {
                match export {
                    Export::Key { key, revision } => {
                        assert_eq!(tables.keys.entry(revision).or_insert(key.clone()), &key)
                    }
                    Export::Consent(row) => assert_eq!(tables.consents.entry(row.seq).or_insert(row.clone()), &row),
                    Export::Approval { .. } => {}
                }
            }
        })
    }

    fn store_deliveries<'a>(&'a self, _: &'a [Delivery]) -> Task<'a, Result<(), String>> {
        self.write(|_| {})
    }

    fn enlist<'a>(&'a self, _: &'a str) -> Task<'a, Result<(), String>> {
        self.write(|_| {})
    }
}
