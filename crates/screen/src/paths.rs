//! Applies a tool's JSONPath rules to one JSON document. Every path is evaluated on the document as
//! it arrived; its text is then copied without what is dropped, and the other rules become marks.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::class::Class;
use crate::detect::number::date_end;
use crate::hidden::{DISTINCTIVE, Known};
use crate::html;
use crate::json::{self, each_member, skip_space, value_end};
use crate::rules::{Path, Rules, address};
use crate::text::Text;

/// How many layers of JSON inside strings the paths are applied to.
const DEEPEST_QUOTING: u8 = 3;

/// The rules that apply to one value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flags(u8);

/// What the rules say of a key, string or number, by its offset.
#[derive(Default)]
pub(crate) struct Marks {
    /// In order.
    flags: Vec<(usize, Flags)>,
    /// Strings that are themselves documents with marks.
    quoted: BTreeMap<usize, Shaped>,
}

/// A tool's rules, and which of them are in force for this reply.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'r> {
    pub rules: &'r Rules,
    pub masks: bool,
    pub reveals: bool,
    pub fences: bool,
    pub converts_html: bool,
    /// The most items that a page may hold.
    pub page_items: usize,
}

pub(crate) struct Shaped {
    pub text: String,
    pub marks: Marks,
    /// How many items the page held before it was cut.
    pub items: usize,
}

impl Flags {
    pub const MASK: Self = Self(1);
    pub const KEEP: Self = Self(2);
    pub const UNTRUSTED: Self = Self(4);
    pub const REVEAL: Self = Self(8);
    const HTML: Self = Self(16);
    const DROP: Self = Self(32);
    /// An item past the end of the page.
    const SURPLUS: Self = Self(64);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

impl Shaped {
    /// A document that no path changes.
    pub fn whole(text: String) -> Self {
        Self { text, marks: Marks::default(), items: 0 }
    }
}

impl Marks {
    #[inline]
    pub fn at(&self, offset: usize) -> Flags {
        let place = self.flags.binary_search_by_key(&offset, |(at, _)| *at);
        place.ok().and_then(|place| self.flags.get(place)).map(|(_, flags)| *flags).unwrap_or_default()
    }

    #[inline]
    pub fn quoted_at(&self, offset: usize) -> Option<&Shaped> {
        self.quoted.get(&offset)
    }
}

impl Paths<'_> {
    /// Whether these paths hide something, so that what they cannot reach must be withheld.
    pub fn guard(&self) -> bool {
        let Rules { drop, mask, html, .. } = self.rules;
        !drop.is_empty() || !html.is_empty() || (self.masks && !mask.is_empty())
    }

    /// `None` if the paths cannot reach into `source`: it is not a JSON object or array, or is only
    /// the wrapper that some servers put around plain text.
    pub fn apply(&self, source: &str, known: &mut Known) -> Option<Shaped> {
        self.apply_within(source, known, 0)
    }

    fn apply_within(&self, source: &str, known: &mut Known, quoting: u8) -> Option<Shaped> {
        let json = source.trim_start_matches('\u{feff}');
        let start = skip_space(source, source.len() - json.len());
        if !matches!(source.byte(start), b'{' | b'[') {
            return None;
        }
        let root: Value = serde_json::from_str(json).ok()?;
        let (chosen, items) = self.choose(&root);
        let wrapped = wrapped_text(&root).filter(|_| chosen.is_empty());
        let wraps_json = wrapped.is_some_and(|text| text.trim_start().starts_with(['{', '[']));
        if !wraps_json && wrapped.is_some_and(|text| text.contains([' ', ':'])) {
            return None;
        }
        if chosen.is_empty() && !wraps_json && !self.guard() {
            return Some(Shaped { items, ..Shaped::whole(source.to_owned()) });
        }
        let shaped = Shaped { items, ..Shaped::whole(String::with_capacity(source.len())) };
        let mut copy = Copier { paths: self, chosen, known, quoting, shaped };
        copy.shaped.text.push_str(source.before(start));
        if copy.flags(&root).has(Flags::DROP) {
            learn(copy.known, &root, Class::Dropped, false);
            copy.shaped.text.push_str("{}");
        } else {
            let end = copy.value(source, start, &root, Flags::default());
            copy.shaped.text.push_str(source.after(end));
        }
        Some(copy.shaped)
    }

    /// The flags of each node that a path selects, and the number of items on the page.
    fn choose(&self, root: &Value) -> (BTreeMap<usize, Flags>, usize) {
        let mut chosen = BTreeMap::<usize, Flags>::new();
        let mut flag = |node: &Value, flag: Flags| chosen.entry(address(node)).or_default().0 |= flag.0;
        let lists: [(&[Path], Flags, bool); 6] = [
            (&self.rules.drop, Flags::DROP, true),
            (&self.rules.mask, Flags::MASK, self.masks),
            (&self.rules.keep, Flags::KEEP, true),
            (&self.rules.html, Flags::HTML, true),
            (&self.rules.untrusted, Flags::UNTRUSTED, self.fences),
            (&self.rules.reveal, Flags::REVEAL, self.reveals),
        ];
        for (paths, rule, _) in lists.into_iter().filter(|(_, _, in_force)| *in_force) {
            paths.iter().flat_map(|path| path.select(root)).for_each(|node| flag(node, rule));
        }
        let mut items = self.rules.page_items.as_ref().map(|path| path.select(root)).unwrap_or_default();
        if let [Value::Array(array)] = items.as_slice() {
            items = array.iter().collect();
        }
        items.iter().skip(self.page_items).for_each(|item| flag(item, Flags::SURPLUS));
        (chosen, items.len())
    }
}

