//! Sliding windows: the rate limit, and the loop guard for each tool.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::time::{Span, Timestamp};

/// Up to this many calls, a window is exact to the millisecond. Beyond it, a call may be held a
/// thousandth of the window longer, which keeps the window small and never lets more through.
const EXACT_CALLS: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Windows {
    rate: Window,
    loops: BTreeMap<String, Loop>,
}

/// What one call did to the windows. It is stored with the call's row, to do it again after an
/// eviction. Times are in milliseconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Mark {
    #[serde(rename = "n")]
    pub ordinal: u64,
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    rate_until: Option<u64>,
    #[serde(rename = "l", default, skip_serializing_if = "Option::is_none")]
    loop_until: Option<(String, u64)>,
    #[serde(rename = "b", default, skip_serializing_if = "Option::is_none")]
    blocked_until: Option<(String, u64)>,
}

pub(super) struct Blocked {
    pub wait: Span,
    /// This call started the episode.
    pub first: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Loop {
    calls: Window,
    blocked_until: u64,
}

/// When the calls that count will stop counting, in order, with how many stop at each instant.
#[derive(Default, Serialize, Deserialize)]
struct Window {
    expiries: VecDeque<(u64, u64)>,
    total: u64,
}

impl Mark {
    pub fn new(ordinal: u64) -> Self {
        Self { ordinal, ..Self::default() }
    }
}

impl Windows {
    /// Counts a call against the rate limit, or says how long to wait.
    pub fn count(&mut self, mark: &mut Mark, limit: u64, now: Timestamp) -> Result<(), Span> {
        if let Some(wait) = self.rate.wait(limit, now) {
            return Err(wait);
        }
        mark.rate_until = Some(self.rate.add(now + Span::MINUTE, now));
        Ok(())
    }

    /// Counts a call of one tool. The call past the limit blocks the tool for one whole window,
    /// and calls that meet the block do not lengthen it.
    pub fn count_tool(
        &mut self,
        mark: &mut Mark,
        tool: &str,
        limit: u64,
        span: Span,
        now: Timestamp,
    ) -> Result<(), Blocked> {
        let guard = self.loops.entry(tool.to_owned()).or_default();
        if now.0 < guard.blocked_until {
            return Err(Blocked { wait: Timestamp(guard.blocked_until) - now, first: false });
        }
        if guard.calls.wait(limit, now).is_some() {
            *guard = Loop { calls: Window::default(), blocked_until: (now + span).0 };
            mark.blocked_until = Some((tool.to_owned(), guard.blocked_until));
            return Err(Blocked { wait: span, first: true });
        }
        mark.loop_until = Some((tool.to_owned(), guard.calls.add(now + span, now)));
        Ok(())
    }

    /// Marks must be replayed in the order of their ordinals.
    pub fn replay(&mut self, mark: Mark, now: Timestamp) {
        if let Some(until) = mark.rate_until.filter(|until| *until > now.0) {
            self.rate.push(until);
        }
        if let Some((tool, until)) = mark.loop_until.filter(|(_, until)| *until > now.0) {
            self.loops.entry(tool).or_default().calls.push(until);
        }
        if let Some((tool, blocked_until)) = mark.blocked_until {
            self.loops.insert(tool, Loop { calls: Window::default(), blocked_until });
        }
    }

    pub fn prune(&mut self, now: Timestamp) {
        self.rate.prune(now);
        self.loops.retain(|_, guard| {
            guard.calls.prune(now);
            guard.calls.total > 0 || guard.blocked_until > now.0
        });
    }
}

impl Window {
    /// How long until one more call fits, or None if it fits now.
    fn wait(&mut self, limit: u64, now: Timestamp) -> Option<Span> {
        self.prune(now);
        let mut excess = self.total.checked_sub(limit)? + 1;
        let frees_enough = |(_, count): &&(u64, u64)| {
            excess = excess.saturating_sub(*count);
            excess == 0
        };
        self.expiries.iter().find(frees_enough).map(|(until, _)| Timestamp(*until) - now)
    }

    fn add(&mut self, until: Timestamp, now: Timestamp) -> u64 {
        let grain = if self.expiries.len() < EXACT_CALLS { 1 } else { ((until - now).0 / 1000).max(1) };
        let until = until.0.div_ceil(grain).saturating_mul(grain);
        self.push(until);
        until
    }

    fn push(&mut self, until: u64) {
        self.total += 1;
        match self.expiries.back_mut() {
            Some((last, count)) if *last >= until => *count += 1,
            _ => self.expiries.push_back((until, 1)),
        }
    }

    fn prune(&mut self, now: Timestamp) {
        while let Some((_, count)) = self.expiries.pop_front_if(|(until, _)| *until <= now.0) {
            self.total = self.total.saturating_sub(count);
        }
    }
}
