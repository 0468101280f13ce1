//! The policy: a TOML file that names every upstream and tool, and the guards on each.
//!
//! [`Policy::parse`] only reads it, which is all that a fresh isolate needs for a version that was
//! accepted before. [`Policy::check`] finds everything that would reject a push. A [`Rulebook`] is
//! a policy with its pinned tool definitions, ready to decide calls.

mod check;
mod expr;
mod identity;
mod limits;
mod loops;
mod pin;
mod problem;
mod rulebook;
mod tool;
mod upstream;

use std::collections::BTreeMap;

use serde::Deserialize;
use sluice_screen::Detectors;
use toml::Spanned;

pub use self::expr::{Expr, Scope};
pub use self::identity::{Access, OAuth};
pub use self::limits::{Archiving, Budget, Limits};
pub use self::pin::{Definition, Offer, Pin, PinChange, Pinned, Pins, pin_changes};
pub use self::problem::{Problem, suggestion};
pub use self::rulebook::{Guarded, Rulebook};
pub use self::tool::{Effect, Inspect, Page, Require, Tier, Tool};
pub use self::upstream::{Auth, ClientCredentials, Kind, Prompts, Resources, SecretName, Upstream, trusted_url};
use crate::alert;
use crate::json;
use crate::key::Network;

pub const MAX_POLICY_BYTES: usize = 1 << 20;

/// Named entries, each of which remembers where its name stands in the file.
pub type Table<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub allowed_origins: Vec<Spanned<String>>,
    pub admin_networks: Vec<Network>,
    pii_scope: Option<String>,
    pub limits: Limits,
    pub archive: Archiving,
    pub terms: Option<Terms>,
    pub screen: Option<Spanned<Detectors>>,
    pub oauth: Option<OAuth>,
    pub access: Option<Access>,
    pub tenants: Table<Tenant>,
    pub budgets: Table<Budget>,
    pub upstreams: Table<Upstream>,
    pub webhooks: Table<Webhook>,
    pub tools: Table<Tool>,
    #[serde(skip)]
    source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub version: String,
    pub text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tenant {
    pub read_only: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url_secret: Spanned<String>,
    pub signing_secret: Option<Spanned<String>>,
    #[serde(default)]
    pub format: Format,
    pub events: Option<Vec<alert::Kind>>,
    #[serde(default)]
    pub preview: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Slack,
}

impl Policy {
    pub fn parse(source: &str) -> Result<Self, Problem> {
        if source.len() > MAX_POLICY_BYTES {
            return Err(Problem::new(format!("a policy is limited to {MAX_POLICY_BYTES} bytes")));
        }
        let source = json::without_bom(source).replace("\r\n", "\n");
        let mut policy: Self = toml::from_str(&source).map_err(|error| Problem::from_toml(&source, &error))?;
        for tool in policy.tools.values_mut() {
            tool.gather_rules(policy.upstreams.get(tool.upstream.get_ref().as_str()));
        }
        Ok(Self { source, ..policy })
    }

    /// The text that was parsed, with plain line ends and no byte-order mark.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The scope that lets a key see personal data.
    pub fn pii_scope(&self) -> &str {
        self.pii_scope.as_deref().unwrap_or("pii")
    }

    pub fn allows_origin(&self, origin: &str) -> bool {
        self.allowed_origins.iter().any(|allowed| allowed.get_ref().trim_end_matches('/').eq_ignore_ascii_case(origin))
    }

    /// The name of every Worker secret that the policy uses, with where it is named.
    pub fn secret_names(&self) -> Vec<Spanned<&str>> {
        let upstreams = self.upstreams.iter().flat_map(|(name, upstream)| {
            let names = upstream.auth.iter().flat_map(|auth| auth.secret().all());
            names.map(|secret| {
                // A name inside `auth` keeps no position of its own. It is the next one spelled so.
                let from = name.span().end;
                let at = self
                    .source
                    .get(from..)
                    .and_then(|rest| rest.find(secret))
                    .map_or(name.span().start, |offset| from + offset);
                Spanned::new(at..at, secret)
            })
        });
        let webhooks =
            self.webhooks.values().flat_map(|hook| [&hook.url_secret].into_iter().chain(&hook.signing_secret));
        upstreams.chain(webhooks.map(|name| Spanned::new(name.span(), name.get_ref().as_str()))).collect()
    }

    pub fn secret_values(&self, secret: impl Fn(&str) -> Option<String>) -> Vec<String> {
        self.secret_names().iter().filter_map(|name| secret(name.get_ref())).collect()
    }

    /// A problem at the place where `item` stands in this policy.
    pub fn problem<T>(&self, item: &Spanned<T>, message: impl Into<String>) -> Problem {
        Problem::at(&self.source, item.span().start, message)
    }
}

impl Webhook {
    pub fn wants(&self, kind: alert::Kind) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&kind))
    }
}
