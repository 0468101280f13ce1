//! Where an identity provider publishes its keys, and which of them can have signed a token.

use std::cell::RefCell;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Algorithm, Jwt};
use crate::json;
use crate::policy::trusted_url;

/// A modulus of 2048 bits, in base64.
const MIN_MODULUS_CHARS: usize = 342;
/// The keys tried for one token. Only a token with no `kid` has more than one.
const MAX_CANDIDATES: usize = 8;
const MAX_REMEMBERED: usize = 10_000;

/// An identity provider that the policy trusts.
pub struct Provider<'a> {
    pub issuer: &'a str,
    pub audience: &'a str,
    /// None where the issuer's metadata says.
    pub jwks_url: Option<String>,
}

/// A provider's signing keys, and the tokens that they are known to have signed. A key that is
/// withdrawn makes a new set, which knows of none.
pub struct KeySet {
    keys: Vec<Jwk>,
    verified: RefCell<HashSet<[u8; 32]>>,
}

#[derive(PartialEq, Deserialize)]
struct Jwk {
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    key_ops: Option<Vec<String>>,
    #[serde(flatten)]
    public: PublicKey,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct PublicKey {
    kty: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    crv: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    n: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    e: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    x: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    y: Option<String>,
}

impl Provider<'_> {
    /// Where the issuer's metadata may be: by OpenID Connect Discovery, then by RFC 8414.
    pub fn metadata_urls(&self) -> Result<Vec<String>, String> {
        let issuer = trusted_url(self.issuer)?;
        let (origin, path) = (issuer.origin().ascii_serialization(), issuer.path().trim_end_matches('/'));
        let mut urls = vec![
            format!("{origin}{path}/.well-known/openid-configuration"),
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
        ];
        urls.extend((!path.is_empty()).then(|| format!("{origin}/.well-known/openid-configuration{path}")));
        Ok(urls)
    }

    /// The address of the keys, from metadata that must be this issuer's own.
    pub fn jwks_url_in(&self, metadata: &Value) -> Result<String, String> {
        let text = |name| metadata.get(name).and_then(Value::as_str).ok_or(format!("its metadata has no `{name}`"));
        match text("issuer")? {
            issuer if issuer == self.issuer => Ok(trusted_url(text("jwks_uri")?)?.into()),
            issuer => {
                Err(format!("its metadata names the issuer `{issuer}`, and the policy's must equal that exactly"))
            }
        }
    }
}

impl KeySet {
    /// Keys of other kinds, or for other uses, are passed over. A set that is left empty is still
    /// the issuer's word: it has withdrawn them all.
    pub fn read(document: &Value) -> Result<Self, String> {
        let listed = document.get("keys").and_then(Value::as_array).ok_or("its key set has no `keys`")?;
        let keys = listed.iter().filter_map(|key| Jwk::deserialize(key).ok()).filter(Jwk::can_verify).collect();
        Ok(Self { keys, verified: RefCell::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The keys that can have signed `jwt`, each as JSON for WebCrypto. A key or an address in the
    /// token's own header is never used.
    pub fn candidates(&self, jwt: &Jwt<'_>) -> Vec<String> {
        self.keys.iter().filter(|key| key.suits(jwt)).take(MAX_CANDIDATES).map(|key| json::write(&key.public)).collect()
    }

    pub fn has_verified(&self, jwt: &Jwt<'_>) -> bool {
        self.verified.borrow().contains(&jwt.fingerprint())
    }

    /// Notes that one of these keys signed `jwt`, which spares its next call the arithmetic.
    pub fn remember(&self, jwt: &Jwt<'_>) {
        let mut verified = self.verified.borrow_mut();
        if verified.len() >= MAX_REMEMBERED {
            verified.clear();
        }
        verified.insert(jwt.fingerprint());
    }

    pub(super) fn same_keys(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}

impl Jwk {
    fn can_verify(&self) -> bool {
        let strong = match self.public.kty.as_str() {
            "RSA" => self.public.n.as_ref().is_some_and(|modulus| modulus.len() >= MIN_MODULUS_CHARS),
            kind => kind == "EC" || kind == "OKP",
        };
        strong
            && self.usage.as_ref().is_none_or(|usage| usage == "sig")
            && self.key_ops.as_ref().is_none_or(|operations| operations.iter().any(|operation| operation == "verify"))
    }

    fn suits(&self, jwt: &Jwt<'_>) -> bool {
        (self.public.kty.as_str(), self.public.crv.as_deref()) == jwt.algorithm.key_type()
            && self.alg.as_deref().is_none_or(|name| Algorithm::named(name) == Some(jwt.algorithm))
            && self.kid.as_ref().zip(jwt.key_id.as_ref()).is_none_or(|(own, named)| own == named)
    }
}
