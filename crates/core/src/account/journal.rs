//! Sealed audit rows on their way to the database.
//!
//! Stored rows are most of the bill, so calls that finish together share one record, and a record
//! whose rows have reached the database is overwritten instead of deleted. A record is a header
//! line and then its rows, joined by commas, ready to be sent without being parsed again.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::records::Records;
use super::store::StoreError;
use super::window::Mark;
use crate::audit::{Head, Row};
use crate::json;
use crate::keyring::Keyring;
use crate::time::Timestamp;

pub(super) const BATCH_ROWS: u64 = 1000;
const BATCH_BYTES: usize = 512 * 1024;
/// A batch ends on a whole record, and D1 takes no value over 2 MB.
const RECORD_BYTES: usize = 256 * 1024;
const PREFIX: &str = "journal/";

#[derive(Default)]
pub(super) struct Journal {
    head: Head,
    /// The last row that the database is known to hold.
    flushed: Head,
    unsaved: Option<(Header, String)>,
    saved: VecDeque<Saved>,
    free: BTreeSet<u32>,
    next_slot: u32,
}

/// Consecutive rows, for the database.
pub struct Batch {
    /// A JSON array.
    pub rows: String,
    pub last: Head,
}

#[derive(Default, Serialize, Deserialize)]
struct Header {
    last: Head,
    /// When its first row was sealed, in milliseconds.
    since: u64,
    marks: Vec<Mark>,
}

struct Saved {
    slot: u32,
    last_seq: u64,
    since: Timestamp,
}

impl Journal {
    /// Also returns the marks of the rows that are not flushed yet.
    pub fn load(records: &Records, flushed: Head) -> Result<(Self, Vec<Mark>), StoreError> {
        let mut journal = Self { head: flushed.clone(), flushed, ..Self::default() };
        let mut marks = Vec::new();
        records.each(PREFIX, |key, text| {
            let slot: u32 =
                key.trim_start_matches(PREFIX).parse().map_err(|_| StoreError("a journal key is unreadable".into()))?;
            let header: Header = records.decode(text.split('\n').next().unwrap_or_default())?;
            journal.next_slot = slot + 1;
            if header.last.seq <= journal.flushed.seq {
                journal.free.insert(slot);
                return Ok(());
            }
            journal.saved.push_back(Saved { slot, last_seq: header.last.seq, since: Timestamp(header.since) });
            marks.extend(header.marks);
            if header.last.seq > journal.head.seq {
                journal.head = header.last;
            }
            Ok(())
        })?;
        journal.saved.make_contiguous().sort_unstable_by_key(|saved| saved.last_seq);
        Ok((journal, marks))
    }

    /// Gives `row` its `seq` and `hash`. It is stored by the next [`Journal::save`].
    pub fn append(&mut self, keyring: &Keyring, row: &mut Row, mark: Mark, now: Timestamp) {
        let text = self.head.append(keyring, row);
        let (header, rows) =
            self.unsaved.get_or_insert_with(|| (Header { since: now.0, ..Header::default() }, String::new()));
        header.marks.push(mark);
        rows.extend([if rows.is_empty() { "" } else { "," }, &text]);
    }

    pub fn is_full(&self) -> bool {
        self.unsaved.as_ref().is_some_and(|(_, rows)| rows.len() >= RECORD_BYTES)
    }

    pub fn save(&mut self, records: &mut Records) {
        let Some((mut header, rows)) = self.unsaved.take() else { return };
        let slot = self.free.pop_first().unwrap_or(self.next_slot);
        self.next_slot = self.next_slot.max(slot + 1);
        header.last = self.head.clone();
        records.put_text(&key(slot), [&json::write(&header), "\n", &rows].concat(), None);
        self.saved.push_back(Saved { slot, last_seq: self.head.seq, since: Timestamp(header.since) });
    }

    pub fn batch(&self, records: &Records) -> Result<Option<Batch>, StoreError> {
        let (mut rows, mut last_header) = (String::new(), None);
        for saved in &self.saved {
            let text = records.text(&key(saved.slot))?.unwrap_or_default();
            let (header, stored) =
                text.split_once('\n').ok_or_else(|| StoreError("a journal record is missing".into()))?;
            rows.extend([if rows.is_empty() { "[" } else { "," }, stored]);
            last_header = Some(header.to_owned());
            if saved.last_seq - self.flushed.seq >= BATCH_ROWS || rows.len() >= BATCH_BYTES {
                break;
            }
        }
        rows.push(']');
        last_header.map(|header| Ok(Batch { rows, last: records.decode::<Header>(&header)?.last })).transpose()
    }

    /// Frees the records up to `last`. The caller stores [`Journal::flushed`] in the same commit.
    pub fn acknowledge(&mut self, last: Head) {
        while let Some(saved) = self.saved.pop_front_if(|saved| saved.last_seq <= last.seq) {
            self.free.insert(saved.slot);
        }
        if last.seq > self.flushed.seq {
            self.flushed = last;
        }
    }

    /// Deletes the free records beyond the first `keep`.
    pub fn trim(&mut self, records: &mut Records, keep: usize) {
        while self.free.len() > keep
            && let Some(slot) = self.free.pop_last()
        {
            records.delete(&key(slot));
        }
    }

    pub fn spare(&self) -> usize {
        self.free.len()
    }

    pub fn flushed(&self) -> &Head {
        &self.flushed
    }

    /// How many rows the database does not hold yet.
    pub fn backlog(&self) -> u64 {
        self.head.seq - self.flushed.seq
    }

    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.saved.front().map(|saved| saved.since)
    }
}

fn key(slot: u32) -> String {
    format!("{PREFIX}{slot:010}")
}
