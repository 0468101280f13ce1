//! Telling a secret that a person made up, or a development one, from a random one.

use std::collections::HashSet;

/// A random secret of the shortest length allowed, in hex, is estimated at about 115 bits.
const MIN_BITS: f64 = 80.0;
/// Short enough to turn up inside random text, so these count only as whole words.
const WORDS: [&str; 6] = ["dev", "test", "demo", "local", "admin", "token"];
const FRAGMENTS: [&str; 8] =
    ["development", "example", "changeme", "password", "secret", "placeholder", "insecure", "sluice"];

/// What is wrong with `secret`, in words that follow its name and give none of it away. Finding
/// nothing does not prove that it is random.
pub fn weakness(secret: &str) -> Option<&'static str> {
    let lower = secret.to_lowercase();
    let has_word = lower.split(|c: char| !c.is_alphanumeric()).any(|word| WORDS.contains(&word));
    if has_word || FRAGMENTS.iter().any(|fragment| lower.contains(fragment)) {
        Some("looks like a development or sample value")
    } else {
        (estimated_bits(secret.as_bytes()) < MIN_BITS).then_some("is too regular to be random")
    }
}

/// A byte counts for nothing if it continues a run, like `abc` or `000`, or repeats what came before.
fn estimated_bits(secret: &[u8]) -> f64 {
    let runs_on = |[a, b, c]: [u8; 3]| b.wrapping_sub(a) == c.wrapping_sub(b) && a.abs_diff(b) <= 1;
    let surprises: HashSet<_> = secret.array_windows().filter(|three| !runs_on(**three)).collect();
    let alphabet: HashSet<_> = secret.iter().collect();
    (surprises.len() + 2) as f64 * (alphabet.len() as f64).log2()
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    use sha2::{Digest, Sha256};

    use super::weakness;

    #[test]
    fn random_secrets_pass() {
        for seed in 0..5000_u32 {
            let bytes = Sha256::digest(seed.to_be_bytes());
            for secret in [hex::encode(bytes), hex::encode(&bytes[..16]), URL_SAFE_NO_PAD.encode(&bytes[..24])] {
                assert_eq!(weakness(&secret), None, "{secret}");
            }
        }
    }

    #[test]
    fn made_up_secrets_do_not() {
        let random = hex::encode(Sha256::digest("seed"));
        for secret in [
            "a".repeat(64),
            "0123456789abcdef".repeat(4),
            "abcdefghijklmnopqrstuvwxyz0123456789".into(),
            "hunter2!".repeat(8),
            "my-very-long-Password-for-the-gateway-1".into(),
            format!("dev-{random}"),
        ] {
            assert!(weakness(&secret).is_some(), "{secret}");
        }
    }
}
