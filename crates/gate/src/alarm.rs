//! The work that no caller waits for: moving rows to the database, and delivering alerts.

use std::rc::Rc;

use sluice_core::account::{Account, StoreError};
use sluice_core::time::Span;

use crate::{Gate, within};

/// A database that hangs is treated as one that is down.
const DATABASE_PATIENCE: Span = Span::seconds(20);
/// One flush sends no more than this, so that it ends even under a steady stream of calls.
const MAX_BATCHES: usize = 40;

impl Gate {
    /// Never fails: the platform gives up on an alarm that keeps failing.
    pub async fn alarm(self: &Rc<Self>) {
        self.attend("tidy", |account| account.tidy(self.host.now()));
        self.wake_watchers();
        // Deliveries run by themselves, so that neither they nor the database hold the other up.
        self.start_deliveries();
        if let Err(fault) = self.flush().await {
            self.fault("flush", &fault);
            let patience = self.database.policy().rulebook.unwrap_or_default().policy.limits.audit_delay;
            self.attend("delay", |account| account.report_delay(patience, self.host.now()));
        }
        self.attend("rearm", |account| account.rearm(self.host.now()));
    }

    /// Brings the database up to date with all that was sealed when this began.
    pub(crate) async fn flush(&self) -> Result<(), String> {
        self.export().await?;
        let stored = |error: StoreError| error.to_string();
        let standing = self.account(|account| account.standing()).map_err(stored)?;
        let goal = standing.flushed.seq + standing.backlog;
        for _ in 0..MAX_BATCHES {
            let Some(batch) = self.account(Account::next_batch).map_err(stored)? else { break };
            self.patiently(self.database.store_rows(&self.id, &batch)).await?;
            let done = batch.last.seq >= goal;
            self.account(|account| account.acknowledge_batch(batch.last, self.host.now())).map_err(stored)?;
            if done {
                break;
            }
        }
        Ok(())
    }

    /// Lets operators' lists show a change as soon as it is reported. If the database is slow or
    /// down, the alarm sees to it later.
    pub(crate) async fn export_promptly(&self) {
        within(&*self.host, Span::seconds(2), self.export()).await;
    }

    async fn export(&self) -> Result<(), String> {
        for _ in 0..MAX_BATCHES {
            let Some(pending) = self.account(|account| account.pending_exports()).map_err(|error| error.to_string())?
            else {
                break;
            };
            self.patiently(self.database.store_exports(&pending)).await?;
            self.account(|account| account.acknowledge_exports(pending)).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// Tells the sweep that this key is in use, once in the gate's life and beside the call.
    pub(crate) fn enlist(self: &Rc<Self>) {
        if !self.enlisted.replace(true) {
            let gate = Rc::clone(self);
            self.host.spawn(Box::pin(async move {
                // Long enough to stay out of the first call's way. The object is billed while it waits.
                gate.host.sleep(Span(50)).await;
                gate.enlisted.set(gate.patiently(gate.database.enlist(&gate.id)).await.is_ok());
            }));
        }
    }

    pub(crate) async fn patiently(&self, work: impl Future<Output = Result<(), String>>) -> Result<(), String> {
        within(&*self.host, DATABASE_PATIENCE, work).await.unwrap_or_else(|| Err("the database did not answer".into()))
    }

    /// Runs a step whose failure only the log can be told of.
    pub(crate) fn attend<T>(
        &self,
        what: &'static str,
        step: impl FnOnce(&mut Account) -> Result<T, StoreError>,
    ) -> Option<T> {
        self.account(step).inspect_err(|error| self.fault(what, error)).ok()
    }
}
