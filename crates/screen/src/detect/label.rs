//! What a value is called: by its column, by the words around it, or by its field's name.

use std::ops::Range;

use super::lexicon::{self, Sense};
use super::table::Table;
use crate::class::Class;
use crate::json;
use crate::text::{Text, follows_escape, is_cjk, is_letter};
use crate::walk::Names;

/// How far back a label can be, in bytes and in words that mean nothing to the lexicon.
const REACH: usize = 96;
const FURTHEST: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label {
    pub sense: Sense,
    /// How many words lie between it and the value, not counting the likes of "number" and "is".
    pub distance: u8,
}

/// The labels of one text. Values must be asked about in order.
pub(crate) struct Labels<'t> {
    text: &'t str,
    names: Names<'t>,
    by_name: Option<Label>,
    table: Table<'t>,
    /// The last labelled number, whose label carries over to the next in a list.
    last: Option<(usize, Class, usize)>,
}

impl Label {
    /// Nothing but words such as "number" and "value" was found.
    const NONE: Self = Self { sense: Sense::Filler, distance: 0 };

    pub fn is(self, class: Class) -> bool {
        self.sense == Sense::Is(class)
    }

    pub(super) fn says_something(self) -> bool {
        self.sense != Sense::Filler
    }
}

impl<'t> Labels<'t> {
    pub fn new(text: &'t str, names: Names<'t>) -> Self {
        Self { text, names, by_name: None, table: Table::new(text), last: None }
    }

    /// The names for JSON that begins at `at`, which the text before it may label.
    pub fn names_at(&self, at: usize) -> Names<'t> {
        let lead = self.text.span(self.text.floor_char_boundary(at.saturating_sub(32))..at).trim_end();
        match lead.strip_suffix([':', '=']) {
            Some(name) => self.names.within(name.rsplit(['\n', ',', ';']).next().unwrap_or(name)),
            None => self.names,
        }
    }

    pub(super) fn note(&mut self, end: usize, class: Class, digits: usize) {
        self.last = Some((end, class, digits));
    }

    /// The label of the value at `range`, which has about this many `digits`.
    pub(super) fn of(&mut self, range: Range<usize>, digits: [usize; 2]) -> Label {
        let heading = self.table.heading(range.start).map(of_name);
        if let Some(heading) = heading.filter(|label| label.says_something()) {
            return heading;
        }
        let before = read_back(self.text, range.start, false);
        if before.says_something() && before.distance == 0 {
            return before;
        }
        let nearby = (after(self.text, range.end).or_else(|| self.carried(range.start, digits))).unwrap_or(before);
        if nearby.says_something() && nearby.sense != Sense::Number {
            return nearby;
        }
        let named = *self.by_name.get_or_insert_with(|| of_names(self.names));
        match named.sense {
            Sense::Filler => nearby,
            // A field says less about a number that is only a part of its text.
            Sense::Harmless | Sense::Party if before.distance > 0 && range.start > 8 => Label::NONE,
            _ => Label { distance: named.distance + u8::from(before.distance > 0), ..named },
        }
    }

    fn carried(&self, start: usize, digits: [usize; 2]) -> Option<Label> {
        let (end, class, count) = self.last?;
        let gap = self.text.get(end..start).filter(|gap| gap.len() <= 24)?;
        let mut words = gap.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let joins =
            |word: &str| word.starts_with('x') || matches!(lexicon::sense(word), Some(Sense::Filler | Sense::Link));
        let is_list =
            words.all(joins) && (!gap.contains('\n') || gap.trim_end().ends_with(['-', '*']) || gap.trim().is_empty());
        let is_alike = digits.iter().any(|digits| digits.abs_diff(count) <= 3);
        (is_list && is_alike).then_some(Label { sense: Sense::Is(class), distance: 1 })
    }
}

/// The label that a field name or a column heading gives.
pub(super) fn of_name(name: &str) -> Label {
    if name.contains('\\') {
        let name = json::unescape(name);
        return read_back(&name, name.len(), true);
    }
    read_back(name, name.len(), true)
}

