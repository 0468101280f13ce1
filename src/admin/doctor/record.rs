//! Checks that the record is being kept: rows arrive, alerts go out, the cron runs, and there is room.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sluice_core::account::Standing;
use sluice_core::json::{self, Object};
use sluice_core::policy::Policy;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Command, Host};

use super::{Check, listed};
use crate::app::App;
use crate::archive::Bucket;
use crate::cron::HEARTBEAT_EVERY;

/// An outage of the database holds up every key in use, so a few of them tell.
const KEYS_ASKED: usize = 20;
const RECENT_DELIVERIES: Span = Span::DAY.times(7);
const FULL_PERCENT: u64 = 95;
const HALF_PERCENT: u64 = 50;

pub async fn audit_delay(app: &App, policy: &Policy) -> Result<Check, String> {
    let sql = "SELECT key_id FROM chains WHERE sweep_at IS NOT NULL ORDER BY sweep_at DESC LIMIT ?";
    let keys = column(&app.db.rows(sql, &[json!(KEYS_ASKED)]).await?, "key_id");
    let delayed = join_all(keys.iter().map(|key| async move {
        match app.ask::<Standing>(key, &Command::Flush).await {
            Ok(standing) => standing
                .waiting_since
                .filter(|since| app.platform.now() - *since >= policy.limits.audit_delay)
                .map(|since| format!("{key} ({} since {since})", standing.backlog)),
            Err(_) => Some(format!("{key} (its object did not answer)")),
        }
    }));
    let delayed = listed(delayed.await.into_iter().flatten());
    Ok(Check::new("audit_delay", format!("No audit row is late. Keys in recent use that were asked: {}.", keys.len()))
        .fail(delayed.map(|keys| {
            format!("Audit rows are not reaching the database, for {keys}. The Worker's log has the cause.")
        })))
}

pub async fn deliveries(app: &App) -> Result<Check, String> {
    let sql = "SELECT webhook || ' (' || count(*) || ' ' || status || ')' AS failures FROM deliveries
        WHERE raised_at > ? AND status <> 'delivered' GROUP BY webhook, status";
    let failures = column(&app.db.rows(sql, &[json!(app.platform.now() - RECENT_DELIVERIES)]).await?, "failures");
    Ok(Check::new("deliveries", "No alert of the last 7 days has failed to arrive.")
        .warn(listed(failures).map(|all| {
            format!("Alerts have not reached these webhooks: {all}. GET /admin/deliveries has the errors.")
        })))
}

pub async fn cron(app: &App) -> Result<Check, String> {
    let ran_at = column(&app.db.rows("SELECT at FROM heartbeat", &[]).await?, "at").pop();
    let ran_at = ran_at.and_then(|at| at.parse::<Timestamp>().ok());
    let stopped = ran_at.filter(|at| app.platform.now() - *at > HEARTBEAT_EVERY.times(3));
    let advice = "Without it, lost alarms stay lost and nothing is archived. Check the Worker's cron trigger.";
    Ok(Check::new("cron", "The cron is running.")
        .warn(
            ran_at
                .is_none()
                .then(|| format!("The cron has not run yet, as is usual just after a first deploy. {advice}")),
        )
        .fail(stopped.map(|at| format!("The cron was last seen at {at}. {advice}"))))
}

/// The room in the database, and the archive that makes more.
pub async fn storage(app: &App, policy: &Policy) -> Result<[Check; 2], String> {
    let (settings, extent) = (&policy.archive, app.db.extent().await?);
    let (limit, bound) = (settings.database_limit(), Bucket::bound(&app.platform).is_some());
    let percent = extent.bytes.saturating_mul(100) / limit;
    let megabytes = |bytes: u64| bytes as f64 / 1e6;
    let room = format!(
        "The database holds {:.1} MB of {} MB, and has {:.1} MB left.",
        megabytes(extent.bytes),
        settings.database_mb,
        megabytes(limit.saturating_sub(extent.bytes))
    );
    let advice = format!(
        "{room} Once it is full, audit rows wait in their keys' objects. Archive to a bucket, or raise `archive.database_mb` if your plan allows more."
    );
    let tight = if bound { settings.is_crowded(extent.bytes) } else { percent >= HALF_PERCENT };
    let database = Check::new("database", room);
    let database =
        if percent >= FULL_PERCENT { database.fail(Some(advice)) } else { database.warn(tight.then_some(advice)) };

    let stuck =
        column(&app.db.rows("SELECT key_id FROM chains WHERE archive_retry_at IS NOT NULL", &[]).await?, "key_id");
    let archived = !app.db.rows("SELECT 1 FROM checkpoints LIMIT 1", &[]).await?.is_empty();
    let overdue =
        extent.oldest_row.filter(|oldest| bound && *oldest < settings.cutoff(0, app.platform.now() - Span::DAY));
    let archive = Check::new(
        "archive",
        format!("A bucket is bound as ARCHIVE, and takes rows after {}.", settings.after),
    )
    .warn((!bound).then_some("No R2 bucket is bound as ARCHIVE, so nothing is pruned and the database only grows."))
    .fail(
        (!bound && archived)
            .then_some("Rows were archived before, and cannot be read until that bucket is bound again."),
    )
    .fail(listed(stuck).map(|keys| format!("These chains are broken, and so not archived: {keys}. Verify each.")))
    .warn(overdue.map(|oldest| {
        format!("Archiving is over a day behind: the database has a row from {oldest}. The Worker's log has any fault.")
    }));
    Ok([database, archive])
}

fn column(rows: &[Object], name: &str) -> Vec<String> {
    rows.iter().filter_map(|row| row.get(name)).filter(|value| **value != Value::Null).map(json::plain).collect()
}
