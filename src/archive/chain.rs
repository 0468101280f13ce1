//! A key's chain in order, a stretch at a time, from wherever each stretch is kept.

use serde_json::json;
use sluice_core::archive::Checkpoint;
use sluice_core::json::Object;

use super::Bucket;
use crate::app::App;
use crate::database::audit::audit_row;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chain {
    Audit,
    Consent,
}

pub enum Stretch {
    /// Rows from the database. Fewer than were asked for are the last.
    Stored(Vec<Object>),
    /// Rows from the object that the checkpoint names. Its signature has not been checked.
    Archived(Checkpoint, Vec<Object>),
    /// The rows were pruned, and cannot be had for this reason.
    Lost(String),
}

impl Chain {
    /// The rows that follow row `after`. An archived stretch runs to its object's end, whatever `limit`.
    pub async fn read(self, app: &App, key_id: &str, after: u64, limit: usize) -> Result<Stretch, String> {
        // Looking for a checkpoint in the same statement means that a prune cannot come in between.
        let sql = match self {
            Self::Audit => {
                "SELECT * FROM audit WHERE key_id = ?1 AND seq > ?2
                    AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE key_id = ?1 AND seq > ?2) ORDER BY seq LIMIT ?3"
            }
            Self::Consent => "SELECT * FROM consents WHERE key_id = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3",
        };
        let rows = app.db.rows(sql, &[json!(key_id), json!(after), json!(limit)]).await?;
        if rows.is_empty() && self == Self::Audit {
            let sql = "SELECT * FROM checkpoints WHERE key_id = ? AND seq > ? ORDER BY seq LIMIT 1";
            if let Some(checkpoint) = app.db.rows(sql, &[json!(key_id), json!(after)]).await?.pop() {
                return archived(app, checkpoint, after).await;
            }
        }
        Ok(Stretch::Stored(rows.into_iter().map(audit_row).collect()))
    }

    /// The first `seq` of a row that reading never reaches: one from before the chain's start, or
    /// from behind a checkpoint. A search would still show it.
    pub async fn stray(self, app: &App, key_id: &str) -> Result<Option<u64>, String> {
        let sql = match self {
            Self::Audit => {
                "SELECT seq FROM audit WHERE key_id = ?1
                    AND seq <= coalesce((SELECT max(seq) FROM checkpoints WHERE key_id = ?1 AND seq > 0), 0) ORDER BY seq LIMIT 1"
            }
            Self::Consent => "SELECT seq FROM consents WHERE key_id = ?1 AND seq <= 0 LIMIT 1",
        };
        let stray = app.db.rows(sql, &[json!(key_id)]).await?.pop();
        Ok(stray.map(|row| seq_of(&row).unwrap_or(0).max(1)))
    }
}

pub fn seq_of(row: &Object) -> Option<u64> {
    row.get("seq")?.as_u64()
}

async fn archived(app: &App, checkpoint: Object, after: u64) -> Result<Stretch, String> {
    let Ok(checkpoint) = serde_json::from_value::<Checkpoint>(checkpoint.into()) else {
        return Ok(Stretch::Lost("its checkpoint cannot be read".into()));
    };
    let lost = |what| Ok(Stretch::Lost(format!("its archive object {} {what}", checkpoint.object_name())));
    if checkpoint.first_seq > after.saturating_add(1) {
        return Ok(Stretch::Lost("its checkpoint is missing".into()));
    }
    let Some(bucket) = Bucket::bound(&app.platform) else {
        return lost("is out of reach: no bucket is bound as ARCHIVE");
    };
    let Some(object) = bucket.read(&checkpoint).await? else { return lost("is missing") };
    let Some(mut rows) = checkpoint.rows(&object) else { return lost("has been altered") };
    rows.retain(|row| seq_of(row).is_none_or(|seq| seq > after));
    Ok(Stretch::Archived(checkpoint, rows))
}
