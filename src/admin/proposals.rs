//! Proposals, as operators find and decide them. The database only says where to look; what is
//! shown comes from the keys' objects.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use sluice_core::account::{Status, owner_of};
use sluice_gate::{Command, Host, ProposalView};

use super::keys::key_id;
use super::office::Role;
use super::{Error, Office, Query};
use crate::database::{Listing, Page};

impl Office {
    /// The proposals that need or needed approval, or with `key` that key's recent ones of any tier.
    pub async fn proposals(&self, query: &Query) -> Result<Page<ProposalView>, Error> {
        query.only(&["key", "status", "cursor"])?;
        let status: Option<Status> = query.choice("status")?;
        let mut page = match query.get("key") {
            Some(key) => {
                Page { items: self.app.ask(key_id(key)?, &Command::Proposals { ids: None }).await?, next_cursor: None }
            }
            None => self.approvals(status == Some(Status::AwaitingApproval), query.cursor()).await?,
        };
        page.items.retain(|proposal| status.is_none_or(|status| proposal.status == status));
        Ok(page)
    }

    pub async fn proposal(&self, id: &str) -> Result<ProposalView, Error> {
        self.require(Role::Approver)?;
        Ok(self.app.ask(&owner(id)?, &Command::Proposal { id: id.to_owned() }).await?)
    }

    pub async fn decide(&self, id: &str, approved: bool, reason: Option<String>) -> Result<ProposalView, Error> {
        self.require(Role::Approver)?;
        Ok(self
            .app
            .ask(&owner(id)?, &Command::Decide { id: id.to_owned(), approved, reason, by: self.operation() })
            .await?)
    }

    async fn approvals(&self, waiting: bool, cursor: Option<&str>) -> Result<Page<ProposalView>, Error> {
        let mut listing = Listing::new("SELECT id, created_at FROM approvals", &["created_at", "id"]);
        listing.filter_by("waiting_until > max(created_at, ?)", waiting.then(|| self.app.platform.now()));
        let Page { items, next_cursor } = listing.page(&self.app.db, cursor).await?;
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for id in items.iter().filter_map(|row| row.get("id")?.as_str()) {
            by_key.entry(owner(id)?).or_default().push(id.to_owned());
        }
        let asked = by_key.into_iter().map(|(key, ids)| async move {
            self.app.ask::<Vec<ProposalView>>(&key, &Command::Proposals { ids: Some(ids) }).await
        });
        let mut items = try_join_all(asked).await?.concat();
        items.sort_by(|a, b| (b.created_at, &b.id).cmp(&(a.created_at, &a.id)));
        Ok(Page { items, next_cursor })
    }
}

fn owner(proposal_id: &str) -> Result<String, Error> {
    owner_of(proposal_id).ok_or_else(|| Error::new(404, "there is no such proposal"))
}
