//! The one transaction that stands between a decision and the upstream.

use super::{Account, Ticket};
use crate::alert::Alert;
use crate::decide::Plan;
use crate::policy::{Effect, Guarded, Policy, Tier};
use crate::refusal::{Code, Refusal};
use crate::time::Timestamp;

/// Leave to send one call, once. For anything but a plain read, its row is already durable.
pub struct Permit<'a> {
    plan: Plan<'a>,
}

impl<'a> Permit<'a> {
    pub fn guarded(&self) -> Guarded<'a> {
        self.plan.guarded
    }

    pub fn into_plan(self) -> Plan<'a> {
        self.plan
    }
}

impl Account {
    /// Lets a call of tier `auto` or `notify` be sent. `notice` goes out if the call does.
    pub fn authorize<'a>(
        &mut self,
        ticket: &mut Ticket,
        plan: Plan<'a>,
        notice: Option<Alert>,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Permit<'a>, Refusal> {
        if plan.tier.proposes() {
            return Err(Code::RuleFailed.because("This call must be proposed and confirmed."));
        }
        self.release(ticket, plan, None, notice, policy, now)
    }

    /// Checks the limits that depend on earlier writes, charges the budgets, consumes `proposal`
    /// and stores the row, all in one commit.
    pub(super) fn release<'a>(
        &mut self,
        ticket: &mut Ticket,
        plan: Plan<'a>,
        proposal: Option<&str>,
        notice: Option<Alert>,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Permit<'a>, Refusal> {
        self.records.health()?;
        if plan.guarded.tool.effect == Effect::Read && plan.tier == Tier::Auto && plan.spend.is_empty() {
            return Ok(Permit { plan });
        }
        let write = self.check_duplicate(&plan, ticket.row(), now)?;
        self.check_budgets(ticket, &plan.spend, policy, now)?;

        self.charge(&plan.spend, now);
        let entry = &mut ticket.0;
        entry.alerts.extend(notice);
        entry.writes = plan.guarded.tool.writes();
        entry.write_digest = write.map(|write| self.start_write(write, &entry.row, policy.limits.duplicate_window));
        entry.consumed = proposal.inspect(|id| self.consume(id)).map(str::to_owned);
        self.store_entry(entry, now);
        self.commit()?;
        Ok(Permit { plan })
    }
}
