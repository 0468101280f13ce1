//! Reading and checking a JWT, choosing its key, fetching keys, and mapping claims.
#![cfg(test)]

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sluice_core::jwt::{FETCH_PATIENCE, Flaw, Jwt, KeyCache, KeySet, MAX_TOKEN_BYTES, Need, Provider, Step};
use sluice_core::key::Grant;
use sluice_core::policy::Policy;
use sluice_core::time::{Span, Timestamp};

const NOW: Timestamp = Timestamp(1_800_000_000_000);
const PROVIDER: Provider<'_> = Provider { issuer: "https://login.example.com", audience: "sluice", jwks_url: None };

fn token(header: impl ToString, claims: impl ToString) -> String {
    format!("{}.{}.c2ln", URL_SAFE_NO_PAD.encode(header.to_string()), URL_SAFE_NO_PAD.encode(claims.to_string()))
}

fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn key_set(kid: &str) -> KeySet {
    KeySet::read(&json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": kid}]})).unwrap()
}

fn policy(settings: &str) -> Policy {
    Policy::parse(&format!("[oauth]\nissuer = 'https://login.example.com'\naudience = 'sluice'\n{settings}")).unwrap()
}

fn grant(settings: &str, claims: Value) -> Result<Grant, Flaw> {
    policy(settings).oauth.unwrap().grant(&with(json!({"sub": "someone"}), claims), NOW)
}

#[test]
fn only_the_listed_algorithms_are_read() {
    let flaw = |header| Jwt::parse(&token(header, "{}")).err();
    for alg in
        [json!("none"), json!("None"), json!("HS256"), json!("rs256"), json!("ES512"), json!(["RS256"]), json!(null)]
    {
        assert_eq!(flaw(json!({"alg": alg})), Some(Flaw::Algorithm));
    }
    assert_eq!(flaw(json!({"alg": "RS256", "crit": ["b64"]})), Some(Flaw::Extension));
    assert_eq!(flaw(json!({"alg": "RS256"})), None);
}

#[test]
fn what_is_not_one_signed_object_is_malformed() {
    let header = json!({"alg": "RS256"});
    let sound = token(&header, "{}");
    for text in [
        String::new(),
        "..".into(),
        "é.é.é".into(),
        format!("{sound}.a.b"),
        format!("{sound}="),
        token(&header, "[]"),
        token(&header, r#"{"aud":"other","aud":"sluice"}"#),
        token(&header, "[".repeat(5000)),
        token(&header, json!({"pad": "a".repeat(MAX_TOKEN_BYTES)})),
    ] {
        assert_eq!(Jwt::parse(&text).err(), Some(Flaw::Malformed), "{text:.80}");
    }
}

#[test]
fn expiry_is_exact_and_the_start_allows_for_skew() {
    let now = NOW.seconds();
    let check = |changes| {
        let claims = with(json!({"iss": PROVIDER.issuer, "aud": ["a", "sluice"], "exp": now + 1}), changes);
        Jwt::parse(&token(json!({"alg": "ES256"}), claims)).unwrap().check(&PROVIDER, NOW).err()
    };
    assert_eq!(check(json!({"nbf": now + 30})), None);
    assert_eq!(check(json!({"nbf": now + 31})), Some(Flaw::NotYetValid));
    assert_eq!(check(json!({"exp": now})), Some(Flaw::Expired));
    assert_eq!(check(json!({"exp": "9999999999"})), Some(Flaw::Malformed));
    assert_eq!(check(json!({"aud": "sluice other"})), Some(Flaw::Audience));
    assert_eq!(check(json!({"iss": [PROVIDER.issuer]})), Some(Flaw::Issuer));
}

#[test]
fn a_key_is_tried_only_for_its_own_id_algorithm_and_use() {
    let text = token(json!({"alg": "RS256", "kid": "a"}), "{}");
    let public = json!({"kty": "RSA", "n": "A".repeat(342), "e": "AQAB"});
    let tried = |changes| {
        let keys = KeySet::read(&json!({"keys": ["junk", with(public.clone(), changes)]})).unwrap();
        keys.candidates(&Jwt::parse(&text).unwrap())
    };
    assert_eq!(tried(json!({"kid": "a", "alg": "RS256", "use": "sig", "d": "private"})), [public.to_string()]);
    for unfit in [
        json!({"kid": "b"}),
        json!({"alg": "PS256"}),
        json!({"use": "enc"}),
        json!({"key_ops": ["encrypt"]}),
        json!({"n": "A".repeat(171)}),
        json!({"kty": "oct"}),
        json!({"kty": "EC", "crv": "P-256"}),
    ] {
        assert!(tried(unfit.clone()).is_empty(), "{unfit}");
    }
}

#[test]
fn metadata_must_be_the_issuers_own_and_point_at_https() {
    let url = |issuer, jwks_uri| PROVIDER.jwks_url_in(&json!({"issuer": issuer, "jwks_uri": jwks_uri}));
    assert!(url(PROVIDER.issuer, "https://keys.example.com/jwks").is_ok());
    assert!(url(PROVIDER.issuer, "http://keys.example.com/jwks").is_err());
    assert!(url("https://login.example.com/", "https://keys.example.com/jwks").is_err());
}

#[test]
fn a_flood_of_unknown_keys_costs_one_fetch_in_five_seconds_whether_or_not_the_issuer_answers() {
    for answers in [true, false] {
        let (mut cache, mut fetches) = (KeyCache::default(), 0);
        for now in (0..60_000).step_by(10).map(|millis| NOW + Span(millis)) {
            if matches!(cache.step(Need::Latest, now), Step::Fetch) {
                fetches += 1;
                cache.fetched(answers.then(|| key_set("a")), now);
            }
        }
        assert_eq!(fetches, 12);
    }
}

#[test]
fn others_wait_for_a_first_fetch_and_take_over_one_that_never_ends() {
    let mut cache = KeyCache::default();
    assert!(matches!(cache.step(Need::Fresh, NOW), Step::Fetch));
    assert!(matches!(cache.step(Need::Fresh, NOW + Span(1)), Step::Wait));
    assert!(matches!(cache.step(Need::Fresh, NOW + FETCH_PATIENCE), Step::Fetch));
}

#[test]
fn keys_are_refreshed_after_five_minutes_and_outlast_an_outage_for_an_hour() {
    let mut cache = KeyCache::default();
    cache.fetched(Some(key_set("a")), NOW);
    assert!(matches!(cache.step(Need::Fresh, NOW + Span::MINUTE.times(4)), Step::Use(_)));
    for (minutes, usable) in [(5, true), (59, true), (60, false)] {
        let now = NOW + Span::MINUTE.times(minutes);
        assert!(matches!(cache.step(Need::Fresh, now), Step::Fetch));
        assert_eq!(matches!(cache.step(Need::Fresh, now), Step::Use(_)), usable);
        cache.fetched(None, now);
        assert_eq!(matches!(cache.step(Need::Fresh, now), Step::Use(_)), usable);
    }
}

#[test]
fn a_verified_token_is_remembered_until_the_keys_change() {
    let (text, other) = (token(json!({"alg": "ES256"}), "{}"), token(json!({"alg": "ES256"}), r#"{"a":1}"#));
    let (jwt, mut cache) = (Jwt::parse(&text).unwrap(), KeyCache::default());
    let mut publish = |kid| {
        cache.fetched(Some(key_set(kid)), NOW);
        let Step::Use(keys) = cache.step(Need::Fresh, NOW) else { panic!("no keys") };
        keys
    };
    publish("a").remember(&jwt);
    assert!(publish("a").has_verified(&jwt));
    assert!(!publish("a").has_verified(&Jwt::parse(&other).unwrap()));
    assert!(!publish("b").has_verified(&jwt));
}

#[test]
fn scopes_come_from_scope_or_scp_unless_they_are_mapped() {
    let scopes = |settings, claims| grant(settings, claims).map(|grant| grant.scopes.join(","));
    assert_eq!(scopes("", json!({"scope": " a  b"})).unwrap(), "a,b");
    assert_eq!(scopes("", json!({"scp": ["a", "b"]})).unwrap(), "a,b");
    assert_eq!(scopes("", json!({})).unwrap(), "");
    assert_eq!(scopes("scopes = 'claims.roles'", json!({"scope": "pii", "roles": ["a"]})).unwrap(), "a");
    assert!(scopes("scopes = 'claims.roles'", json!({"scope": "pii"})).is_err());
    assert!(scopes("", json!({"scope": [1]})).is_err());
}

#[test]
fn a_tenant_is_taken_exactly_or_not_at_all() {
    let tenant = |org| grant("tenant = 'claims.org'", json!({"org": org})).ok().map(|grant| grant.tenant);
    assert_eq!(tenant(json!(42)), Some(Some("42".into())));
    for org in [json!(null), json!(""), json!("acme "), json!("a\nb"), json!(true), json!("a".repeat(201))] {
        assert_eq!(tenant(org), None);
    }
}

#[test]
fn mapped_scopes_are_advertised_only_as_the_policy_lists_them() {
    let tool = "\n[tools.look]\nupstream = 'up'\neffect = 'read'\nscope = 'look'";
    let advertised = |settings: &str| {
        policy(&format!("{settings}{tool}")).resource_metadata("").unwrap()["scopes_supported"].clone()
    };
    assert_eq!(advertised(""), json!(["look"]));
    assert_eq!(advertised("scopes = 'claims.roles'"), json!(null));
    assert_eq!(advertised("scopes = 'claims.roles'\nscopes_supported = ['mcp']"), json!(["mcp"]));
}
