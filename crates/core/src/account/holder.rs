//! The key that holds an account: authenticating it, and what operators do to it.

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::records::Records;
use super::{Account, Export, StoreError};
use crate::audit::{Action, Labels, Outcome, Row};
use crate::decide::Caller;
use crate::key::{Credential, Grant, Key, KeyChange, Network};
use crate::keyring;
use crate::refusal::{Code, Refusal};
use crate::time::{Span, Timestamp};

const KEY: &str = "key";

pub(super) struct Holder {
    caller: Rc<Caller>,
    token_hash: Option<String>,
    revision: u32,
    /// When an OAuth token's authority was last copied into the record, for operators to see.
    granted_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    key: Key,
    token_hash: Option<String>,
    revision: u32,
}

/// Who is acting on an account, for its audit row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub actor: String,
    pub request_id: String,
    pub at: Timestamp,
}

/// Why an operator's action was not carried out.
#[derive(Debug, Serialize, Deserialize)]
pub enum Denial {
    NotFound(String),
    Conflict(String),
    Invalid(String),
    Storage(String),
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NotFound(why) | Self::Conflict(why) | Self::Invalid(why) | Self::Storage(why)) = self;
        f.write_str(why)
    }
}

impl From<StoreError> for Denial {
    fn from(error: StoreError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl Holder {
    pub fn load(records: &Records) -> Result<Option<Self>, StoreError> {
        Ok(records.get(KEY)?.map(|stored| Self::new(stored, Timestamp::default())))
    }

    fn new(Stored { key, token_hash, revision }: Stored, granted_at: Timestamp) -> Self {
        Self { caller: Rc::new(Caller::new(key)), token_hash, revision, granted_at }
    }
}

impl Account {
    pub fn key(&self) -> Option<&Key> {
        self.holder.as_ref().map(|holder| &holder.caller.key)
    }

    /// The key as it is now, if `credential` opens it from `address`.
    pub fn authenticate(
        &mut self,
        credential: &Credential,
        address: Option<&str>,
        now: Timestamp,
    ) -> Result<Rc<Caller>, Refusal> {
        let refused =
            |why: &str| Code::Unauthorized.because(format!("This token {why}. Ask an operator for a new one."));
        if let Credential::Grant(grant) = credential {
            self.enrol(grant, now)?;
        }
        let caller = match (&self.holder, credential) {
            (Some(holder), Credential::TokenHash(hash))
                if holder.token_hash.as_ref().is_some_and(|own| keyring::same(own.as_bytes(), hash.as_bytes())) =>
            {
                Rc::clone(&holder.caller)
            }
            (Some(holder), Credential::Grant(grant)) if is_subject(&holder.caller.key, grant) => {
                Rc::new(Caller::new(holder.caller.key.granted(grant)))
            }
            _ => return Err(refused("is not valid")),
        };
        match &caller.key {
            Key { revoked_at: Some(_), .. } => Err(refused("belongs to a key that was revoked")),
            Key { expires_at: Some(expiry), .. } if *expiry <= now => Err(refused("has expired")),
            key if !Network::admits(&key.networks, address) => {
                Err(Code::NetworkDenied.because("This key cannot be used from this network."))
            }
            _ => Ok(caller),
        }
    }

    pub fn mint(&mut self, settings: KeyChange, token_hash: String, by: &Operation) -> Result<Key, Denial> {
        if self.holder.is_some() {
            return Err(Denial::Conflict("this key exists already".into()));
        }
        let key = Key { id: self.id.clone(), created_at: by.at, ..Key::default() }
            .changed(settings)
            .map_err(Denial::Invalid)?;
        self.stage_key(key.clone(), Some(token_hash), by.at);
        self.record(self.operator_row("key.mint", Action::Create, by))?;
        Ok(key)
    }

    pub fn change_key(&mut self, change: KeyChange, by: &Operation) -> Result<Key, Denial> {
        if change.location.is_some() {
            return Err(Denial::Invalid("`location` is fixed when a key is minted".into()));
        }
        let fields = serde_json::to_value(&change).unwrap_or_default();
        let argument_names = fields.as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect();
        let key = self.live_key()?.changed(change).map_err(Denial::Invalid)?;
        self.stage_key(key.clone(), None, by.at);
        self.record(Row { argument_names, ..self.operator_row("key.change", Action::Update, by) })?;
        Ok(key)
    }

    /// The id, budgets, windows and consent all stay.
    pub fn rotate(&mut self, token_hash: String, by: &Operation) -> Result<Key, Denial> {
        let key = self.live_key()?.clone();
        if key.issuer.is_some() {
            return Err(Denial::Conflict("this key signs in through OAuth, and has no token to rotate".into()));
        }
        self.stage_key(key.clone(), Some(token_hash), by.at);
        self.record(self.operator_row("key.rotate", Action::Update, by))?;
        Ok(key)
    }

    /// Revoking is final, and cancels the key's open proposals. Doing it again changes nothing.
    pub fn revoke(&mut self, by: &Operation) -> Result<Key, Denial> {
        let mut key = self.key().ok_or_else(no_such_key)?.clone();
        if key.revoked_at.is_none() {
            key.revoked_at = Some(by.at);
            self.stage_key(key.clone(), None, by.at);
            self.cancel_open_proposals(by.at);
            self.record(self.operator_row("key.revoke", Action::Update, by))?;
        }
        Ok(key)
    }

    /// Puts on record something that an operator did elsewhere.
    pub fn record_action(
        &mut self,
        what: &str,
        action: Action,
        labels: Labels,
        by: &Operation,
    ) -> Result<(), StoreError> {
        self.record(Row { labels, ..self.operator_row(what, action, by) })
    }

    pub(super) fn operator_row(&self, what: &str, action: Action, by: &Operation) -> Row {
        Row {
            at: by.at,
            tenant: self.key().and_then(|key| key.tenant.clone()),
            tool: what.to_owned(),
            action,
            outcome: Outcome::Ok,
            actor: Some(by.actor.clone()),
            request_id: by.request_id.clone(),
            ..Row::default()
        }
    }

    /// Commits `row` together with whatever is staged.
    pub(super) fn record(&mut self, row: Row) -> Result<(), StoreError> {
        let now = row.at;
        let entry = self.entry(row);
        self.seal(entry, now)?;
        self.commit()
    }

    /// Makes a key for a subject on its first call. Later tokens refresh what operators see of it,
    /// once a minute at most; each call still runs on its own token's authority.
    fn enrol(&mut self, grant: &Grant, now: Timestamp) -> Result<(), StoreError> {
        let fresh = || Key {
            id: self.id.clone(),
            name: grant.subject.clone(),
            issuer: Some(grant.issuer.clone()),
            subject: Some(grant.subject.clone()),
            created_at: now,
            ..Key::default()
        };
        if self.holder.as_ref().is_some_and(|holder| now - holder.granted_at < Span::MINUTE) {
            return Ok(());
        }
        let old = self.key().cloned().unwrap_or_else(fresh);
        let key = Key { read_only: old.read_only, ..old.granted(grant) };
        if self.key() == Some(&key) || !is_subject(&key, grant) {
            return Ok(());
        }
        self.stage_key(key, None, now);
        self.commit()
    }

    fn live_key(&self) -> Result<&Key, Denial> {
        let key = self.key().ok_or_else(no_such_key)?;
        if key.revoked_at.is_some() {
            Err(Denial::Conflict("this key is revoked; mint a new one".into()))
        } else {
            Ok(key)
        }
    }

    fn stage_key(&mut self, key: Key, new_token_hash: Option<String>, now: Timestamp) {
        let (token_hash, revision) =
            self.holder.take().map_or((None, 0), |holder| (holder.token_hash, holder.revision));
        let stored = Stored { key, token_hash: new_token_hash.or(token_hash), revision: revision + 1 };
        self.records.put(KEY, &stored, None);
        self.export(&Export::Key { key: stored.key.clone(), revision: stored.revision }, now);
        self.holder = Some(Holder::new(stored, now));
    }
}

fn is_subject(key: &Key, grant: &Grant) -> bool {
    key.issuer.as_ref() == Some(&grant.issuer) && key.subject.as_ref() == Some(&grant.subject)
}

fn no_such_key() -> Denial {
    Denial::NotFound("there is no such key".into())
}