/// Whether the letters just before `at` are a label that runs into its value, as in `tel5550142`.
pub(super) fn is_joined(text: &str, at: usize) -> bool {
    matches!(lexicon::sense(word_before(text, at)), Some(Sense::Is(_)))
}

/// Whether a unit or a currency follows the number that ends at `end`.
pub(super) fn is_unit(text: &str, end: usize) -> bool {
    let start = end + usize::from(text.byte(end) == b' ');
    let word = text.span(start..text.skip(start, |b| b.is_ascii_alphabetic()));
    let is_field = matches!(text.byte(start + word.len()), b'=' | b':' | b'_');
    matches!(text.char_at(start), '€' | '元' | '次' | '个' | '条') || (!is_field && lexicon::is_unit(word))
}

/// `{"phone": {"number": …}}` names a phone, and `{"phones": {"ana": …}}` suggests one.
fn of_names(names: Names) -> Label {
    let mut distance = 0;
    for name in names.0 {
        let label = of_name(name);
        match label.sense {
            Sense::Filler => distance += u8::from(label.distance > 0 || name.is_empty()) * 2,
            Sense::Is(_) => {
                return Label { distance: label.distance + distance, ..label };
            }
            _ if distance == 0 => return label,
            _ => break,
        }
    }
    Label::NONE
}

/// Reads words backwards from `at` to the first that says what a value is.
fn read_back(text: &str, mut at: usize, is_name: bool) -> Label {
    let floor = at.saturating_sub(REACH);
    let mut distance = 0;
    // "Order 123" names an order. "Send the order to 123" does not.
    let mut names_value = true;
    let (mut words, mut assigns, mut linked, mut says_number) = (0, is_name, false, false);
    while at > floor && distance <= FURTHEST {
        let c = text.char_before(at);
        if c == '\n' || (!is_name && c == 'n' && text.behind(at, 2) == b'\\') {
            if words > 0 || !introduces_next_line(text, at) {
                break;
            }
            at -= if c == 'n' { 2 } else { 1 };
            continue;
        }
        if !is_letter(c) && !is_cjk(c) && !c.is_ascii_digit() {
            at -= c.len_utf8();
            assigns |= words == 0 && matches!(c, ':' | '=' | '：');
            let ends_clause = matches!(c, ',' | ';' | '!' | '?' | '，' | '。' | '；' | '&');
            let ends_sentence = c == '.' && text.byte(at + 1) == b' ' && word_before(text, at).len() > 4;
            if !is_name && (ends_clause || ends_sentence) {
                names_value = false;
                distance += if words > 0 && c != ',' && c != '，' { 2 } else { 1 };
            } else if words > 0 && !is_name && !matches!(c, '_' | '-' | '.') && distance > 0 {
                names_value = false;
            }
            continue;
        }
        if c.is_ascii_digit() {
            let start = text.skip_back(at, |b| b.is_ascii_digit());
            if at - start > 4 && !is_name {
                break;
            }
            // "Phone 2" and "tel2" are labels still.
            let is_ordinal = at - start == 1 && (assigns || is_name);
            if !is_ordinal && !follows_escape(text, at) {
                (distance, names_value) = (distance + 1, is_name);
            }
            at = start;
            continue;
        }
        let (length, sense) = term_before(text, at);
        at -= length;
        let is_suffix = text.behind(at, 1) == b'_'
            || (text.byte(at).is_ascii_uppercase() && text.behind(at, 1).is_ascii_lowercase());
        match sense {
            Some(Sense::Filler) => linked |= words == 0 && text.has_at(at, "no"),
            Some(Sense::Number) => says_number |= distance == 0 && !is_name,
            Some(Sense::Message) if !is_name && !assigns && distance <= 2 && (linked || text.has_at(at, "text")) => {
                return Label { sense: Sense::Calling, distance };
            }
            // A field called `contacts` or `calls` may hold ids or counts.
            Some(Sense::Calling) if is_name => return Label { sense: Sense::Party, distance },
            Some(Sense::Link) if is_suffix && words == 0 && text.has_at(at, "at") => {
                return Label { sense: Sense::Harmless, distance: 0 };
            }
            Some(Sense::Party) if assigns && words == 0 => {
                return Label { sense: Sense::Party, distance };
            }
            Some(Sense::Link | Sense::Party) => (names_value, linked) = (is_name, linked || words == 0),
            Some(Sense::Harmless) if names_value => {
                return Label { sense: Sense::Harmless, distance: 0 };
            }
            Some(Sense::Harmless) => distance += 2,
            Some(Sense::Other) if distance > 0 || !names_value => distance += 1,
            Some(sense @ (Sense::Is(_) | Sense::Calling | Sense::Other)) => return Label { sense, distance },
            Some(Sense::Message) | None => {
                // Two Chinese characters make about one word.
                distance += u8::from(!is_cjk(c) || words % 2 == 0);
                names_value &= is_name || !is_cjk(c);
            }
        }
        words += 1;
    }
    Label { sense: Sense::Filler, distance }
}

