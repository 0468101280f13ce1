//! HMAC-SHA256 request signing, over a string that the policy spells out.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::request::Request;
use crate::template::{self, Piece};
use crate::{header, suggestion};

#[derive(Clone, Debug, PartialEq)]
pub struct Signing {
    sign: Vec<Piece<Slot>>,
    encoding: Encoding,
    headers: Vec<(String, Vec<Piece<Slot>>)>,
}

impl Signing {
    /// From the `sign`, `encoding` and `headers` keys of `auth.hmac`.
    pub fn new(sign: &str, encoding: Option<&str>, headers: &BTreeMap<String, String>) -> Result<Self, String> {
        let encoding = match encoding {
            None | Some("hex") => Encoding::Hex,
            Some("base64") => Encoding::Base64,
            Some(other) => return Err(format!("`encoding` is `hex` or `base64`, not `{other}`")),
        };
        let sign = template::parse(sign, Slot::parse).map_err(|why| format!("`sign`: {why}"))?;
        if sign.contains(&Piece::Slot(Slot::Signature)) {
            return Err("`sign` cannot hold `{signature}`, which is computed from it".into());
        }
        if !sign.iter().any(|piece| matches!(piece, Piece::Slot(_))) {
            return Err("`sign` has no placeholder, so every request would have the same signature".into());
        }
        let headers: Vec<_> = (headers.iter())
            .map(|(name, value)| match header_template(name, value) {
                Ok(pieces) => Ok((name.to_ascii_lowercase(), pieces)),
                Err(why) => Err(format!("header `{name}`: {why}")),
            })
            .collect::<Result<_, _>>()?;
        if !headers.iter().any(|(_, pieces)| pieces.contains(&Piece::Slot(Slot::Signature))) {
            return Err("none of `headers` holds `{signature}`".into());
        }
        Ok(Self { sign, encoding, headers })
    }

    /// The headers that sign `request`, with names in lower case.
    pub fn headers(&self, secret: &str, request: &Request, now_ms: u64, nonce: &str) -> Vec<(String, String)> {
        // HMAC takes a key of any length, and a request's URL was built as one. Were either to fail,
        // the request would go unsigned, for the upstream to refuse.
        let (Ok(mac), Ok(url)) = (Hmac::<Sha256>::new_from_slice(secret.as_bytes()), Url::parse(&request.url)) else {
            return Vec::new();
        };
        let body = request.body.as_deref().unwrap_or_default();
        let fill = |pieces: &[Piece<Slot>], signature: &str| -> String {
            let texts = pieces.iter().map(|piece| -> Cow<str> {
                match piece {
                    Piece::Text(text) => text.into(),
                    Piece::Slot(Slot::Timestamp) => (now_ms / 1000).to_string().into(),
                    Piece::Slot(Slot::TimestampMs) => now_ms.to_string().into(),
                    Piece::Slot(Slot::Nonce) => nonce.into(),
                    Piece::Slot(Slot::Method) => request.method.into(),
                    Piece::Slot(Slot::Host) => url[Position::BeforeHost..Position::AfterPort].into(),
                    Piece::Slot(Slot::Path) => url[Position::BeforePath..Position::AfterQuery].into(),
                    Piece::Slot(Slot::Body) => body.into(),
                    Piece::Slot(Slot::BodySha256) => hex::encode(Sha256::digest(body)).into(),
                    Piece::Slot(Slot::Signature) => signature.into(),
                }
            });
            texts.collect()
        };
        let tag = mac.chain_update(fill(&self.sign, "")).finalize().into_bytes();
        let signature = match self.encoding {
            Encoding::Hex => hex::encode(tag),
            Encoding::Base64 => BASE64_STANDARD.encode(tag),
        };
        self.headers.iter().map(|(name, pieces)| (name.clone(), fill(pieces, &signature))).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Hex,
    Base64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slot {
    Timestamp,
    TimestampMs,
    Nonce,
    Method,
    Host,
    Path,
    Body,
    BodySha256,
    Signature,
}

impl Slot {
    const NAMES: [(&str, Self); 9] = [
        ("timestamp", Self::Timestamp),
        ("timestamp_ms", Self::TimestampMs),
        ("nonce", Self::Nonce),
        ("method", Self::Method),
        ("host", Self::Host),
        ("path", Self::Path),
        ("body", Self::Body),
        ("body_sha256", Self::BodySha256),
        ("signature", Self::Signature),
    ];

    fn parse(name: &str) -> Result<Self, String> {
        let found = Self::NAMES.into_iter().find(|(known, _)| *known == name);
        found.map(|(_, slot)| slot).ok_or_else(|| {
            let hint = suggestion(name, Self::NAMES.map(|(known, _)| known));
            format!("unknown placeholder `{{{name}}}`{hint}")
        })
    }
}

fn header_template(name: &str, value: &str) -> Result<Vec<Piece<Slot>>, String> {
    if !header::is_name(name) {
        return Err("that is not a valid header name".into());
    }
    if !header::is_value(value) {
        return Err("its value must be printable ASCII".into());
    }
    let pieces = template::parse(value, Slot::parse)?;
    if pieces.contains(&Piece::Slot(Slot::Body)) {
        return Err("`{body}` cannot go in a header; use `{body_sha256}`".into());
    }
    Ok(pieces)
}
