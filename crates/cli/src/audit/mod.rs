//! `sluice audit`: reading the record of calls, operators' actions and consents.

mod export;
mod follow;
mod verify;

use clap::{Args, Subcommand};
use serde_json::Value;
use sluice_core::key::ADMIN_ACCOUNT;
use sluice_core::time::Timestamp;

use crate::failure::{Exit, Result};
use crate::gateway::{Gateway, text};
use crate::network::now;
use crate::terminal::{Column, Terminal};
use crate::{keys, notation};

const MAX_PAGE_ROWS: usize = 1000;
const COLUMNS: [Column; 9] = [
    ("AT", "at"),
    ("KEY", "key_id"),
    ("TENANT", "tenant"),
    ("TOOL", "tool"),
    ("ACTION", "action"),
    ("OUTCOME", "outcome"),
    ("CODE", "code"),
    ("ACTOR", "actor"),
    ("LABELS", "labels"),
];
const CONSENT_COLUMNS: [Column; 5] =
    [("AT", "at"), ("KEY", "key_id"), ("TERMS", "version"), ("ADDRESS", "ip"), ("USER AGENT", "user_agent")];

#[derive(Subcommand)]
pub enum Command {
    /// List rows, newest first
    Search {
        #[command(flatten)]
        filter: Filter,
        /// The most rows to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Print rows as they arrive, until interrupted
    Follow {
        #[command(flatten)]
        filter: Filter,
        /// How many earlier rows to begin with
        #[arg(long, short = 'n', default_value_t = 10)]
        limit: usize,
    },
    /// Check that no audit or consent row was changed, removed or added
    Verify(verify::Verify),
    /// Write rows as JSON Lines or CSV
    Export(export::Export),
    /// List acceptances of the terms, newest first
    Consents {
        /// Only this key's, by id or name
        #[arg(long)]
        key: Option<String>,
        /// The most to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// A key's id or name, or `admin` for operators' own actions
    #[arg(long)]
    key: Option<String>,
    /// A tenant
    #[arg(long)]
    tenant: Option<String>,
    /// A tool, by its name in the policy
    #[arg(long)]
    tool: Option<String>,
    /// How the call ended
    #[arg(long, value_parser = ["ok", "error", "refused", "unknown"])]
    outcome: Option<String>,
    /// A read, a proposal or a write
    #[arg(long, value_parser = ["query", "create", "update"])]
    action: Option<String>,
    /// A refusal's code
    #[arg(long)]
    code: Option<String>,
    /// A proposal's id
    #[arg(long, value_name = "ID")]
    proposal: Option<String>,
    /// A label of the tool, and its value
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// A time, or how long ago, such as 12h
    #[arg(long, value_name = "WHEN", value_parser = past)]
    since: Option<Timestamp>,
    /// A time, or how long ago
    #[arg(long, value_name = "WHEN", value_parser = past)]
    until: Option<Timestamp>,
}

impl Command {
    pub fn run(self, gateway: &Gateway, terminal: &Terminal) -> Result<Exit> {
        match self {
            Self::Search { filter, limit } => {
                let rows = filter.resolved(gateway)?.newest(gateway, limit)?;
                terminal.list(&rows, &COLUMNS, "No rows. A call's row takes a few seconds to arrive.")?;
                if rows.len() == limit && !terminal.json {
                    terminal.note(&format!("These are the newest {limit}; --limit lists more."));
                }
            }
            Self::Follow { filter, limit } => follow::run(filter.resolved(gateway)?, limit, gateway, terminal)?,
            Self::Verify(verify) => return verify.run(gateway, terminal),
            Self::Export(export) => export.run(gateway, terminal)?,
            Self::Consents { key, limit } => {
                let key = key.map(|key| keys::resolve(gateway, &key)).transpose()?.unwrap_or_default();
                let consents = gateway.items("consents", &[("key", &key)]).take(limit).collect::<Result<Vec<_>>>()?;
                terminal.list(&consents, &CONSENT_COLUMNS, "No consents.")?;
            }
        }
        Ok(Exit::Done)
    }
}

impl Filter {
    fn resolved(self, gateway: &Gateway) -> Result<Self> {
        Ok(Self { key: self.key.as_deref().map(|key| keys::resolve(gateway, key)).transpose()?, ..self })
    }

    /// Every filter that was given, but for the key.
    fn conditions(&self) -> Vec<(String, String)> {
        let time = |time: Option<Timestamp>| time.map(|time| time.to_string());
        let named = [
            ("tenant", self.tenant.clone()),
            ("tool", self.tool.clone()),
            ("outcome", self.outcome.clone()),
            ("action", self.action.clone()),
            ("code", self.code.clone()),
            ("proposal_id", self.proposal.clone()),
            ("since", time(self.since)),
            ("until", time(self.until)),
        ];
        let named = named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        named.chain(self.labels.iter().map(|(name, value)| (format!("label.{name}"), value.clone()))).collect()
    }

    /// Hands over up to `limit` of the rows that match, newest first.
    fn each(&self, gateway: &Gateway, limit: usize, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let (conditions, size) = (self.conditions(), limit.min(MAX_PAGE_ROWS).to_string());
        let mut query: Vec<_> = conditions.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        query.extend([("key", self.key.as_deref().unwrap_or_default()), ("limit", &size)]);
        gateway.items("audit", &query).take(limit).try_for_each(|row| take(row?))
    }

    fn newest(&self, gateway: &Gateway, limit: usize) -> Result<Vec<Value>> {
        let mut rows = Vec::new();
        self.each(gateway, limit, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }
}

/// One key, or every key that has or should have rows: a chain that was wiped is in the directory still.
fn chains(gateway: &Gateway, key: Option<&str>) -> Result<Vec<String>> {
    if let Some(key) = key {
        return Ok(vec![keys::resolve(gateway, key)?]);
    }
    let mut ids = vec![ADMIN_ACCOUNT.to_owned()];
    ids.extend(gateway.all("keys", &[])?.iter().map(|key| text(key, "id")));
    ids.extend(gateway.all("audit/chains", &[])?.iter().map(|chain| text(chain, "key_id")));
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

fn past(text: &str) -> std::result::Result<Timestamp, String> {
    notation::instant(text, |span| now() - span)
}

/// An empty value would be no filter at all.
fn label(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(_, value)| !value.trim().is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
