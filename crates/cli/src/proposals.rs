//! `sluice proposals`: seeing exactly what an agent wants to send, and deciding it.

use clap::Subcommand;
use serde_json::{Value, json};

use crate::failure::{Exit, Result};
use crate::gateway::{Gateway, text};
use crate::terminal::{Column, STRONG, Terminal};
use crate::{keys, notation};

const WAITING: &str = "awaiting_approval";
const COLUMNS: [Column; 6] = [
    ("ID", "id"),
    ("STATUS", "status"),
    ("TOOL", "tool"),
    ("KEY", "key_name"),
    ("EXPIRES", "expires_at"),
    ("SPEND", "spend"),
];
const FIELDS: [&str; 12] = [
    "id",
    "status",
    "tool",
    "tier",
    "key_name",
    "key_id",
    "tenant",
    "spend",
    "labels",
    "created_at",
    "expires_at",
    "decision",
];

#[derive(Subcommand)]
pub enum Command {
    /// List the proposals that wait for approval
    List {
        /// Those that no longer wait too, and with --key those of every tier
        #[arg(long)]
        all: bool,
        /// Only this key's, by id or name
        #[arg(long)]
        key: Option<String>,
        /// The most to list
        #[arg(long, short = 'n', default_value_t = 200)]
        limit: usize,
    },
    /// Show a proposal, with its exact arguments and preview
    Show {
        /// The proposal's id, or its approval URL
        #[arg(value_parser = proposal_id)]
        id: String,
    },
    /// Show a proposal, and approve it. The agent then confirms it
    Approve {
        /// The proposal's id, or its approval URL
        #[arg(value_parser = proposal_id)]
        id: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Deny a proposal
    Deny {
        /// The proposal's id, or its approval URL
        #[arg(value_parser = proposal_id)]
        id: String,
        /// What to tell the agent
        #[arg(long)]
        reason: Option<String>,
    },
}

impl Command {
    pub fn run(self, gateway: &Gateway, terminal: &Terminal) -> Result<Exit> {
        match self {
            Self::List { all, key, limit } => {
                let key = key.map(|key| keys::resolve(gateway, &key)).transpose()?.unwrap_or_default();
                let query = [("key", key.as_str()), ("status", if all { "" } else { WAITING })];
                let proposals = gateway.items("proposals", &query).take(limit).collect::<Result<Vec<_>>>()?;
                terminal.list(
                    &proposals,
                    &COLUMNS,
                    if all { "No proposals." } else { "Nothing waits for approval." },
                )?;
            }
            Self::Show { id } => {
                let proposal = gateway.get(&format!("proposals/{id}"), &[])?;
                terminal.result(&proposal, || show(&proposal, terminal))?;
            }
            Self::Approve { id, yes } => {
                let proposal = gateway.get(&format!("proposals/{id}"), &[])?;
                if !terminal.json && text(&proposal, "status") == WAITING {
                    terminal.result(&proposal, || show(&proposal, terminal))?;
                    if !terminal.agrees("Approve this?", yes)? {
                        return Ok(Exit::No);
                    }
                }
                let approved = gateway.post(&format!("proposals/{id}/approve"), &json!({}))?;
                let until = text(&approved, "expires_at");
                terminal.result(&approved, || {
                    terminal.say(&format!("Approved. The agent can confirm it until {until}."))
                })?;
            }
            Self::Deny { id, reason } => {
                let denied = gateway.post(&format!("proposals/{id}/deny"), &json!({"reason": reason}))?;
                terminal.result(&denied, || terminal.say("Denied."))?;
            }
        }
        Ok(Exit::Done)
    }
}

fn show(proposal: &Value, terminal: &Terminal) -> Result<()> {
    terminal.fields(proposal, &FIELDS)?;
    let parts =
        [("arguments", "Arguments, as they will be sent"), ("preview", "Preview"), ("watched", "Watched state")];
    for (value, heading) in parts.into_iter().filter_map(|(name, heading)| Some((proposal.get(name)?, heading))) {
        terminal.say("")?;
        terminal.line(&[(STRONG, heading)])?;
        terminal.value(value)?;
    }
    Ok(())
}

fn proposal_id(text: &str) -> std::result::Result<String, String> {
    notation::id(text.rsplit_once("/approve/").map_or(text, |(_, id)| id))
}
