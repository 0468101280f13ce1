//! `sluice keys`: minting, changing and revoking agents' keys.

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use sluice_core::json::{self, Object};
use sluice_core::key::ADMIN_ACCOUNT;
use sluice_core::time::Timestamp;
use sluice_core::token::Holder;

use crate::failure::{Exit, Result};
use crate::gateway::{self, Gateway, text};
use crate::network::now;
use crate::notation::{assignment, instant};
use crate::terminal::{Column, STRONG, Terminal};

const COLUMNS: [Column; 7] = [
    ("ID", "id"),
    ("NAME", "name"),
    ("STATUS", "status"),
    ("TENANT", "tenant"),
    ("CALLS", "calls"),
    ("LAST USED", "last_used_at"),
    ("SCOPES", "scopes"),
];
const FIELDS: [&str; 13] = [
    "id",
    "name",
    "scopes",
    "tenant",
    "attrs",
    "read_only",
    "networks",
    "location",
    "issuer",
    "subject",
    "created_at",
    "expires_at",
    "revoked_at",
];

#[derive(Subcommand)]
pub enum Command {
    /// Mint a key, and print its token with a snippet for an MCP client
    #[command(visible_alias = "mint")]
    Create {
        /// Who or what the key is for
        name: String,
        #[command(flatten)]
        authority: Authority,
        /// Where its state should live: wnam, enam, sam, weur, eeur, apac, oc, afr or me
        #[arg(long)]
        location: Option<String>,
        #[command(flatten)]
        bounds: Bounds,
    },
    /// List keys, with their use
    List {
        /// Only this tenant's
        #[arg(long)]
        tenant: Option<String>,
        /// Revoked keys too
        #[arg(long)]
        all: bool,
    },
    /// Show one key
    Show(Named),
    /// Change a key, from its next call. What is not given stays; what is given replaces, and '' clears
    Update {
        #[command(flatten)]
        key: Named,
        /// A new name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        authority: Authority,
        #[command(flatten)]
        bounds: Bounds,
    },
    /// Replace a key's token. Its id, budgets and consent stay
    Rotate(Named),
    /// Revoke a key for good
    Revoke(Named),
}

#[derive(Args)]
pub struct Named {
    /// The key's id or name
    key: String,
}

/// What a key may do.
#[derive(Args, Default, PartialEq)]
pub struct Authority {
    /// A scope of the key; repeat it, or separate several with commas
    #[arg(long = "scope", visible_alias = "scopes", value_name = "SCOPE", value_delimiter = ',')]
    scopes: Vec<String>,
    /// The key's tenant
    #[arg(long)]
    tenant: Option<String>,
    /// A value for `key.attrs`: NAME=TEXT, or NAME:=JSON
    #[arg(long = "attr", value_name = "NAME=VALUE")]
    attrs: Vec<String>,
    /// Refuse the key's writes
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    read_only: Option<bool>,
}

/// When and from where a key works.
#[derive(Args)]
pub struct Bounds {
    /// A time, a duration from now such as 90d, or `never`
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// A CIDR range that the key's calls must come from
    #[arg(long = "network", value_name = "RANGE", value_delimiter = ',')]
    networks: Vec<String>,
}

