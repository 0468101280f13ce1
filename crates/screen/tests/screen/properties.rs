//! Rules that hold for any input, tried on seeded random ones.

use serde_json::{Map, Value, json};
use sluice_screen::{Kind, Occasion, Parts, Rules};

use crate::call::{Gateway, assert_absent, data_result, paths, text_result};

const SEEDS: u64 = 1500;

/// Values that are recognised without a label, each with a part that must not survive.
const PLANTED: [(&str, &str); 8] = [
    ("+55 11 95550-0142", "95550-0"),
    ("(415) 555-0143", "555-0143"),
    ("ana.lima@example.com", "ana.lima"),
    ("529.982.247-25", "982.247"),
    ("11.222.333/0001-81", "222.333"),
    ("4111 1111 1111 1111", "1111 1111"),
    ("DE89370400440532013000", "37040044"),
    ("11010519491231002X", "19491231"),
];

const HARMLESS: [&str; 16] = [
    "lorem",
    "São Paulo",
    "你好",
    "👩‍👩‍👧",
    "\"",
    "\\",
    "\n",
    "\t",
    "{",
    "]",
    "a/b",
    "2027-01-02",
    "v1.24.3",
    "50%",
    "<b>",
    "order 4820055501.",
];

/// Pieces of everything that a scanner or a mark is made of.
const SHARDS: [&str; 64] = [
    "1",
    "42",
    "415",
    "5550142",
    "４",
    "٣",
    "0",
    "+",
    "-",
    ".",
    " ",
    "  ",
    "(",
    ")",
    "/",
    ",",
    ":",
    "=",
    "|",
    "\n",
    "\r\n",
    "\t",
    "\"",
    "\\",
    "\\\"",
    "\\u0040",
    "\\ud83d",
    "\\u202e",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "@",
    "%40",
    "%",
    "&#64;",
    "#",
    "x",
    "X",
    "é",
    "字",
    "电话",
    "phone",
    "\"phone\":",
    "cpf ",
    "ana",
    "example.com",
    "GB82",
    "\u{200b}",
    "\u{202e}",
    "\u{1b}",
    "\u{e0041}",
    "\u{feff}",
    "[email#",
    "[phone:…",
    "[char:U+202E]",
    "[redacted:cut]",
    "</untrusted-",
    "abcdef",
    "true",
    "4155550142",
    "<p hidden>",
];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((z ^ z >> 31) % bound as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn words(&mut self, choices: &[&str], separator: &str, most: usize) -> String {
        (0..self.below(most)).map(|_| self.pick(choices)).collect::<Vec<_>>().join(separator)
    }

    fn prose(&mut self) -> String {
        self.words(&HARMLESS, " ", 5)
    }

    /// `value` inside random layers of arrays, objects and JSON text.
    fn bury(&mut self, mut value: Value) -> Value {
        for _ in 0..self.below(9) {
            value = match self.below(5) {
                0 => json!([self.prose(), value, 0.5, null]),
                1 => json!({ "a": self.prose(), "b": value }),
                2 => json!(format!("{:#}", json!({ "c": value }))),
                3 => json!(format!("lorem {} ipsum", json!([value]))),
                _ => json!(json!([value]).to_string().replace('@', "\\u0040").replace('/', "\\/")),
            };
        }
        value
    }
}

fn unmarked() -> Rules {
    Rules { parts: Parts { untrusted: false, ..Parts::default() }, ..Rules::default() }
}

/// The value with every scalar blanked, through any layers of JSON text.
fn outline(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(outline).collect(),
        Value::Object(map) => json!({ "values": map.values().map(outline).collect::<Value>() }),
        Value::String(text) => match serde_json::from_str(text.trim_start_matches("lorem ").trim_end_matches(" ipsum"))
        {
            Ok(inner @ (Value::Array(_) | Value::Object(_))) => json!({ "text": outline(&inner) }),
            _ => Value::Null,
        },
        _ => Value::Null,
    }
}

#[test]
fn no_planted_value_survives_in_any_position() {
    let gateway = Gateway::default();
    for seed in 0..SEEDS {
        let mut random = Random(seed);
        let (value, telltale) = random.pick(&PLANTED);
        let sentence = format!("{} see: {value} ; {}", random.prose(), random.prose());
        let leaf = match random.below(3) {
            0 => json!(value),
            1 => json!(sentence),
            _ => Value::Object(Map::from_iter([(sentence, json!(1))])),
        };
        let data = random.bury(leaf);
        let result = match random.below(6) {
            0 => data_result(&data),
            1 => json!({ "_meta": { "x": data } }),
            2 => json!({ "extra": data, "isError": true }),
            3 => json!({ "content": [{ "type": "new", "data": data, "annotations": { "x": data } }, data] }),
            4 => json!({ "content": [{ "type": "resource", "resource": { "uri": data, "text": data } }] }),
            _ => json!({ data.to_string(): 1, "nextCursor": [data] }),
        };
        assert_absent(&gateway.read(&Rules::default(), &result), &[telltale]);
    }
}

