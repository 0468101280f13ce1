//! A path argument is one segment, or the call is refused.

use percent_encoding::percent_decode_str;
use serde_json::json;
use url::Url;

use crate::{assert_fails, route, send, send_to, target};

#[test]
fn values_that_could_leave_their_segment_are_refused() {
    let route = route("GET", "/cases/{a}/notes", &[]).unwrap();
    for value in [
        "../x",
        "..",
        ".",
        "",
        " ",
        ".. ",
        "a/b",
        "a\\b",
        "%2e%2e",
        "%2E.",
        "%252e%252e",
        "a%2Fb",
        "a%5cb",
        "..;x",
        "..?x",
        ";x",
        "a\nb",
        ".\t.",
        "a%00",
        "%2525252525252f",
    ] {
        assert_fails(send(&route, json!({ "a": value })), "argument `a` must be one path segment");
    }
}

#[test]
fn other_values_arrive_escaped_in_one_segment() {
    let route = route("GET", "/cases/{a}", &[]).unwrap();
    for (value, path) in [
        (json!("a?x=1"), "/cases/a%3Fx%3D1"),
        (json!("a#b"), "/cases/a%23b"),
        (json!("#general"), "/cases/%23general"),
        (json!("50% é"), "/cases/50%25%20%C3%A9"),
        (json!("7:cancel"), "/cases/7%3Acancel"),
        (json!("v1..2"), "/cases/v1..2"),
        (json!("{b}"), "/cases/%7Bb%7D"),
        (json!([1, "x"]), "/cases/1,x"),
    ] {
        assert_eq!(target(&route, json!({ "a": value })), path);
    }
}

#[test]
fn parts_of_a_segment_cannot_add_up_to_an_escape() {
    for (template, a, b) in
        [("/{a}{b}", ".", "."), ("/{a}{b}", "%2", "f"), ("/.{a}/{b}", ".", "x"), ("/.%2{a}/{b}", "e", "x")]
    {
        let route = route("GET", template, &[]).unwrap();
        assert_fails(send(&route, json!({ "a": a, "b": b })), "one path segment");
    }
}

#[test]
fn a_missing_path_argument_is_refused() {
    let route = route("DELETE", "/cases/{a}", &[]).unwrap();
    assert_fails(send(&route, json!({})), "`a` is required");
    assert_fails(send(&route, json!({ "a": null })), "`a` is required");
    assert_fails(send(&route, json!({ "a": [] })), "not empty");
}

#[test]
fn no_path_can_change_the_host() {
    let route = route("GET", "//{a}", &[]).unwrap();
    let request = send_to("https://api.example.com", &route, json!({ "a": "example.org" })).unwrap();
    assert_eq!(Url::parse(&request.url).unwrap().host_str(), Some("api.example.com"));
}

#[test]
fn random_arguments_arrive_intact_in_their_segment_or_are_refused() {
    const PIECES: &[&str] = &[
        ".", ".", "..", "/", "\\", "%", "%2e", "%2F", "%25", "2", "e", "f", "?", "#", ";", " ", "\t", "@", ":", "a",
        "b", "7", "é", "界", "{", "&", "+",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let (mut sent, mut refused) = (0, 0);
    for segment in ["{a}{b}", ".{a}{b}", "{a}.{b}", "{b}-{a}.json"] {
        let route = route("GET", &format!("/x/{segment}/y"), &[]).unwrap();
        for _ in 0..3000 {
            let [a, b]: [String; 2] =
                std::array::from_fn(|_| (0..random.usize(..4)).map(|_| PIECES[random.usize(..PIECES.len())]).collect());
            let Ok(request) = send(&route, json!({ "a": a, "b": b })) else {
                refused += 1;
                continue;
            };
            sent += 1;
            let url = Url::parse(&request.url).unwrap();
            assert_eq!((url.as_str(), url.query(), url.fragment()), (request.url.as_str(), None, None));
            let mut path = percent_decode_str(url.path()).decode_utf8().unwrap().into_owned();
            let meant = segment.replace("{a}", "\0").replace("{b}", &b).replace('\0', &a);
            assert_eq!(path, format!("/v1/x/{meant}/y"));
            // As seen by a server that decodes again before it routes.
            for _ in 0..3 {
                path = percent_decode_str(&path).decode_utf8_lossy().into_owned();
                let segments: Vec<_> = path.split(['/', '\\']).collect();
                assert!(segments.len() == 5 && !["", ".", ".."].contains(&segments[3]), "{path}");
            }
        }
    }
    assert!(sent > 2000 && refused > 2000, "{sent} sent, {refused} refused");
}
