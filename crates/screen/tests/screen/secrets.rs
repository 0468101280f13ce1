//! Secrets, which no key may see.

use serde_json::json;
use sluice_screen::{Occasion, Rules};

use crate::call::{Gateway, assert_absent, data_result, paths, reply};

/// Tokens are put together here, so that no scanner takes this file for a leak.
fn token(prefix: &str, length: usize) -> String {
    format!("{prefix}{}", &"Ab3dEf6hIj9kLm2n".repeat(8)[..length])
}

#[test]
fn well_known_tokens_are_redacted_for_every_key() {
    let gateway = Gateway { sees_personal: true, ..Gateway::default() };
    let prefixes = [
        "ghp_",
        "github_pat_",
        "sk-",
        "sk-ant-api03-",
        "sk_live_",
        "xoxb-12-",
        "glpat-",
        "npm_",
        "whsec_",
        "slk_",
        "ya29.",
    ];
    let mut tokens = prefixes.map(|prefix| token(prefix, 36)).to_vec();
    tokens.extend([token("AIza", 35), token("AKIA", 16).to_uppercase(), token("123456789:AA", 33)]);
    tokens.push([token("eyJ", 20), token("eyJ", 30), token("", 43)].join("."));
    for token in tokens {
        assert_eq!(gateway.text(&format!("KEY={token}.")), "KEY=[redacted:secret].");
        assert_eq!(gateway.text(&format!("[\"密钥{token}\"]")), "[\"密钥[redacted:secret]\"]");
    }
}

#[test]
fn private_keys_and_passwords_in_urls_are_redacted() {
    let gateway = Gateway::default();
    let armour = |end: &str| format!("-----{end} RSA PRIVATE KEY-----");
    let cut = format!("{}\n{}\n{}", armour("BEGIN"), token("", 64), token("", 30));
    let whole = format!("{cut}==\n{}", armour("END"));
    assert_eq!(gateway.text(&format!("a\n{whole}\nb")), "a\n[redacted:secret]\nb");
    assert_eq!(gateway.text(&json!({ "key": whole }).to_string()), r#"{"key":"[redacted:secret]"}"#);
    assert_eq!(gateway.text(&cut), "[redacted:secret]");
    assert_eq!(
        gateway.text("postgres://app:h4rd@db.example.com/x"),
        "postgres://app:[redacted:secret]@db.example.com/x"
    );
}

#[test]
fn code_that_speaks_of_tokens_is_left_alone() {
    let code = "sk-learn-is-a-library-for-models npm_config_registry_of_the_current_user ghp_ \
        task-0123456789abcdef0123456789 https://user:password@example.com \
        pem.starts_with(\"-----BEGIN PRIVATE KEY-----\");";
    assert_eq!(Gateway::default().text(code), code);
}

#[test]
fn the_policys_secrets_are_redacted_wherever_they_stand() {
    let secret = r#"c0rrect["horse"]/7"#;
    let gateway = Gateway { secrets: vec![secret.into(), String::new()], ..Gateway::default() };
    let data = json!({ secret: format!("x{secret}y"), "inner": json!([secret]).to_string() });
    assert_absent(&gateway.read(&Rules::default(), &data_result(&data)), &["c0rrect", "horse"]);
}

#[test]
fn a_revealed_token_shows_in_a_confirmation_and_nowhere_else() {
    let (fresh, other, own) = (token("sk_live_", 24), token("ghp_", 36), token("whsec_", 32));
    let gateway = Gateway { secrets: vec![own.clone()], ..Gateway::default() };
    let rules = Rules { reveal: paths(&["$.token", "$.own"]), ..Rules::default() };
    let result = data_result(&json!({ "token": fresh, "other": other, "own": own }));
    let confirmed = reply(&mut gateway.screen(), &rules, &result, Occasion::Confirmation);
    assert_eq!(confirmed["structuredContent"]["token"], fresh);
    assert!(confirmed["content"][0]["text"].as_str().unwrap().contains(&fresh));
    assert_absent(&confirmed, &[&other, &own]);
    for occasion in [Occasion::Read, Occasion::Write] {
        assert_absent(&reply(&mut gateway.screen(), &rules, &result, occasion), &[&fresh]);
    }
}

#[test]
fn a_secret_can_never_be_restored() {
    let gateway = Gateway::default();
    assert!(gateway.write(&gateway.text(&token("ghp_", 36))).unwrap_err().contains("redaction"));
    let rules = Rules { mask: paths(&["$.note"]), ..Rules::default() };
    let reply = gateway.read(&rules, &data_result(&json!({ "note": token("key: ghp_", 36) })));
    assert_eq!(reply["structuredContent"]["note"], "[redacted:secret]");
}