struct Copier<'c> {
    paths: &'c Paths<'c>,
    chosen: BTreeMap<usize, Flags>,
    known: &'c mut Known,
    quoting: u8,
    shaped: Shaped,
}

impl Copier<'_> {
    fn flags(&self, node: &Value) -> Flags {
        self.chosen.get(&address(node)).copied().unwrap_or_default()
    }

    /// Copies the text of `node`, which is at `at`, and returns its end. The parser bounds the depth.
    fn value(&mut self, source: &str, at: usize, node: &Value, inherited: Flags) -> usize {
        let own = self.flags(node);
        if own.has(Flags::MASK) {
            learn(self.known, node, Class::Masked, false);
        }
        let flags = Flags(own.0 | inherited.0);
        let opens = matches!(source.byte(at), b'{' | b'[');
        if opens && let Some(end) = self.container(source, at, node, flags) {
            return end;
        }
        let end = value_end(source, at);
        if opens {
            // A repeated key made the text differ from what the paths saw, so that is what is sent.
            self.value(&node.to_string(), 0, node, inherited);
            return end;
        }
        self.mark(flags);
        match node.as_str().and_then(|text| self.rewritten(text, flags)) {
            Some(text) => json::write_string(&text, &mut self.shaped.text),
            None => self.shaped.text.push_str(source.span(at..end)),
        }
        end
    }

    /// `None`, with nothing copied, if the text does not match `node` member for member.
    fn container(&mut self, source: &str, open: usize, node: &Value, flags: Flags) -> Option<usize> {
        let children: Vec<(Option<&str>, &Value)> = match node {
            Value::Object(map) => map.iter().map(|(key, value)| (Some(key.as_str()), value)).collect(),
            Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
            _ => return None,
        };
        let mut members = Vec::with_capacity(children.len());
        let mut expected = children.iter();
        let mut matches = true;
        let end = each_member(source, open, |member| {
            let key = member.key.as_ref();
            matches &= expected.next().is_some_and(|(name, _)| *name == key.map(|key| &*key.text));
            let end = value_end(source, member.value);
            members.push((key.map_or(member.value, |key| key.body.start - 1), member.value, end));
            end
        });
        if !matches || members.len() != children.len() || (source.byte(open) == b'[') != node.is_array() {
            return None;
        }
        let first = members.first().map_or(open + 1, |(start, ..)| *start);
        self.shaped.text.push_str(source.span(open..first));
        let (mut previous, mut any) = (first, false);
        for ((start, value, end), (key, child)) in members.into_iter().zip(children) {
            let own = self.flags(child);
            if own.has(Flags::DROP) {
                learn(self.known, child, Class::Dropped, false);
            } else if !own.has(Flags::SURPLUS) {
                if any {
                    self.shaped.text.push_str(source.span(previous..start));
                }
                if key.is_some() && flags.has(Flags::KEEP) {
                    self.mark(Flags::KEEP);
                }
                self.shaped.text.push_str(source.span(start..value));
                self.value(source, value, child, flags);
                any = true;
            }
            previous = end;
        }
        self.shaped.text.push_str(source.span(previous..end));
        Some(end)
    }

    fn mark(&mut self, flags: Flags) {
        if flags != Flags::default() {
            self.shaped.marks.flags.push((self.shaped.text.len(), flags));
        }
    }

    fn rewritten(&mut self, text: &str, flags: Flags) -> Option<String> {
        if flags.has(Flags::HTML) && self.paths.converts_html {
            return Some(html::to_text(text));
        }
        if flags.has(Flags::HTML) && html::to_text(text) != text.trim() {
            self.known.learn(text, Class::Dropped);
        }
        let reaches = self.quoting < DEEPEST_QUOTING && !flags.has(Flags::MASK);
        let paths = Paths { fences: self.paths.fences && !flags.has(Flags::UNTRUSTED), ..*self.paths };
        let inner = reaches.then(|| paths.apply_within(text, self.known, self.quoting + 1))??;
        self.shaped.items = self.shaped.items.max(inner.items);
        let changed = (inner.text != text).then(|| inner.text.clone());
        if !inner.marks.flags.is_empty() || !inner.marks.quoted.is_empty() {
            self.shaped.marks.quoted.insert(self.shaped.text.len(), inner);
        }
        changed
    }
}

/// Learns the values in `node`. One that is `nested` in what a path named may be a status, a date or
/// the id of its parent, and hiding those everywhere would damage the rest of the reply.
pub(crate) fn learn(known: &mut Known, node: &Value, class: Class, nested: bool) {
    let text = match node {
        Value::Array(items) => return items.iter().for_each(|item| learn(known, item, class, true)),
        Value::Object(map) => return map.values().for_each(|member| learn(known, member, class, true)),
        Value::String(text) => text,
        Value::Number(number) => number.as_str(),
        Value::Null | Value::Bool(_) => return,
    };
    let is_name = class == Class::Masked && !text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    let is_timestamp = text.len() <= 35 && date_end(text, 0).is_some();
    if !nested || is_name || (text.len() >= DISTINCTIVE && !is_timestamp) {
        known.learn(text, class);
    }
}

/// Some servers put the whole result, as text, in one field of the structured content.
fn wrapped_text(root: &Value) -> Option<&str> {
    let (key, value) = root.as_object().filter(|map| map.len() == 1)?.iter().next()?;
    value.as_str().filter(|_| matches!(key.as_str(), "result" | "content" | "text"))
}
