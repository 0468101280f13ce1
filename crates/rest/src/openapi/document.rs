//! Finds values in a large JSON document without building the rest of it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

const MAX_REF_CHAIN: usize = 32;
/// A `Value` is many times the size of its text.
const MAX_VALUE_BYTES: usize = 2 << 20;

pub struct Document<'a> {
    root: Rc<Members<'a>>,
    /// The containers that references have passed through, by pointer, so each is scanned once.
    opened: RefCell<BTreeMap<String, Rc<Members<'a>>>>,
}

impl<'a> Document<'a> {
    pub fn new(root: Members<'a>) -> Self {
        Self { root: Rc::new(root), opened: RefCell::default() }
    }

    /// The value at `reference`, or null where there is none.
    pub fn optional(&self, reference: &str) -> Value {
        self.value(reference).unwrap_or_default()
    }

    pub fn value(&self, reference: &str) -> Result<Value, String> {
        read(self.find(reference)?).map_err(|why| format!("`{reference}`: {why}"))
    }

    /// Replaces a reference object with what it refers to, keeping the nearest description.
    pub fn follow(&self, value: &Value) -> Result<Value, String> {
        let mut value = value.clone();
        for _ in 0..MAX_REF_CHAIN {
            let Some(reference) = value.get("$ref").and_then(Value::as_str) else {
                return Ok(value);
            };
            let mut target = self.value(reference)?;
            if let (Some(text), Some(target)) = (value.get("description"), target.as_object_mut()) {
                target.insert("description".into(), text.clone());
            }
            value = target;
        }
        Err("a `$ref` leads back to itself".into())
    }

    pub fn find(&self, reference: &str) -> Result<&'a RawValue, String> {
        let Some(pointer) = reference.strip_prefix("#/") else {
            return Err(format!("external `$ref` `{reference}`; bundle the document into one file"));
        };
        let pointer = percent_decode_str(pointer).decode_utf8_lossy();
        let missing = || format!("`$ref` `{reference}` points at nothing");
        let mut found = None;
        let mut walked = String::new();
        for (depth, token) in pointer.split('/').enumerate() {
            if depth > MAX_REF_CHAIN {
                return Err(missing());
            }
            let container = found.map_or_else(|| Rc::clone(&self.root), |raw| self.open(&walked, raw));
            let key = token.replace("~1", "/").replace("~0", "~");
            found = Some(*container.get(&key).ok_or_else(missing)?);
            walked.extend(["/", token]);
        }
        found.ok_or_else(missing)
    }

    fn open(&self, pointer: &str, raw: &'a RawValue) -> Rc<Members<'a>> {
        let mut opened = self.opened.borrow_mut();
        Rc::clone(opened.entry(pointer.into()).or_insert_with(|| Rc::new(members(raw))))
    }
}

/// The members of an object, or the items of a list by index. Anything else has none.
pub fn members(raw: &RawValue) -> Members<'_> {
    match Vec::<&RawValue>::deserialize(raw) {
        Ok(items) => (items.into_iter().enumerate()).map(|(at, item)| (at.to_string(), item)).collect(),
        Err(_) => Members::deserialize(raw).unwrap_or_default(),
    }
}

pub fn read(raw: &RawValue) -> Result<Value, String> {
    if raw.get().len() > MAX_VALUE_BYTES {
        return Err("one definition is over 2 MB".into());
    }
    serde_json::from_str(raw.get()).map_err(|error| error.to_string())
}

/// The text under `key`, unless it is missing or blank.
pub fn text<'v>(value: &'v Value, key: &str) -> Option<&'v str> {
    value.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
}

pub fn flag(value: &Value, key: &str) -> bool {
    value.get(key) == Some(&Value::Bool(true))
}

pub fn items<'v>(value: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    value.get(key).and_then(Value::as_array).into_iter().flatten()
}

pub fn entries<'v>(value: &'v Value, key: &str) -> impl Iterator<Item = (&'v String, &'v Value)> + use<'v> {
    value.get(key).and_then(Value::as_object).into_iter().flatten()
}
