//! Reads the words before a value, or the words of a name, for one that says what the value is.

use super::label::{Label, of_name};
use super::lexicon::{self, Sense};
use crate::class::Class;
use crate::text::{Text, follows_escape, is_cjk, is_letter};

/// How far back a label can be, in bytes and in words that mean nothing to the lexicon.
const REACH: usize = 96;
const FURTHEST: u8 = 5;

/// Reads words backwards from `end` to the first that says what a value is. A name, such as a
/// field's, is one phrase. In running text, punctuation and prepositions part a word from the value.
pub(super) fn read_back(text: &str, end: usize, is_name: bool) -> Label {
    let mut reading = Reading { text, at: end, is_name, names_value: true, assigns: is_name, ..Reading::default() };
    while reading.at > end.saturating_sub(REACH) && reading.distance <= FURTHEST {
        if let Some(label) = reading.step() {
            return label;
        }
    }
    reading.unlabelled()
}

#[derive(Default)]
struct Reading<'t> {
    text: &'t str,
    at: usize,
    is_name: bool,
    words: usize,
    distance: u8,
    /// "Order 123" names an order. "Send the order to 123" does not.
    names_value: bool,
    /// The value follows a colon or an equals sign.
    assigns: bool,
    /// It is written `key=value`, where the key has no spaces.
    is_logged: bool,
    /// The value follows a preposition.
    linked: bool,
    /// The value follows a preposition of place, as a phone does in "on 555 0142".
    locates: bool,
    says_number: bool,
    /// The value is headed "Office:" or the like.
    says_place: bool,
    /// The value is the end of a longer row of digit groups, which a mere hint does not split.
    is_tail: bool,
}

