//! Instants and spans. Instants are written as RFC 3339 with milliseconds, which sorts as text.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

/// A length of time in milliseconds. Policies write it as `"90s"`, `"10m"` or `"1h 30m"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub u64);

/// The end of the year 9999. RFC 3339 cannot write a later time.
const LAST_MILLIS: u64 = 253_402_300_799_999;

impl Timestamp {
    pub fn from_http_date(text: &str) -> Option<Self> {
        u64::try_from(DateTime::parse_from_rfc2822(text).ok()?.timestamp_millis()).ok().map(Self)
    }

    pub fn seconds(self) -> u64 {
        self.0 / 1000
    }

    pub fn date_time(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0.min(LAST_MILLIS).cast_signed()).unwrap_or_default()
    }
}

impl Span {
    pub const MINUTE: Self = Self::seconds(60);
    pub const HOUR: Self = Self::seconds(3600);
    pub const DAY: Self = Self::seconds(86_400);

    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub const fn times(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    /// Whole seconds, rounded up so that a caller who waits this long has waited enough.
    pub fn whole_seconds(self) -> u64 {
        self.0.div_ceil(1000)
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

/// The time from `earlier` to `self`, or nothing if `earlier` is later.
impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.date_time().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(std::time::Duration::from_millis(self.0)).fmt(f)
    }
}

impl FromStr for Timestamp {
    type Err = String;

    /// Reads RFC 3339, or a date alone as its first instant in UTC.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        DateTime::parse_from_rfc3339(text)
            .or_else(|_| DateTime::parse_from_rfc3339(&format!("{text}T00:00:00Z")))
            .map(|time| Self(u64::try_from(time.timestamp_millis()).unwrap_or(0).min(LAST_MILLIS)))
            .map_err(|_| format!("`{text}` is not a time; write it like 2027-01-31T09:00:00Z"))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        humantime::parse_duration(text.trim())
            .map(|span| Self(u64::try_from(span.as_millis()).unwrap_or(u64::MAX)))
            .map_err(|_| format!("`{text}` is not a duration; write it like \"30s\", \"10m\" or \"1h\""))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
