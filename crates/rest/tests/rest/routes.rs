//! Routes written in a policy.

use serde_json::{Value, json};
use sluice_rest::Route;

use crate::{assert_fails, header, route, send, send_to, target};

#[test]
fn a_faulty_route_is_rejected_with_its_cause() {
    assert_fails(route("FETCH", "/x", &[]), "method `FETCH`");
    for (path, cause) in [
        ("x", "start with `/`"),
        ("https://example.com/x", "start with `/`"),
        ("/{a", "has no `}`"),
        ("/a}", "has no `{`"),
        ("/{}", "no name"),
        ("/x/../y", "`..` segment"),
        ("/x/%2e%2e/y", "`..` segment"),
        ("/x#y", "`#`"),
        ("/x?a={a}", "name the argument in `query`"),
        ("/{case}", "`case`, which is not among the schema's properties"),
    ] {
        assert_fails(route("GET", path, &[]), cause);
    }
    assert_fails(route("POST", "/x", &["A"]), "did you mean `a`?");
    assert_fails(route("POST", "/{a}", &["a"]), "both the path and `query`");
}

#[test]
fn the_method_decides_where_other_arguments_go() {
    let args = json!({ "a": "1", "b": "x y&z", "c": null });
    for (method, is_safe, is_delete) in [("get", true, false), ("HEAD", true, false), (" DELETE ", false, true)] {
        let route = route(method, "/x/{a}", &[]).unwrap();
        assert_eq!((route.is_safe(), route.is_delete()), (is_safe, is_delete));
        assert_eq!(target(&route, args.clone()), "/x/1?b=x%20y%26z");
        assert_eq!(send(&route, args.clone()).unwrap().body, None);
    }
    for method in ["POST", "PUT", "PATCH"] {
        let route = route(method, "/x/{a}", &["b"]).unwrap();
        let request = send(&route, args.clone()).unwrap();
        assert_eq!(target(&route, args.clone()), "/x/1?b=x%20y%26z");
        assert_eq!((request.method, request.body.as_deref()), (method, Some(r#"{"c":null}"#)));
        assert_eq!(header(&request, "content-type"), Some("application/json"));
    }
}

#[test]
fn numbers_keep_their_digits() {
    let args = serde_json::from_str(r#"{"a":9007199254740993,"b":0.10,"c":[1.500]}"#).unwrap();
    let request = send(&route("PUT", "/{a}", &["b"]).unwrap(), args).unwrap();
    assert_eq!(request.url, "https://api.example.com/v1/9007199254740993?b=0.10");
    assert_eq!(request.body.unwrap(), r#"{"c":[1.500]}"#);
}

#[test]
fn fixed_queries_are_kept_and_cannot_be_overridden() {
    let route = route("GET", "/x?kind=case", &[]).unwrap();
    let base = "https://api.example.com/v1/?org=7#top";
    let request = send_to(base, &route, json!({ "a": [1, 2], "b": { "x": true } })).unwrap();
    assert_eq!(request.url, "https://api.example.com/v1/x?org=7&kind=case&a=1&a=2&b%5Bx%5D=true");
    assert_fails(send_to(base, &route, json!({ "ORG": 8 })), "not its own");
    assert_fails(send_to(base, &route, json!({ "kind": ["user"] })), "not its own");
}

#[test]
fn no_argument_can_pose_as_another_in_a_query() {
    let route = route("GET", "/x", &[]).unwrap();
    for other in ["Org_ID", "org.id", "org_id[]", "org_id[x]", "[org_id]", "org[id", "org_id]", "org_id\0"] {
        assert!(send(&route, json!({ "org_id": 1, other: 2 })).is_err(), "{other}");
        assert!(send(&route, json!({ other: 2, "org_id": 1 })).is_err(), "{other}");
    }
    assert_fails(send(&route, json!({ "f[org]": 1, "f": { "org": 2 } })), "not its own");
    assert_fails(send(&route, json!({ "f": { "a][org": 2 } })), "square bracket");
}

#[test]
fn no_argument_can_override_the_method() {
    for method in ["GET", "POST"] {
        let route = route(method, "/x", &[]).unwrap();
        assert_fails(send(&route, json!({ "_method": "DELETE" })), "not its own");
    }
}

#[test]
fn an_empty_list_does_not_become_no_filter() {
    let route = route("DELETE", "/x", &[]).unwrap();
    assert_fails(send(&route, json!({ "a": [] })), "`a` is empty");
}

#[test]
fn a_query_is_bounded() {
    let route = route("GET", "/x", &[]).unwrap();
    let nested = (0..120).fold(json!(1), |inner, _| json!([inner]));
    assert_fails(send(&route, json!({ "a": nested })), "nested too deeply");
    assert_fails(send(&route, json!({ "a": vec![1; 20_000] })), "too many items");
    assert_fails(send(&route, json!({ "a": "x".repeat(20_000) })), "over 16 KB");
}

#[test]
fn the_stored_form_is_stable() {
    let stored = r#"{"method":"POST","path":"/x/{a}","args":{"b":{"in":"query"}},"body":"application/json"}"#;
    let route = route("POST", "/x/{a}", &["b"]).unwrap();
    assert_eq!(serde_json::to_string(&route).unwrap(), stored);
    assert_eq!(serde_json::from_str::<Route>(stored).unwrap(), route);

    let imported = json!({
        "method": "PUT", "path": "/x", "body": "text/plain", "accept": "text/csv",
        "args": { "b": { "in": "header", "name": "X-B", "style": "comma" }, "c": { "in": "body" } },
    });
    let route: Route = serde_json::from_value(imported.clone()).unwrap();
    assert_eq!(serde_json::to_value(route).unwrap(), imported);
}

#[test]
fn even_a_stored_route_cannot_set_a_reserved_header() {
    for name in ["Authorization", "Host", "Sluice_Tenant", "Idempotency-Key", "X-HTTP-Method-Override", "a: b"] {
        let stored: Value = json!({ "method": "GET", "path": "/x", "args": { "a": { "in": "header", "name": name } } });
        let route = serde_json::from_value(stored).unwrap();
        assert_fails(send(&route, json!({ "a": "x" })), "may not set");
    }
}
