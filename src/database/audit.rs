//! Searching the audit.

use serde_json::json;
use sluice_core::account::Denial;
use sluice_core::audit::{Action, Outcome};
use sluice_core::json::Object;
use sluice_core::time::Timestamp;

use super::{Db, Listing, Page, inflate};

#[derive(Default)]
pub struct Search {
    pub key: Option<String>,
    pub tenant: Option<String>,
    pub tool: Option<String>,
    pub outcome: Option<Outcome>,
    pub action: Option<Action>,
    pub code: Option<String>,
    pub proposal_id: Option<String>,
    /// Each name, with the values that count as a match.
    pub labels: Vec<(String, Vec<String>)>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Db {
    pub async fn search_audit(
        &self,
        search: &Search,
        size: usize,
        cursor: Option<&str>,
    ) -> Result<Page<Object>, Denial> {
        let mut labels = search.labels.iter();
        // Start from whichever index narrows the search most.
        let mut listing = match (labels.next(), &search.key) {
            (Some((name, values)), _) => {
                let select = "SELECT a.* FROM audit_labels l CROSS JOIN audit a ON (a.at, a.key_id, a.seq) = (l.at, l.key_id, l.seq)";
                let mut listing = Listing::new(select, &["l.at", "l.key_id", "l.seq"]);
                match values.as_slice() {
                    [value] => listing.filter("l.name = ? AND l.value = ?", [json!(name), json!(value)]),
                    _ => listing.filter(
                        "l.name = ? AND l.value IN (SELECT value FROM json_each(?))",
                        [json!(name), json!(values)],
                    ),
                }
                listing
            }
            (None, Some(_)) => Listing::new("SELECT a.* FROM audit a INDEXED BY audit_by_chain", &["a.seq"]),
            (None, None) => Listing::new("SELECT a.* FROM audit a", &["a.at", "a.key_id", "a.seq"]),
        };
        for (name, values) in labels {
            listing.filter(
                "a.labels ->> ? IN (SELECT value FROM json_each(?))",
                [json!(format!("$.{}", json!(name))), json!(values)],
            );
        }
        if search.outcome.is_some_and(|outcome| outcome != Outcome::Ok) {
            listing.filter("a.outcome <> 'ok'", []);
        }
        listing.filter_by("a.key_id = ?", search.key.as_ref());
        listing.filter_by("a.tenant = ?", search.tenant.as_ref());
        listing.filter_by("a.tool = ?", search.tool.as_ref());
        listing.filter_by("a.outcome = ?", search.outcome);
        listing.filter_by("a.action = ?", search.action);
        listing.filter_by("a.code = ?", search.code.as_ref());
        listing.filter_by("a.proposal_id = ?", search.proposal_id.as_ref());
        listing.filter_by("a.at >= ?", search.since);
        listing.filter_by("a.at < ?", search.until);
        listing.size = size;
        Ok(listing.page(self, cursor).await?.map(audit_row))
    }
}

/// A row of the audit table, as the API shows it and as it was hashed.
pub fn audit_row(row: Object) -> Object {
    inflate(row, &["argument_names", "labels"])
}
