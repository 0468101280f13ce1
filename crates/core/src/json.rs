//! Reading JSON that Sluice will decide on, and comparing it afterwards.

use std::fmt;

use serde::Serialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};
use sha2::{Digest, Sha256};

pub type Object = Map<String, Value>;

/// How deeply a request or an inspected state may nest.
pub const MAX_DEPTH: usize = 64;

/// Parses JSON that has one meaning only: no repeated key, no number beyond a double's range and
/// no nesting past [`MAX_DEPTH`]. Numbers keep their digits.
pub fn parse(text: &str) -> Result<Value, serde_json::Error> {
    let mut reader = serde_json::Deserializer::from_str(without_bom(text));
    let value = Strict { depth: 0 }.deserialize(&mut reader)?;
    reader.end()?;
    Ok(value)
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// JSON text of one of Sluice's own types. They have string keys, so writing them cannot fail.
pub fn write<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A SHA-256 digest, in hex, that ignores the order of keys and the spelling of numbers.
pub fn digest(value: &Value) -> String {
    let mut hasher = Sha256::new();
    absorb(value, &mut hasher);
    hex::encode(hasher.finalize())
}

/// A string as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// One place where two values differ. A side is `None` where it has nothing at `path`.
#[derive(Debug, Serialize)]
pub struct Difference<'a> {
    pub path: String,
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
}

/// The first `limit` places where two values differ, as JSONPaths.
pub fn differences<'a>(before: &'a Value, after: &'a Value, limit: usize) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    let mut pending = vec![Difference { path: "$".into(), before: Some(before), after: Some(after) }];
    while let Some(Difference { path, before, after }) = pending.pop().filter(|_| found.len() < limit) {
        let next = pending.len();
        match (before, after) {
            _ if before == after => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
                pending.extend(names.map(|name| Difference {
                    path: format!("{path}.{name}"),
                    before: old.get(name),
                    after: new.get(name),
                }));
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                pending.extend((0..old.len().max(new.len())).map(|index| Difference {
                    path: format!("{path}[{index}]"),
                    before: old.get(index),
                    after: new.get(index),
                }));
            }
            _ => found.push(Difference { path, before, after }),
        }
        pending.get_mut(next..).unwrap_or_default().reverse();
    }
    found
}

/// Cuts `text` to `limit` characters, and says whether anything was cut.
pub fn shorten(text: &mut String, limit: usize) -> bool {
    let end = text.char_indices().nth(limit).map(|(end, _)| end);
    end.inspect(|end| text.truncate(*end)).is_some()
}

/// `text` in parts of at most `bytes`, which must be 4 or more, cut between characters.
pub fn parts(mut text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let part;
        (part, text) = text.split_at(text.floor_char_boundary(bytes));
        (!part.is_empty()).then_some(part)
    })
}

fn absorb(value: &Value, hasher: &mut Sha256) {
    let mut part = |tag: &[u8], length: usize, bytes: &[u8]| {
        hasher.update(tag);
        hasher.update((length as u64).to_be_bytes());
        hasher.update(bytes);
    };
    match value {
        Value::Null => part(b"n", 0, b""),
        Value::Bool(flag) => part(b"b", usize::from(*flag), b""),
        Value::String(text) => part(b"s", text.len(), text.as_bytes()),
        Value::Number(number) => {
            let digits = without_trailing_zeros(number.as_str());
            part(b"d", digits.len(), digits.as_bytes());
        }
        Value::Array(items) => {
            part(b"a", items.len(), b"");
            items.iter().for_each(|item| absorb(item, hasher));
        }
        Value::Object(members) => {
            part(b"o", members.len(), b"");
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| *name);
            for (name, member) in members {
                hasher.update((name.len() as u64).to_be_bytes());
                hasher.update(name);
                absorb(member, hasher);
            }
        }
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    if number.contains('.') && !number.contains(['e', 'E']) {
        return number.trim_end_matches('0').trim_end_matches('.');
    }
    number
}

/// serde_json hands over a number that keeps its digits as a map with this one key.
const NUMBER_KEY: &str = "$serde_json::private::Number";
/// serde_json gives such keys a meaning of their own, so they would not read back as written.
const RESERVED_PREFIX: &str = "$serde_json::private::";

#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl Strict {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format_args!("nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut members = Object::new();
        while let Some(name) = map.next_key::<String>()? {
            if name == NUMBER_KEY && members.is_empty() {
                let number = map.next_value::<String>()?.parse::<Number>().ok();
                let finite = number.filter(|number| number.as_f64().is_some());
                return finite.map(Value::Number).ok_or_else(|| de::Error::custom("a number is out of range"));
            }
            if name.starts_with(RESERVED_PREFIX) {
                return Err(de::Error::custom("a key is reserved"));
            }
            if members.insert(name, map.next_value_seed(self.deeper()?)?).is_some() {
                return Err(de::Error::custom("an object repeats a key"));
            }
        }
        Ok(Value::Object(members))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{differences, digest, parse};

    #[test]
    fn numbers_keep_their_digits() {
        let text = r#"{"a":9007199254740993,"b":0.10,"c":123456789012345678901234567890,"d":-0.0}"#;
        assert_eq!(parse(text).unwrap().to_string(), text);
    }

    #[test]
    fn json_with_two_meanings_or_no_bounds_is_refused() {
        let deep = "[".repeat(10_000);
        let reserved = r#"{"\u0024serde_json::private::RawValue":"1"}"#;
        for text in [r#"{"a":1,"a":2}"#, r#"[{"a":1,"\u0061":2}]"#, "1e999", &deep, reserved] {
            assert!(parse(text).is_err(), "{text:.40}");
        }
    }

    #[test]
    fn a_digest_ignores_spelling_and_nothing_else() {
        let of = |text| digest(&parse(text).unwrap());
        assert_eq!(of(r#"{"a":1.50,"b":[10.0]}"#), of(r#"{"b":[10],"a":1.5}"#));
        assert_ne!(of("10"), of("1"));
        assert_ne!(of(r#"["a","b"]"#), of(r#"["ab",""]"#));
    }

    #[test]
    fn differences_are_named_in_document_order() {
        let (before, after) = (json!({"a": [1, 2], "b": 1}), json!({"a": [1, 3, 4], "b": 1, "c": 0}));
        let paths: Vec<_> = differences(&before, &after, 9).into_iter().map(|found| found.path).collect();
        assert_eq!(paths, ["$.a[1]", "$.a[2]", "$.c"]);
    }
}
