//! Budgets: what a key has spent over the last 24 hours. Nothing is ever refunded.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::records::Records;
use super::{Account, StoreError, Ticket};
use crate::alert::{Alert, Kind};
use crate::amount::Amount;
use crate::decide::Spend;
use crate::policy::Policy;
use crate::refusal::{Code, Refusal};
use crate::time::{Span, Timestamp};

const PREFIX: &str = "spend/";

/// By budget, oldest first.
#[derive(Default)]
pub(super) struct Spending(BTreeMap<String, VecDeque<Charge>>);

/// The charges of one minute. They are freed together, a day after the last of them.
#[derive(Serialize, Deserialize)]
struct Charge {
    budget: String,
    amount: Amount,
    until: Timestamp,
}

impl Spending {
    pub fn load(records: &Records) -> Result<Self, StoreError> {
        let mut spending = Self::default();
        for charge in records.all::<Charge>(PREFIX)? {
            spending.0.entry(charge.budget.clone()).or_default().push_back(charge);
        }
        Ok(spending)
    }

    fn current(&mut self, budget: &str, now: Timestamp) -> &mut VecDeque<Charge> {
        let charges = self.0.entry(budget.to_owned()).or_default();
        while charges.pop_front_if(|charge| charge.until <= now).is_some() {}
        charges
    }
}

impl Charge {
    fn minute(&self) -> u64 {
        self.until.0 / Span::MINUTE.0
    }
}

impl Account {
    pub(super) fn check_budgets(
        &mut self,
        ticket: &mut Ticket,
        spend: &Spend,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        for (name, amount) in spend {
            let Some(budget) = policy.budgets.get(name.as_str()) else { continue };
            let charges = self.spending.current(name, now);
            let used: Amount = charges.iter().map(|charge| charge.amount).sum();
            let left = budget
                .per_day
                .map(|per_day| format!(" {} of {per_day} a day is left.", per_day.minus(used)))
                .unwrap_or_default();
            if let Some(most) = budget.per_call.into_iter().chain(budget.per_day).min().filter(|most| amount > most) {
                return Err(Code::BudgetExceeded.because(format!("This call would spend {amount} of `{name}`, and one call may spend at most {most}.{left} Nothing was sent. Make the call smaller.")));
            }
            let Some(per_day) = budget.per_day.filter(|per_day| used.plus(*amount) > *per_day) else { continue };
            let mut still_used = used;
            let frees_enough = |charge: &&Charge| {
                still_used = still_used.minus(charge.amount);
                still_used.plus(*amount) <= per_day
            };
            let free_at = charges.iter().find(frees_enough).map_or(now + Span::DAY, |charge| charge.until);
            if self.first_notice(&format!("budget/{name}"), free_at, now)? {
                let facts = [
                    ("budget", json!(name)),
                    ("per_day", json!(per_day)),
                    ("used", json!(used)),
                    ("free_at", json!(free_at)),
                ];
                ticket.raise(Alert::new(Kind::BudgetExhausted, facts));
            }
            let message = format!(
                "This call would spend {amount} of `{name}`.{left} Nothing was sent. Make the call smaller, or wait: enough frees up at {free_at}."
            );
            return Err(Code::BudgetExceeded.because(message).retry_after(free_at - now));
        }
        Ok(())
    }

    pub(super) fn charge(&mut self, spend: &Spend, now: Timestamp) {
        for (name, amount) in spend.iter().filter(|(_, amount)| **amount > Amount::default()) {
            let charges = self.spending.current(name, now);
            let mut charge = Charge { budget: name.clone(), amount: *amount, until: now + Span::DAY };
            if let Some(earlier) = charges.pop_back_if(|last| last.minute() >= charge.minute()) {
                charge.amount = charge.amount.plus(earlier.amount);
                charge.until = charge.until.max(earlier.until);
            }
            self.records.put(&format!("{PREFIX}{name}/{:012}", charge.minute()), &charge, Some(charge.until));
            charges.push_back(charge);
        }
    }
}
