//! JSON Web Tokens from an identity provider: all of checking one but the signature's arithmetic,
//! which the runtime does.

mod algorithm;
mod cache;
mod keys;

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use self::algorithm::Algorithm;
pub use self::cache::{FETCH_PATIENCE, KeyCache, Need, Step};
pub use self::keys::{KeySet, Provider};
use crate::json;
use crate::time::{Span, Timestamp};

pub const MAX_TOKEN_BYTES: usize = 16 * 1024;
/// How far the issuer's clock may be ahead. Expiry gets no such allowance.
const CLOCK_SKEW: Span = Span::seconds(30);

/// A token that has been read. Nothing in it can be believed until its signature is checked.
pub struct Jwt<'a> {
    pub algorithm: Algorithm,
    pub claims: Value,
    /// The part of the token that `signature` covers.
    pub signed: &'a str,
    pub signature: Vec<u8>,
    key_id: Option<String>,
    text: &'a str,
}

/// Why a token is not accepted. Its text completes "the token", and quotes nothing from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    Malformed,
    Algorithm,
    Extension,
    Issuer,
    Audience,
    NoExpiry,
    Expired,
    NotYetValid,
    Signature,
    /// Its claims do not make a key, for this reason.
    Claims(String),
}

impl<'a> Jwt<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Flaw> {
        let (signed, signature) =
            text.rsplit_once('.').filter(|_| text.len() <= MAX_TOKEN_BYTES).ok_or(Flaw::Malformed)?;
        let (header, claims) = signed.split_once('.').ok_or(Flaw::Malformed)?;
        let (header, claims) = object(header).zip(object(claims)).ok_or(Flaw::Malformed)?;
        let algorithm = header.get("alg").and_then(Value::as_str).and_then(Algorithm::named).ok_or(Flaw::Algorithm)?;
        // `cnf` ties a token to a key that its holder must prove, which a bearer does not.
        if header.get("crit").is_some() || claims.get("cnf").is_some() {
            return Err(Flaw::Extension);
        }
        let signature = URL_SAFE_NO_PAD.decode(signature).map_err(|_| Flaw::Malformed)?;
        Ok(Self { algorithm, claims, signed, signature, key_id: header.get("kid").map(json::plain), text })
    }

    /// Whether the claims say that `provider` made this token, for this gateway and this time.
    pub fn check(&self, provider: &Provider<'_>, now: Timestamp) -> Result<(), Flaw> {
        let claim = |name| self.claims.get(name);
        let audiences =
            claim("aud").map_or(&[][..], |aud| aud.as_array().map_or(std::slice::from_ref(aud), Vec::as_slice));
        let time = |name| claim(name).map(|time| time.as_f64().ok_or(Flaw::Malformed)).transpose();
        let seconds = |time: Timestamp| time.0 as f64 / 1000.0;
        if claim("iss").is_none_or(|issuer| issuer != provider.issuer) {
            Err(Flaw::Issuer)
        } else if !audiences.iter().any(|audience| audience == provider.audience) {
            Err(Flaw::Audience)
        } else if time("exp")?.ok_or(Flaw::NoExpiry)? <= seconds(now) {
            Err(Flaw::Expired)
        } else if time("nbf")?.is_some_and(|start| start > seconds(now + CLOCK_SKEW)) {
            Err(Flaw::NotYetValid)
        } else {
            Ok(())
        }
    }

    fn fingerprint(&self) -> [u8; 32] {
        Sha256::digest(self.text).into()
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "is not a well-formed signed JWT of at most 16 KB",
            Self::Algorithm => "is not signed with RSA, ECDSA (ES256, ES384) or Ed25519",
            Self::Extension => "has `crit` or `cnf`, and only plain bearer tokens are accepted",
            Self::Issuer => "is from another issuer: its `iss` must equal the policy's `issuer` exactly",
            Self::Audience => "is for another audience: its `aud` must hold the policy's `audience` exactly",
            Self::NoExpiry => "has no `exp`",
            Self::Expired => "has expired",
            Self::NotYetValid => "is not valid yet",
            Self::Signature => "is not signed by a key that the issuer publishes",
            Self::Claims(why) => return write!(f, "has claims that cannot be used: {why}"),
        })
    }
}

fn object(part: &str) -> Option<Value> {
    json::parse(str::from_utf8(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()?).ok().filter(Value::is_object)
}
