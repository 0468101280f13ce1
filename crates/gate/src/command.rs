//! What operators and the cron ask of a key. A change is durable in the key's account, with its
//! audit row, before the operator hears that it was made.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluice_core::account::{Account, Decision, Denial, Operation, Proposal, Status, StoreError};
use sluice_core::alert::Alert;
use sluice_core::audit::{Action, Labels};
use sluice_core::decide::Spend;
use sluice_core::key::KeyChange;
use sluice_core::policy::Tier;
use sluice_core::time::{Span, Timestamp};

use crate::Gate;

/// The comment on each says what it returns.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// The `Key`.
    Mint { settings: KeyChange, token_hash: String, by: Operation },
    /// The `Key`.
    Change { change: KeyChange, by: Operation },
    /// The `Key`.
    Rotate { token_hash: String, by: Operation },
    /// The `Key`.
    Revoke { by: Operation },
    /// The `Key`.
    Show,
    /// A `ProposalView` for each of `ids` that exists, or for the key's recent proposals.
    Proposals { ids: Option<Vec<String>> },
    /// A `ProposalView`, with its contents while they are kept.
    Proposal { id: String },
    /// The `ProposalView`.
    Decide { id: String, approved: bool, reason: Option<String>, by: Operation },
    /// Nothing.
    Record { what: String, action: Action, labels: Labels, by: Operation },
    /// Nothing. The alert is dropped if its topic was raised in the last `quiet_seconds`.
    Raise { topic: String, quiet_seconds: u64, alert: Alert },
    /// The `Standing`, after doing all that an alarm would.
    Flush,
}

/// A proposal as operators see it. Its contents are exact, and not screened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposalView {
    pub id: String,
    pub key_id: String,
    pub key_name: String,
    pub tenant: Option<String>,
    pub tool: String,
    pub tier: Tier,
    pub status: Status,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub spend: Spend,
    pub labels: Labels,
    pub decision: Option<Decision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// None where the tool has no preview of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watched: Option<Value>,
}

impl Gate {
    pub async fn command(self: &Rc<Self>, command: Command) -> Result<Value, Denial> {
        let now = self.host.now();
        let changed = match command {
            Command::Mint { settings, token_hash, by } => {
                json!(self.account(|account| account.mint(settings, token_hash, &by))?)
            }
            Command::Change { change, by } => json!(self.account(|account| account.change_key(change, &by))?),
            Command::Rotate { token_hash, by } => json!(self.account(|account| account.rotate(token_hash, &by))?),
            Command::Revoke { by } => json!(self.account(|account| account.revoke(&by))?),
            Command::Decide { id, approved, reason, by } => {
                let ttl = self.database.refresh_policy().await.rulebook.unwrap_or_default().policy.limits.proposal_ttl;
                let by = Operation { at: self.host.now(), ..by };
                json!(self.account(|account| {
                    account.decide(&id, approved, reason, ttl, &by).map(|proposal| view(account, proposal))
                })?)
            }
            Command::Record { what, action, labels, by } => {
                json!(self.account(|account| account.record_action(&what, action, labels, &by))?)
            }
            Command::Raise { topic, quiet_seconds, alert } => {
                json!(self.account(|account| account.raise_once(&topic, Span::seconds(quiet_seconds), alert, now))?)
            }
            Command::Show => {
                return self.account(|account| {
                    account.key().map(|key| json!(key)).ok_or_else(|| Denial::NotFound("there is no such key".into()))
                });
            }
            Command::Proposals { ids } => return Ok(json!(self.account(|account| proposals(account, ids, now))?)),
            Command::Proposal { id } => {
                return self.account(|account| whole_proposal(account, &id, now)).map(|view| json!(view));
            }
            Command::Flush => {
                self.alarm().await;
                // The sweep may take this key off its list now, so the next call puts it back.
                self.enlisted.set(false);
                return Ok(json!(self.account(|account| account.standing())?));
            }
        };
        self.wake_watchers();
        self.enlist();
        self.export_promptly().await;
        Ok(changed)
    }
}

fn proposals(account: &mut Account, ids: Option<Vec<String>>, now: Timestamp) -> Result<Vec<ProposalView>, StoreError> {
    let proposals = match ids {
        Some(ids) => ids.iter().filter_map(|id| account.proposal(id, now).transpose()).collect::<Result<_, _>>()?,
        None => account.recent_proposals(now)?,
    };
    Ok(proposals.into_iter().map(|proposal| view(account, proposal)).collect())
}

fn whole_proposal(account: &mut Account, id: &str, now: Timestamp) -> Result<ProposalView, Denial> {
    let proposal = account.proposal(id, now)?.ok_or_else(|| Denial::NotFound("there is no such proposal".into()))?;
    Ok(match account.contents(&proposal)? {
        Some(contents) => ProposalView {
            arguments: Some(contents.arguments),
            preview: contents.preview,
            watched: contents.watched,
            ..view(account, proposal)
        },
        None => view(account, proposal),
    })
}

fn view(account: &Account, proposal: Proposal) -> ProposalView {
    let Proposal { id, tool, tenant, tier, status, created_at, expires_at, spend, labels, decision, .. } = proposal;
    let (key_id, key_name) = (account.id().to_owned(), account.key().map(|key| key.name.clone()).unwrap_or_default());
    ProposalView {
        id,
        key_id,
        key_name,
        tenant,
        tool,
        tier,
        status,
        created_at,
        expires_at,
        spend,
        labels,
        decision,
        arguments: None,
        preview: None,
        watched: None,
    }
}
