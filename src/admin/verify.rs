//! Verifying a key's chains. Each row must follow from the one before, and the last must reach the
//! head that the key's own object holds, which is what shows a tail that was cut off.

use serde::Serialize;
use sluice_core::audit::{Consent, Head, Link, Row};
use sluice_core::keyring::Purpose;

use super::{Error, Office, Query};
use crate::archive::{Chain, Stretch};

const STRETCH_ROWS: usize = 2000;
/// What one request reads. It stays inside the Free plan's 50 queries.
const STRETCHES: usize = 14;

#[derive(Serialize)]
pub struct Verification {
    pub ok: bool,
    /// How many rows were found to be sound, from the chain's start.
    pub rows: u64,
    /// The `seq` of the first row that is missing, altered or out of place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Set while there is more to verify: `ok` then speaks only of `rows`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

impl Office {
    pub async fn verify_audit(&self, query: &Query) -> Result<Verification, Error> {
        let (key, standing) = self.chain_of(query).await?;
        self.verify::<Row>(Chain::Audit, key, &standing.flushed, query.cursor()).await
    }

    pub async fn verify_consents(&self, query: &Query) -> Result<Verification, Error> {
        let (key, standing) = self.chain_of(query).await?;
        let verification = self.verify::<Consent>(Chain::Consent, key, &standing.consent, query.cursor()).await?;
        if !verification.ok && standing.exporting {
            return Err(Error::new(503, "this key's latest consent may not have reached the database; try again"));
        }
        Ok(verification)
    }

    async fn verify<T: Link>(
        &self,
        chain: Chain,
        key: &str,
        head: &Head,
        cursor: Option<&str>,
    ) -> Result<Verification, Error> {
        // A cursor vouches for the rows before it, so it is signed.
        let (keyring, context) = (&self.app.keyring, format!("verify/{chain:?}/{key}"));
        let resumed =
            cursor.map_or(Some(Head::default()), |cursor| keyring.open(Purpose::Checkpoint, &context, cursor));
        let mut reached = resumed.ok_or_else(|| Error::new(422, "`cursor` is not one that this chain gave"))?;
        for _ in 0..STRETCHES {
            let (rows, last) = match chain.read(&self.app, key, reached.seq, STRETCH_ROWS).await? {
                Stretch::Stored(rows) => {
                    let last = rows.len() < STRETCH_ROWS;
                    (rows, last)
                }
                Stretch::Archived(checkpoint, rows) if checkpoint.is_genuine(keyring) => (rows, false),
                Stretch::Archived(..) => {
                    return Ok(broken(reached.seq + 1, "its checkpoint is not signed by this gateway"));
                }
                Stretch::Lost(why) => return Ok(broken(reached.seq + 1, &why)),
            };
            for row in &rows {
                let place = reached.seq + 1;
                if reached.follow_stored::<T>(keyring, key, row).is_none() {
                    return Ok(broken(
                        place,
                        "it is missing, altered, out of place, or signed under an unknown secret",
                    ));
                }
                if reached.seq == head.seq && reached != *head {
                    return Ok(broken(place, "it is not the row that the key's object sealed"));
                }
            }
            if last {
                return Ok(match chain.stray(&self.app, key).await? {
                    Some(seq) => broken(seq, "the database holds a row that was inserted at or before it"),
                    None if reached.seq < head.seq => broken(reached.seq + 1, "the chain's tail is cut off from here"),
                    None => sound(&reached, None),
                });
            }
        }
        Ok(sound(&reached, Some(keyring.seal(Purpose::Checkpoint, &context, &reached))))
    }
}

fn sound(reached: &Head, next_cursor: Option<String>) -> Verification {
    Verification { ok: true, rows: reached.seq, broken_at: None, reason: None, next_cursor }
}

fn broken(seq: u64, why: &str) -> Verification {
    let reason = Some(format!("row {seq}: {why}"));
    Verification { ok: false, rows: seq - 1, broken_at: Some(seq), reason, next_cursor: None }
}
