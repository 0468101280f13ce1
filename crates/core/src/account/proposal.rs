//! A proposal: a call that was decided and previewed, and is held until it is confirmed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluice_screen::Hidden;

use crate::audit::Labels;
use crate::decide::{Plan, Spend};
use crate::json;
use crate::policy::{Guarded, Tier};
use crate::refusal::{Code, Refusal};
use crate::time::Timestamp;
use crate::token::Holder;

const ID_PREFIX: &str = "prp_";
const ID_CHARS: usize = 36;

/// What is kept of a proposal even after it has ended. It holds nothing that a caller sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub id: String,
    pub tool: String,
    pub tenant: Option<String>,
    pub tier: Tier,
    pub status: Status,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub spend: Spend,
    pub watched: bool,
    pub labels: Labels,
    pub argument_names: Vec<String>,
    pub decision: Option<Decision>,
    pub repeat_of: Option<String>,
    /// The size of its contents.
    pub bytes: usize,
    /// Dropped when the proposal ends: a digest of short arguments could be guessed.
    pub(super) fingerprint: Fingerprint,
}

/// What a proposal would send and show, unscreened. It is erased when the proposal ends.
#[derive(Serialize, Deserialize)]
pub struct Contents<V = Value> {
    pub arguments: V,
    /// None where the preview is the arguments.
    pub preview: Option<V>,
    pub watched: Option<V>,
    /// What screening hid when the proposal was made, and so hides in all later replies about it.
    pub hidden: Hidden,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub by: String,
    pub at: Timestamp,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Proposed,
    AwaitingApproval,
    Approved,
    Executing,
    Denied,
    Cancelled,
    Expired,
    Stale,
    Succeeded,
    Failed,
    Unknown,
}

/// A digest of each thing that must be the same at confirmation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint(BTreeMap<Facet, String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Facet {
    State,
    Tier,
    Arguments,
    Headers,
    Preview,
    Spend,
    Tenant,
    Tool,
    Upstream,
}

impl Proposal {
    /// An id names its key, so that an approval URL leads to the right account, and then its
    /// time, so that ids sort by age. It grants nothing.
    pub fn new_id(key_id: &str, now: Timestamp, random: [u8; 4]) -> String {
        let key = Holder::Agent.id_bytes(key_id).unwrap_or_default();
        format!("{ID_PREFIX}{}{:012x}{}", hex::encode(key), now.0, hex::encode(random))
    }

    pub fn approval_url(&self, origin: &str) -> String {
        format!("{origin}/approve/{}", self.id)
    }

    /// Why this proposal cannot be confirmed now, if it cannot.
    pub fn obstacle(&self) -> Option<Refusal> {
        let again = format!("If the change is still wanted, call `{}` again for a new proposal.", self.tool);
        let used = |outcome: &str| {
            Code::ProposalUsed
                .because(format!("This proposal was confirmed already, and {outcome}. It is never sent again."))
        };
        Some(match self.status {
            Status::Proposed | Status::Approved => return None,
            Status::AwaitingApproval => Code::ApprovalPending.because("Nobody has approved this yet. Give the user its approval_url, and wait with get_proposal and wait_seconds."),
            Status::Denied => {
                let reason = self.decision.as_ref().and_then(|decision| decision.reason.as_ref()).map(|reason| format!(" The reason given: {reason}"));
                Code::ApprovalDenied.because(format!("A person denied this. Tell the user, and do not propose it again unchanged.{}", reason.unwrap_or_default()))
            }
            Status::Cancelled => Code::ProposalCancelled.because(format!("This proposal was cancelled, and nothing was sent. {again}")),
            Status::Expired => Code::ProposalExpired.because(format!("This proposal expired at {}, and nothing was sent. {again}", self.expires_at)),
            Status::Stale => Code::ProposalStale.because(format!("Something changed after this was proposed, and nothing was sent. {again}")),
            Status::Executing => used("is being sent now; get_proposal will have the outcome"),
            Status::Succeeded => used("it succeeded"),
            Status::Failed => used("it failed"),
            Status::Unknown => used("its outcome is unknown; check with a read tool whether it happened"),
        })
    }
}

impl Contents {
    pub fn preview(&self) -> &Value {
        self.preview.as_ref().unwrap_or(&self.arguments)
    }
}

impl Status {
    /// Whether it can still be confirmed, now or once approved.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Proposed | Self::AwaitingApproval | Self::Approved)
    }

    /// Whether it is for someone other than the agent to move it on.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::AwaitingApproval | Self::Executing)
    }
}

impl Fingerprint {
    pub fn of(plan: &Plan<'_>, tenant: Option<&str>) -> Self {
        let mut fingerprint = Self::of_settings(plan.guarded, tenant);
        fingerprint.0.extend([
            (Facet::State, json::digest(plan.watched.as_ref().unwrap_or(&Value::Null))),
            (Facet::Tier, json::write(&plan.tier)),
            (Facet::Arguments, json::digest(&plan.arguments)),
            (Facet::Headers, json::digest(&json!(plan.headers))),
            (Facet::Preview, plan.preview.as_ref().map(json::digest).unwrap_or_default()),
            (Facet::Spend, json::write(&plan.spend)),
        ]);
        fingerprint
    }

    /// The part that is known without inspecting.
    pub fn of_settings(guarded: Guarded<'_>, tenant: Option<&str>) -> Self {
        let pin = guarded.pin;
        Self(
            [
                (Facet::Tenant, json::write(&tenant)),
                (Facet::Tool, pin.tool_settings.clone()),
                (Facet::Upstream, pin.upstream_settings.clone()),
            ]
            .into(),
        )
    }

    pub fn changed_since(&self, earlier: &Self) -> Vec<Facet> {
        self.0.iter().filter(|(facet, digest)| earlier.0.get(facet) != Some(digest)).map(|(facet, _)| *facet).collect()
    }
}

impl Facet {
    pub fn name(self) -> &'static str {
        match self {
            Self::State => "the watched state",
            Self::Tier => "the tier",
            Self::Arguments => "the outgoing arguments",
            Self::Headers => "the outgoing headers",
            Self::Preview => "the preview",
            Self::Spend => "the spend",
            Self::Tenant => "the key's tenant",
            Self::Tool => "the tool's settings",
            Self::Upstream => "the upstream's settings",
        }
    }
}

/// The id of the key that made a proposal, if `proposal_id` has the form of one.
pub fn owner_of(proposal_id: &str) -> Option<String> {
    let mut bytes = [0; ID_CHARS / 2];
    hex::decode_to_slice(proposal_id.strip_prefix(ID_PREFIX)?, &mut bytes).ok()?;
    Some(Holder::Agent.id(*bytes.first_chunk()?))
}
