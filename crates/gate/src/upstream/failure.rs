//! The ways in which a request to an upstream fails, by whether it can have been acted on.

use std::fmt;

use sluice_core::refusal::{Code, Refusal};
use sluice_core::time::{Span, Timestamp};

use crate::HttpResponse;

/// The wait that is passed on when an upstream's 429 names none.
const DEFAULT_WAIT: Span = Span::seconds(30);

#[derive(Clone, Debug)]
pub enum Failure {
    /// The request was not sent, or the upstream turned it down without acting.
    Declined(String),
    /// A 4xx status that says no more than that.
    Rejected(u16),
    RateLimited(Span),
    /// The upstream does not know the session, or does not speak the era. It did not act.
    Ungreeted,
    /// The request was sent, and no usable reply came back.
    Lost(String),
    TimedOut(Span),
    /// `answered` if what overflowed was the reply itself, so that the upstream did act.
    TooLarge {
        limit: usize,
        answered: bool,
    },
}

impl Failure {
    /// The failure that a status other than 2xx stands for.
    pub(super) fn of(response: &dyn HttpResponse, now: Timestamp) -> Self {
        match response.status() {
            429 => Self::RateLimited(
                response.header("retry-after").and_then(|wait| retry_after(wait.trim(), now)).unwrap_or(DEFAULT_WAIT),
            ),
            status @ (401 | 403) => Self::Declined(format!("did not accept the gateway's credentials (HTTP {status})")),
            status @ (307 | 308) => {
                Self::Declined(format!("redirected the request (HTTP {status}), and redirects are not followed"))
            }
            status @ 400..500 => Self::Rejected(status),
            // Another redirect is often how a server reports that a POST has been done.
            status => Self::Lost(format!("answered HTTP {status}")),
        }
    }

    /// The same failure, met on the way to a call that was then never sent.
    pub(super) fn before_sending(self) -> Self {
        if matches!(self, Self::RateLimited(_)) { self } else { Self::Declined(self.to_string()) }
    }

    /// What to tell the agent. `wrote` says whether the request was a write.
    pub fn refusal(&self, upstream: &str, wrote: bool) -> Refusal {
        let what = format!("Upstream `{upstream}` {self}.");
        match self {
            Self::RateLimited(wait) => Code::UpstreamRateLimited.because(format!("{what} It did nothing.")).retry_after(*wait),
            Self::Lost(_) | Self::TimedOut(_) | Self::TooLarge { .. } if wrote => {
                Code::OutcomeUnknown.because(format!("{what} The write was sent once, and may or may not have happened. Do not repeat it: check with a read tool, or tell the user."))
            }
            Self::TooLarge { .. } => Code::ResultTooLarge.because(format!("{what} Ask for less: a smaller page, a filter, or a part.")),
            _ => Code::UpstreamUnavailable.because(format!("{what} Nothing was changed. Try again later, or tell an operator if it goes on.")),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declined(what) | Self::Lost(what) => f.write_str(what),
            Self::Rejected(status) => write!(f, "refused the request (HTTP {status})"),
            Self::RateLimited(_) => f.write_str("is limiting its rate of calls"),
            Self::Ungreeted => f.write_str("accepted neither the session nor a new one"),
            Self::TimedOut(limit) => write!(f, "did not answer within {limit}"),
            Self::TooLarge { limit, .. } => write!(f, "sent more than {limit} bytes"),
        }
    }
}

fn retry_after(value: &str, now: Timestamp) -> Option<Span> {
    value
        .parse()
        .ok()
        .map(Span::seconds)
        .or_else(|| Timestamp::from_http_date(value).map(|at| at - now))
        .map(|wait| wait.min(Span::DAY))
}
