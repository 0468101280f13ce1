//! Finds what must be hidden in one text. A single loop stops wherever the sieve
//! sees a candidate and asks the detector for that byte; JSON met on the way is searched string by string.

use std::cmp::Reverse;
use std::ops::Range;

use crate::class::Class;
use crate::detect::label::Labels;
use crate::detect::{Hit, code, email, invisible, number, secret};
use crate::detectors::Detectors;
use crate::hidden::Known;
use crate::json::{self, Literal};
use crate::mark;
use crate::seal::Form;
use crate::sieve::next_anchor;
use crate::text::{Text, digit};
use crate::walk::{Leaf, Names, walk};

/// JSON quoted this deep has thousands of backslashes before each quote. Deeper text is still
/// searched, as prose.
const DEEPEST_QUOTING: u8 = 16;
/// A policy secret shorter than this would match by chance.
const SHORTEST_SECRET: usize = 4;

/// What to look for.
#[derive(Clone, Copy)]
pub(crate) struct Look {
    pub personal: bool,
    /// Numbers hidden elsewhere in the call, however they are grouped.
    pub known_numbers: bool,
    pub token_formats: bool,
    pub policy_secrets: bool,
    pub invisible: bool,
    /// Text that imitates one of Sluice's own marks.
    pub false_masks: bool,
    pub false_fences: bool,
    /// Remember even the values that are found without context, for rules that would not look for them.
    pub remember_all: bool,
}

pub(crate) struct Finding {
    pub range: Range<usize>,
    pub class: Class,
    /// `quoting` counts the string literals around it.
    pub form: Form,
}

pub(crate) struct Scanner<'s> {
    pub detectors: &'s Detectors,
    pub secrets: &'s [String],
    pub known: &'s mut Known,
    /// In order and apart, once a search has returned.
    pub found: Vec<Finding>,
}

