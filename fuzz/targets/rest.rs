//! OpenAPI import, REST requests and replies. Sections: arguments; a written route as
//! `METHOD PATH QUERY…`; what to sign, and a line of headers; an OpenAPI document, which is also read as a reply.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use sluice_core::json::{self, Object};
use sluice_fuzz::{assert_json_object, sections};
use sluice_rest::{OpenApi, Route, Signing};
use url::Url;

const BASE: &str = "https://api.example.com/v1";

fuzz_target!(|bytes: &[u8]| {
    let input = String::from_utf8_lossy(bytes);
    let [arguments, written, signing, document] = sections(&input);
    let arguments = if let Ok(Value::Object(arguments)) = json::parse(arguments) { arguments } else { Object::new() };
    let (sign, header) = signing.rsplit_once('\n').unwrap_or_default();
    let headers = header.split(',').filter_map(|header| header.split_once(": "));
    let signing = Signing::new(sign, None, &headers.map(|(name, value)| (name.into(), value.into())).collect()).ok();

    if let [method, path, query @ ..] = &written.split(' ').map(String::from).collect::<Vec<_>>()[..]
        && let Ok(route) = Route::new(method, path, query, &json!({"properties": arguments}))
    {
        send(&route, &arguments, signing.as_ref());
    }
    if let Ok(api) = OpenApi::parse(document) {
        api.servers();
        for operation in api.operation_ids().iter().take(4).filter_map(|id| api.operation(id).ok()) {
            assert_eq!(operation.input_schema["type"], "object");
            send(&operation.route, &arguments, signing.as_ref());
        }
    }
    for (status, media_type, body) in [(200, "application/json", document.as_bytes()), (404, written, bytes)] {
        assert_json_object(&sluice_rest::tool_result(status, media_type, body));
    }
});

fn send(route: &Route, arguments: &Object, signing: Option<&Signing>) {
    assert_eq!(&serde_json::from_str::<Route>(&json::write(route)).unwrap(), route, "a stored route reads differently");
    let base = Url::parse(BASE).unwrap();
    let Ok(mut request) = route.request(&base, arguments) else { return };
    let url = Url::parse(&request.url).unwrap();
    assert_eq!(url.as_str(), request.url, "what is sent would not be what was signed");
    assert!(request.url.starts_with(BASE) && url.fragment().is_none(), "{url} left the upstream");

    let harmless = arguments.keys().map(|name| (name.clone(), json!("x"))).collect();
    if let Ok(plain) = route.request(&base, &harmless) {
        let segments = |url: &Url| url.path().matches('/').count();
        assert_eq!(segments(&url), segments(&plain.url.parse().unwrap()), "an argument moved {url} to another path");
    }
    assert!(request.headers.iter().all(|(name, _)| !["authorization", "cookie", "host"].contains(&name.as_str())));
    let signed = signing.map(|signing| signing.headers("secret", &request, 1_800_000_000_000, "nonce"));
    request.headers.extend(signed.unwrap_or_default());
    for (name, value) in &request.headers {
        assert!(!format!("{name}{value}").contains(['\r', '\n', '\0']), "the header {name} could be split");
    }
}
