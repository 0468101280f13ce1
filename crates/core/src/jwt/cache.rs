//! When to fetch a provider's keys again. Anyone can send a token that names an unknown key, so
//! the rate of fetches is bounded whatever arrives.

use std::rc::Rc;

use super::KeySet;
use crate::time::{Span, Timestamp};

/// How long one fetch may take, discovery included.
pub const FETCH_PATIENCE: Span = Span::seconds(5);
/// The least time from the end of one fetch to the start of the next.
const COOLDOWN: Span = Span::seconds(5);
/// A key that the issuer withdraws stops working within this time.
const FRESH_FOR: Span = Span::MINUTE.times(5);
/// While the issuer cannot be reached, its last keys serve for this long.
const USABLE_FOR: Span = Span::HOUR;

/// Holds finished values only: one request cannot await a fetch that another began.
#[derive(Default)]
pub struct KeyCache {
    keys: Option<(Rc<KeySet>, Timestamp)>,
    /// Until when a fetch may be under way. The runtime can end a request without a word.
    busy_until: Timestamp,
    next_fetch: Timestamp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Fresh,
    /// The keys at hand did not verify a token, so the issuer may have new ones.
    Latest,
}

pub enum Step {
    Use(Rc<KeySet>),
    /// Fetch the keys, and tell [`KeyCache::fetched`].
    Fetch,
    /// Another request is fetching them. Ask again shortly.
    Wait,
    Fail,
}

impl KeyCache {
    pub fn step(&mut self, need: Need, now: Timestamp) -> Step {
        let younger = |age| self.keys.as_ref().filter(|(_, at)| now - *at < age).map(|(keys, _)| Rc::clone(keys));
        let busy = now < self.busy_until;
        match (need, younger(FRESH_FOR), younger(USABLE_FOR)) {
            (Need::Fresh, Some(keys), _) => Step::Use(keys),
            (Need::Fresh, _, Some(keys)) if busy => Step::Use(keys),
            _ if busy => Step::Wait,
            (_, _, usable) if now < self.next_fetch => usable.map_or(Step::Fail, Step::Use),
            _ => {
                self.busy_until = now + FETCH_PATIENCE;
                Step::Fetch
            }
        }
    }

    /// The end of a fetch, with None if it failed.
    pub fn fetched(&mut self, keys: Option<KeySet>, now: Timestamp) {
        (self.busy_until, self.next_fetch) = (now, now + COOLDOWN);
        if let Some(keys) = keys {
            let unchanged = self.keys.take().map(|(old, _)| old).filter(|old| old.same_keys(&keys));
            self.keys = Some((unchanged.unwrap_or_else(|| Rc::new(keys)), now));
        }
    }
}
