//! The numbers in a policy, their defaults, and the range that each may take.

use serde::{Deserialize, Deserializer, de};

use crate::amount::Amount;
use crate::time::Span;

const MIB: u64 = 1 << 20;
/// The most that a size can be in Wasm.
const ANY: u64 = u32::MAX as u64;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "count")]
    pub calls_per_minute: u64,
    #[serde(deserialize_with = "count")]
    pub loop_calls: u64,
    #[serde(deserialize_with = "days::<1, _>")]
    pub loop_window: Span,
    #[serde(deserialize_with = "size::<ANY, _>")]
    pub open_proposals: usize,
    #[serde(deserialize_with = "size::<ANY, _>")]
    pub in_flight: usize,
    #[serde(deserialize_with = "days::<30, _>")]
    pub proposal_ttl: Span,
    #[serde(deserialize_with = "days::<30, _>")]
    pub approval_ttl: Span,
    /// Zero lets a write that succeeded be sent again at once.
    #[serde(deserialize_with = "up_to_days::<30, _>")]
    pub duplicate_window: Span,
    #[serde(deserialize_with = "size::<{ 16 * MIB }, _>")]
    pub body_bytes: usize,
    #[serde(deserialize_with = "size::<{ 16 * MIB }, _>")]
    pub upstream_bytes: usize,
    #[serde(deserialize_with = "size::<ANY, _>")]
    pub result_chars: usize,
    #[serde(deserialize_with = "size::<ANY, _>")]
    pub page_items: usize,
    /// How long a row may wait for the database before `audit.delayed` is raised.
    #[serde(deserialize_with = "days::<1, _>")]
    pub audit_delay: Span,
}

/// What one key may spend, in one call and over a rolling 24 hours.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub per_call: Option<Amount>,
    pub per_day: Option<Amount>,
}

/// When audit rows move from the database to the bucket, where one is bound.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Archiving {
    #[serde(deserialize_with = "days::<36_500, _>")]
    pub after: Span,
    /// The most that the database can hold, which depends on the Cloudflare plan.
    #[serde(deserialize_with = "count")]
    pub database_mb: u64,
    /// The most rows in one object.
    #[serde(deserialize_with = "size::<5000, _>")]
    pub segment_rows: usize,
}

impl Default for Archiving {
    fn default() -> Self {
        Self { after: Span::DAY.times(90), database_mb: 500, segment_rows: 2000 }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls_per_minute: 120,
            loop_calls: 20,
            loop_window: Span::MINUTE,
            open_proposals: 20,
            in_flight: 100,
            proposal_ttl: Span::MINUTE.times(10),
            approval_ttl: Span::HOUR,
            duplicate_window: Span::MINUTE.times(2),
            body_bytes: 65_536,
            upstream_bytes: 8 << 20,
            result_chars: 200_000,
            page_items: 50,
            audit_delay: Span::MINUTE,
        }
    }
}

fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let count = u64::try_from(i64::deserialize(deserializer)?).ok().filter(|count| *count > 0);
    count.ok_or_else(|| de::Error::custom("this limit must be 1 or more"))
}

pub(super) fn optional_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    count(deserializer).map(Some)
}

fn size<'de, const MAX: u64, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let size = Some(count(deserializer)?).filter(|size| *size <= MAX).and_then(|size| size.try_into().ok());
    size.ok_or_else(|| de::Error::custom(format_args!("this limit can be at most {MAX}")))
}

pub(super) fn days<'de, const MAX: u64, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    let span = Some(up_to_days::<MAX, D>(deserializer)?).filter(|span| *span > Span(0));
    span.ok_or_else(|| de::Error::custom("this duration must be above zero"))
}

fn up_to_days<'de, const MAX: u64, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    let most = Span::DAY.times(MAX);
    let span = Some(Span::deserialize(deserializer)?).filter(|span| *span <= most);
    span.ok_or_else(|| de::Error::custom(format_args!("this duration can be at most {most}")))
}
