//! What keys' objects write to the database. Each write can be repeated without effect, because an
//! object cannot know whether one that failed was applied.

use serde_json::json;
use sluice_core::account::{Batch, Export, Pending};
use sluice_core::audit::Consent;
use sluice_gate::{Delivery, Host};

use super::{Db, Statement};
use crate::cron::SWEEP_EVERY;

// `WHERE TRUE` lets SQLite tell an upsert's `ON` from a join's.
const INSERT_ROWS: &str = "INSERT INTO audit SELECT value ->> 'at', value ->> 'key_id', value ->> 'seq', value ->> 'tenant', value ->> 'tool',
        value ->> 'action', value ->> 'outcome', value ->> 'code', value ->> 'argument_names', value ->> 'labels', value ->> 'proposal_id',
        value ->> 'actor', value ->> 'policy_version', value ->> 'request_id', value ->> 'trace_id', value ->> 'duration_ms', value ->> 'count', value ->> 'hash'
    FROM json_each(?) WHERE TRUE ON CONFLICT DO NOTHING";

/// The key's rows that have not been counted yet.
macro_rules! uncounted {
    () => {
        "key_id = ?1 AND seq > coalesce((SELECT counted_seq FROM chains WHERE key_id = ?1), 0)"
    };
}

/// Operators' actions have no policy version, and are not calls.
const COUNT_USAGE: &str = concat!(
    "INSERT INTO usage SELECT substr(at, 1, 13), key_id, coalesce(tenant, ''), iif(code = 'unknown_tool', '(unknown)', tool), action, outcome, sum(count), sum(duration_ms)
    FROM audit WHERE ",
    uncounted!(),
    " AND policy_version IS NOT NULL GROUP BY 1, 3, 4, 5, 6
    ON CONFLICT DO UPDATE SET calls = calls + excluded.calls, duration_ms = duration_ms + excluded.duration_ms"
);

const INDEX_LABELS: &str = concat!(
    "INSERT INTO audit_labels SELECT label.key, label.value, at, key_id, seq FROM audit, json_each(labels) AS label WHERE ",
    uncounted!(),
    " AND labels <> '{}' ON CONFLICT DO NOTHING"
);

const ADVANCE_CHAIN: &str = concat!(
    "INSERT INTO chains (key_id, counted_seq, calls, last_used_at)
    SELECT key_id, max(seq), sum(iif(policy_version IS NULL, 0, count)), max(iif(policy_version IS NULL, NULL, at)) FROM audit WHERE ",
    uncounted!(),
    " GROUP BY key_id
    ON CONFLICT DO UPDATE SET counted_seq = excluded.counted_seq, calls = calls + excluded.calls, last_used_at = coalesce(excluded.last_used_at, last_used_at)"
);

impl Db {
    pub(super) async fn insert_rows(&self, key_id: &str, batch: &Batch) -> Result<(), String> {
        let key = || vec![json!(key_id)];
        self.batch(&[
            (INSERT_ROWS, vec![json!(batch.rows)]),
            (COUNT_USAGE, key()),
            (INDEX_LABELS, key()),
            (ADVANCE_CHAIN, key()),
        ])
        .await
    }

    pub(super) async fn insert_exports(&self, pending: &Pending) -> Result<(), String> {
        self.batch(&pending.exports().map(statement).collect::<Vec<_>>()).await
    }

    pub(super) async fn insert_deliveries(&self, deliveries: &[Delivery]) -> Result<(), String> {
        let sql = "INSERT INTO deliveries SELECT value ->> 'id', value ->> 'webhook', value ->> 'type', value ->> 'key_id', value ->> 'raised_at',
                value ->> 'status', value ->> 'attempts', value ->> 'last_error', value ->> 'next_attempt_at' FROM json_each(?) WHERE TRUE
            ON CONFLICT DO UPDATE SET status = excluded.status, attempts = excluded.attempts, last_error = coalesce(excluded.last_error, last_error),
                next_attempt_at = excluded.next_attempt_at WHERE excluded.attempts > attempts";
        self.batch(&[(sql, vec![json!(deliveries)])]).await
    }

    /// Writes nothing for a key whose visit is still ahead. Moving one that is due tells a sweep
    /// that is under way not to take the key off the list.
    pub(super) async fn schedule_sweep(&self, key_id: &str) -> Result<(), String> {
        let sql = "INSERT INTO chains (key_id, sweep_at) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET sweep_at = ?2 WHERE sweep_at IS NULL OR sweep_at <= ?3";
        let now = self.platform.now();
        self.batch(&[(sql, vec![json!(key_id), json!(now + SWEEP_EVERY), json!(now)])]).await
    }
}

fn statement(export: &Export) -> Statement<'static> {
    match export {
        Export::Key { key, revision } => (
            "INSERT INTO keys VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET tenant = excluded.tenant, revision = excluded.revision, record = excluded.record WHERE excluded.revision > revision",
            vec![json!(key.id), json!(key.created_at), json!(key.tenant), json!(revision), json!(key)],
        ),
        Export::Approval { id, created_at, waiting_until } => (
            "INSERT INTO approvals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET waiting_until = min(waiting_until, excluded.waiting_until)",
            vec![json!(id), json!(created_at), json!(waiting_until)],
        ),
        Export::Consent(Consent { key_id, seq, at, version, ip, user_agent, hash }) => (
            "INSERT INTO consents VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            vec![json!(key_id), json!(seq), json!(at), json!(version), json!(ip), json!(user_agent), json!(hash)],
        ),
    }
}
