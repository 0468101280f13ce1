//! The identity providers that a policy trusts, one for agents and one for operators, and what the
//! claims of an agent's token grant.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use super::{Expr, Policy, Scope};
use crate::jwt::{Flaw, Provider};
use crate::key::{Grant, Key, KeyChange};
use crate::time::Timestamp;

/// OpenID Connect's limit.
const MAX_SUBJECT_BYTES: usize = 255;

/// Sluice as an OAuth resource server. The expressions are over the token's `claims`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    pub issuer: Spanned<String>,
    pub audience: Spanned<String>,
    pub jwks_url: Option<Spanned<String>>,
    /// The scopes that clients are told to ask for.
    pub scopes_supported: Option<Vec<String>>,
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
    pub audience: Spanned<String>,
}

impl OAuth {
    pub fn provider(&self) -> Provider<'_> {
        Provider {
            issuer: self.issuer.get_ref().trim(),
            audience: self.audience.get_ref().trim(),
            jwks_url: self.jwks_url.as_ref().map(|url| url.get_ref().trim().to_owned()),
        }
    }

    /// The authority in verified `claims`. A mapping that fails or comes out null grants nothing:
    /// a key with no tenant may be one that sees every tenant.
    pub fn grant(&self, claims: &Value, now: Timestamp) -> Result<Grant, Flaw> {
        let scope = Scope { now, variables: &[("claims", claims)] };
        let value = |name: &str, expr: &Expr| match expr.eval(scope) {
            Ok(Value::Null) => Err(unusable(name, "it is null")),
            other => other.map_err(|why| unusable(name, &why)),
        };
        let mapped = |name, expr: &Option<Expr>| expr.as_ref().map(|expr| value(name, expr)).transpose();

        let subject = claims.get("sub").and_then(Value::as_str);
        let subject = subject
            .filter(|subject| (1..=MAX_SUBJECT_BYTES).contains(&subject.len()) && !subject.contains(char::is_control))
            .ok_or_else(|| unusable("sub", "it must be text of 1 to 255 bytes, on one line"))?;
        let scopes = mapped("scopes", &self.scopes)?.or_else(|| claims.get("scope").or(claims.get("scp")).cloned());
        let scopes = scopes.map_or(Some(Vec::new()), |scopes| scope_list(&scopes));
        let tenant = mapped("tenant", &self.tenant)?.map(|tenant| match tenant {
            Value::String(name) if name.trim() == name => Ok(name),
            Value::Number(id) => Ok(id.to_string()),
            _ => Err(unusable("tenant", "it must be a number, or text with no space around it")),
        });
        let read_only = mapped("read_only", &self.read_only)?.map_or(Some(false), |flag| flag.as_bool());
        let attrs = self.attrs.iter().map(|(name, expr)| Ok((name.clone(), value(name, expr)?)));
        let grant = Grant {
            issuer: self.provider().issuer.to_owned(),
            subject: subject.to_owned(),
            scopes: scopes.ok_or_else(|| unusable("scopes", "it must be text or a list of texts"))?,
            tenant: tenant.transpose()?,
            attrs: attrs.collect::<Result<_, Flaw>>()?,
            read_only: read_only.ok_or_else(|| unusable("read_only", "it is neither true nor false"))?,
        };
        // The limits on a key that an operator mints hold for this one too.
        let key = Key { name: "subject".into(), ..Key::default() }.granted(&grant);
        key.changed(KeyChange::default()).map(|_| grant).map_err(Flaw::Claims)
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.scopes, &self.tenant, &self.read_only].into_iter().flatten().chain(self.attrs.values())
    }
}

impl Access {
    pub fn provider(&self) -> Provider<'_> {
        let issuer = self.issuer.get_ref().trim().trim_end_matches('/');
        let jwks_url = Some(format!("{issuer}/cdn-cgi/access/certs"));
        Provider { issuer, audience: self.audience.get_ref().trim(), jwks_url }
    }
}

impl Policy {
    /// The RFC 9728 metadata of the endpoint at `resource`, where the policy has `[oauth]`.
    pub fn resource_metadata(&self, resource: &str) -> Option<Value> {
        let oauth = self.oauth.as_ref()?;
        let mut metadata = json!({
            "resource": resource,
            "authorization_servers": [oauth.provider().issuer],
            "bearer_methods_supported": ["header"],
        });
        // Mapped scopes are the policy's own names, which the issuer need not know.
        let scopes = oauth.scopes_supported.clone().or_else(|| oauth.scopes.is_none().then(|| self.named_scopes()));
        if let Some(scopes) = scopes.filter(|scopes| !scopes.is_empty()) {
            metadata.as_object_mut()?.insert("scopes_supported".into(), scopes.into());
        }
        Some(metadata)
    }

    /// Clients ask for all that is advertised, so the scope for personal data is left out.
    fn named_scopes(&self) -> Vec<String> {
        let relayed = self.upstreams.values().flat_map(|upstream| {
            let resources = upstream.resources.iter().map(|resources| &resources.scope);
            resources.chain(upstream.prompts.iter().map(|prompts| &prompts.scope))
        });
        let named: BTreeSet<_> = self.tools.values().map(|tool| &tool.scope).chain(relayed).flatten().collect();
        named.into_iter().filter(|scope| *scope != self.pii_scope()).cloned().collect()
    }
}

/// Issuers write scopes as one text with spaces between them, or as a list.
fn scope_list(scopes: &Value) -> Option<Vec<String>> {
    match scopes {
        Value::String(text) => Some(text.split(' ').filter(|scope| !scope.is_empty()).map(str::to_owned).collect()),
        list => Vec::deserialize(list).ok(),
    }
}

fn unusable(name: &str, why: &str) -> Flaw {
    Flaw::Claims(format!("for `{name}`, {why}"))
}
