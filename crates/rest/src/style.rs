//! How a JSON value is written where HTTP has only text.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// How lists and objects are written. Scalars look the same in every style but `Json`.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// `a=1&a=2`, `a[x]=1`
    #[default]
    Repeat,
    /// `a[0]=1&a[1]=2`, `a[x]=1`
    Deep,
    /// `a=1&a=2`, `x=1`
    Spread,
    /// `a=1,2`, `a=x,1`
    Comma,
    /// `a=1 2`
    Space,
    /// `a=1|2`
    Pipe,
    /// `a={"x":1}`
    Json,
}

impl Style {
    pub fn is_default(&self) -> bool {
        *self == Self::Repeat
    }

    /// The whole of `value` as one piece of text.
    pub fn join(self, value: &Value) -> Result<Cow<'_, str>, &'static str> {
        let delimiter = match self {
            Self::Json => return Ok(value.to_string().into()),
            Self::Space => " ",
            Self::Pipe => "|",
            Self::Repeat | Self::Deep | Self::Spread | Self::Comma => ",",
        };
        let items: Vec<Cow<str>> = match value {
            Value::Array(items) => items.iter().map(scalar).collect::<Result<_, _>>()?,
            Value::Object(members) => {
                members.iter().flat_map(|(key, member)| [Ok(key.into()), scalar(member)]).collect::<Result<_, _>>()?
            }
            _ => return scalar(value),
        };
        // The upstream would see more items than the policy counted.
        if items.iter().any(|item| item.contains(delimiter)) {
            return Err("has an item that holds the list's own separator");
        }
        Ok(items.join(delimiter).into())
    }
}

pub fn scalar(value: &Value) -> Result<Cow<'_, str>, &'static str> {
    match value {
        Value::String(text) => Ok(text.into()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string().into()),
        _ => Err("must be, or list only, strings, numbers or booleans"),
    }
}

pub fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED)
}
