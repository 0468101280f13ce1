//! Agents' keys. Every change goes to the key's own object, so it holds from the key's next call.

use serde::{Deserialize, Serialize};
use sluice_core::json::Object;
use sluice_core::key::{Key, KeyChange};
use sluice_core::time::Timestamp;
use sluice_core::token::{self, Holder};
use sluice_gate::{Command, random};

use super::office::Role;
use super::{Error, Office, Query};
use crate::database::{Listing, Page};

/// A key with its token, which is shown this once.
#[derive(Serialize)]
pub struct Issued {
    #[serde(flatten)]
    key: Key,
    token: String,
}

#[derive(Serialize)]
pub struct KeyInUse {
    #[serde(flatten)]
    pub key: Key,
    pub calls: u64,
    pub last_used_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Listed {
    record: String,
    calls: u64,
    last_used_at: Option<Timestamp>,
}

impl Office {
    pub async fn keys(&self, query: &Query) -> Result<Page<KeyInUse>, Error> {
        self.require(Role::Auditor)?;
        query.only(&["tenant", "cursor"])?;
        let select = "SELECT id, created_at, record, coalesce(calls, 0) AS calls, last_used_at FROM keys LEFT JOIN chains ON key_id = id";
        let mut listing = Listing::new(select, &["created_at", "id"]);
        listing.filter_by("tenant = ?", query.get("tenant"));
        let Page { items, next_cursor } = listing.page(&self.app.db, query.cursor()).await?;
        let in_use = |row: Object| {
            let Listed { record, calls, last_used_at } = serde_json::from_value(row.into())?;
            Ok(KeyInUse { key: serde_json::from_str(&record)?, calls, last_used_at })
        };
        let items: serde_json::Result<_> = items.into_iter().map(in_use).collect();
        Ok(Page { items: items.map_err(|error| error.to_string())?, next_cursor })
    }

    pub async fn key(&self, id: &str) -> Result<Key, Error> {
        self.require(Role::Auditor)?;
        Ok(self.app.ask(key_id(id)?, &Command::Show).await?)
    }

    /// The name of each of `ids` that is a key, by id.
    pub async fn key_names(&self, ids: &[&str]) -> Result<Object, Error> {
        self.require(Role::Auditor)?;
        let sql = "SELECT id, record ->> 'name' AS name FROM keys WHERE id IN (SELECT value FROM json_each(?))";
        let rows = self.app.db.rows(sql, &[ids.into()]).await?;
        Ok(rows.iter().filter_map(|row| Some((row.get("id")?.as_str()?.into(), row.get("name")?.clone()))).collect())
    }

    pub async fn mint_key(&self, settings: KeyChange) -> Result<Issued, Error> {
        self.require(Role::Admin)?;
        // Checked here too, so that a mistake makes no object.
        Key::default().changed(settings.clone()).map_err(|why| Error::new(422, why))?;
        let id = random(&*self.app.platform);
        self.issue(id, |token_hash| Command::Mint { settings, token_hash, by: self.operation() }).await
    }

    pub async fn change_key(&self, id: &str, change: KeyChange) -> Result<Key, Error> {
        self.require(Role::Admin)?;
        Ok(self.app.ask(key_id(id)?, &Command::Change { change, by: self.operation() }).await?)
    }

    pub async fn revoke_key(&self, id: &str) -> Result<Key, Error> {
        self.require(Role::Admin)?;
        Ok(self.app.ask(key_id(id)?, &Command::Revoke { by: self.operation() }).await?)
    }

    pub async fn rotate_key(&self, id: &str) -> Result<Issued, Error> {
        self.require(Role::Admin)?;
        let id = Holder::Agent.id_bytes(id).ok_or_else(no_such_key)?;
        self.issue(id, |token_hash| Command::Rotate { token_hash, by: self.operation() }).await
    }

    async fn issue(&self, id: [u8; 8], command: impl FnOnce(String) -> Command) -> Result<Issued, Error> {
        let token = Holder::Agent.mint(&self.app.keyring, id, random(&*self.app.platform));
        Ok(Issued { key: self.app.ask(&Holder::Agent.id(id), &command(token::hash(&token))).await?, token })
    }
}

/// `id`, if it has the form of a key's id. Any other text would name, and make, a stray object.
pub(super) fn key_id(id: &str) -> Result<&str, Error> {
    Holder::Agent.id_bytes(id).map(|_| id).ok_or_else(no_such_key)
}

fn no_such_key() -> Error {
    Error::new(404, "there is no such key")
}
