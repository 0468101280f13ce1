//! Moving old audit rows from the database to the bucket, and reading a chain across the two.
//!
//! A segment is copied, read back, and only then pruned, in the one transaction that stores its
//! checkpoint. A run that stops anywhere has lost nothing, and the next one starts afresh.

mod bucket;
mod chain;

use std::collections::VecDeque;

use serde_json::json;
use sluice_core::account::Standing;
use sluice_core::archive::{Checkpoint, Segment};
use sluice_core::audit::Head;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Command, Database, Host, LogLine};

pub use self::bucket::Bucket;
pub use self::chain::{Chain, Stretch, seq_of};
use crate::app::App;
use crate::database::audit::audit_row;

/// Keeps a run inside the Free plan's 50 queries.
const SEGMENTS_A_RUN: usize = 5;
/// How long a key whose chain is broken is left out, so that it cannot hold up the others.
const RETRY_BROKEN_AFTER: Span = Span::HOUR;

enum Progress {
    More,
    Done,
    BrokenAt(u64),
}

/// With no bucket this does nothing, and with nothing due it reads one row.
pub async fn run(app: &App, scheduled: Timestamp) -> Result<(), String> {
    let Some(bucket) = Bucket::bound(&app.platform) else { return Ok(()) };
    let rulebook = app.db.refresh_policy().await.rulebook.ok_or("the policy cannot be read")?;
    let (settings, extent) = (&rulebook.policy.archive, app.db.extent().await?);
    let cutoff = settings.cutoff(extent.bytes, scheduled);
    if extent.oldest_row.is_none_or(|oldest| oldest >= cutoff) {
        return Ok(());
    }
    let mut due = VecDeque::from(app.db.keys_to_archive(cutoff, scheduled, SEGMENTS_A_RUN).await?);
    for _ in 0..SEGMENTS_A_RUN {
        let Some(key_id) = due.pop_front() else { break };
        match archive_segment(app, &bucket, &key_id, cutoff, settings.segment_rows).await? {
            Progress::More => due.push_back(key_id),
            Progress::Done => {}
            Progress::BrokenAt(seq) => {
                let fault = format!("the chain is broken at row {seq}, so the rows from there on are not archived");
                app.platform.log(&LogLine::fault("archive", Some(&key_id), fault));
                app.db.put_off_archiving(&key_id, scheduled + RETRY_BROKEN_AFTER).await?;
            }
        }
    }
    Ok(())
}

async fn archive_segment(
    app: &App,
    bucket: &Bucket,
    key_id: &str,
    cutoff: Timestamp,
    limit: usize,
) -> Result<Progress, String> {
    // An object sends a row again until it knows that the row was stored, which would bring a pruned one back.
    let standing: Standing = app.ask(key_id, &Command::Flush).await.map_err(|denial| denial.to_string())?;
    let sql = "SELECT * FROM checkpoints WHERE key_id = ? ORDER BY seq DESC LIMIT 1";
    let start = match app
        .db
        .rows(sql, &[json!(key_id)])
        .await?
        .pop()
        .map(|row| serde_json::from_value::<Checkpoint>(row.into()))
    {
        None => Head::default(),
        Some(Ok(last)) if last.is_genuine(&app.keyring) => last.head(),
        Some(forged) => return Ok(Progress::BrokenAt(forged.map_or(1, |forged| forged.first_seq))),
    };
    let sql = "SELECT * FROM audit WHERE key_id = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?";
    let rows = app.db.rows(sql, &[json!(key_id), json!(start.seq), json!(standing.flushed.seq), json!(limit)]).await?;
    let rows: Vec<_> = rows.into_iter().map(audit_row).collect();
    match Segment::cut(&app.keyring, key_id, &start, &rows, cutoff, app.platform.now()) {
        Some(segment) => {
            let checkpoint = bucket.store(segment).await?;
            app.db.prune(&checkpoint).await?;
            Ok(if checkpoint.seq - start.seq == limit as u64 { Progress::More } else { Progress::Done })
        }
        // Either the chain is broken, or the row that made the key due is no part of it.
        _ if !rows.is_empty() || standing.backlog == 0 => {
            let stuck = app.db.is_due_after(key_id, start.seq, cutoff).await?;
            Ok(if stuck { Progress::BrokenAt(start.seq + 1) } else { Progress::Done })
        }
        _ => Ok(Progress::Done),
    }
}
