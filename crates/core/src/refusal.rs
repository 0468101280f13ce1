//! Why a call did not go through. One value gives the code, the text for the model and the
//! outcome in the audit.

use std::borrow::Cow;
use std::fmt;

use crate::audit::Outcome;
use crate::time::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub code: Code,
    /// What is wrong and what to do next. Upstream data gets here only by way of screening.
    pub message: String,
    pub retry_after: Option<Span>,
    /// What the message says that a program may want, for `_meta`.
    pub details: Vec<(&'static str, String)>,
}

macro_rules! codes {
    ($($variant:ident => $text:literal,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
            /// The code that a policy gave one of its `require` rules.
            Rule(String),
        }

        impl Code {
            /// Every code of Sluice's own.
            pub const NAMES: &[&str] = &[$($text),*];

            pub fn name(&self) -> Cow<'static, str> {
                match self {
                    $(Self::$variant => $text.into(),)*
                    Self::Rule(code) => code.clone().into(),
                }
            }
        }
    };
}

codes! {
    Unauthorized => "unauthorized",
    NetworkDenied => "network_denied",
    RateLimited => "rate_limited",
    UnknownTool => "unknown_tool",
    HeaderMismatch => "header_mismatch",
    InvalidParams => "invalid_params",

    ScopeMissing => "scope_missing",
    ReadOnly => "read_only",
    ToolDisabled => "tool_disabled",
    TermsRequired => "terms_required",
    TermsOutdated => "terms_outdated",
    NotAllowed => "not_allowed",

    InvalidArguments => "invalid_arguments",
    ArgumentBound => "argument_bound",
    MaskedArgument => "masked_argument",
    RuleFailed => "rule_failed",

    LoopDetected => "loop_detected",
    BudgetExceeded => "budget_exceeded",
    TooManyProposals => "too_many_proposals",
    DuplicateWrite => "duplicate_write",
    ResultTooLarge => "result_too_large",
    Busy => "busy",

    ProposalNotFound => "proposal_not_found",
    ProposalUsed => "proposal_used",
    ProposalExpired => "proposal_expired",
    ProposalStale => "proposal_stale",
    ProposalCancelled => "proposal_cancelled",
    ApprovalPending => "approval_pending",
    ApprovalDenied => "approval_denied",

    InspectFailed => "inspect_failed",
    UpstreamUnavailable => "upstream_unavailable",
    UpstreamRateLimited => "upstream_rate_limited",
    OutcomeUnknown => "outcome_unknown",
    PolicyUnavailable => "policy_unavailable",
    InputRefused => "input_refused",
    Cancelled => "cancelled",
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into(), retry_after: None, details: Vec::new() }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::OutcomeUnknown => Outcome::Unknown,
            Self::UpstreamUnavailable | Self::UpstreamRateLimited | Self::InspectFailed | Self::InputRefused => {
                Outcome::Error
            }
            _ => Outcome::Refused,
        }
    }
}

impl Refusal {
    /// Adds how long to wait, to the text and to the data beside it.
    pub fn retry_after(mut self, wait: Span) -> Self {
        let seconds = wait.whole_seconds().max(1);
        self.message = format!("{} Try again in {seconds} s.", self.message);
        self.retry_after = Some(Span::seconds(seconds));
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code.name(), self.message)
    }
}

impl std::error::Error for Refusal {}