impl Scanner<'_> {
    /// Adds the findings in `text`, which stands inside `depth` string literals.
    #[inline]
    pub fn search(&mut self, text: &str, names: &Names, look: Look, depth: u8) {
        self.known.note_search();
        let mut at = if text.starts_with('"') { 0 } else { next_anchor(text, 0) };
        if let Some(end) = number::date_end(text, at) {
            at = next_anchor(text, end);
        }
        // Most strings in JSON are short and plain, or a date, and end here.
        if at < text.len() || self.has_lists(text) {
            self.search_from(text, at, *names, look, depth);
        }
    }

    /// Adds one finding for the whole of a number, or none.
    pub fn search_bare(&mut self, token: &str, names: Names, look: Look) {
        let is_small = token.len() <= 6 && token.bytes().any(|b| b == b'.') && !self.has_lists(token);
        if is_small || token.byte(0).is_ascii_alphabetic() {
            return;
        }
        let first = self.found.len();
        self.search(token, &names, look, DEEPEST_QUOTING);
        self.found.truncate(first + 1);
        if let Some(finding) = self.found.get_mut(first) {
            finding.range = 0..token.len();
            finding.form.bare = true;
        }
    }

    /// Whether `text` holds one of the policy's secrets.
    pub fn holds_secret(&self, text: &str) -> bool {
        secrets_in(self.secrets, text).next().is_some()
    }

    pub fn add(&mut self, range: Range<usize>, class: Class) {
        if !range.is_empty() {
            self.found.push(Finding { range, class, form: Form::default() });
        }
    }

    /// Sorts the findings from `first` on, and joins those that overlap.
    pub fn settle(&mut self, first: usize) {
        let mine = self.found.get(first..).unwrap_or_default();
        if mine.is_sorted_by(|a, b| a.range.end <= b.range.start) {
            return;
        }
        let mut mine = self.found.split_off(first);
        mine.sort_unstable_by_key(|f| (f.range.start, Reverse(f.range.end), f.class));
        mine.dedup_by(|next, kept| {
            let overlaps = next.range.start < kept.range.end;
            if overlaps {
                kept.range.end = kept.range.end.max(next.range.end);
                // A handle must never carry a secret.
                if next.class.is_redaction() || kept.class == Class::Character {
                    kept.class = kept.class.min(next.class);
                }
            }
            overlaps
        });
        self.found.append(&mut mine);
    }

    #[inline]
    fn has_lists(&self, text: &str) -> bool {
        self.known.has_texts() || !self.detectors.is_empty() || may_hold_any(self.secrets, text)
    }

    #[inline(never)]
    fn search_from(&mut self, text: &str, at: usize, names: Names, look: Look, depth: u8) {
        let first = self.found.len();
        let mut islands = Vec::new();
        self.detect(text, at, Labels::new(text, names), look, depth, &mut islands);
        let is_all_json = islands.first().is_some_and(|json| json.len() >= text.trim().len());
        if !is_all_json && self.has_lists(text) {
            self.find_listed(text, names, look, &islands);
        }
        if self.found.len() > first + 1 {
            self.settle(first);
        }
    }

    fn detect<'t>(
        &mut self,
        text: &'t str,
        mut at: usize,
        mut labels: Labels<'t>,
        look: Look,
        depth: u8,
        islands: &mut Vec<Range<usize>>,
    ) {
        while at < text.len() {
            let mut next = at + 1;
            let hit = match text.byte(at) {
                b'{' | b'[' | b'"' if depth < DEEPEST_QUOTING && opens_json(text, at) => {
                    let end = self.search_json(text, at, labels.names_at(at), look, depth);
                    if end > next {
                        islands.push(at..end);
                        next = end;
                    }
                    // The walk may have stopped just inside a bracket that opens a mark.
                    self.imitation(text, next - 1, look)
                }
                b'[' | b'<' => self.imitation(text, at, look),
                b'{' | b'"' => None,
                b'/' => look.personal.then(|| code::lettered_cnpj(text, at)).flatten(),
                b'@' | b'%' | b'&' | b'\\' => {
                    next = email::after_escape(text, at);
                    look.personal.then(|| email::find(text, at, &mut labels)).flatten()
                }
                b'_' | b'-' | b'.' | b':' | b'A' | b'J' => look.token_formats.then(|| secret::find(text, at)).flatten(),
                _ => match text.char_at(at) {
                    '＠' => look.personal.then(|| email::find(text, at, &mut labels)).flatten(),
                    c if digit(c).is_none() => look.invisible.then(|| invisible::find(text, at, &mut next)).flatten(),
                    _ if look.personal || look.known_numbers => {
                        number::find(text, at, &mut next, &mut labels, self.known, look.personal)
                    }
                    _ => None,
                },
            };
            if let Some(Hit { range, class, by_spelling }) = hit {
                if by_spelling || (look.remember_all && class.is_personal()) {
                    self.known.learn(text.span(range.clone()), class);
                }
                next = next.max(range.end);
                self.add(range, class);
            }
            at = next_anchor(text, next);
        }
    }

    /// Marking the first character of an imitation disarms it, and lets it be written back.
    fn imitation(&self, text: &str, at: usize, look: Look) -> Option<Hit> {
        let imitates = match text.byte(at) {
            b'<' => look.false_fences && mark::fence_nonce(text, at).is_some(),
            b'[' => look.false_masks && mark::read(text, at, self.detectors).is_some(),
            _ => false,
        };
        imitates.then(|| Hit::new(at..at + 1, Class::Character))
    }

    fn search_json(&mut self, text: &str, at: usize, names: Names, look: Look, depth: u8) -> usize {
        walk(text, at, names, |leaf, names| match leaf {
            Leaf::Key(key) => self.search_literal(&key, key_names(names), look, depth),
            Leaf::String(literal) => self.search_literal(&literal, names, look, depth),
            Leaf::Bare(token, start) => {
                let first = self.found.len();
                self.search_bare(token, names, look);
                if let Some(finding) = self.found.get_mut(first) {
                    finding.range = start..start + token.len();
                }
            }
        })
    }

    fn search_literal(&mut self, literal: &Literal, names: Names, look: Look, depth: u8) {
        let first = self.found.len();
        self.search(&literal.text, &names, look, depth + 1);
        for Finding { range, form, .. } in self.found.iter_mut().skip(first) {
            *range = literal.source_offset(range.start)..literal.source_offset(range.end);
            form.quoting += 1;
        }
    }

    /// Finds what has to be sought by name or by spelling: the policy's secrets and detectors, and
    /// the call's hidden texts. Inside JSON they were already sought, string by string.
    fn find_listed(&mut self, text: &str, names: Names, look: Look, islands: &[Range<usize>]) {
        let is_outside = |range: &Range<usize>| {
            let island = islands.get(islands.partition_point(|json| json.end < range.end));
            !range.is_empty() && island.is_none_or(|json| json.start > range.start)
        };
        let found = &mut self.found;
        let mut report = |range: Range<usize>, class: Class| {
            let counts = is_outside(&range);
            if counts {
                found.push(Finding { range, class, form: Form::default() });
            }
            counts
        };
        if look.policy_secrets {
            secrets_in(self.secrets, text).for_each(|range| _ = report(range, Class::Secret));
        }
        if self.known.has_texts() {
            self.known.find(text, |range, class| _ = report(range, class));
        }
        if look.personal && !self.detectors.is_empty() {
            let mut own = |range: Range<usize>, class| {
                if report(range.clone(), class) {
                    self.known.learn(text.span(range), class);
                }
            };
            let field = |name: &&str| match name.contains('\\') {
                true => self.detectors.field(&json::unescape(name)),
                false => self.detectors.field(name),
            };
            match names.0.iter().take_while(|name| !name.is_empty()).find_map(field) {
                Some(class) => own(0..text.len(), class),
                None => self.detectors.find(text, own),
            }
        }
    }
}

/// A key may be a phone in a map of phones, but it is not the value of the field around it.
pub(crate) fn key_names(container: Names) -> Names {
    container.within("")
}

/// Rules out a short text for less than it costs to set up a search.
#[inline]
fn may_hold_any(secrets: &[String], text: &str) -> bool {
    secrets.iter().map(|secret| secret.trim_ascii()).any(|secret| {
        let Some(spare) = text.len().checked_sub(secret.len()) else { return false };
        let opens = |at: usize| text.byte(at) == secret.byte(0) && text.byte(at + 1) == secret.byte(1);
        spare > 256 || (0..=spare).any(opens)
    })
}

fn secrets_in(secrets: &[String], text: &str) -> impl Iterator<Item = Range<usize>> {
    let secrets = secrets.iter().map(|secret| secret.trim_ascii());
    secrets
        .filter(|secret| (SHORTEST_SECRET..=text.len()).contains(&secret.len()))
        .flat_map(|secret| text.match_indices(secret).map(|(start, found)| start..start + found.len()))
}

fn opens_json(text: &str, at: usize) -> bool {
    let next = text.byte(json::skip_space(text, at + 1));
    match text.byte(at) {
        b'{' => next == b'"',
        b'[' => matches!(next, b'"' | b'{' | b'[' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n' | b']'),
        _ => at == 0 || (text.behind(at, 1) != b'\\' && matches!(next, b'{' | b'[' | b'\\')),
    }
}