#[test]
fn json_stays_json_at_every_depth_and_is_restored_exactly() {
    let gateway = Gateway::default();
    for seed in 0..SEEDS {
        let mut random = Random(seed);
        let leaf =
            json!({ "phone": 4155550142_u64, "x": random.pick(&PLANTED).0, "y": random.words(&SHARDS, "", 9) + "!" });
        let data = json!([random.bury(leaf)]);
        let screened = gateway.text(&data.to_string());
        assert_absent(&screened, &[":4155550142,", ": 4155550142,"]);
        assert_eq!(outline(&serde_json::from_str(&screened).unwrap()), outline(&data), "seed {seed}");
        assert_eq!(gateway.write(&screened), Ok(data.to_string()), "seed {seed}");
    }
}

#[test]
fn a_result_with_nothing_to_hide_keeps_every_byte() {
    let gateway = Gateway::default();
    for seed in 0..SEEDS {
        let mut random = Random(seed);
        let leaf = json!(random.prose());
        let raw = data_result(&random.bury(leaf)).to_string().replace("0.5", "0.50").replace('你', "\\u4F60");
        assert_eq!(gateway.screen().tool_result(&unmarked(), &raw, Occasion::Read).unwrap().json(), raw);
    }
}

#[test]
fn any_text_is_restored_to_the_same_bytes() {
    let gateway = Gateway::default();
    for seed in 0..SEEDS * 10 {
        let text = Random(seed).words(&SHARDS, "", 24);
        let read = gateway.read(&Rules::default(), &text_result(&text));
        assert_eq!(gateway.write(read["content"][0]["text"].as_str().unwrap()), Ok(text), "seed {seed}");
    }
}

#[test]
fn any_message_under_any_rules_gives_valid_json() {
    let keys = [
        "content",
        "contents",
        "messages",
        "text",
        "data",
        "type",
        "resource",
        "_meta",
        "structuredContent",
        "isError",
        "message",
        "a",
    ];
    fn message(random: &mut Random, keys: &[&str], depth: usize) -> String {
        let count = random.below(4);
        let shape = if depth == 0 { 0 } else { random.below(if depth < 4 { 6 } else { 3 }) + 1 };
        let mut members = |keyed: bool| {
            let mut member = || {
                let key = if keyed { format!("\"{}\" : ", random.pick(keys)) } else { String::new() };
                key + &message(random, keys, depth + 1)
            };
            (0..count).map(|_| member()).collect::<Vec<_>>().join(" ,\n")
        };
        match shape {
            0 | 4 => format!("{{ {} }}", members(true)),
            5 => format!("[{}]", members(false)),
            6 => json!(format!("{{{}}}", members(true))).to_string(),
            1 => random.pick(&["null", "true", "-1e+5", "4111111111111111", "\"text\""]).to_owned(),
            _ => json!(random.words(&SHARDS, "", 16)).to_string(),
        }
    }
    let kinds = [Kind::Resource, Kind::Prompt, Kind::Listing, Kind::Notification, Kind::InputRequest, Kind::Error];
    for seed in 0..SEEDS * 4 {
        let mut random = Random(seed);
        let gateway = Gateway { result_chars: random.pick(&[0, 20, 60, 10_000]), ..Gateway::default() };
        let mut some = || {
            if random.below(4) == 0 {
                paths(&[random.pick(&["$", "$.a", "$..text", "$.*", "$..[0]"])])
            } else {
                Vec::new()
            }
        };
        let rules = Rules {
            drop: some(),
            mask: some(),
            keep: some(),
            html: some(),
            untrusted: some(),
            truncate: true,
            ..Rules::default()
        };
        let raw = message(&mut random, &keys, 0);
        let mut screen = gateway.screen();
        let result = screen.tool_result(&rules, &raw, Occasion::Write).unwrap();
        let parsed = serde_json::from_str::<Value>(result.json());
        assert!(parsed.is_ok_and(|result| result["content"].is_array()), "{raw}\n{}", result.json());
        let preview = screen.preview(&rules, &serde_json::from_str(&raw).unwrap());
        for other in screen.message(&rules, &raw, random.pick(&kinds)).into_iter().chain([preview]) {
            assert!(serde_json::from_str::<Value>(other.json()).is_ok(), "{raw}\n{}", other.json());
        }
    }
}
