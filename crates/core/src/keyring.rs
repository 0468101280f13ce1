//! The keys derived from `SIGNING_SECRET`, one for each purpose, so that a value signed for one
//! use is worthless for another.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;
use sluice_screen::Sealer;
use subtle::ConstantTimeEq;

use crate::json;

pub const MIN_SECRET_CHARS: usize = 32;

pub struct Keyring {
    current: Hmac<Sha256>,
    /// Earlier secrets. They verify what they signed and sign nothing new.
    previous: Vec<Hmac<Sha256>>,
    sealer: Sealer,
}

/// The byte of each purpose is part of what is signed, and so of the stored formats.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Purpose {
    AgentToken = 1,
    OperatorToken = 2,
    AuditChain = 3,
    ConsentChain = 4,
    WriteDigest = 5,
    Handles = 6,
    RequestState = 7,
    OperatorSession = 8,
    FormToken = 9,
    Checkpoint = 10,
}

impl Keyring {
    pub fn new<'a>(secret: &str, previous: impl IntoIterator<Item = &'a str>) -> Self {
        let current = keyed(secret.as_bytes());
        Self {
            sealer: Sealer::new(&tag(&current, Purpose::Handles, &[])),
            previous: previous.into_iter().map(|secret| keyed(secret.as_bytes())).collect(),
            current,
        }
    }

    pub fn sealer(&self) -> &Sealer {
        &self.sealer
    }

    pub fn sign(&self, purpose: Purpose, parts: &[&[u8]]) -> [u8; 32] {
        tag(&self.current, purpose, parts)
    }

    /// The signature under each secret, the current one first.
    pub fn signatures<'a>(&'a self, purpose: Purpose, parts: &'a [&[u8]]) -> impl Iterator<Item = [u8; 32]> + 'a {
        [&self.current].into_iter().chain(&self.previous).map(move |key| tag(key, purpose, parts))
    }

    /// Whether `signature` is a signature of `parts`, or at least the first half of one.
    pub fn verify(&self, purpose: Purpose, parts: &[&[u8]], signature: &[u8]) -> bool {
        let matches = |whole: [u8; 32]| whole.get(..signature.len()).is_some_and(|own| same(own, signature));
        signature.len() >= 16 && self.signatures(purpose, parts).any(matches)
    }

    /// URL-safe text that carries `value` and opens only under the same purpose and `context`.
    /// It is signed, not encrypted.
    pub fn seal<T: Serialize>(&self, purpose: Purpose, context: &str, value: &T) -> String {
        let payload = URL_SAFE_NO_PAD.encode(json::write(value));
        let signature = self.sign(purpose, &[context.as_bytes(), payload.as_bytes()]);
        format!("{payload}.{}", URL_SAFE_NO_PAD.encode(signature))
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, context: &str, sealed: &str) -> Option<T> {
        let (payload, signature) = sealed.split_once('.')?;
        let signature: [u8; 32] = URL_SAFE_NO_PAD.decode(signature).ok()?.try_into().ok()?;
        self.verify(purpose, &[context.as_bytes(), payload.as_bytes()], &signature).then_some(())?;
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
    }
}

/// Equality in time that does not depend on where the two differ.
pub fn same(a: &[u8], b: &[u8]) -> bool {
    a.ct_eq(b).into()
}

#[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
pub(crate) fn keyed(secret: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(secret).expect("any length")
}

fn tag(key: &Hmac<Sha256>, purpose: Purpose, parts: &[&[u8]]) -> [u8; 32] {
    let mut mac = key.clone();
    mac.update(&[purpose as u8]);
    for part in parts {
        mac.update(&(part.len() as u32).to_be_bytes());
        mac.update(part);
    }
    mac.finalize().into_bytes().into()
}
