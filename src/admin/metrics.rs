//! How many calls there were and how they ended, from the audit's counts by the hour.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures_util::future::try_join;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::Host;

use super::office::Role;
use super::{Error, Office, Query};

const MAX_DAYS: u64 = 92;

/// Counts for each value of an expression over `usage`. Two built-in tools are updates that reach
/// no upstream, and so are not writes.
macro_rules! counts_by {
    ($group:literal) => {
        concat!(
            "SELECT ",
            $group,
            " AS name, sum(calls) AS calls, sum(calls * (outcome = 'refused')) AS refused,
                sum(calls * (outcome = 'error')) AS errors, sum(calls * (outcome = 'unknown')) AS unknown,
                sum(calls * (is_write AND outcome <> 'refused')) AS writes,
                sum(calls * (is_write AND outcome IN ('error', 'unknown'))) AS write_errors,
                sum(duration_ms * (outcome <> 'refused')) AS duration_ms
            FROM (SELECT *, action = 'update' AND tool NOT IN ('cancel_proposal', 'confirm_terms') AS is_write FROM usage)
            WHERE hour >= substr(?1, 1, 13) AND hour < substr(?2, 1, 13)
                AND (?3 IS NULL OR key_id = ?3) AND (?4 IS NULL OR tenant = ?4)
            GROUP BY 1"
        )
    };
}

#[derive(Serialize)]
pub struct Metrics {
    pub since: Timestamp,
    pub until: Timestamp,
    #[serde(flatten)]
    pub total: Tally,
    /// Every hour of the period, oldest first.
    pub series: Vec<Hour>,
    /// The busiest first.
    pub tools: Vec<ToolUse>,
}

#[derive(Serialize)]
pub struct Hour {
    pub hour: Timestamp,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
pub struct ToolUse {
    pub tool: String,
    #[serde(flatten)]
    pub tally: Tally,
}

/// A refusal is the gateway doing its job, so rates and the mean are over the calls that it let
/// through. They are None where there were none.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub calls: u64,
    pub refused: u64,
    pub errors: u64,
    pub unknown: u64,
    pub failure_rate: Option<f64>,
    pub writes: u64,
    pub write_errors: u64,
    pub write_error_rate: Option<f64>,
    pub mean_duration_ms: Option<u64>,
    #[serde(skip_serializing)]
    duration_ms: u64,
}

impl Office {
    /// The last 24 hours unless the query says otherwise. A period is widened to whole hours.
    pub async fn metrics(&self, query: &Query) -> Result<Metrics, Error> {
        self.require(Role::Auditor)?;
        query.only(&["since", "until", "key", "tenant"])?;
        let hour = Span::HOUR.0;
        let until: Timestamp = query.parsed("until")?.unwrap_or(self.app.platform.now());
        let until = Timestamp(until.0.next_multiple_of(hour));
        let since: Timestamp = query.parsed("since")?.unwrap_or(until - Span::DAY);
        let since = Timestamp(since.0 / hour * hour);
        if since >= until || until - since > Span::DAY.times(MAX_DAYS) {
            return Err(Error::new(422, format!("`since` must be before `until`, by at most {MAX_DAYS} days")));
        }

        let parameters = [json!(since), json!(until), json!(query.get("key")), json!(query.get("tenant"))];
        let count = async |sql| {
            let mut tallies = BTreeMap::new();
            for row in self.app.db.rows(sql, &parameters).await? {
                let name = row.get("name").and_then(|name| name.as_str()).unwrap_or_default().to_owned();
                let counts: Tally = serde_json::from_value(row.into()).map_err(|error| error.to_string())?;
                tallies.insert(name, Tally::sum([counts]));
            }
            Ok::<_, String>(tallies)
        };
        let (hours, tools) = try_join(count(counts_by!("hour || ':00:00.000Z'")), count(counts_by!("tool"))).await?;

        let series = (since.0 / hour..until.0 / hour).map(|index| Timestamp(index * hour));
        let series = series.map(|hour| Hour { hour, tally: hours.get(&hour.to_string()).copied().unwrap_or_default() });
        let mut tools: Vec<_> = tools.into_iter().map(|(tool, tally)| ToolUse { tool, tally }).collect();
        tools.sort_by_key(|tool| Reverse(tool.tally.calls));
        Ok(Metrics { since, until, total: Tally::sum(hours.values().copied()), series: series.collect(), tools })
    }
}

impl Tally {
    /// Adds up the counts, and works the rates out from the sums.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.calls += part.calls;
            sum.refused += part.refused;
            sum.errors += part.errors;
            sum.unknown += part.unknown;
            sum.writes += part.writes;
            sum.write_errors += part.write_errors;
            sum.duration_ms += part.duration_ms;
        }
        let rate = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        let allowed = sum.calls - sum.refused;
        Self {
            failure_rate: rate(sum.errors + sum.unknown, allowed),
            write_error_rate: rate(sum.write_errors, sum.writes),
            mean_duration_ms: sum.duration_ms.checked_div(allowed),
            ..sum
        }
    }
}
