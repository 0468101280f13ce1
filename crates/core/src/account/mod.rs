//! One key's account: its record, windows, spending, consent, proposals, journal and outbox.
//!
//! Every method is synchronous, so what it checks still holds when it commits. A call goes
//! [`Account::admit`], then [`Account::propose`] or [`Account::authorize`], then
//! [`Account::finish`]. Only `authorize` yields the [`Permit`] that lets a call be sent.

mod budget;
mod consent;
mod duplicate;
mod export;
mod holder;
mod journal;
mod outbox;
mod permit;
mod proposal;
mod proposals;
mod records;
mod store;
mod ticket;
mod upkeep;
mod window;

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::export::{Export, Pending};
pub use self::holder::{Denial, Operation};
pub use self::journal::Batch;
pub use self::outbox::Letter;
pub use self::permit::Permit;
pub use self::proposal::{Contents, Decision, Proposal, Status, owner_of};
pub use self::store::{Change, Listing, MemoryStore, Store, StoreError};
pub use self::ticket::Ticket;
pub use self::upkeep::Standing;

use self::budget::Spending;
use self::consent::Accepted;
use self::holder::Holder;
use self::journal::Journal;
use self::records::Records;
use self::ticket::Entry;
use self::window::Windows;
use crate::audit::Head;
use crate::keyring::Keyring;
use crate::time::Timestamp;

/// The version of everything that an account stores.
pub const FORMAT: u32 = 1;
const CHECKPOINT: &str = "checkpoint";

pub struct Account {
    id: String,
    keyring: Rc<Keyring>,
    records: Records,
    holder: Option<Holder>,
    accepted: Option<Accepted>,
    windows: Windows,
    spending: Spending,
    /// The proposals that are open or being sent.
    proposals: BTreeMap<String, Proposal>,
    journal: Journal,
    /// Numbers the calls in the order of their admission.
    next_ordinal: u64,
    in_flight: usize,
    /// The row that calls over the rate limit are sharing.
    flood: Option<Entry>,
    tidied_at: Timestamp,
}

/// Written with each flush. With the journal's rows since then, it rebuilds the windows.
#[derive(Default, Serialize, Deserialize)]
struct Checkpoint<W> {
    format: u32,
    flushed: Head,
    /// The calls from this one on are not in `windows`.
    next_ordinal: u64,
    windows: W,
    tidied_at: Timestamp,
}

impl Account {
    /// Opens the account as storage has it. Calls that were still being sent when it last ran are
    /// sealed as `unknown`, so no other `Account` may be running on the same store.
    pub fn load(id: &str, store: Box<dyn Store>, keyring: Rc<Keyring>, now: Timestamp) -> Result<Self, StoreError> {
        let records = Records::open(store)?;
        let checkpoint: Checkpoint<Windows> = records.get(CHECKPOINT)?.unwrap_or_default();
        if checkpoint.format > FORMAT {
            return Err(StoreError(format!("it is in format {}, from a newer release", checkpoint.format)));
        }
        let (journal, mut marks) = Journal::load(&records, checkpoint.flushed)?;
        let orphans: Vec<Entry> = records.all(ticket::OPEN)?;
        marks.extend(orphans.iter().map(|entry| entry.mark.clone()));
        marks.retain(|mark| mark.ordinal >= checkpoint.next_ordinal);
        marks.sort_unstable_by_key(|mark| mark.ordinal);
        let next_ordinal = marks.last().map_or(checkpoint.next_ordinal, |mark| mark.ordinal + 1);
        let mut windows = checkpoint.windows;
        marks.into_iter().for_each(|mark| windows.replay(mark, now));

        let mut account = Self {
            id: id.to_owned(),
            keyring,
            holder: Holder::load(&records)?,
            accepted: Accepted::load(&records)?,
            spending: Spending::load(&records)?,
            proposals: proposals::load(&records)?,
            records,
            windows,
            journal,
            next_ordinal,
            in_flight: 0,
            flood: None,
            tidied_at: checkpoint.tidied_at,
        };
        for orphan in orphans {
            account.seal(orphan, now)?;
            account.commit()?;
        }
        Ok(account)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Makes everything so far durable. Nothing about a call may leave before this has succeeded.
    pub fn commit(&mut self) -> Result<(), StoreError> {
        self.journal.save(&mut self.records);
        self.records.commit()
    }

    /// Whether the commit may wait a moment for other calls to finish and share it.
    pub fn commit_can_wait(&self) -> bool {
        self.in_flight > 0 && !self.records.has_staged()
    }

    /// Whether storage has failed and the last call has left. The account must then be loaded again.
    pub fn needs_reloading(&self) -> bool {
        self.in_flight == 0 && self.records.health().is_err()
    }

    /// Something that this key keeps for a while beside its account, such as an upstream session.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, StoreError> {
        self.records.get(&note_key(name))
    }

    pub fn keep_note<T: Serialize>(&mut self, name: &str, note: &T, until: Timestamp) -> Result<(), StoreError> {
        self.records.put(&note_key(name), note, Some(until));
        self.commit()
    }

    fn stage_checkpoint(&mut self, now: Timestamp) {
        self.windows.prune(now);
        let checkpoint = Checkpoint {
            format: FORMAT,
            flushed: self.journal.flushed().clone(),
            next_ordinal: self.next_ordinal,
            windows: &self.windows,
            tidied_at: self.tidied_at,
        };
        self.records.put(CHECKPOINT, &checkpoint, None);
    }
}

fn note_key(name: &str) -> String {
    format!("note/{name}")
}
