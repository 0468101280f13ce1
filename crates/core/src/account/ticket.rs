//! A call's passage through the account: admitted under the limits, and finished with one row.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::journal::BATCH_ROWS;
use super::upkeep::FLUSH_DELAY;
use super::window::Mark;
use super::{Account, StoreError};
use crate::alert::{Alert, Kind};
use crate::audit::{Outcome, Row};
use crate::policy::{Guarded, Limits};
use crate::protocol::Verdict;
use crate::refusal::{Code, Refusal};
use crate::time::{Span, Timestamp};

pub(super) const OPEN: &str = "open/";
/// Rows that may wait for the database. Past this, calls are turned away and share one row.
const MAX_BACKLOG: u64 = 500_000;

/// A call in flight. It must be given back to [`Account::finish`].
#[must_use]
pub struct Ticket(pub(super) Entry);

/// A row that is not final yet. If the object stops now, a stored entry is sealed as it stands.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub row: Row,
    pub mark: Mark,
    pub alerts: Vec<Alert>,
    pub stored: bool,
    /// Set once a write may be sent.
    pub writes: bool,
    pub write_digest: Option<String>,
    pub consumed: Option<String>,
}

impl Ticket {
    pub fn row(&self) -> &Row {
        &self.0.row
    }

    pub fn row_mut(&mut self) -> &mut Row {
        &mut self.0.row
    }

    /// Sends `alert` once the call's row is final, with the row's fields.
    pub fn raise(&mut self, alert: Alert) {
        self.0.alerts.push(alert);
    }

    pub fn raises(&self, kind: Kind) -> bool {
        self.0.alerts.iter().any(|alert| alert.kind == kind)
    }

    /// Whether an upstream may have acted on this call in a way that cannot be taken back.
    pub fn has_written(&self) -> bool {
        self.0.writes
    }
}

impl Account {
    /// Counts a call against the rate limit. A call over it gets no ticket, and no row of its own.
    pub fn admit(&mut self, row: Row, limits: &Limits, now: Timestamp) -> Result<Ticket, Refusal> {
        self.records.health()?;
        let mut entry = self.entry(row);
        let limit = limits.calls_per_minute;
        let refusal = if self.journal.backlog() >= MAX_BACKLOG {
            Code::Busy
                .because("The audit database has been out of reach for too long to take more calls.")
                .retry_after(Span::MINUTE)
        } else if let Err(wait) = self.windows.count(&mut entry.mark, limit, now) {
            Code::RateLimited.because(format!("This key may make {limit} calls a minute.")).retry_after(wait)
        } else {
            self.in_flight += 1;
            return Ok(Ticket(entry));
        };
        self.join_flood(entry, &refusal, now)?;
        Err(refusal)
    }

    /// A ticket for a further row within a call that was admitted. It counts against no window.
    pub fn side_ticket(&mut self, row: Row) -> Ticket {
        self.in_flight += 1;
        Ticket(self.entry(row))
    }

    pub fn check_in_flight(&self, limits: &Limits) -> Result<(), Refusal> {
        if self.in_flight > limits.in_flight {
            return Err(Code::Busy
                .because(format!("This key already has {} calls under way.", limits.in_flight))
                .retry_after(Span::seconds(1)));
        }
        Ok(())
    }

    /// The loop guard. Call it with nothing awaited since [`Account::admit`].
    pub fn check_loop(
        &mut self,
        ticket: &mut Ticket,
        guarded: Guarded<'_>,
        limits: &Limits,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let (calls, span) = (guarded.tool.loop_calls.unwrap_or(limits.loop_calls), limits.loop_window);
        self.windows.count_tool(&mut ticket.0.mark, guarded.name, calls, span, now).map_err(|blocked| {
            if blocked.first {
                ticket.raise(Alert::new(Kind::LoopDetected, [("calls", calls.into()), ("blocked_until", json!(now + span))]));
            }
            let message = format!("`{}` was called more than {calls} times in {span}, which looks like a loop, so it is blocked. Other tools still work. Change your approach, or ask the user.", guarded.name);
            Code::LoopDetected.because(message).retry_after(blocked.wait)
        })
    }

    /// Seals the call's row. It is durable after the next [`Account::commit`].
    pub fn finish(&mut self, ticket: Ticket, verdict: &Verdict, now: Timestamp) -> Result<Row, StoreError> {
        self.in_flight = self.in_flight.saturating_sub(1);
        let mut entry = ticket.0;
        entry.row.outcome = verdict.outcome;
        entry.row.code = verdict.code.as_deref().map(str::to_owned);
        entry.row.duration_ms = (now - entry.row.at).0;
        self.seal(entry, now)
    }

    /// Makes the row durable with the next commit, before its outcome is known.
    pub(super) fn store_entry(&mut self, entry: &mut Entry, now: Timestamp) {
        entry.stored = true;
        self.records.put(&open_key(entry), entry, None);
        self.records.wake_by(now + FLUSH_DELAY);
    }

    pub(super) fn seal(&mut self, mut entry: Entry, now: Timestamp) -> Result<Row, StoreError> {
        let outcome = entry.row.outcome;
        if let Some(digest) = &entry.write_digest {
            self.settle_write(digest, &entry.row, now)?;
        }
        if let Some(id) = &entry.consumed {
            self.settle_proposal(id, outcome, now);
        }
        if entry.stored {
            self.records.delete(&open_key(&entry));
        }
        if entry.writes && outcome == Outcome::Unknown {
            entry.alerts.push(Alert::new(Kind::OutcomeUnknown, []));
        }
        self.journal.append(&self.keyring, &mut entry.row, entry.mark, now);
        if self.journal.is_full() {
            self.journal.save(&mut self.records);
        }
        for mut alert in entry.alerts {
            if let Value::Object(fields) = json!(entry.row) {
                alert.data.extend(fields);
            }
            self.post(alert, &entry.row.seq.to_string(), now);
        }
        // Only the row that fills a batch hurries the alarm, so an outage does not make it spin.
        self.records.disarm(now - FLUSH_DELAY);
        self.records.wake_by(now + if self.journal.backlog() == BATCH_ROWS { Span(1) } else { FLUSH_DELAY });
        Ok(entry.row)
    }

    pub(super) fn entry(&mut self, row: Row) -> Entry {
        let mark = Mark::new(self.next_ordinal);
        self.next_ordinal += 1;
        let row = Row { key_id: self.id.clone(), count: 1, ..row };
        Entry { row, mark, alerts: Vec::new(), stored: false, writes: false, write_digest: None, consumed: None }
    }

    /// The first call of a flood stores a row, and the rest only raise its count in memory until
    /// the alarm seals it. A crash can lose some of that count, but never the row.
    fn join_flood(&mut self, mut entry: Entry, refusal: &Refusal, now: Timestamp) -> Result<(), StoreError> {
        if let Some(flood) = &mut self.flood {
            flood.row.count = flood.row.count.saturating_add(1);
            return Ok(());
        }
        entry.row.outcome = Outcome::Refused;
        entry.row.code = Some(refusal.code.name().into_owned());
        self.store_entry(&mut entry, now);
        self.flood = Some(entry);
        self.commit()
    }
}

fn open_key(entry: &Entry) -> String {
    format!("{OPEN}{:020}", entry.mark.ordinal)
}
