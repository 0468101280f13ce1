//! Whole chains: which there are, and each one's rows in order, archived ones included.

use sluice_core::account::Standing;
use sluice_core::json::Object;
use sluice_core::key::ADMIN_ACCOUNT;

use super::office::Role;
use super::{Error, Office, Query};
use crate::archive::{Chain, Stretch, seq_of};
use crate::database::{Listing, Page};

const PAGE_ROWS: usize = 1000;

impl Office {
    pub async fn chains(&self, query: &Query) -> Result<Page<Object>, Error> {
        self.require(Role::Auditor)?;
        query.only(&["cursor"])?;
        let select = "SELECT key_id, counted_seq AS \"rows\",
            coalesce((SELECT max(seq) FROM checkpoints WHERE key_id = chains.key_id), 0) AS archived FROM chains";
        Ok(Listing::new(select, &["key_id"]).page(&self.app.db, query.cursor()).await?)
    }

    /// Gives the rows as they are kept, sound or not, but never passes over archived ones in silence.
    pub async fn export_audit(&self, query: &Query) -> Result<Page<Object>, Error> {
        let (key, _) = self.chain_of(query).await?;
        let after = query.cursor().map_or(Ok(0), str::parse::<u64>);
        let after = after.map_err(|_| Error::new(422, "`cursor` is not one that this list gave"))?;
        Ok(match Chain::Audit.read(&self.app, key, after, PAGE_ROWS).await? {
            Stretch::Stored(items) => {
                let last = items.iter().rev().find_map(seq_of).filter(|_| items.len() == PAGE_ROWS);
                Page { items, next_cursor: last.map(|seq| seq.to_string()) }
            }
            Stretch::Archived(checkpoint, items) => Page { items, next_cursor: Some(checkpoint.seq.to_string()) },
            Stretch::Lost(why) => return Err(Error::new(409, format!("row {} cannot be read: {why}", after + 1))),
        })
    }

    /// The key that a request about one chain names, once its object has handed over all it holds.
    pub(super) async fn chain_of<'a>(&self, query: &'a Query) -> Result<(&'a str, Standing), Error> {
        self.require(Role::Auditor)?;
        query.only(&["key", "cursor"])?;
        let key = query.get("key").ok_or_else(|| Error::new(422, "`key` names the key whose chain to read"))?;
        let standing = self.standing(key).await?;
        // A mistyped id must not pass for an empty chain that is sound.
        if standing.flushed.seq == 0 && key != ADMIN_ACCOUNT {
            self.key(key).await?;
        }
        Ok((key, standing))
    }
}
