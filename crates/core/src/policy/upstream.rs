//! An upstream in a policy: where it is, how Sluice proves itself to it, and what is relayed.

use std::collections::BTreeMap;

use serde::Deserialize;
use sluice_rest::Signing;
use sluice_screen::{Parts, Rules};
use toml::Spanned;
use url::{Host, Url};

use super::{Expr, Table, limits};
use crate::time::Span;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    #[serde(default)]
    pub kind: Kind,
    pub url: Option<Spanned<String>>,
    pub binding: Option<Spanned<String>>,
    pub openapi: Option<Spanned<String>>,
    pub auth: Option<Auth>,
    #[serde(default = "default_timeout", deserialize_with = "limits::days::<1, _>")]
    pub timeout: Span,
    #[serde(default)]
    pub headers: Table<Expr>,
    pub resources: Option<Resources>,
    pub prompts: Option<Prompts>,
    #[serde(default)]
    pub screen: Switches,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Mcp,
    Rest,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    Bearer(SecretName),
    Header { name: String, secret: SecretName },
    Hmac(Hmac),
    Oauth(ClientCredentials),
}

#[derive(Deserialize)]
#[serde(try_from = "HmacSettings")]
pub struct Hmac {
    pub secret: SecretName,
    pub signing: Signing,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientCredentials {
    pub token_url: Spanned<String>,
    pub client_id: String,
    pub secret: SecretName,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub resource: Option<String>,
}

/// The name of a Worker secret, or one for each tenant.
#[derive(Deserialize)]
#[serde(untagged, expecting = "the name of a Worker secret, or a table of such names by tenant")]
pub enum SecretName {
    Shared(String),
    ByTenant(BTreeMap<String, String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    pub scope: Option<String>,
    pub allow: Expr,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompts {
    pub scope: Option<String>,
    /// Over the prompt's `name`. Without it, every prompt is relayed.
    pub allow: Option<Expr>,
}

/// The parts of screening that an upstream or a tool turns off, or back on.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switches {
    personal: Option<bool>,
    secrets: Option<bool>,
    untrusted: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HmacSettings {
    secret: SecretName,
    sign: String,
    encoding: Option<String>,
    headers: BTreeMap<String, String>,
}

impl Upstream {
    /// Where requests go. A service binding ignores the host, so it needs no URL of its own.
    pub fn address(&self) -> &str {
        match (&self.url, self.kind) {
            (Some(url), _) => url.get_ref().trim(),
            (None, Kind::Mcp) => "https://upstream/mcp",
            (None, Kind::Rest) => "https://upstream/",
        }
    }

    pub fn binding(&self) -> Option<&str> {
        self.binding.as_ref().map(|binding| binding.get_ref().as_str())
    }

    /// How resources, prompts and other messages that belong to no tool are screened.
    pub fn rules(&self) -> Rules {
        Rules { parts: self.screen.over(Parts::default()), ..Rules::default() }
    }
}

impl Auth {
    pub fn secret(&self) -> &SecretName {
        match self {
            Self::Bearer(secret) | Self::Header { secret, .. } => secret,
            Self::Hmac(hmac) => &hmac.secret,
            Self::Oauth(client) => &client.secret,
        }
    }
}

impl SecretName {
    /// A tenant that the table leaves out has no secret: it never borrows another's.
    pub fn of(&self, tenant: Option<&str>) -> Option<&str> {
        match self {
            Self::Shared(name) => Some(name),
            Self::ByTenant(names) => names.get(tenant?).map(String::as_str),
        }
    }

    pub fn all(&self) -> Vec<&str> {
        match self {
            Self::Shared(name) => vec![name],
            Self::ByTenant(names) => names.values().map(String::as_str).collect(),
        }
    }

    /// A tenant to act as when the gateway itself reads an upstream's definitions.
    pub fn any_tenant(&self) -> Option<&str> {
        match self {
            Self::Shared(_) => None,
            Self::ByTenant(names) => names.keys().next().map(String::as_str),
        }
    }
}

impl Switches {
    pub(super) fn over(self, parts: Parts) -> Parts {
        Parts {
            personal: self.personal.unwrap_or(parts.personal),
            secrets: self.secrets.unwrap_or(parts.secrets),
            untrusted: self.untrusted.unwrap_or(parts.untrusted),
        }
    }
}

impl TryFrom<HmacSettings> for Hmac {
    type Error = String;

    fn try_from(settings: HmacSettings) -> Result<Self, String> {
        let signing = Signing::new(&settings.sign, settings.encoding.as_deref(), &settings.headers)?;
        Ok(Self { secret: settings.secret, signing })
    }
}

/// Parses a URL that Sluice may send secrets to: HTTPS, or plain HTTP on loopback. The error
/// never repeats the URL, which may itself be a secret.
pub fn trusted_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).map_err(|error| format!("this is not a URL: {error}"))?;
    let loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if !(url.scheme() == "https" || url.scheme() == "http" && loopback) {
        return Err("this URL must use https; plain http is for loopback only".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL holds no credentials; name a secret in `auth`".into());
    }
    Ok(url)
}

fn default_timeout() -> Span {
    Span::seconds(30)
}