impl Command {
    pub fn run(self, gateway: &Gateway, terminal: &Terminal) -> Result<()> {
        let path = |Named { key }: Named| resolve(gateway, &key).map(|id| format!("keys/{id}"));
        let show = |key: Value| terminal.result(&key, || terminal.fields(&key, &FIELDS));
        match self {
            Self::Create { name, authority, location, bounds } => {
                let mut settings = bounds.added_to(authority.settings()?)?;
                settings.extend([("name".into(), name.into()), ("location".into(), location.into())]);
                hand_over(&gateway.post("keys", &settings.into())?, gateway, terminal)
            }
            Self::List { tenant, all } => {
                let keys = gateway.all("keys", &[("tenant", &tenant.unwrap_or_default())])?;
                let keys = keys.into_iter().map(with_status).filter(|key| all || text(key, "status") != "revoked");
                terminal.list(&keys.collect::<Vec<_>>(), &COLUMNS, "No keys. Mint one with `sluice keys create NAME`.")
            }
            Self::Show(key) => show(gateway.get(&path(key)?, &[])?),
            Self::Update { key, name, authority, bounds } => {
                let mut change = bounds.added_to(authority.settings()?)?;
                change.extend(name.map(|name| ("name".into(), name.into())));
                if change.is_empty() {
                    return Err(Exit::Usage.because("say what to change, as with --scope; see --help"));
                }
                show(gateway.admin("PATCH", &path(key)?, &[], Some(json::write(&change)))?)
            }
            Self::Rotate(key) => hand_over(&gateway.post(&(path(key)? + "/rotate"), &json!({}))?, gateway, terminal),
            Self::Revoke(key) => {
                let key = gateway.post(&(path(key)? + "/revoke"), &json!({}))?;
                terminal
                    .result(&key, || terminal.say(&format!("Revoked {} ({}).", text(&key, "id"), text(&key, "name"))))
            }
        }
    }
}

impl Authority {
    /// The settings that were given, as the admin API takes them.
    pub fn settings(&self) -> Result<Object> {
        let mut settings = Object::new();
        settings.extend(given(&self.scopes).map(|scopes| ("scopes".into(), scopes.into())));
        let tenant = self.tenant.as_deref().map(|tenant| Some(tenant).filter(|tenant| !tenant.is_empty()));
        settings.extend(tenant.map(|tenant| ("tenant".into(), tenant.into())));
        if let Some(attrs) = given(&self.attrs) {
            settings.insert("attrs".into(), attrs.into_iter().map(assignment).collect::<Result<Object>>()?.into());
        }
        settings.extend(self.read_only.map(|read_only| ("read_only".into(), read_only.into())));
        Ok(settings)
    }
}

impl Bounds {
    fn added_to(&self, mut settings: Object) -> Result<Object> {
        if let Some(expires) = self.expires.as_deref() {
            let at = match expires {
                "" | "never" => None,
                when => Some(instant(when, |span| now() + span).map_err(|why| Exit::Usage.because(why))?),
            };
            settings.insert("expires_at".into(), json!(at));
        }
        settings.extend(given(&self.networks).map(|networks| ("networks".into(), networks.into())));
        Ok(settings)
    }
}

/// The id of the key that has this id or name.
pub fn resolve(gateway: &Gateway, key: &str) -> Result<String> {
    let key = key.trim();
    if key == ADMIN_ACCOUNT || Holder::Agent.id_bytes(key).is_some() {
        return Ok(key.to_owned());
    }
    gateway::identify(&gateway.all("keys", &[])?, "key", key)
}

/// None if the flag was not used, and an empty list if it was used only to clear.
fn given(values: &[String]) -> Option<Vec<&str>> {
    (!values.is_empty()).then(|| values.iter().map(|value| value.trim()).filter(|value| !value.is_empty()).collect())
}

fn with_status(mut key: Value) -> Value {
    let status = match text(&key, "expires_at").parse::<Timestamp>() {
        _ if !text(&key, "revoked_at").is_empty() => "revoked",
        Ok(expiry) if expiry <= now() => "expired",
        _ if key.get("read_only") == Some(&Value::Bool(true)) => "read-only",
        _ => "active",
    };
    key.as_object_mut().map(|key| key.insert("status".into(), status.into()));
    key
}

fn hand_over(key: &Value, gateway: &Gateway, terminal: &Terminal) -> Result<()> {
    let (url, token) = (gateway.address("mcp"), text(key, "token"));
    terminal.result(key, || {
        terminal.fields(key, &FIELDS)?;
        terminal.text("\nThe token, which is shown only now:\n")?;
        terminal.line(&[(STRONG, &token)])?;
        terminal.text("\nFor your MCP client's configuration:\n")?;
        let server = json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}});
        terminal.value(&json!({"mcpServers": {"sluice": server}}))?;
        terminal.text("\nTo try it here, put the token in SLUICE_TOKEN and run `sluice call`.")
    })
}
