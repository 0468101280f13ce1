//! `sluice operators`: the people who run the gateway, each with a role and a token of their own.

use clap::Subcommand;
use serde_json::json;

use crate::failure::Result;
use crate::gateway::{self, Gateway, text};
use crate::terminal::{Column, STRONG, Terminal};

const COLUMNS: [Column; 6] = [
    ("ID", "id"),
    ("NAME", "name"),
    ("ROLE", "role"),
    ("E-MAIL", "email"),
    ("ADDED", "created_at"),
    ("REVOKED", "revoked_at"),
];

#[derive(Subcommand)]
pub enum Command {
    /// Add an operator, and print their token
    #[command(visible_alias = "add")]
    Create {
        /// The name that the audit gives their actions
        name: String,
        /// What they may do
        #[arg(long, value_parser = ["admin", "approver", "auditor"])]
        role: String,
        /// The address under which they sign in through Cloudflare Access
        #[arg(long)]
        email: Option<String>,
    },
    /// List operators
    List,
    /// Revoke an operator for good
    Revoke {
        /// Their id or name
        operator: String,
    },
}

impl Command {
    pub fn run(self, gateway: &Gateway, terminal: &Terminal) -> Result<()> {
        match self {
            Self::Create { name, role, email } => {
                let operator = gateway.post("operators", &json!({"name": name, "role": role, "email": email}))?;
                terminal.result(&operator, || {
                    terminal.fields(&operator, &["id", "name", "role", "email"])?;
                    terminal.text("\nTheir token, for the console and SLUICE_ADMIN_TOKEN, is shown only now:\n")?;
                    terminal.line(&[(STRONG, &text(&operator, "token"))])
                })
            }
            Self::List => terminal.list(&gateway.all("operators", &[])?, &COLUMNS, "No operators but ADMIN_TOKEN."),
            Self::Revoke { operator } => {
                let id = gateway::identify(&gateway.all("operators", &[])?, "operator", operator.trim())?;
                let revoked = gateway.post(&format!("operators/{id}/revoke"), &json!({}))?;
                terminal.result(&revoked, || terminal.say(&format!("Revoked {id} ({}).", text(&revoked, "name"))))
            }
        }
    }
}
