//! Words of letters and digits: IBANs, document numbers, and names with a hidden number in them.

use super::checksum::is_cnpj;
use super::label::{Label, Labels};
use super::lexicon::Sense;
use super::{Hit, iban};
use crate::class::Class;
use crate::hidden::{FEWEST_DIGITS, Known};
use crate::text::{Bytes, Text, starts_word};

const LENGTHS: std::ops::RangeInclusive<usize> = 6..=34;

/// Looks at the word around the digit at `at`, and moves `next` past it.
pub(super) fn find(
    text: &str,
    at: usize,
    next: &mut usize,
    labels: &mut Labels,
    known: &mut Known,
    detects: bool,
) -> Option<Hit> {
    let end = text.skip(at, |b| b.is_ascii_alphanumeric());
    *next = end.max(at + 1);
    let near = at.saturating_sub(*LENGTHS.end())..=at;
    let start = near.rev().find(|&start| starts_word(text, start)).filter(|_| detects);
    start.and_then(|start| identify(text, start, end, labels)).or_else(|| known_part(text, at, end, known))
}

/// A CNPJ with letters, in its usual punctuation, whose slash is at `slash`.
pub(crate) fn lettered_cnpj(text: &str, slash: usize) -> Option<Hit> {
    const SHAPE: &[u8] = b"dd.ddd.ddd/dddd-dd";
    let start = slash.checked_sub(10)?;
    let end = start + SHAPE.len();
    let mut values = Bytes::<14>::new();
    let fits = SHAPE.iter().zip(start..).all(|(&expected, at)| match text.byte(at) {
        byte @ (b'0'..=b'9' | b'A'..=b'Z') => expected == b'd' && values.push(byte - b'0'),
        byte => byte == expected,
    });
    (fits && is_cnpj(values.all())).then(|| Hit::new(start..end, Class::Cnpj))
}

/// Hides from the first to the last hidden number among the blocks of digits from `at` to `end`.
pub(super) fn known_part(text: &str, mut at: usize, end: usize, known: &mut Known) -> Option<Hit> {
    let mut hit: Option<Hit> = None;
    while at + FEWEST_DIGITS <= end {
        let block = at..text.skip(at, |b| b.is_ascii_digit());
        at = block.end + 1;
        let mut digits = Bytes::<20>::new();
        let fits = block.len() >= FEWEST_DIGITS && text.span(block.clone()).bytes().all(|b| digits.push(b - b'0'));
        if fits && let Some(class) = known.number(digits.all()) {
            hit.get_or_insert(Hit::new(block.clone(), class)).range.end = block.end;
        }
    }
    hit
}

fn identify(text: &str, start: usize, end: usize, labels: &mut Labels) -> Option<Hit> {
    let word = text.span(start..end).as_bytes();
    let opens_like_iban = matches!(word, [b'A'..=b'z', b'A'..=b'z', b'0'..=b'9', b'0'..=b'9', ..]);
    let iban = if opens_like_iban { iban::ends(text, start) } else { iban::Ends::default() };
    if let Some(end) = iban.by_check.filter(|end| iban.by_length == Some(*end)) {
        return Some(Hit::new(start..end, Class::Iban));
    }
    // Hashes and most names have small letters. Codes on documents have none.
    if word.iter().any(u8::is_ascii_lowercase) {
        return None;
    }
    let is_code = LENGTHS.contains(&word.len()) && word.iter().filter(|b| b.is_ascii_digit()).count() >= 4;
    let Label { sense, distance } = (is_code || opens_like_iban).then(|| labels.of(start..end, [0; 2]))?;
    let named_end = iban.by_length.filter(|_| sense == Sense::Is(Class::Iban));
    match sense {
        Sense::Harmless => None,
        _ if let Some(end) = iban.by_check.max(named_end) => Some(Hit::labelled(start..end, Class::Iban)),
        Sense::Is(Class::Phone | Class::Email | Class::Card) => None,
        Sense::Is(class) if is_code && distance == 0 => Some(Hit::labelled(start..end, class)),
        _ => None,
    }
}
