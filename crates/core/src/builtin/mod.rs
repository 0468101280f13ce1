//! What Sluice offers of its own: its tools, its description of itself, and their results.

mod report;
mod server;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::report::{Preview, proposal_list, proposal_report, terms_accepted, terms_text};
pub use self::server::{discovery, initialization, tool_list};
use crate::refusal::{Code, Refusal};

/// The argument that repeats a write on purpose. It is Sluice's own, and is never sent on.
pub const REPEAT_OF: &str = "sluice_repeat_of";
/// Under the 60 s after which the most patient clients give up on a call.
pub const MAX_WAIT_SECONDS: u64 = 55;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    ConfirmChange,
    GetProposal,
    ListProposals,
    CancelProposal,
    GetTerms,
    ConfirmTerms,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposalArguments {
    pub proposal_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitArguments {
    pub proposal_id: String,
    pub wait_seconds: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TermsArguments {
    pub version: String,
}

impl Builtin {
    const ALL: [Self; 6] = [
        Self::ConfirmChange,
        Self::GetProposal,
        Self::ListProposals,
        Self::CancelProposal,
        Self::GetTerms,
        Self::ConfirmTerms,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ConfirmChange => "confirm_change",
            Self::GetProposal => "get_proposal",
            Self::ListProposals => "list_proposals",
            Self::CancelProposal => "cancel_proposal",
            Self::GetTerms => "get_terms",
            Self::ConfirmTerms => "confirm_terms",
        }
    }

    pub fn concerns_terms(self) -> bool {
        matches!(self, Self::GetTerms | Self::ConfirmTerms)
    }

    pub fn only_reads(self) -> bool {
        matches!(self, Self::GetProposal | Self::ListProposals | Self::GetTerms)
    }

    pub fn arguments<T: DeserializeOwned>(self, arguments: &Value) -> Result<T, Refusal> {
        T::deserialize(arguments).map_err(|error| {
            Code::InvalidArguments.because(format!("{error}. Correct the arguments and call {} again.", self.name()))
        })
    }

    fn listing(self) -> Value {
        let id = json!({"type": "string", "description": "The proposal_id of a proposal that this key made."});
        let (description, properties, required): (_, _, &[&str]) = match self {
            Self::ConfirmChange => (
                "Sends a proposed change, once. Check its preview first, and show it to the user where they have not already agreed to exactly this.",
                json!({"proposal_id": id}),
                &["proposal_id"],
            ),
            Self::GetProposal => (
                "Shows a proposal's status and preview. Use it to wait for a person's approval, or to learn the outcome after a lost reply.",
                json!({"proposal_id": id, "wait_seconds": {"type": "number", "minimum": 0, "description": format!("Wait this long, {MAX_WAIT_SECONDS} at most, for a decision or an outcome.")}}),
                &["proposal_id"],
            ),
            Self::ListProposals => ("Lists this key's open proposals, and those that ended last.", json!({}), &[]),
            Self::CancelProposal => (
                "Withdraws an open proposal, so that it can never be sent.",
                json!({"proposal_id": id}),
                &["proposal_id"],
            ),
            Self::GetTerms => ("Shows the terms that must be accepted before any other tool runs.", json!({}), &[]),
            Self::ConfirmTerms => (
                "Accepts the terms, on record. Call it only once the user has seen them and agreed.",
                json!({"version": {"type": "string", "description": "The version that get_terms returned."}}),
                &["version"],
            ),
        };
        json!({
            "name": self.name(),
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": required, "additionalProperties": false},
            "annotations": {"readOnlyHint": self.only_reads(), "destructiveHint": self == Self::ConfirmChange, "openWorldHint": self == Self::ConfirmChange},
        })
    }
}
