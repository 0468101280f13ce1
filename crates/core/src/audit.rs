//! Audit and consent rows, and the keyed hash chain that links each key's rows.
//!
//! A row's hash signs the previous hash and the row's JSON without `hash`. The order and the
//! spelling of the fields below are therefore a stored format: a new field must be left out of
//! the JSON when it is empty.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::json::{self, Object};
use crate::keyring::{Keyring, Purpose};
use crate::time::Timestamp;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub key_id: String,
    pub seq: u64,
    pub at: Timestamp,
    pub tenant: Option<String>,
    pub tool: String,
    pub action: Action,
    pub outcome: Outcome,
    pub code: Option<String>,
    pub argument_names: Vec<String>,
    pub labels: Labels,
    pub proposal_id: Option<String>,
    pub actor: Option<String>,
    pub policy_version: Option<u32>,
    pub request_id: String,
    pub trace_id: Option<String>,
    pub duration_ms: u64,
    pub count: u32,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Query,
    Create,
    Update,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Error,
    Refused,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    pub key_id: String,
    pub seq: u64,
    pub at: Timestamp,
    pub version: String,
    pub ip: Option<String>,
    pub user_agent: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

/// The last link of a chain. An empty chain has `seq` 0 and no hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub hash: String,
}

/// A kind of row that is chained.
pub trait Link: Serialize + DeserializeOwned {
    const PURPOSE: Purpose;

    fn position(&mut self) -> (&mut u64, &mut String);
}

impl Head {
    /// Gives `row` the next place in the chain, and returns its JSON.
    pub fn append<T: Link>(&mut self, keyring: &Keyring, row: &mut T) -> String {
        self.seq += 1;
        *row.position().0 = self.seq;
        let mut text = json::write(row);
        self.hash = hex::encode(keyring.sign(T::PURPOSE, &[self.hash.as_bytes(), text.as_bytes()]));
        row.position().1.clone_from(&self.hash);
        text.pop();
        text.extend([",\"hash\":\"", &self.hash, "\"}"]);
        text
    }

    /// Moves on to `row` if it is the next link, unchanged. Otherwise the chain is broken at
    /// `self.seq + 1`.
    pub fn follow<T: Link>(&mut self, keyring: &Keyring, mut row: T) -> bool {
        let (seq, hash) = row.position();
        let next = Self { seq: *seq, hash: std::mem::take(hash) };
        let text = json::write(&row);
        let parts = [self.hash.as_bytes(), text.as_bytes()];
        let linked = next.seq == self.seq + 1
            && keyring.signatures(T::PURPOSE, &parts).any(|hash| hex::encode(hash) == next.hash);
        if linked {
            *self = next;
        }
        linked
    }

    /// As [`Head::follow`], for a row of `key_id` as storage has it. Returns the row's time.
    pub fn follow_stored<T: Link>(&mut self, keyring: &Keyring, key_id: &str, stored: &Object) -> Option<Timestamp> {
        let written = stored.get("at")?.as_str()?;
        // The same instant in another spelling would hash the same, and hide from a search by time.
        let at = written.parse::<Timestamp>().ok().filter(|at| at.to_string() == written)?;
        (stored.get("key_id")? == key_id && self.follow(keyring, T::deserialize(stored).ok()?)).then_some(at)
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        }
    }
}

impl Link for Row {
    const PURPOSE: Purpose = Purpose::AuditChain;

    fn position(&mut self) -> (&mut u64, &mut String) {
        (&mut self.seq, &mut self.hash)
    }
}

impl Link for Consent {
    const PURPOSE: Purpose = Purpose::ConsentChain;

    fn position(&mut self) -> (&mut u64, &mut String) {
        (&mut self.seq, &mut self.hash)
    }
}
