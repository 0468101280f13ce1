//! Handles: values under deterministic authenticated encryption, in the SIV construction. A keyed
//! hash of tenant, kind and value is both the tag and the nonce of the stream cipher. SipHash-2-4
//! and ChaCha20 fill the two roles because Wasm has no AES instructions.

use std::hash::Hasher;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use siphasher::sip128::{Hasher128, SipHasher24};

/// Forging a handle takes about 2^80 calls to the gateway.
const TAG: usize = 10;
/// Values spelled with these alone take half a byte a character. The last one pads.
const NIBBLES: &[u8; 16] = b"0123456789+-() .";
const PACKED: u8 = 0x80;
const PADDED: u8 = 0x40;
const BARE: u8 = 0x20;
const QUOTING: u8 = 0x1f;

/// The keys that seal and open handles.
pub struct Sealer {
    hash: SipHasher24,
    cipher_key: [u8; 32],
}

/// How a sealed value stood in its text, so that it can be put back exactly.
#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub(crate) struct Form {
    /// It was a JSON number, so its mask was given quotes.
    pub bare: bool,
    /// How many layers of JSON escapes its spelling has.
    pub quoting: u8,
}

impl Sealer {
    pub fn new(key: &[u8; 32]) -> Self {
        let (mut hash_key, mut cipher_key) = ([0; 16], [0; 32]);
        let mut stream = ChaCha20::new(key.into(), b"sluice/masks".into());
        stream.apply_keystream(&mut hash_key);
        stream.apply_keystream(&mut cipher_key);
        Self { hash: SipHasher24::new_with_key(&hash_key), cipher_key }
    }

    /// Appends the handle of `value` to `out`.
    pub(crate) fn seal(&self, tenant: &str, kind: &str, value: &str, form: Form, out: &mut String) {
        let mut sealed = Vec::with_capacity(value.len() + 1 + TAG);
        encode(value, form, &mut sealed);
        let tag = self.tag(tenant, kind, &sealed);
        self.apply_cipher(tag, &mut sealed);
        sealed.extend_from_slice(&tag);
        URL_SAFE_NO_PAD.encode_string(sealed, out);
    }

    /// `None` unless these keys sealed `handle` for this tenant and kind.
    pub(crate) fn open(&self, tenant: &str, kind: &str, handle: &str) -> Option<(String, Form)> {
        let mut sealed = URL_SAFE_NO_PAD.decode(handle).ok()?;
        let (body, tag) = sealed.split_last_chunk_mut::<TAG>()?;
        self.apply_cipher(*tag, body);
        let expected = self.tag(tenant, kind, body);
        let difference = expected.iter().zip(*tag).fold(0, |all, (a, b)| all | (a ^ b));
        if difference == 0 { decode(body) } else { None }
    }

    fn tag(&self, tenant: &str, kind: &str, plain: &[u8]) -> [u8; TAG] {
        let mut hash = self.hash;
        for part in [tenant, kind] {
            hash.write(part.as_bytes());
            // UTF-8 never holds this byte, so the parts cannot run together.
            hash.write_u8(0xff);
        }
        hash.write(plain);
        let [tag @ .., _, _, _, _, _, _] = hash.finish128().as_bytes();
        tag
    }

    fn apply_cipher(&self, tag: [u8; TAG], data: &mut [u8]) {
        let nonce: [u8; 12] = std::array::from_fn(|i| tag.get(i).copied().unwrap_or(0));
        ChaCha20::new(&self.cipher_key.into(), &nonce.into()).apply_keystream(data);
    }
}

fn encode(value: &str, form: Form, out: &mut Vec<u8>) {
    let header = (form.quoting & QUOTING) | if form.bare { BARE } else { 0 };
    let nibble = |byte: &u8| match byte {
        b'0'..=b'9' => Some(byte - b'0'),
        _ => NIBBLES.iter().position(|known| known == byte).map(|place| place as u8),
    };
    if value.as_bytes().iter().all(|byte| nibble(byte).is_some()) {
        out.push(header | PACKED | if value.len() % 2 == 1 { PADDED } else { 0 });
        let half = |byte: Option<&u8>| byte.and_then(nibble).unwrap_or(0xf);
        out.extend(value.as_bytes().chunks(2).map(|two| half(two.first()) << 4 | half(two.get(1))));
    } else {
        out.push(header);
        out.extend_from_slice(value.as_bytes());
    }
}

fn decode(plain: &[u8]) -> Option<(String, Form)> {
    let (header, body) = plain.split_first()?;
    let mut bytes = if header & PACKED == 0 {
        body.to_vec()
    } else {
        let nibbles = body.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        nibbles.filter_map(|nibble| NIBBLES.get(usize::from(nibble)).copied()).collect()
    };
    if header & PADDED != 0 {
        bytes.pop();
    }
    let form = Form { bare: header & BARE != 0, quoting: header & QUOTING };
    Some((String::from_utf8(bytes).ok()?, form))
}
