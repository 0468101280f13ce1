//! Verifying a key's chains. Each row must follow from the one before, and the last must reach the
//! head that the key's own object holds, which is what shows a tail that was cut off.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sluice_core::audit::{Consent, Head, Link, Row};

use super::office::Role;
use super::{Error, Office, Query};
use crate::database::audit::audit_row;

const PAGE_ROWS: usize = 2000;

#[derive(Serialize)]
pub struct Verification {
    pub ok: bool,
    /// How many rows were found to be sound.
    pub rows: u64,
    /// The `seq` of the first row that is missing, altered or out of place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken_at: Option<u64>,
}

impl Office {
    pub async fn verify_audit(&self, query: &Query) -> Result<Verification, Error> {
        let key = self.key_to_verify(query)?;
        let head = self.standing(key).await?.flushed;
        self.verify::<Row>("SELECT * FROM audit WHERE key_id = ? AND seq > ? ORDER BY seq LIMIT ?", key, &head).await
    }

    pub async fn verify_consents(&self, query: &Query) -> Result<Verification, Error> {
        let key = self.key_to_verify(query)?;
        let head = self.standing(key).await?.consent;
        self.verify::<Consent>("SELECT * FROM consents WHERE key_id = ? AND seq > ? ORDER BY seq LIMIT ?", key, &head)
            .await
    }

    fn key_to_verify<'a>(&self, query: &'a Query) -> Result<&'a str, Error> {
        self.require(Role::Auditor)?;
        query.only(&["key"])?;
        query.get("key").ok_or_else(|| Error::new(422, "`key` names the key whose chain to verify"))
    }

    async fn verify<T: Link + DeserializeOwned>(
        &self,
        sql: &str,
        key: &str,
        head: &Head,
    ) -> Result<Verification, Error> {
        let mut reached = Head::default();
        let broken = |reached: &Head| Verification { ok: false, rows: reached.seq, broken_at: Some(reached.seq + 1) };
        loop {
            let after = if reached.seq == 0 { json!(i64::MIN) } else { json!(reached.seq) };
            let page = self.app.db.rows(sql, &[json!(key), after, json!(PAGE_ROWS)]).await?;
            let last_page = page.len() < PAGE_ROWS;
            for row in page {
                let before = reached.clone();
                let linked = serde_json::from_value::<T>(audit_row(row).into())
                    .is_ok_and(|row| reached.follow(&self.app.keyring, row));
                if !linked || reached.seq == head.seq && reached != *head {
                    return Ok(broken(&before));
                }
            }
            if last_page {
                return Ok(if reached.seq < head.seq {
                    broken(&reached)
                } else {
                    Verification { ok: true, rows: reached.seq, broken_at: None }
                });
            }
        }
    }
}
