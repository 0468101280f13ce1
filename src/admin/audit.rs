//! The record: audit rows, consents and webhook deliveries.

use std::collections::BTreeSet;

use sluice_core::account::Standing;
use sluice_core::audit::Action;
use sluice_core::decide::label_value;
use sluice_core::json::{self, Object};
use sluice_core::key::ADMIN_ACCOUNT;
use sluice_core::time::Span;
use sluice_gate::{Command, DeliveryStatus, within};

use super::keys::key_id;
use super::office::Role;
use super::{Error, Office, Query};
use crate::database::audit::Search;
use crate::database::{Listing, PAGE_ITEMS, Page};

const LABEL: &str = "label.";
const MAX_PAGE_ITEMS: usize = 1000;
const MAX_LABEL_FILTERS: usize = 10;

impl Office {
    pub async fn audit(&self, query: &Query) -> Result<Page<Object>, Error> {
        self.require(Role::Auditor)?;
        query.only(&[
            "key",
            "tenant",
            "tool",
            "outcome",
            "action",
            "code",
            "proposal_id",
            LABEL,
            "since",
            "until",
            "limit",
            "cursor",
        ])?;
        let text = |name| query.get(name).map(str::to_owned);
        let search = Search {
            key: text("key"),
            tenant: text("tenant"),
            tool: text("tool"),
            outcome: query.choice("outcome")?,
            action: query.choice::<Action>("action")?,
            code: text("code"),
            proposal_id: text("proposal_id"),
            labels: self.label_filters(query).await?,
            since: query.parsed("since")?,
            until: query.parsed("until")?,
        };
        self.catch_up(query).await;
        let size = query.parsed("limit")?.unwrap_or(PAGE_ITEMS).clamp(1, MAX_PAGE_ITEMS);
        Ok(self.app.db.search_audit(&search, size, query.cursor()).await?)
    }

    pub async fn consents(&self, query: &Query) -> Result<Page<Object>, Error> {
        self.require(Role::Auditor)?;
        query.only(&["key", "cursor"])?;
        self.catch_up(query).await;
        let mut listing = Listing::new("SELECT * FROM consents", &["at", "key_id", "seq"]);
        listing.filter_by("key_id = ?", query.get("key"));
        Ok(listing.page(&self.app.db, query.cursor()).await?)
    }

    pub async fn deliveries(&self, query: &Query) -> Result<Page<Object>, Error> {
        self.require(Role::Auditor)?;
        query.only(&["status", "cursor"])?;
        let mut listing = Listing::new("SELECT * FROM deliveries", &["raised_at", "id", "webhook"]);
        listing.filter_by("status = ?", query.choice::<DeliveryStatus>("status")?);
        Ok(listing.page(&self.app.db, query.cursor()).await?)
    }

    /// Has a key's object hand over all that it holds, and says how far its chains go.
    pub(super) async fn standing(&self, key: &str) -> Result<Standing, Error> {
        let account = if key == ADMIN_ACCOUNT { key } else { key_id(key)? };
        Ok(self.app.ask(account, &Command::Flush).await?)
    }

    /// The first page about one key includes its latest rows, which would take a few seconds more
    /// to arrive by themselves.
    async fn catch_up(&self, query: &Query) {
        if let (Some(key), None) = (query.get("key"), query.cursor()) {
            within(&*self.app.platform, Span::seconds(2), self.standing(key)).await;
        }
    }

    /// A row holds a label's value as screening left it, and masks differ by tenant. So a value is
    /// looked for as it is, and as each tenant's screening would leave it.
    async fn label_filters(&self, query: &Query) -> Result<Vec<(String, Vec<String>)>, Error> {
        let wanted: Vec<_> =
            query.0.iter().filter_map(|(name, value)| Some((name.strip_prefix(LABEL)?, value))).collect();
        if wanted.len() > MAX_LABEL_FILTERS {
            return Err(Error::new(422, format!("a search takes at most {MAX_LABEL_FILTERS} labels")));
        }
        let screened = |tenant: Option<&str>, name: &str, value: &str| {
            label_value(&self.rulebook.screen(&self.app.keyring, tenant, false, [0; 8]), name, value)
        };
        let tenants = match query.get("tenant") {
            Some(tenant) => vec![tenant.to_owned()],
            None if wanted.iter().all(|(name, value)| screened(None, name, value) == **value) => Vec::new(),
            None => self
                .app
                .db
                .rows("SELECT tenant FROM keys UNION SELECT tenant FROM usage", &[])
                .await?
                .iter()
                .filter_map(|row| row.get("tenant").map(json::plain))
                .collect(),
        };
        let filter = |(name, value): (&str, &String)| {
            let masked = tenants
                .iter()
                .map(|tenant| Some(tenant.as_str()))
                .chain([None])
                .map(|tenant| screened(tenant, name, value));
            (name.to_owned(), masked.chain([value.clone()]).collect::<BTreeSet<_>>().into_iter().collect())
        };
        Ok(wanted.into_iter().map(filter).collect())
    }
}
