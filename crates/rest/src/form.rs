//! Queries and form bodies: flat `name=value` pairs, in which no argument can pose as another.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::request::BadArgument;
use crate::style::{Style, escape, scalar};

/// These also bound the recursion, and how far a small argument can expand.
const MAX_NAME_BYTES: usize = 256;
const MAX_PAIRS: usize = 10_000;

#[derive(Default)]
pub struct Form<'a> {
    pairs: Vec<String>,
    /// The argument behind each folded name; `None` where the policy fixed the value.
    owners: BTreeMap<String, Option<&'a str>>,
}

impl<'a> Form<'a> {
    /// Adds an encoded query that no argument may override.
    pub fn fix(&mut self, query: &str) {
        for (name, _) in url::form_urlencoded::parse(query.as_bytes()) {
            self.owners.insert(fold(&name), None);
        }
        self.pairs.extend((!query.is_empty()).then(|| query.to_owned()));
    }

    /// Keeps `name` for `argument`, whether or not that is sent here.
    pub fn reserve(&mut self, argument: &'a str, name: &str) {
        self.owners.entry(fold(name)).or_insert(Some(argument));
    }

    pub fn add(&mut self, argument: &'a str, name: &str, style: Style, value: &Value) -> Result<(), BadArgument> {
        self.write(argument, name, style, value).map_err(BadArgument::of(argument))
    }

    pub fn finish(self) -> String {
        self.pairs.join("&")
    }

    fn write(&mut self, argument: &'a str, name: &str, style: Style, value: &Value) -> Result<(), &'static str> {
        if name.len() > MAX_NAME_BYTES {
            return Err("has too long a name, or is nested too deeply, for a query or form");
        }
        let is_empty =
            value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(serde_json::Map::is_empty);
        match (style, value) {
            (_, Value::Null) => Ok(()),
            // Sending nothing would turn "none of them" into "no filter".
            _ if is_empty && style != Style::Json => {
                Err("is empty, which a query or form cannot express; leave it out")
            }
            (Style::Repeat | Style::Spread, Value::Array(items)) if items.iter().all(|item| scalar(item).is_ok()) => {
                items.iter().try_for_each(|item| self.push(argument, name, &scalar(item)?))
            }
            (Style::Repeat | Style::Spread | Style::Deep, Value::Array(items)) => items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| self.write(argument, &format!("{name}[{index}]"), Style::Deep, item)),
            (Style::Repeat | Style::Spread | Style::Deep, Value::Object(members)) => {
                members.iter().try_for_each(|(key, member)| {
                    if key.is_empty() || key.contains(['[', ']']) {
                        Err("has a key that is empty or holds a square bracket")
                    } else if style == Style::Spread {
                        self.write(argument, key, Style::Repeat, member)
                    } else {
                        self.write(argument, &format!("{name}[{key}]"), style, member)
                    }
                })
            }
            _ => self.push(argument, name, &style.join(value)?),
        }
    }

    fn push(&mut self, argument: &'a str, name: &str, text: &str) -> Result<(), &'static str> {
        if self.pairs.len() >= MAX_PAIRS {
            return Err("has too many items for a query or form");
        }
        if !is_well_formed(name) {
            return Err("has a name that servers would read in different ways");
        }
        let folded = fold(name);
        if overrides_method(name) || self.is_taken(&folded, argument) {
            return Err("would set a parameter that is not its own");
        }
        self.owners.insert(folded, Some(argument));
        self.pairs.push(format!("{}={}", escape(name), escape(text)));
        Ok(())
    }

    /// Whether another has this name, or one that it nests in or around, as `a[b]` does in `a`.
    fn is_taken(&self, name: &str, argument: &str) -> bool {
        let outer = name.match_indices('[').filter_map(|(at, _)| name.get(..at));
        let inner = self.owners.range(format!("{name}[")..format!("{name}\\"));
        outer
            .chain([name])
            .filter_map(|name| self.owners.get(name))
            .chain(inner.take(1).map(|(_, owner)| owner))
            .any(|owner| *owner != Some(argument))
    }
}

/// Several frameworks let this parameter turn a POST into a DELETE.
pub fn overrides_method(name: &str) -> bool {
    fold(name) == "_method"
}

/// A stem and then `[keys]`. Servers mend anything else: Rack reads `[a]` as `a`, PHP `a[b` as `a_b`.
fn is_well_formed(name: &str) -> bool {
    let mut parts = name.split('[');
    let stem = parts.next().unwrap_or_default();
    !stem.is_empty()
        && !stem.contains(']')
        && !name.contains(char::is_control)
        && parts.all(|part| part.strip_suffix(']').is_some_and(|key| !key.contains(']')))
}

/// One spelling for names that some server reads as the same: ASP.NET ignores case, and PHP reads
/// a dot or a space as an underscore.
fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace(['.', ' '], "_")
}
