//! Workloads for timing screening in Wasm against parsing and writing the same JSON. Wasm has no
//! clock, so `speed.ts` loads this and does the timing.

use std::hint::black_box;
use std::sync::LazyLock;

use serde_json::{Value, json};
use sluice_screen::{Context, Detectors, Occasion, Rules, Screen, Sealer};

/// In the order of the names in `speed.ts`.
static WORKLOADS: LazyLock<[(String, Rules); 8]> = LazyLock::new(|| {
    let path = |source: &str| source.parse().ok();
    let paged = Rules {
        page_items: path("$.contacts"),
        untrusted: path("$.contacts[*].name").into_iter().collect(),
        ..Rules::default()
    };
    let plain = |result: Value| (result.to_string(), Rules::default());
    [
        plain(text_result(r#"{"status":"ok","id":"c_1042","open_conversations":3}"#)),
        plain(data_result(contacts(50))),
        (data_result(contacts(50)).to_string(), paged),
        plain(text_result(&lines(prose))),
        plain(text_result(&lines(log_line))),
        plain(text_result(&orders().to_string())),
        plain(json!({ "content": [], "structuredContent": orders() })),
        plain(data_result(contacts(1100))),
    ]
});

#[unsafe(no_mangle)]
pub extern "C" fn size(workload: usize) -> usize {
    WORKLOADS.get(workload).map_or(0, |(raw, _)| raw.len())
}

/// Returns the length of the last result, which is 0 if it was refused.
#[unsafe(no_mangle)]
pub extern "C" fn screen(workload: usize, times: usize) -> usize {
    let Some((raw, rules)) = WORKLOADS.get(workload) else { return 0 };
    let context = Context {
        sealer: &Sealer::new(&[7; 32]),
        detectors: &Detectors::default(),
        secrets: &["an-upstream-token-of-32-characters".to_owned()],
        tenant: "acme",
        sees_personal: false,
        nonce: [1; 8],
        result_chars: 200_000,
        page_items: 50,
    };
    repeat(times, || {
        let screened = Screen::new(context).tool_result(rules, black_box(raw), Occasion::Read);
        screened.map_or(0, |screened| screened.json().len())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn reserialise(workload: usize, times: usize) -> usize {
    let Some((raw, _)) = WORKLOADS.get(workload) else { return 0 };
    repeat(times, || {
        let value = serde_json::from_str::<Value>(black_box(raw));
        value.and_then(|value| serde_json::to_string(&value)).map_or(0, |json| json.len())
    })
}

fn repeat(times: usize, work: impl Fn() -> usize) -> usize {
    (0..times).fold(0, |_, _| black_box(work()))
}

fn text_result(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn data_result(data: Value) -> Value {
    json!({ "content": [{ "type": "text", "text": data.to_string() }], "structuredContent": data })
}

fn contacts(count: usize) -> Value {
    let contact = |n: usize| {
        json!({
            "id": format!("c_{n}"), "name": format!("Sample Person {n}"),
            "phone": format!("+55119555{n:05}"), "email": format!("person{n}@example.com"),
            "tags": ["lead", "vip"], "blocked": false, "created_at": "2027-01-02T09:15:00Z",
        })
    };
    json!({ "contacts": (0..count).map(contact).collect::<Value>() })
}

fn orders() -> Value {
    let order = |n: u64| {
        json!({
            "order_id": 4_820_055_501 + n * 37, "status": "shipped", "total": 129.9,
            "created_at": "2027-01-02T09:15:00Z", "note": "Leave the parcel at the front desk, please.",
        })
    };
    json!({ "orders": (0..1200).map(order).collect::<Value>() })
}

fn lines(line: fn(usize) -> String) -> String {
    (0..).flat_map(|n| line(n).chars().collect::<Vec<_>>()).take(200_000).collect()
}

fn prose(n: usize) -> String {
    let contact = if n.is_multiple_of(10) { " Write to ana@example.com or call +1 415 555 0142." } else { "" };
    format!(
        "The guest in room {n} asked for a late check-out, and the front desk agreed to it. A taxi is \
         booked for 14:30; the \"quiet floor\" request stays on file for the next visit.{contact}\n"
    )
}

fn log_line(n: usize) -> String {
    let (minute, second, request) = (n / 60 % 60, n % 60, n.wrapping_mul(0x9e37_79b1));
    format!(
        "2027-01-02T09:{minute:02}:{second:02}Z INFO request={request:08x} method=GET path=/v1/orders/{n} \
         status=200 took=12ms message=\"served from the cache\"\n"
    )
}
