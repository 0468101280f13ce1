//! What runs on the cron, once a minute: the sweep for lost alarms, the check for drift, and archiving.

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use sluice_core::account::Standing;
use sluice_core::alert::{Alert, Kind};
use sluice_core::json;
use sluice_core::key::ADMIN_ACCOUNT;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Command, Database, Host, LogLine, upstream};

use crate::app::App;
use crate::archive;

pub const SWEEP_EVERY: Span = Span::MINUTE.times(10);
/// How often the cron leaves a sign that it runs. Each one is a row written.
pub const HEARTBEAT_EVERY: Span = Span::MINUTE.times(5);
/// Keys visited in one run. The rest are first in line a minute later.
const SWEEP_KEYS: usize = 200;
/// A key that was used this lately stays on the list: its object may think that it still is.
const RECENT_USE: Span = Span::HOUR;
const DRIFT_EVERY_MINUTES: u64 = 15;
const DRIFT_REMINDER: Span = Span::DAY.times(7);
/// Objects forget an ended proposal after seven days.
const APPROVALS_KEPT: Span = Span::DAY.times(7);
const DELIVERIES_KEPT: Span = Span::DAY.times(30);

pub async fn run(app: &App, scheduled_millis: u64) {
    let report = |job, outcome: Result<(), String>| {
        outcome.unwrap_or_else(|fault| app.platform.log(&LogLine::fault(job, None, fault)))
    };
    let scheduled = Timestamp(scheduled_millis);
    report("heartbeat", beat(app, scheduled).await);
    report("sweep", sweep(app, scheduled).await);
    if (scheduled.0 / Span::MINUTE.0).is_multiple_of(DRIFT_EVERY_MINUTES) {
        report("drift", report_drift(app).await);
        report("forget", forget(app).await);
    }
    report("archive", archive::run(app, scheduled).await);
}

async fn beat(app: &App, scheduled: Timestamp) -> Result<(), String> {
    let sql = "INSERT INTO heartbeat VALUES (1, ?1) ON CONFLICT DO UPDATE SET at = ?1 WHERE at <= ?2";
    app.db.batch(&[(sql, vec![json!(scheduled), json!(scheduled - HEARTBEAT_EVERY)])]).await
}

/// Visits the keys that have work pending or were used lately, and no others.
async fn sweep(app: &App, scheduled: Timestamp) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Due {
        key_id: String,
        sweep_at: Timestamp,
        last_used_at: Option<Timestamp>,
    }
    let sql = "SELECT key_id, sweep_at, last_used_at FROM chains WHERE sweep_at <= ? ORDER BY sweep_at LIMIT ?";
    let due: Vec<Due> = app.db.query(sql, &[json!(scheduled), json!(SWEEP_KEYS)]).await?;
    let visits = due.iter().map(|due| async move {
        let standing = app.ask::<Standing>(&due.key_id, &Command::Flush).await;
        let idle = standing.is_ok_and(|standing| !standing.has_work)
            && due.last_used_at.is_none_or(|used| scheduled - used > RECENT_USE);
        json!([due.key_id, due.sweep_at, (!idle).then_some(scheduled + SWEEP_EVERY)])
    });
    let visits = join_all(visits).await;
    let sql = "UPDATE chains SET sweep_at = value ->> 2 FROM json_each(?) WHERE key_id = value ->> 0 AND sweep_at = value ->> 1";
    if visits.is_empty() { Ok(()) } else { app.db.batch(&[(sql, vec![visits.into()])]).await }
}

async fn report_drift(app: &App) -> Result<(), String> {
    let rulebook = app.db.refresh_policy().await.rulebook.ok_or("the policy cannot be read")?;
    for (upstream, checked) in upstream::drift(&*app.platform, &rulebook).await {
        for drift in checked
            .inspect_err(|failure| {
                app.platform.log(&LogLine::fault("drift", None, format!("upstream `{upstream}` {failure}")))
            })
            .unwrap_or_default()
        {
            // What changed is the upstream's own text, so an alert says only where.
            let paths: Vec<_> =
                drift.differences.as_array().into_iter().flatten().filter_map(|place| place.get("path")).collect();
            let facts = [
                ("tool", json!(drift.tool)),
                ("upstream", json!(upstream)),
                ("change", json!(drift.change)),
                ("paths", json!(paths)),
                ("policy_version", json!(rulebook.version)),
            ];
            let topic = format!("drift/{}", json::digest(&json!(drift)));
            let raise = Command::Raise {
                topic,
                quiet_seconds: DRIFT_REMINDER.whole_seconds(),
                alert: Alert::new(Kind::ToolDrifted, facts),
            };
            app.ask::<()>(ADMIN_ACCOUNT, &raise).await.map_err(|denial| denial.to_string())?;
        }
    }
    Ok(())
}

async fn forget(app: &App) -> Result<(), String> {
    let now = app.platform.now();
    let approvals =
        ("DELETE FROM approvals WHERE created_at < ?1 AND waiting_until < ?1", vec![json!(now - APPROVALS_KEPT)]);
    app.db.batch(&[approvals, ("DELETE FROM deliveries WHERE raised_at < ?", vec![json!(now - DELIVERIES_KEPT)])]).await
}
