//! The identity providers that a policy trusts: one for agents, one for operators.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::Expr;

/// Sluice as an OAuth resource server. The expressions are over the token's `claims`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    pub issuer: Spanned<String>,
    pub audience: String,
    pub jwks_url: Option<Spanned<String>>,
    pub scopes: Option<Expr>,
    pub tenant: Option<Expr>,
    pub read_only: Option<Expr>,
    #[serde(default)]
    pub attrs: BTreeMap<String, Expr>,
}

/// Cloudflare Access, in front of the operators' pages and API.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub issuer: Spanned<String>,
    pub audience: String,
}

impl OAuth {
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.scopes, &self.tenant, &self.read_only].into_iter().flatten().chain(self.attrs.values())
    }
}
