//! The database's side of archiving: how full it is, which keys are due, and pruning.

use js_sys::Reflect;
use serde_json::json;
use sluice_core::archive::Checkpoint;
use sluice_core::json;
use sluice_core::time::Timestamp;
use worker::wasm_bindgen_futures::JsFuture;

use super::{Db, prepare};
use crate::platform::describe;

pub struct Extent {
    pub bytes: u64,
    pub oldest_row: Option<Timestamp>,
}

impl Db {
    pub async fn extent(&self) -> Result<Extent, String> {
        let statement = prepare(&self.d1()?, "SELECT min(at) AS at FROM audit", &[])?;
        let extent = async {
            let result = JsFuture::from(statement.inner().all()?).await?;
            let field = |path: &[&str]| {
                path.iter().try_fold(result.clone(), |value, name| Reflect::get(&value, &(*name).into()))
            };
            Ok((field(&["meta", "size_after"])?.as_f64(), field(&["results", "0", "at"])?.as_string()))
        };
        let (bytes, oldest) = extent.await.map_err(|error| describe(&error))?;
        Ok(Extent {
            bytes: bytes.ok_or("the database did not report its size")? as u64,
            oldest_row: oldest.map(|at| at.parse().unwrap_or_default()),
        })
    }

    /// The keys whose first row is from before `cutoff`, the oldest first.
    pub async fn keys_to_archive(
        &self,
        cutoff: Timestamp,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<String>, String> {
        let sql = "SELECT key_id, (SELECT at FROM audit WHERE key_id = chains.key_id ORDER BY seq LIMIT 1) AS oldest FROM chains
            WHERE (archive_retry_at IS NULL OR archive_retry_at <= ?) AND oldest < ? ORDER BY oldest LIMIT ?";
        let due = self.rows(sql, &[json!(now), json!(cutoff), json!(limit)]).await?;
        Ok(due.iter().filter_map(|row| row.get("key_id").map(json::plain)).collect())
    }

    /// Whether the key is still due, with no other run having archived past row `archived`.
    pub async fn is_due_after(&self, key_id: &str, archived: u64, cutoff: Timestamp) -> Result<bool, String> {
        let sql = "SELECT 1 WHERE (SELECT at FROM audit WHERE key_id = ?1 ORDER BY seq LIMIT 1) < ?3
            AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE key_id = ?1 AND seq > ?2)";
        Ok(!self.rows(sql, &[json!(key_id), json!(archived), json!(cutoff)]).await?.is_empty())
    }

    pub async fn put_off_archiving(&self, key_id: &str, until: Timestamp) -> Result<(), String> {
        self.batch(&[("UPDATE chains SET archive_retry_at = ? WHERE key_id = ?", vec![json!(until), json!(key_id)])])
            .await
    }

    /// Stores the checkpoint and deletes the rows that it stands for, or does neither. Of two runs
    /// that cut a segment at the same place, the second fails on the checkpoints' unique index.
    pub async fn prune(&self, checkpoint: &Checkpoint) -> Result<(), String> {
        let range = || vec![json!(checkpoint.key_id), json!(checkpoint.first_seq), json!(checkpoint.seq)];
        self.batch(&[
            (
                "INSERT INTO checkpoints VALUES (?1 ->> 'format', ?1 ->> 'key_id', ?1 ->> 'first_seq', ?1 ->> 'seq', ?1 ->> 'hash',
                    ?1 ->> 'bytes', ?1 ->> 'sha256', ?1 ->> 'archived_at', ?1 ->> 'signature')",
                vec![json!(checkpoint)],
            ),
            (
                "DELETE FROM audit_labels WHERE (name, value, at, key_id, seq) IN (SELECT label.key, label.value, at, key_id, seq
                    FROM audit, json_each(labels) AS label WHERE key_id = ? AND seq BETWEEN ? AND ?)",
                range(),
            ),
            ("DELETE FROM audit WHERE key_id = ? AND seq BETWEEN ? AND ?", range()),
            ("UPDATE chains SET archive_retry_at = NULL WHERE key_id = ? AND archive_retry_at IS NOT NULL", vec![json!(checkpoint.key_id)]),
        ])
        .await
    }
}
