//! What clients and upstreams send. Sections: header lines, then a body or an event stream.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use sluice_core::json;
use sluice_core::keyring::{Keyring, Purpose};
use sluice_core::protocol::event_stream::{self, Reader};
use sluice_core::protocol::upstream::{Message, Reply};
use sluice_core::protocol::{Answer, Era, Incoming, header};
use sluice_core::refusal::Code;
use sluice_core::time::{Span, Timestamp};
use sluice_core::token::{self, Holder};
use sluice_fuzz::{assert_json_object, sections};

thread_local! {
    static KEYRING: Keyring = Keyring::new("a signing secret for fuzzing only", []);
}

fuzz_target!(|bytes: &[u8]| {
    let input = String::from_utf8_lossy(bytes);
    let [head, body] = sections(&input);
    let headers: Vec<_> = head.lines().filter_map(|line| line.split_once(": ")).collect();
    headers.iter().take(8).for_each(|(_, value)| header_value(value));
    strict_json(body);
    for body in [bytes, body.as_bytes()] {
        request(&headers, body);
        upstream_message(body);
        events(body);
    }
});

fn header_value(value: &str) {
    let encoded = header::encode(value);
    assert!(encoded.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "a header could be split");
    assert_eq!(header::decode(&encoded).as_deref(), Some(value));
    assert!(header::trace_id(value).is_none_or(|id| id.len() == 32 && value.contains(id)));
    KEYRING.with(|keyring| {
        let token = token::bearer(value).unwrap_or(value);
        assert_eq!(Holder::Agent.identify(keyring, token), None, "a token was forged");
        assert_eq!(keyring.open::<Value>(Purpose::RequestState, "", value), None, "a sealed state was forged");
    });
    let _ = (Timestamp::from_http_date(value), value.parse::<Timestamp>(), value.parse::<Span>());
}

/// What is decided on is what any other parser reads, and what is sent on.
fn strict_json(text: &str) {
    let Ok(value) = json::parse(text) else { return };
    assert_eq!(serde_json::from_str::<Value>(json::without_bom(text)).unwrap(), value);
    let again = json::parse(&value.to_string()).unwrap();
    assert_eq!(again.to_string(), value.to_string());
    assert_eq!(json::digest(&again), json::digest(&value));
    assert!(json::differences(&value, &again, 1).is_empty());
}

fn request(headers: &[(&str, &str)], body: &[u8]) {
    let header = |name: &str| headers.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
    let request = match Incoming::parse(body, &header) {
        Ok(Incoming::Request(request)) => request,
        Ok(_) => return,
        Err(rejection) => return assert_json_object(&rejection.body()),
    };
    for (name, said) in [(header::METHOD, request.method.name()), (header::NAME, request.subject())] {
        match header(name) {
            _ if name == header::NAME && request.method.subject().is_none() => {}
            Some(value) => assert_eq!(header::decode(&value).as_deref(), Some(said), "a header contradicts the body"),
            None => assert_eq!(request.era, Era::Handshake),
        }
    }
    let refusal = Answer::refusal(&Code::Busy.because(request.subject()), request.method, request.subject());
    for answer in [Answer::empty(), refusal] {
        let message = answer.message(&request.id, request.era, request.method);
        assert_eq!(json::parse(&message).unwrap()["id"], request.id);
        assert_eq!(Reader::default().push(event_stream::frame(&message).as_bytes()), [message.as_bytes()]);
    }
}

/// Screening is handed JSON objects, and nothing else.
fn upstream_message(bytes: &[u8]) {
    match Message::parse(bytes) {
        Some(Message::Request { params, .. } | Message::Notification { params, .. }) => assert_json_object(&params),
        Some(Message::Reply { reply, .. }) => {
            let (Reply::Result(text) | Reply::Error(text)) = &reply;
            assert_json_object(text);
            assert!(reply.error_code().is_none() || reply.is_failure());
            assert_json_object(&reply.error_for(Era::Stateless));
            let asked = reply.input_required().into_iter().flat_map(|asked| asked.input_requests.into_values());
            asked.for_each(|request| assert_json_object(&request.params()));
        }
        None => {}
    }
}

fn events(stream: &[u8]) {
    let whole = Reader::default().push(stream);
    let mut reader = Reader::default();
    let split: Vec<_> = stream.chunks(stream.len() % 7 + 1).flat_map(|chunk| reader.push(chunk)).collect();
    assert_eq!(split, whole, "the events depend on where the chunks split");
    reader.holds_result();
    whole.iter().for_each(|data| upstream_message(data));
}
