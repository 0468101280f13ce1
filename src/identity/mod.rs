//! Verifying a JWT against its issuer's keys: an agent's OAuth token, or an operator's assertion
//! from Cloudflare Access.

mod keys;
pub mod oauth;

use serde_json::Value;
use sluice_core::jwt::{Flaw, Jwt, KeySet, Need, Provider};
use sluice_gate::Host;

pub use self::keys::fetch_keys;
use crate::platform::{Platform, signed_by};

pub enum Unverified {
    Flawed(Flaw),
    /// The issuer's keys could not be had, so nothing is known of the token. The log says why.
    NoKeys,
}

/// The claims of `token`, if `provider` signed it for this gateway and it holds now.
pub async fn verify(platform: &Platform, provider: &Provider<'_>, token: &str) -> Result<Value, Unverified> {
    let jwt = Jwt::parse(token)?;
    // First, so that a token which was never meant for this gateway costs no fetch.
    jwt.check(provider, platform.now())?;
    for need in [Need::Fresh, Need::Latest] {
        let keys = keys::cached(platform, provider, need).await.ok_or(Unverified::NoKeys)?;
        if keys.has_verified(&jwt) || signed_by_any(&keys, &jwt).await {
            return Ok(jwt.claims);
        }
    }
    Err(Flaw::Signature.into())
}

impl From<Flaw> for Unverified {
    fn from(flaw: Flaw) -> Self {
        Self::Flawed(flaw)
    }
}

async fn signed_by_any(keys: &KeySet, jwt: &Jwt<'_>) -> bool {
    for key in keys.candidates(jwt) {
        if signed_by(&key, jwt).await {
            keys.remember(jwt);
            return true;
        }
    }
    false
}
