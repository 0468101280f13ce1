//! An agent's key: who it is, what it may do, and how an operator changes that.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest, Sha256};

use crate::json::{self, Object};
use crate::time::Timestamp;
use crate::token::Holder;

/// The account that holds operators' actions that concern no key, and alerts about the gateway.
pub const ADMIN_ACCOUNT: &str = "admin";

const LOCATIONS: [&str; 9] = ["wnam", "enam", "sam", "weur", "eeur", "apac", "oc", "afr", "me"];
const MAX_NAME_CHARS: usize = 200;
const MAX_KEY_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub id: String,
    pub name: String,
    pub scopes: Vec<String>,
    pub tenant: Option<String>,
    pub attrs: Object,
    pub read_only: bool,
    pub expires_at: Option<Timestamp>,
    pub location: Option<String>,
    pub networks: Vec<Network>,
    /// Set for a key that stands for an OAuth subject, whose authority comes with each token.
    pub issuer: Option<String>,
    pub subject: Option<String>,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

/// What an operator sets when minting or changing a key. What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attrs: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Option<Timestamp>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub networks: Option<Vec<Network>>,
}

/// What a caller presented.
#[derive(Clone, Debug)]
pub enum Credential {
    TokenHash(String),
    Grant(Grant),
}

/// The authority in a verified OAuth access token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub issuer: String,
    pub subject: String,
    pub scopes: Vec<String>,
    pub tenant: Option<String>,
    pub attrs: Object,
    pub read_only: bool,
}

/// A CIDR range. An address alone is a range of one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Network(IpNet);

impl Key {
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.iter().any(|held| held == scope)
    }

    /// This key with `change` made, or why it cannot be.
    pub fn changed(&self, change: KeyChange) -> Result<Self, String> {
        let sets_authority = change.scopes.is_some() || change.tenant.is_some() || change.attrs.is_some();
        if self.issuer.is_some() && sets_authority {
            return Err("this key's scopes, tenant and attrs come from its OAuth token".into());
        }
        let old = self.clone();
        let trimmed = |text: String| text.trim().to_owned();
        let key = Self {
            name: change.name.map_or(old.name, trimmed),
            scopes: change.scopes.map_or(old.scopes, |scopes| scopes.into_iter().map(trimmed).collect()),
            tenant: change.tenant.unwrap_or(old.tenant).map(trimmed),
            attrs: change.attrs.unwrap_or(old.attrs),
            read_only: change.read_only.unwrap_or(old.read_only),
            expires_at: change.expires_at.unwrap_or(old.expires_at),
            location: change.location.or(old.location),
            networks: change.networks.unwrap_or(old.networks),
            ..old
        };
        key.check().map(|()| key)
    }

    /// This key with the authority of one token. An operator's `read_only` outranks the token.
    pub fn granted(&self, grant: &Grant) -> Self {
        Self {
            scopes: grant.scopes.clone(),
            tenant: grant.tenant.clone(),
            attrs: grant.attrs.clone(),
            read_only: self.read_only || grant.read_only,
            ..self.clone()
        }
    }

    fn check(&self) -> Result<(), String> {
        let names = [("name", &self.name)].into_iter();
        let mut names = names
            .chain(self.tenant.iter().map(|tenant| ("tenant", tenant)))
            .chain(self.scopes.iter().map(|scope| ("scopes", scope)));
        let unusable =
            |text: &str| text.is_empty() || text.chars().count() > MAX_NAME_CHARS || text.contains(char::is_control);
        if let Some((field, _)) = names.find(|(_, text)| unusable(text)) {
            return Err(format!("`{field}` takes text of 1 to {MAX_NAME_CHARS} characters, on one line"));
        }
        if self.location.as_deref().is_some_and(|location| !LOCATIONS.contains(&location)) {
            return Err(format!("`location` is one of {}", LOCATIONS.join(", ")));
        }
        if json::write(self).len() > MAX_KEY_BYTES {
            return Err(format!("a key's settings are limited to {MAX_KEY_BYTES} bytes"));
        }
        Ok(())
    }
}

impl Grant {
    /// One key, and so one object, for each issuer and subject.
    pub fn key_id(&self) -> String {
        let digest = Sha256::digest(json::write(&[&self.issuer, &self.subject]));
        Holder::Agent.id(digest.first_chunk().copied().unwrap_or_default())
    }
}

impl Network {
    /// Whether `address` is in one of `networks`. No networks means anywhere; with some, an
    /// unknown address is outside them.
    pub fn admits(networks: &[Self], address: Option<&str>) -> bool {
        let address = || address?.parse::<IpAddr>().ok().map(|address| address.to_canonical());
        networks.is_empty()
            || address().is_some_and(|address| networks.iter().any(|network| network.0.contains(&address)))
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let text = text.trim();
        let network = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        network.map(Self).ok_or_else(|| de::Error::custom(format_args!("`{text}` is not a range like 203.0.113.0/24")))
    }
}

/// Tells `null`, which clears a field, from its absence.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
