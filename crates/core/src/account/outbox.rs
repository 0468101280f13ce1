//! Alerts waiting to be delivered. One is stored in the commit that gave rise to it, and stays
//! until each receiver has taken it or a day has passed.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Account, StoreError};
use crate::alert::Alert;
use crate::json;
use crate::policy::Policy;
use crate::time::{Span, Timestamp};

const PREFIX: &str = "outbox/";
const BATCH: usize = 50;
const FIRST_RETRY: Span = Span::seconds(2);
const LONGEST_RETRY: Span = Span::HOUR;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    /// The same for every attempt, so that a receiver can drop repeats.
    pub id: String,
    pub alert: Alert,
    pub raised_at: Timestamp,
    /// Empty until it is addressed: an alert can be raised where the policy is not at hand.
    pub webhook: String,
    pub failures: u32,
    due: Timestamp,
}

impl Account {
    /// Raises an alert that belongs to no call, unless `topic` was raised within its `quiet` time.
    pub fn raise_once(&mut self, topic: &str, quiet: Span, alert: Alert, now: Timestamp) -> Result<(), StoreError> {
        if self.first_notice(topic, now + quiet, now)? {
            self.post(alert, &json::digest(&json!([topic, now])), now);
        }
        self.commit()
    }

    /// The letters to deliver now. Each must be passed to `delivered` or `undelivered`.
    pub fn due_letters(&mut self, policy: &Policy, now: Timestamp) -> Result<Vec<Letter>, StoreError> {
        let mut due = Vec::new();
        for (key, letter) in
            self.records.first::<Letter>(PREFIX, BATCH)?.into_iter().filter(|(_, letter)| letter.due <= now)
        {
            if !letter.webhook.is_empty() {
                due.push(letter);
                continue;
            }
            self.records.delete(&key);
            for (name, webhook) in policy.webhooks.iter().filter(|(_, webhook)| webhook.wants(letter.alert.kind)) {
                let mut copy = Letter { webhook: name.get_ref().clone(), ..letter.clone() };
                copy.alert.preview.take_if(|_| !webhook.preview);
                self.records.put(&copy.key(), &copy, None);
                due.push(copy);
            }
        }
        self.commit().map(|()| due)
    }

    pub fn delivered(&mut self, letter: &Letter) -> Result<(), StoreError> {
        self.records.delete(&letter.key());
        self.commit()
    }

    /// Schedules the next attempt, and returns its time. None once a day has passed.
    pub fn undelivered(&mut self, letter: &Letter, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
        self.records.delete(&letter.key());
        let due = now + FIRST_RETRY.times(2_u64.saturating_pow(letter.failures)).min(LONGEST_RETRY);
        let next = (now - letter.raised_at < Span::DAY).then(|| Letter {
            failures: letter.failures + 1,
            due,
            ..letter.clone()
        });
        if let Some(next) = &next {
            self.records.put(&next.key(), next, None);
            self.records.wake_by(due);
        }
        self.commit().map(|()| next.map(|next| next.due))
    }

    pub fn next_letter_due(&self) -> Result<Option<Timestamp>, StoreError> {
        Ok(self.records.first::<Letter>(PREFIX, 1)?.first().map(|(_, letter)| letter.due))
    }

    /// `occasion` sets this alert apart from the account's others of its kind.
    pub(super) fn post(&mut self, mut alert: Alert, occasion: &str, now: Timestamp) {
        alert.data.insert("key_id".into(), self.id.as_str().into());
        alert.data.extend(self.key().map(|key| ("key_name".into(), key.name.as_str().into())));
        let mut id = json::digest(&json!([self.id, alert.kind, occasion, now]));
        id.truncate(32);
        let letter =
            Letter { id: format!("msg_{id}"), alert, raised_at: now, webhook: String::new(), failures: 0, due: now };
        self.records.put(&letter.key(), &letter, None);
        // A moment's delay lets a burst of alerts share one alarm.
        self.records.wake_by(now + Span(100));
    }

    /// Whether `topic` is news. If it is, it will not be again before `until`.
    pub(super) fn first_notice(&mut self, topic: &str, until: Timestamp, now: Timestamp) -> Result<bool, StoreError> {
        let key = format!("notice/{topic}");
        let news = self.records.get::<Timestamp>(&key)?.is_none_or(|quiet_until| quiet_until <= now);
        if news {
            self.records.put(&key, &until, Some(until));
        }
        Ok(news)
    }
}

impl Letter {
    fn key(&self) -> String {
        format!("{PREFIX}{:015}/{}/{}.", self.due.0, self.id, self.webhook)
    }
}
