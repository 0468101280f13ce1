//! What the database keeps a copy of, beside audit rows. The account is the authority; each copy
//! waits here until the database has it.

use serde::{Deserialize, Serialize};

use super::upkeep::FLUSH_DELAY;
use super::{Account, StoreError};
use crate::audit::Consent;
use crate::json;
use crate::key::Key;
use crate::time::Timestamp;

pub(super) const PREFIX: &str = "export/";
const BATCH: usize = 25;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Export {
    /// A later revision replaces an earlier one, whichever arrives first.
    Key {
        key: Key,
        revision: u32,
    },
    /// Lets operators find a proposal that needs approval. Once it is decided it waits no longer.
    Approval {
        id: String,
        created_at: Timestamp,
        waiting_until: Timestamp,
    },
    Consent(Consent),
}

/// Exports as they were read, to be acknowledged once the database has them.
pub struct Pending(Vec<(String, Export)>);

impl Pending {
    pub fn exports(&self) -> impl Iterator<Item = &Export> {
        self.0.iter().map(|(_, export)| export)
    }
}

impl Account {
    pub fn pending_exports(&self) -> Result<Option<Pending>, StoreError> {
        let pending = self.records.first(PREFIX, BATCH)?;
        Ok((!pending.is_empty()).then_some(Pending(pending)))
    }

    /// An export that was replaced meanwhile stays, to be sent again.
    pub fn acknowledge_exports(&mut self, sent: Pending) -> Result<(), StoreError> {
        for (key, export) in sent.0 {
            if self.records.get::<Export>(&key)?.is_some_and(|stored| json::write(&stored) == json::write(&export)) {
                self.records.delete(&key);
            }
        }
        self.commit()
    }

    pub(super) fn export(&mut self, export: &Export, now: Timestamp) {
        let key = match export {
            Export::Key { .. } => format!("{PREFIX}key"),
            Export::Approval { id, .. } => format!("{PREFIX}approval/{id}"),
            Export::Consent(consent) => format!("{PREFIX}consent/{:020}", consent.seq),
        };
        self.records.put(&key, export, None);
        self.records.wake_by(now + FLUSH_DELAY);
    }
}