impl Reading<'_> {
    fn step(&mut self) -> Option<Label> {
        let (text, at) = (self.text, self.at);
        match text.char_before(at) {
            '\n' => return self.line_break(1),
            'n' if !self.is_name && text.behind(at, 2) == b'\\' => return self.line_break(2),
            '0'..='9' => {
                self.at = text.skip_back(at, |b| b.is_ascii_digit());
                if at - self.at > 4 && !self.is_name {
                    return Some(self.unlabelled());
                }
                // "Phone 2:" and "tel2=" are labels still.
                let is_ordinal = at - self.at == 1 && self.assigns;
                // The later groups of "order 1234 5678 9012" have the label of the first.
                let next_end = text.skip(at + 1, |b| b.is_ascii_digit());
                let is_earlier_group = self.words == 0
                    && text.byte(at) == b' '
                    && (2..=5).contains(&(next_end - at))
                    && !(matches!(text.byte(next_end), b'-' | b'.') && text.byte(next_end + 1).is_ascii_digit());
                self.is_tail |= is_earlier_group && at - self.at > 2;
                if !is_ordinal && !is_earlier_group && !follows_escape(text, at) {
                    self.distance += 1;
                    self.names_value = self.is_name;
                }
            }
            '☎' | '✆' | '📞' | '📱' | '📲' => {
                return Some(Label { sense: Sense::Is(Class::Phone), distance: self.distance });
            }
            c if is_letter(c) || is_cjk(c) => return self.word(is_cjk(c)),
            c => self.punctuation(c),
        }
        None
    }

    /// A label reaches over a line break if it heads an indented block, ends its line with a colon,
    /// or is alone on it.
    fn line_break(&mut self, length: usize) -> Option<Label> {
        self.at -= length;
        let near = self.text.span(self.text.floor_char_boundary(self.at.saturating_sub(REACH))..self.at);
        let line = near.trim_end().rsplit('\n').next().unwrap_or("");
        if self.is_name || self.distance > 0 {
            return Some(self.unlabelled());
        }
        if let Some(parent) = parent_key(self.text, self.at + length).map(of_name)
            && matches!(parent.sense, Sense::Is(_))
        {
            return Some(parent);
        }
        if self.words > 0 {
            return Some(self.unlabelled());
        }
        if line.trim_end_matches('*').ends_with([':', '：', '?', '？']) {
            return None;
        }
        let is_short = line.len() <= 24 && !line.contains([',', ':', '=', '|', '\t', '/']);
        let alone = is_short.then(|| of_name(line)).filter(|label| label.distance == 0);
        Some(alone.unwrap_or(self.unlabelled()))
    }

    fn punctuation(&mut self, c: char) {
        self.at -= c.len_utf8();
        self.assigns |= self.words == 0 && matches!(c, ':' | '=' | '：');
        self.is_logged |= self.words == 0 && c == '=' && self.text.behind(self.at, 1) != b' ';
        if self.is_name {
            return;
        }
        let is_comma = matches!(c, ',' | '，');
        // After a short word, a full stop may mark an abbreviation: "Tel. 555".
        let ends_sentence = matches!(c, ';' | '!' | '?' | '。' | '；' | '&')
            || (c == '.' && self.text.byte(self.at + 1) == b' ' && word_before(self.text, self.at).len() > 4);
        if is_comma || ends_sentence {
            self.names_value = false;
            self.distance += if ends_sentence && self.words > 0 { 2 } else { 1 };
        } else if self.words > 0 && (self.distance > 0 || self.is_logged) && !matches!(c, '_' | '-' | '.') {
            self.names_value = false;
        }
    }

    fn word(&mut self, is_cjk: bool) -> Option<Label> {
        let (text, end) = (self.text, self.at);
        let (length, sense) = term_before(text, end);
        self.at -= length;
        let (before, is_first) = (text.behind(self.at, 1), self.words == 0);
        let is_suffix = before == b'_' || (text.byte(self.at).is_ascii_uppercase() && before.is_ascii_lowercase());
        let says = |word: &str| length == word.len() && text.has_at(self.at, word);
        self.locates |= self.distance == 0 && ["on", "at", "al", "en", "no", "pelo", "au"].into_iter().any(says);
        let found = |sense| Some(Label { sense, distance: self.distance });
        let harmless = Some(Label { sense: Sense::Harmless, distance: 0 });
        match sense {
            // In Portuguese "no" is a preposition.
            Some(Sense::Filler) if says("no") => self.linked |= self.distance == 0,
            Some(Sense::Filler | Sense::Of) => {}
            Some(Sense::Place) => self.says_place |= is_first && self.assigns,
            // "About claim 123" names a claim, whatever a claim is.
            Some(Sense::About) if self.distance == 1 && !self.linked => return harmless,
            // Portuguese and Spanish put the head of a name first: `id_chamada`.
            Some(Sense::Calling | Sense::Is(Class::Phone | Class::Card)) if is_suffix && follows_id(text, self.at) => {
                return harmless;
            }
            Some(Sense::Number) => self.says_number |= self.distance <= 3,
            Some(Sense::Link) if is_first && is_suffix && says("at") => return harmless,
            Some(Sense::Party) if is_first && self.assigns => return found(Sense::Party),
            Some(Sense::Link | Sense::Party) => {
                self.names_value = self.is_name;
                self.linked |= self.distance == 0;
            }
            // An order's id is harmless. A bare id may be a person's, and an id of something unknown more so.
            Some(Sense::Harmless) if self.names_value && says("id") && self.sense_before() != Some(Sense::Harmless) => {
                let is_of_unknown = self.sense_before().is_none() && !self.word_before().is_empty();
                return Some(Label { sense: Sense::Harmless, distance: 1 + u8::from(is_of_unknown) });
            }
            Some(Sense::Harmless) if self.names_value => return self.head().or(harmless),
            Some(Sense::Harmless) => self.distance += 2,
            Some(Sense::Other) if self.distance == 0 && self.names_value => return self.head().or(found(Sense::Other)),
            Some(Sense::Message) if !self.assigns && self.distance <= 2 && (self.linked || says("text")) => {
                return found(Sense::Calling);
            }
            Some(Sense::Message) if says("text") && !is_first && self.distance == 0 && !self.is_name => {
                return found(Sense::Calling);
            }
            // In `alloc_cell(100000)` and `TX_RING = …` the word is code.
            _ if is_suffix && (says("ring") || (says("cell") && text.byte(end) == b'(')) => self.distance += 1,
            // A field called `contacts` or `calls` may hold ids or counts.
            Some(Sense::Calling) if self.is_name || is_suffix || text.byte(end) == b'_' => {
                let is_phone = self.says_number || self.sense_before() == Some(Sense::Is(Class::Phone));
                return found(if is_phone { Sense::Is(Class::Phone) } else { Sense::Party });
            }
            Some(sense @ (Sense::Is(_) | Sense::Calling)) => return found(sense),
            Some(Sense::Message | Sense::Other | Sense::About) | None => {
                self.says_number |= is_first && sense == Some(Sense::Message) && !self.is_name;
                // Two Chinese characters make about one word.
                self.distance += u8::from(!is_cjk || self.words.is_multiple_of(2));
                self.names_value &= self.is_name || !is_cjk;
            }
        }
        self.words += 1;
        None
    }

    /// In "the phone for this order is …", the order only says which phone. Words that the lexicon
    /// lacks can be part of such a phrase if it opens with "of".
    fn head(&self) -> Option<Label> {
        let has_room =
            self.text.before(self.at).bytes().rev().take(REACH).filter(|b| matches!(b, b' ' | b'_')).nth(1).is_some();
        if !has_room || (self.words == 0 && !self.assigns) {
            return None;
        }
        let (mut at, mut is_linked, mut is_plain) = (self.at, false, true);
        for _ in 0..9 {
            at = at.checked_sub(1).filter(|&gap| matches!(self.text.byte(gap), b' ' | b'_'))?;
            let (length, sense) = term_before(self.text, at);
            at -= length;
            match sense {
                Some(sense @ Sense::Is(_)) if is_linked => return Some(Label { sense, distance: 1 }),
                Some(Sense::Of) => is_linked = true,
                Some(Sense::Link | Sense::Number) => is_linked |= is_plain,
                Some(Sense::Filler) => {}
                None if length > 0 && !self.says_number && !self.is_name => (is_linked, is_plain) = (false, false),
                _ => return None,
            }
        }
        None
    }

    fn sense_before(&self) -> Option<Sense> {
        lexicon::sense(self.word_before())
    }

    fn word_before(&self) -> &str {
        let gap = usize::from(matches!(self.text.behind(self.at, 1), b'_' | b' ' | b'-'));
        word_before(self.text, self.at - gap)
    }

    fn unlabelled(&self) -> Label {
        let sense = match self.distance {
            _ if self.is_name || self.is_tail => Sense::Filler,
            _ if self.says_number => Sense::Number,
            0 if self.says_place => Sense::Party,
            _ if self.locates => Sense::Link,
            _ => Sense::Filler,
        };
        Label { sense, distance: self.distance }
    }
}

fn follows_id(text: &str, at: usize) -> bool {
    word_before(text, at - usize::from(text.behind(at, 1) == b'_')).eq_ignore_ascii_case("id")
}

/// The key under which the line at `start` is indented, as in YAML.
fn parent_key(text: &str, start: usize) -> Option<&str> {
    let indent = |line: &str| line.bytes().take(REACH).take_while(|b| matches!(b, b' ' | b'-')).count();
    let own = Some(indent(text.after(start))).filter(|own| *own > 0)?;
    let above = text.span(text.floor_char_boundary(start.saturating_sub(4 * REACH))..start);
    above.lines().rev().find(|line| indent(line) < own)?.trim_end().strip_suffix(':')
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
pub(super) fn word_before(text: &str, end: usize) -> &str {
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
