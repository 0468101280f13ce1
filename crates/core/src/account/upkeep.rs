//! What the alarm does: hand rows to the database, end what has expired, and set the next alarm.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Account, Batch, StoreError};
use crate::alert::{Alert, Kind};
use crate::audit::Head;
use crate::time::{Span, Timestamp};

/// How long a row waits for others to share its trip to the database.
pub(super) const FLUSH_DELAY: Span = Span::seconds(3);
/// Deleting expired records reads them all, so it is not done more often than this.
const TIDY_EVERY: Span = Span::MINUTE.times(10);
/// Journal records kept for reuse: after each flush, and after tidying.
const SPARE_WHEN_BUSY: usize = 2048;
const SPARE_WHEN_TIDY: usize = 32;

/// How far the database has caught up with an account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    /// The last audit row that the database must hold.
    pub flushed: Head,
    /// The last consent, which the database must hold unless `exporting`.
    pub consent: Head,
    pub backlog: u64,
    pub waiting_since: Option<Timestamp>,
    pub exporting: bool,
    /// Whether anything is left that only an alarm will see to.
    pub has_work: bool,
}

impl Account {
    /// The start of an alarm.
    pub fn tidy(&mut self, now: Timestamp) -> Result<(), StoreError> {
        self.expire_proposals(now)?;
        if let Some(flood) = self.flood.take() {
            self.seal(flood, now)?;
        }
        if self.tidy_at().is_some_and(|due| due <= now) {
            self.journal.trim(&mut self.records, SPARE_WHEN_TIDY);
            self.journal.save(&mut self.records);
            self.records.purge(now)?;
            self.tidied_at = now;
            self.stage_checkpoint(now);
        }
        self.commit()
    }

    /// The oldest rows that the database may not have. Sending them twice must be harmless.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, StoreError> {
        self.commit()?;
        self.journal.batch(&self.records)
    }

    pub fn acknowledge_batch(&mut self, last: Head, now: Timestamp) -> Result<(), StoreError> {
        self.journal.acknowledge(last);
        self.journal.trim(&mut self.records, SPARE_WHEN_BUSY);
        self.stage_checkpoint(now);
        self.commit()
    }

    /// Raises `audit.delayed`, once an hour, while rows have waited longer than `patience`.
    pub fn report_delay(&mut self, patience: Span, now: Timestamp) -> Result<(), StoreError> {
        match self.journal.waiting_since().filter(|since| now - *since >= patience) {
            Some(since) => {
                let alert =
                    Alert::new(Kind::AuditDelayed, [("rows", self.journal.backlog().into()), ("since", json!(since))]);
                self.raise_once("audit", Span::HOUR, alert, now)
            }
            None => Ok(()),
        }
    }

    /// Sets the alarm for the next thing due, whatever became of the last one.
    pub fn rearm(&mut self, now: Timestamp) -> Result<(), StoreError> {
        self.commit()?;
        self.records.disarm(Timestamp(u64::MAX));
        // Rows that a flush left behind mean an outage. Ask less often the longer it lasts.
        let flush = self
            .journal
            .waiting_since()
            .map(|since| (since + FLUSH_DELAY).max(now + Span(((now - since).0 / 8).min(Span::MINUTE.0))));
        let watch = (self.in_flight > 0 || self.flood.is_some() || self.pending_exports()?.is_some())
            .then_some(now + FLUSH_DELAY);
        let letter = self.next_letter_due()?.map(|due| due.max(now + Span::seconds(1)));
        if let Some(next) = [flush, watch, letter, self.next_expiry(), self.tidy_at()].into_iter().flatten().min() {
            self.records.wake_by(next.max(now + Span(100)));
        }
        self.commit()
    }

    pub fn standing(&self) -> Result<Standing, StoreError> {
        let exporting = self.pending_exports()?.is_some();
        Ok(Standing {
            flushed: self.journal.flushed().clone(),
            consent: self.accepted.as_ref().map(|accepted| accepted.head.clone()).unwrap_or_default(),
            backlog: self.journal.backlog(),
            waiting_since: self.journal.waiting_since(),
            exporting,
            has_work: exporting
                || self.in_flight > 0
                || self.journal.backlog() > 0
                || !self.proposals.is_empty()
                || self.next_letter_due()?.is_some(),
        })
    }

    fn tidy_at(&self) -> Option<Timestamp> {
        let earliest = self.tidied_at + TIDY_EVERY;
        if self.journal.spare() > SPARE_WHEN_TIDY {
            Some(earliest)
        } else {
            self.records.expiry().map(|expiry| expiry.max(earliest))
        }
    }
}
