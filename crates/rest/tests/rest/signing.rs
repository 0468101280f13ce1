//! HMAC signing. The expected signatures come from `openssl dgst -sha256 -hmac sample-secret`.

use serde_json::json;
use sluice_rest::{Request, Signing};

use crate::{assert_fails, route, send, send_to};

fn signing(sign: &str, encoding: Option<&str>, name: &str, value: &str) -> Result<Signing, String> {
    Signing::new(sign, encoding, &[(name.into(), value.into())].into())
}

fn signed(signing: &Signing, request: &Request) -> (String, String) {
    signing.headers("sample-secret", request, 1_798_884_000_123, "n1").remove(0)
}

#[test]
fn the_signature_covers_the_path_and_body_as_sent() {
    let sign = "{timestamp}\n{method}\n{path}\n{body_sha256}";
    let signing = signing(sign, None, "X-Signature", "t={timestamp},v1={signature}").unwrap();
    let route = route("POST", "/x/{a}", &["b"]).unwrap();
    let request = send(&route, json!({ "a": "a b", "b": 1, "c": 2 })).unwrap();
    let expected = "t=1798884000,v1=b5fb83418f8733bf46c139d981c39a735bcef6a5aef37ebb9d0650f4c3c82506";
    assert_eq!(signed(&signing, &request), ("x-signature".into(), expected.into()));
}

#[test]
fn placeholders_in_a_body_stay_text() {
    let sign = "{timestamp_ms} {nonce} {host} {body}";
    let signing = signing(sign, Some("base64"), "Authorization", "HMAC {signature}").unwrap();
    let route = route("POST", "/x", &[]).unwrap();
    let request = send_to("https://api.example.com:8443", &route, json!({ "c": "{nonce}" })).unwrap();
    assert_eq!(signed(&signing, &request).1, "HMAC krA0SF5R+EzsO7FZWLxk1YEZkWN2zHtF+QiIcDysIlE=");
}

#[test]
fn faulty_settings_are_rejected_with_their_cause() {
    for (sign, encoding, name, value, cause) in [
        ("{timestmp}", None, "S", "{signature}", "did you mean `timestamp`?"),
        ("{path", None, "S", "{signature}", "has no `}`"),
        ("{signature}", None, "S", "{signature}", "computed from it"),
        ("fixed", None, "S", "{signature}", "no placeholder"),
        ("{path}", Some("base32"), "S", "{signature}", "not `base32`"),
        ("{path}", None, "S", "{timestamp}", "none of `headers`"),
        ("{path}", None, "S", "{signature}{body}", "cannot go in a header"),
        ("{path}", None, "S", "{signature}\r\nX: y", "printable ASCII"),
        ("{path}", None, "S S", "{signature}", "valid header name"),
    ] {
        assert_fails(signing(sign, encoding, name, value), cause);
    }
}
