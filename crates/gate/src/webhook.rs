//! Delivering the outbox to webhook receivers, at least once.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use sluice_core::account::Letter;
use sluice_core::alert::{self, Kind};
use sluice_core::policy::{Policy, Webhook, trusted_url};
use sluice_core::time::{Span, Timestamp};

use crate::{Gate, HttpRequest, within};

const RECEIVER_PATIENCE: Span = Span::seconds(5);
const MAX_ROUNDS: usize = 20;

/// A delivery that has failed at least once, as operators see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub id: String,
    pub webhook: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub key_id: String,
    pub raised_at: Timestamp,
    pub status: DeliveryStatus,
    pub attempts: u32,
    pub last_error: Option<String>,
    pub next_attempt_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryStatus {
    Retrying,
    Delivered,
    Abandoned,
}

impl Gate {
    pub(crate) fn start_deliveries(self: &Rc<Self>) {
        let due = self
            .attend("outbox", |account| account.next_letter_due())
            .flatten()
            .is_some_and(|due| due <= self.host.now());
        if due && !self.delivering.replace(true) {
            let gate = Rc::clone(self);
            self.host.spawn(Box::pin(async move {
                gate.deliver_all().await;
                gate.delivering.set(false);
            }));
        }
    }

    async fn deliver_all(self: &Rc<Self>) -> Option<()> {
        let rulebook = self.database.refresh_policy().await.rulebook?;
        for _ in 0..MAX_ROUNDS {
            let mut queues = BTreeMap::<_, Vec<_>>::new();
            for letter in self.attend("outbox", |account| account.due_letters(&rulebook.policy, self.host.now()))? {
                queues.entry(letter.webhook.clone()).or_default().push(letter);
            }
            if queues.is_empty() {
                break;
            }
            let reports =
                join_all(queues.values().map(|queue| self.deliver_queue(&rulebook.policy, queue))).await.concat();
            if !reports.is_empty() {
                let gate = Rc::clone(self);
                self.host.spawn(Box::pin(async move {
                    gate.patiently(gate.database.store_deliveries(&reports))
                        .await
                        .unwrap_or_else(|fault| gate.fault("deliveries", &fault));
                }));
            }
        }
        Some(())
    }

    /// One receiver's letters, in order. Once it cannot be reached, the rest wait for their next
    /// turn untried, so that a dead receiver costs one timeout a round.
    async fn deliver_queue(&self, policy: &Policy, queue: &[Letter]) -> Vec<Delivery> {
        let (mut reports, mut unreachable) = (Vec::new(), None);
        for letter in queue {
            let webhook = policy.webhooks.get(letter.webhook.as_str());
            let error = match (webhook, &unreachable) {
                (None, _) => Some("the policy no longer has this webhook".to_owned()),
                (_, Some(why)) => Some(String::clone(why)),
                (Some(webhook), None) => match self.post(webhook, letter).await {
                    Ok(200..300) => None,
                    Ok(status) => Some(format!("HTTP {status}")),
                    Err(why) => Some(unreachable.insert(why).clone()),
                },
            };
            let retry = error.is_some() && webhook.is_some();
            let next_attempt_at = self
                .attend("outbox", |account| {
                    if retry {
                        account.undelivered(letter, self.host.now())
                    } else {
                        account.delivered(letter).map(|()| None)
                    }
                })
                .flatten();
            let status = match (&error, next_attempt_at) {
                (None, _) if letter.failures == 0 => continue,
                (None, _) => DeliveryStatus::Delivered,
                (_, Some(_)) => DeliveryStatus::Retrying,
                (_, None) => DeliveryStatus::Abandoned,
            };
            let Letter { id, webhook, raised_at, failures, .. } = letter.clone();
            reports.push(Delivery {
                id,
                webhook,
                kind: letter.alert.kind,
                key_id: self.id.clone(),
                raised_at,
                status,
                attempts: failures + 1,
                last_error: error,
                next_attempt_at,
            });
        }
        reports
    }

    async fn post(&self, webhook: &Webhook, letter: &Letter) -> Result<u16, String> {
        let secret =
            |name: &String| self.host.variable(name).ok_or_else(|| format!("the Worker has no secret `{name}`"));
        let url = trusted_url(&secret(webhook.url_secret.get_ref())?)?.into();
        let body = letter.alert.body(webhook, letter.raised_at);
        let mut headers = vec![("content-type".into(), "application/json".into())];
        if let Some(name) = &webhook.signing_secret {
            let key = alert::signing_key(&secret(name.get_ref())?).ok_or("the signing secret is not base64")?;
            headers.extend(alert::signed_headers(&key, &letter.id, self.host.now(), &body));
        }
        let sent = self.host.fetch(HttpRequest { binding: None, method: "POST", url, headers, body: Some(body) });
        let response = within(&*self.host, RECEIVER_PATIENCE, sent)
            .await
            .ok_or_else(|| format!("no answer within {RECEIVER_PATIENCE}"))?;
        response.map(|response| response.status())
    }
}
