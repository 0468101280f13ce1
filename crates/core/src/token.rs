//! Bearer tokens. One carries its holder's id, 32 random bytes and a MAC, so a forgery is turned
//! away without waking an object. Only its hash is ever stored.

use sha2::{Digest, Sha256};

use crate::keyring::{Keyring, Purpose};

const ID_BYTES: usize = 8;
const SECRET_BYTES: usize = 32;
const MAC_BYTES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Holder {
    Agent,
    Operator,
}

impl Holder {
    pub fn id(self, random: [u8; ID_BYTES]) -> String {
        format!("{}{}", self.id_prefix(), hex::encode(random))
    }

    /// The random part of an id, if `id` is one.
    pub fn id_bytes(self, id: &str) -> Option<[u8; ID_BYTES]> {
        let mut bytes = [0; ID_BYTES];
        hex::decode_to_slice(id.strip_prefix(self.id_prefix())?, &mut bytes).ok()?;
        (self.id(bytes) == id).then_some(bytes)
    }

    pub fn mint(self, keyring: &Keyring, id: [u8; ID_BYTES], secret: [u8; SECRET_BYTES]) -> String {
        let mut bytes = [id.as_slice(), &secret].concat();
        let mac = keyring.sign(self.purpose(), &[&bytes]);
        bytes.extend(mac.iter().take(MAC_BYTES));
        format!("{}{}", self.token_prefix(), hex::encode(bytes))
    }

    /// The id of the holder, if this gateway minted `token`. Whether it still holds is for the
    /// holder's record to say.
    pub fn identify(self, keyring: &Keyring, token: &str) -> Option<String> {
        let mut bytes = [0; ID_BYTES + SECRET_BYTES + MAC_BYTES];
        hex::decode_to_slice(token.strip_prefix(self.token_prefix())?, &mut bytes).ok()?;
        let (signed, mac) = bytes.split_last_chunk::<MAC_BYTES>()?;
        keyring.verify(self.purpose(), &[signed], mac).then_some(self.id(*signed.first_chunk()?))
    }

    fn id_prefix(self) -> &'static str {
        match self {
            Self::Agent => "key_",
            Self::Operator => "opr_",
        }
    }

    fn token_prefix(self) -> &'static str {
        match self {
            Self::Agent => "slk_",
            Self::Operator => "slo_",
        }
    }

    fn purpose(self) -> Purpose {
        match self {
            Self::Agent => Purpose::AgentToken,
            Self::Operator => Purpose::OperatorToken,
        }
    }
}

pub fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// The token in an `Authorization` header.
pub fn bearer(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

#[cfg(test)]
mod tests {
    use super::Holder;
    use crate::keyring::Keyring;

    #[test]
    fn a_token_identifies_its_holder_only_under_its_own_secret_and_kind() {
        let keyring = Keyring::new("first", []);
        let token = Holder::Agent.mint(&keyring, [7; 8], [9; 32]);
        assert_eq!(Holder::Agent.identify(&keyring, &token), Some(Holder::Agent.id([7; 8])));
        assert_eq!(Holder::Agent.identify(&Keyring::new("second", []), &token), None);
        assert_eq!(Holder::Operator.identify(&keyring, &token.replace("slk_", "slo_")), None);
        assert_eq!(Holder::Agent.identify(&keyring, &token.replacen("07", "08", 1)), None);
        assert!(Holder::Agent.identify(&Keyring::new("second", ["first"]), &token).is_some());
    }
}
