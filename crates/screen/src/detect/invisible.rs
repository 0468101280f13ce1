//! Characters that a model reads and a person does not see. Joiners, non-joiners and direction
//! marks are left alone, because emoji and several scripts need them.

use super::Hit;
use crate::class::Class;
use crate::text::Text;

const BLACK_FLAG: char = '\u{1f3f4}';
const CANCEL_TAG: char = '\u{e007f}';

/// Whether `c` is a tag, changes the direction of what follows, or begins a terminal escape.
pub fn is_hidden_character(c: char) -> bool {
    is_tag(c)
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{1b}' | '\u{90}' | '\u{9b}' | '\u{9d}')
}

pub(crate) fn find(text: &str, at: usize, next: &mut usize) -> Option<Hit> {
    let first = text.char_at(at);
    if !is_tag(first) && !is_selector(first) {
        let hit = || Hit::new(at..at + first.len_utf8(), Class::Character);
        return is_hidden_character(first).then(hit);
    }
    let rest = text.after(at);
    let run = rest.before(rest.find(|c| !is_tag(c) && !is_selector(c)).unwrap_or(rest.len()));
    *next = at + run.len();
    // One selector picks the form of an ideograph, and only a run of them can carry a message.
    let is_variant = is_selector(first) && run.len() == first.len_utf8();
    let is_flag = text.char_before(at) == BLACK_FLAG && names_region(run);
    (!is_variant && !is_flag).then(|| Hit::new(at..*next, Class::Invisible))
}

fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0000}'..=CANCEL_TAG)
}

fn is_selector(c: char) -> bool {
    matches!(c, '\u{e0100}'..='\u{e01ef}')
}

/// The flags of England, Scotland and Wales are the only emoji that are spelled with tags.
fn names_region(tags: &str) -> bool {
    let spelled = || tags.chars().map(|tag| u32::from(tag) - 0xe0000);
    let regions = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];
    regions.iter().any(|region| region.chars().map(u32::from).eq(spelled()))
}
