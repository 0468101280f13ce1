//! The signature algorithms that are accepted. Each takes a public key, so `none` and the HMAC
//! family are not among them.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// RSASSA-PKCS1-v1_5, with the size of its hash in bits.
    Rs(u16),
    /// RSASSA-PSS.
    Ps(u16),
    /// ECDSA, on the NIST curve of the same size as its hash.
    Es(u16),
    Ed25519,
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "RS256" => Self::Rs(256),
            "RS384" => Self::Rs(384),
            "RS512" => Self::Rs(512),
            "PS256" => Self::Ps(256),
            "PS384" => Self::Ps(384),
            "PS512" => Self::Ps(512),
            "ES256" => Self::Es(256),
            "ES384" => Self::Es(384),
            "EdDSA" | "Ed25519" => Self::Ed25519,
            _ => return None,
        })
    }

    /// The parameters for WebCrypto's `importKey` and `verify`. Each ignores the other's.
    pub fn parameters(self) -> Value {
        let hash = |bits| format!("SHA-{bits}");
        match self {
            Self::Rs(bits) => json!({"name": "RSASSA-PKCS1-v1_5", "hash": hash(bits)}),
            Self::Ps(bits) => json!({"name": "RSA-PSS", "hash": hash(bits), "saltLength": bits / 8}),
            Self::Es(bits) => json!({"name": "ECDSA", "hash": hash(bits), "namedCurve": format!("P-{bits}")}),
            Self::Ed25519 => json!({"name": "Ed25519"}),
        }
    }

    /// The `kty` and `crv` of the keys that it takes.
    pub(super) fn key_type(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Rs(_) | Self::Ps(_) => ("RSA", None),
            Self::Es(256) => ("EC", Some("P-256")),
            Self::Es(_) => ("EC", Some("P-384")),
            Self::Ed25519 => ("OKP", Some("Ed25519")),
        }
    }
}
