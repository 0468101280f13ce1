//! The policy's own detectors: field names and regular expressions, by kind.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;

use crate::class::Class;
use crate::detect::table::Table;
use crate::text::{Text, is_cjk, is_letter};

pub(crate) const LONGEST_KIND: usize = 32;

/// The policy's `[screen]` table.
#[derive(Default, Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Detectors {
    fields: BTreeMap<String, Vec<String>>,
    patterns: BTreeMap<String, String>,
    #[serde(skip)]
    compiled: OnceLock<Vec<(Class, Option<Regex>)>>,
}

impl Detectors {
    /// Compiles every pattern and checks every name, so that a fault shows when a policy is pushed.
    pub fn check(&self) -> Result<(), String> {
        if let Some(kind) = self.kinds().find(|kind| !is_kind(kind)) {
            return Err(format!(
                "`{kind}` cannot name a kind: use up to {LONGEST_KIND} of a-z, 0-9 and _, \
                 and not `hidden`, `redacted` or `char`"
            ));
        }
        for (kind, names) in &self.fields {
            if names.iter().any(|name| letters(name).next().is_none()) {
                return Err(format!("a field name for `{kind}` is empty"));
            }
        }
        for (kind, source) in &self.patterns {
            let pattern =
                Regex::new(source).map_err(|error| format!("the pattern for `{kind}` does not compile: {error}"))?;
            if pattern.is_match("") {
                return Err(format!("the pattern for `{kind}` matches empty text"));
            }
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.patterns.is_empty()
    }

    pub(crate) fn class(&self, name: &str) -> Option<Class> {
        Class::built_in(name).or_else(|| {
            let place = self.kinds().position(|kind| kind == name)?;
            Some(Class::Custom(u16::try_from(place).ok()?))
        })
    }

    pub(crate) fn name(&self, class: Class) -> &str {
        let name = match class {
            Class::Custom(place) => self.kinds().nth(place.into()).filter(|kind| is_kind(kind)),
            _ => class.built_in_name(),
        };
        name.unwrap_or("masked")
    }

    /// The kind that a field of this name holds. Case and punctuation do not count.
    pub(crate) fn field(&self, name: &str) -> Option<Class> {
        let is_same = |known: &String| letters(known).eq(letters(name));
        let (kind, _) = self.fields.iter().find(|(_, names)| names.iter().any(is_same))?;
        self.class(kind)
    }

    /// Reports matches of the patterns, and the values of named fields in plain text.
    pub(crate) fn find(&self, text: &str, mut report: impl FnMut(Range<usize>, Class)) {
        for (class, pattern) in self.compiled() {
            match pattern {
                Some(pattern) => pattern.find_iter(text).for_each(|m| report(m.range(), *class)),
                // What a broken pattern was meant to hide is unknown, so nothing is shown.
                None => report(0..text.len(), *class),
            }
        }
        if self.fields.is_empty() {
            return;
        }
        let mut done = 0;
        for (at, sign) in text.match_indices([':', '=', '：']) {
            if let Some(class) = (at >= done).then(|| self.field_before(text, at)).flatten() {
                let value = assigned_value(text, at + sign.len(), sign == "=");
                done = value.end;
                report(value, class);
            }
        }
        Table::each_cell(text, |heading, cell| {
            if let Some(class) = self.field(heading) {
                report(cell, class);
            }
        });
    }

    fn kinds(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().chain(self.patterns.keys()).map(String::as_str)
    }

    fn compiled(&self) -> &[(Class, Option<Regex>)] {
        self.compiled.get_or_init(|| {
            let compile = |(kind, source): (&String, &String)| {
                (self.class(kind).unwrap_or(Class::Masked), Regex::new(source).ok())
            };
            self.patterns.iter().map(compile).collect()
        })
    }

    /// The field whose name ends just before the `:` or `=` at `sign`.
    fn field_before(&self, text: &str, sign: usize) -> Option<Class> {
        let head = text.before(sign).trim_end_matches([' ', '"', '\'', '*', '\\']);
        let in_word = |c: char| is_letter(c) || c.is_ascii_digit() || c == '_';
        let in_name = |c: char| in_word(c) || is_cjk(c) || matches!(c, ' ' | '-' | '.');
        let tail = head.char_indices().rev().take(48).take_while(|(_, c)| in_name(*c));
        tail.filter(|(at, _)| !in_word(head.char_before(*at))).find_map(|(at, _)| self.field(head.after(at)))
    }
}

fn is_kind(name: &str) -> bool {
    (1..=LONGEST_KIND).contains(&name.len())
        && name.bytes().all(is_kind_byte)
        && !matches!(name, "hidden" | "redacted" | "char")
}

pub(crate) fn is_kind_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// The value after a `:` or `=`: what is in quotes, or else up to the next field.
fn assigned_value(text: &str, from: usize, ends_at_space: bool) -> Range<usize> {
    let start = text.skip(from, |b| b == b' ' || b == b'*');
    if let quote @ (b'"' | b'\'') = text.byte(start) {
        return start + 1..text.skip(start + 1, |b| b != quote && b != b'\n');
    }
    let ends = |c| "\r\n\t,;&|\"{}[]，；。".contains(c) || (ends_at_space && c == ' ');
    let value = text.after(start).split(ends).next().unwrap_or("");
    start..start + value.trim_end().len()
}
