//! What a value is called: by its column, by the words around it, or by its field's name.

use std::cell::RefCell;
use std::ops::Range;

use super::lexicon::{self, Sense};
use super::table::Table;
use super::words::{read_back, word_before};
use crate::class::Class;
use crate::json;
use crate::text::{Text, is_cjk};
use crate::walk::Names;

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
    const NONE: Self = Self { sense: Sense::Filler, distance: 0 };

    pub fn is(self, class: Class) -> bool {
        self.sense == Sense::Is(class)
    }

    /// Whether it is more than a hint, which any other label overrides.
    fn says_something(self) -> bool {
        !matches!(self.sense, Sense::Filler | Sense::Number | Sense::Link)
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
        let cell = self.table.cell(range.start).map(|(heading, start)| (of_name(heading), start));
        let cell = cell.filter(|(heading, _)| heading.says_something());
        // A column or a field says less about a number that is only a part of its text.
        let leads = |start: usize| {
            let lead = self.text.span(start..range.start);
            lead.len() <= 12 && !lead.trim_start().contains(|c| c == ' ' || is_cjk(c))
        };
        let is_whole = leads(cell.map_or(0, |(_, start)| start));
        if let Some((heading, _)) = cell.filter(|_| is_whole) {
            return heading;
        }
        let before = read_back(self.text, range.start, false);
        if before.says_something() && before.distance == 0 {
            return before;
        }
        let nearby = after(self.text, range.end).or_else(|| self.carried(range.start, digits)).unwrap_or(before);
        if nearby.says_something() {
            return nearby;
        }
        let by_name = || *self.by_name.get_or_insert_with(|| of_names(self.names));
        let named = cell.map(|(heading, _)| heading).unwrap_or_else(by_name);
        match named.sense {
            Sense::Is(_) => Label { distance: named.distance + u8::from(before.distance > 0), ..named },
            Sense::Harmless | Sense::Party if is_whole => named,
            _ => nearby,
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
    thread_local! {
        /// Records repeat their field names, and reading one costs more than all the rest.
        static RECENT: RefCell<[(String, Label); 16]> = const { RefCell::new([const { (String::new(), Label::NONE) }; 16]) };
    }
    let slot = (name.len() + usize::from(name.byte(0))) % 16;
    RECENT.with(|recent| {
        let is_same = |(known, _): &&(String, Label)| known == name;
        let cached = recent.borrow().get(slot).filter(is_same).map(|(_, label)| *label);
        cached.unwrap_or_else(|| {
            let label = read_name(name);
            if let Some((known, known_label)) = recent.borrow_mut().get_mut(slot) {
                name.clone_into(known);
                *known_label = label;
            }
            label
        })
    })
}

fn read_name(name: &str) -> Label {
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

/// Whether the number is the name of what a sentence is about, as in "Contact 123 was merged".
pub(super) fn is_subject(text: &str, number: Range<usize>) -> bool {
    let verb = text.span(number.end + 1..text.skip(number.end + 1, |b| b.is_ascii_lowercase()));
    let is_verb = matches!(verb, "was" | "has" | "had" | "foi" | "fue") || verb.ends_with("ed");
    let noun = word_before(text, number.start.saturating_sub(1));
    is_verb && ["contact", "contato", "contacto", "call", "sms"].iter().any(|known| noun.eq_ignore_ascii_case(known))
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

/// A label that follows its value: "… (mobile)", "… is my phone", "…是我的手机".
fn after(text: &str, end: usize) -> Option<Label> {
    let rest = text.after(end + usize::from(text.byte(end) == b' '));
    let near = rest.before(rest.floor_char_boundary(40));
    if ["called ", "texted ", "ligou", "llamó"].iter().any(|verb| near.starts_with(verb)) {
        return Some(Label { sense: Sense::Party, distance: 0 });
    }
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
