//! Audit rows that have left the database: when they are due to, the object that holds them, and
//! the signed checkpoint that stands in their place.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::audit::{Head, Row};
use crate::json::{self, Object};
use crate::keyring::{Keyring, Purpose};
use crate::policy::Archiving;
use crate::time::{Span, Timestamp};

/// The version of checkpoints and of their objects.
pub const FORMAT: u32 = 1;
/// Above this share of its limit, a database keeps only its newest rows.
const CROWDED_PERCENT: u64 = 80;
const KEPT_WHEN_CROWDED: Span = Span::HOUR;

/// Says that one object holds a key's rows from `first_seq` to `seq`. Its signature covers its
/// JSON without `signature`, so the order of these fields is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub format: u32,
    pub key_id: String,
    pub first_seq: u64,
    pub seq: u64,
    /// The hash of row `seq`, which the next row's signs.
    pub hash: String,
    pub bytes: u64,
    pub sha256: String,
    pub archived_at: Timestamp,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub signature: String,
}

/// Consecutive rows as JSON Lines, with their checkpoint.
pub struct Segment {
    pub checkpoint: Checkpoint,
    pub text: String,
}

impl Archiving {
    pub fn is_crowded(&self, database_bytes: u64) -> bool {
        database_bytes >= self.database_limit() / 100 * CROWDED_PERCENT
    }

    pub fn database_limit(&self) -> u64 {
        self.database_mb.saturating_mul(1_000_000)
    }

    /// Rows from before this are due. It moves in steps, so that they leave in a few large objects
    /// and not in one a minute.
    pub fn cutoff(&self, database_bytes: u64, now: Timestamp) -> Timestamp {
        let kept = if self.is_crowded(database_bytes) { self.after.min(KEPT_WHEN_CROWDED) } else { self.after };
        let (limit, step) = ((now - kept).0, (kept.0 / 4).clamp(1, Span::DAY.0));
        Timestamp(limit - limit % step)
    }
}

impl Segment {
    /// The first of `rows` that follow from `start` unchanged and are from before `cutoff`. None if
    /// the very first is not.
    pub fn cut(
        keyring: &Keyring,
        key_id: &str,
        start: &Head,
        rows: &[Object],
        cutoff: Timestamp,
        now: Timestamp,
    ) -> Option<Self> {
        let (mut reached, mut text) = (start.clone(), String::new());
        for stored in rows {
            let mut next = reached.clone();
            match next.follow_stored::<Row>(keyring, key_id, stored) {
                Some(at) if at < cutoff => text.extend([&json::write(stored), "\n"]),
                _ => break,
            }
            reached = next;
        }
        let mut checkpoint = Checkpoint {
            format: FORMAT,
            key_id: key_id.to_owned(),
            first_seq: start.seq + 1,
            seq: reached.seq,
            hash: reached.hash,
            bytes: text.len() as u64,
            sha256: hex::encode(Sha256::digest(&text)),
            archived_at: now,
            signature: String::new(),
        };
        checkpoint.signature = hex::encode(keyring.sign(Purpose::Checkpoint, &[json::write(&checkpoint).as_bytes()]));
        (!text.is_empty()).then_some(Self { checkpoint, text })
    }
}

impl Checkpoint {
    pub fn is_genuine(&self, keyring: &Keyring) -> bool {
        let unsigned = json::write(&Self { signature: String::new(), ..self.clone() });
        hex::decode(&self.signature).is_ok_and(|own| keyring.verify(Purpose::Checkpoint, &[unsigned.as_bytes()], &own))
    }

    /// The name holds the digest, so a second attempt or another gateway on the same bucket can
    /// never put different rows under it.
    pub fn object_name(&self) -> String {
        format!("audit/{}/{:012}-{:012}-{:.16}.jsonl", self.key_id, self.first_seq, self.seq, self.sha256)
    }

    /// The rows in `object`, if it is the one that this checkpoint stands for.
    pub fn rows(&self, object: &[u8]) -> Option<Vec<Object>> {
        self.matches(object)
            .then(|| serde_json::Deserializer::from_slice(object).into_iter().collect::<Result<_, _>>().ok())?
    }

    pub fn matches(&self, object: &[u8]) -> bool {
        hex::encode(Sha256::digest(object)) == self.sha256
    }

    pub fn head(&self) -> Head {
        Head { seq: self.seq, hash: self.hash.clone() }
    }
}