/// A label reaches over a line break only if it ends its line with a colon or stands alone on it.
fn introduces_next_line(text: &str, line_start: usize) -> bool {
    let near = text.span(text.floor_char_boundary(line_start.saturating_sub(REACH))..line_start);
    let line = near.trim_end().rsplit('\n').next().unwrap_or("");
    line.trim_end_matches('*').ends_with([':', '：', '?', '？'])
        || (line.len() <= 24 && !line.contains(|c: char| c.is_ascii_digit() || ",:=|\t".contains(c)))
}

/// The length and sense of the word, or of the two-word term, that ends at `end`.
fn term_before(text: &str, end: usize) -> (usize, Option<Sense>) {
    let last = text.char_before(end);
    if is_cjk(last) {
        let starts = text.before(end).char_indices().rev().take(4).take_while(|(_, c)| is_cjk(*c));
        let terms =
            starts.filter_map(|(start, _)| Some((end - start, Some(lexicon::cjk_sense(text.span(start..end))?))));
        return terms.last().unwrap_or((last.len_utf8(), None));
    }
    let word = word_before(text, end);
    let start = end - word.len();
    let joint = start - usize::from(matches!(text.behind(start, 1), b' ' | b'_' | b'-' | b'.'));
    match lexicon::pair_sense(|| word_before(text, joint), word) {
        Some((first, sense)) => (end - joint + first, Some(sense)),
        None => (word.len(), lexicon::sense(word)),
    }
}

/// The word that ends at `end`. A capital after a small letter begins a new one.
fn word_before(text: &str, end: usize) -> &str {
    let mut start = end;
    while end - start < 32 && is_letter(text.char_before(start)) && !(start < end && follows_escape(text, start)) {
        let c = text.char_before(start);
        start -= c.len_utf8();
        let (before, next) = (text.behind(start, 1), text.byte(start + 1));
        let ends_capitals = before.is_ascii_uppercase() && next.is_ascii_lowercase() && end - start > 2;
        if c.is_ascii_uppercase() && (before.is_ascii_lowercase() || ends_capitals) {
            break;
        }
    }
    text.span(start..end)
}

/// A label that follows its value: "… (mobile)", "… is my phone", "…是我的手机".
fn after(text: &str, end: usize) -> Option<Label> {
    let rest = text.after(end + usize::from(text.byte(end) == b' '));
    let near = rest.before(rest.floor_char_boundary(40));
    let clause = if let Some(aside) = near.strip_prefix(['(', '（']) {
        aside.split_once([')', '）'])?.0
    } else if ["is ", "é ", "es ", "是", "打", "回", "发"].iter().any(|verb| near.starts_with(verb)) {
        near.split(|c: char| !c.is_alphabetic() && c != ' ' && c != '\'').next()?
    } else {
        return None;
    };
    let label = read_back(clause, clause.len(), false);
    match label.sense {
        Sense::Is(_) | Sense::Calling => Some(Label { distance: 1, ..label }),
        Sense::Harmless if label.distance == 0 && clause.split(' ').count() <= 4 => Some(label),
        _ => None,
    }
}
