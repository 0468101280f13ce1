//! Decides what a run of digits is, from its shape, its check digits and the words around it. The
//! more common a shape is among harmless numbers, the more its label has to say.

use super::checksum::{is_barcode, is_card, is_cnpj, is_cpf, is_resident_id, is_ssn, passes_luhn, starts_with_date};
use super::label::{self, Label, Labels};
use super::lexicon::Sense;
use super::phone::{self, Fit};
use super::run::{Number, Run};
use super::{Hit, code};
use crate::class::Class;
use crate::hidden::{FEWEST_DIGITS, Known};
use crate::text::{Text, is_cjk, starts_word};

/// Looks at the digit at `at`, and moves `next` past what it has ruled out. Unless it `detects`,
/// it finds only numbers that are already hidden.
pub(crate) fn find(
    text: &str,
    at: usize,
    next: &mut usize,
    labels: &mut Labels,
    known: &mut Known,
    detects: bool,
) -> Option<Hit> {
    let digits_end = text.skip(at, |b| b.is_ascii_digit());
    *next = digits_end.max(at + 1);
    let follows_letter = !starts_word(text, at);
    if follows_letter && (digits_end - at < FEWEST_DIGITS || !label::is_joined(text, at)) {
        return code::find(text, at, next, labels, known, detects);
    }
    if let Some(end) = date_end(text, at) {
        *next = end;
        return None;
    }
    if digits_end - at == 2 && ends_time(text, at) {
        return None;
    }
    let run = Run::read(text, at);
    *next = run.first_end.max(*next);
    let mut setting = Setting { text, run: &run, labels, label: None };
    if detects && let Some((number, class)) = setting.choose() {
        if setting.label.is_some() {
            setting.labels.note(number.end, class, number.digits.len());
        }
        known.learn_number(number.digits, class);
        let by_spelling = number.digits.len() < FEWEST_DIGITS;
        return Some(Hit { range: run.start..number.end, class, by_spelling });
    }
    let echo = |number: Number| Some(Hit::new(run.start..number.end, known.number(number.digits)?));
    run.numbers().find_map(echo).or_else(|| {
        let is_longer = run.first_end > digits_end;
        if text.byte(run.first_end).is_ascii_alphabetic() && !is_longer {
            code::find(text, at, next, labels, known, detects)
        } else {
            (is_longer || run.numbers().next().is_none()).then(|| code::known_part(text, at, *next, known))?
        }
    })
}

/// Where an ISO date at `at` ends, with the hour if one follows. Results are full of them.
#[inline]
pub(crate) fn date_end(text: &str, at: usize) -> Option<usize> {
    let [b'2', b'0', _, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', b'0'..=b'9', rest @ ..] =
        text.as_bytes().get(at..)?
    else {
        return None;
    };
    match rest {
        [b'T' | b' ', b'0'..=b'2', b'0'..=b'9', b':', ..] => Some(at + 13),
        [b'0'..=b'9' | b'-', ..] => None,
        _ => Some(at + 10),
    }
}

/// Whether the digits at `at` are the minutes or seconds of a time, which begin no number.
fn ends_time(text: &str, at: usize) -> bool {
    text.behind(at, 1) == b':' && text.behind(at, 2).is_ascii_digit() && !text.behind(at, 3).is_ascii_alphabetic()
}

/// A run in its text. Its label is looked up only if a decision needs it.
struct Setting<'s, 't> {
    text: &'s str,
    run: &'s Run,
    labels: &'s mut Labels<'t>,
    label: Option<Label>,
}

impl<'s> Setting<'s, '_> {
    fn choose(&mut self) -> Option<(Number<'s>, Class)> {
        let run = self.run;
        if run.plus
            && let Some(number) = self.international()
        {
            return Some((number, Class::Phone));
        }
        let mut numbers = run.numbers().peekable();
        numbers.peek()?;
        let checked = numbers.find_map(|number| Some((number, self.checked(&number)?)));
        checked.or_else(|| self.labelled()).or_else(|| {
            let number = run.numbers().find(|number| self.is_evident_phone(number))?;
            Some((number, Class::Phone))
        })
    }

    fn international(&mut self) -> Option<Number<'s>> {
        let (text, start) = (self.text, self.run.start);
        let before = text.behind(start, 1);
        // `1.0.0+20270102` is a version, and `a+12345678901` a sum.
        let is_joined = !starts_word(text, start) && (before.is_ascii_digit() || !label::is_joined(text, start));
        let fitting = |fit| self.run.numbers().find(|number| phone::international(number, 0) == fit);
        let exact = fitting(Fit::Exact);
        // A number that reads on in the same style is longer than its country's plan, not two numbers.
        let loose = fitting(Fit::Loose).filter(|loose| {
            exact.is_none_or(|exact| {
                let more = loose.digits.len().saturating_sub(exact.digits.len());
                more > 1 && !exact.is_unbroken() && loose.digits.len() <= 14 && exact.digits.len() < 11
            })
        });
        let number = loose.or(exact).filter(|_| !is_joined)?;
        let is_plain = number.is_unbroken() || phone::is_thousands(&number);
        let may_be_amount = is_plain && (number.digits.len() < 11 || exact.is_none() || !number.is_unbroken());
        (!may_be_amount || !(self.is_harmless() || self.is_quantity(&number))).then_some(number)
    }

    /// Cards and identity numbers whose check digits hold.
    fn checked(&mut self, number: &Number) -> Option<Class> {
        let Number { digits, shape, .. } = *number;
        let (class, is_plain) = match shape {
            b"ddd.ddd.ddd-dd" | b"ddddddddd-dd" | b"ddd.ddd.ddd/dd" if is_cpf(digits) => {
                return Some(Class::Cpf);
            }
            b"dd.ddd.ddd/dddd-dd" | b"dddddddd/dddd-dd" if is_cnpj(digits) => {
                return Some(Class::Cnpj);
            }
            b"ddd.ddd.ddd-dd" => (Class::Cpf, false),
            b"dd.ddd.ddd/dddd-dd" => (Class::Cnpj, false),
            b"ddd-dd-dddd" | b"ddd dd dddd" if is_ssn(digits) => (Class::Ssn, false),
            _ if is_resident_id(digits) && number.has_only(b" -") => {
                let is_named = self.label().sense == Sense::Is(Class::ResidentId);
                return (is_named || !self.is_attached(number)).then_some(Class::ResidentId);
            }
            _ if is_card(digits) && is_written_as_card(number) => {
                let is_only_reading = self
                    .run
                    .numbers()
                    .next()
                    .is_some_and(|longest| longest.end == number.end || longest.groups().next_back() != Some(4));
                (Class::Card, number.is_unbroken() || !is_only_reading)
            }
            _ if !number.is_unbroken() && !matches!(shape, b"ddd ddd ddd dd" | b"ddd ddd ddd-dd") => {
                return None;
            }
            _ if is_cpf(digits) => (Class::Cpf, true),
            _ if is_cnpj(digits) && !starts_with_date(digits) => (Class::Cnpj, true),
            _ => return None,
        };
        match self.label() {
            Label { sense: Sense::Is(named), .. } if named == class => Some(class),
            Label { sense: Sense::Is(Class::Phone), distance: 0 } if class != Class::Card => None,
            Label { sense: Sense::Is(Class::Cnpj), .. } if is_cnpj(digits) => Some(Class::Cnpj),
            Label { sense: Sense::Calling, .. } if is_plain && class == Class::Cpf => None,
            _ if self.is_attached(number) || self.is_quantity(number) => None,
            _ if class == Class::Card && !is_plain => Some(class),
            Label { sense: Sense::Harmless, distance: 1.. } if !is_plain => Some(class),
            // People and companies are filed under their tax numbers, but not under their cards.
            Label { sense: Sense::Harmless, distance: 2.. } if class != Class::Card => Some(class),
            _ => (!self.is_harmless()).then_some(class),
        }
    }

    /// Numbers that are personal because of what they are called.
    fn labelled(&mut self) -> Option<(Number<'s>, Class)> {
        let Label { sense, distance } = self.label();
        let class = match sense {
            Sense::Is(Class::Email) => return None,
            Sense::Is(class) => class,
            Sense::Party if distance > 0 => return None,
            Sense::Calling | Sense::Party | Sense::Number | Sense::Link => Class::Phone,
            _ => return None,
        };
        let is_direct = distance == 0 && sense == Sense::Is(class);
        let fits = |number: &Number| {
            let count = number.digits.len();
            let is_part = self.is_attached(number) && (distance > 0 || number.is_unbroken());
            let is_in_row = matches!(sense, Sense::Link | Sense::Number) && self.has_next_group(number);
            if !is_direct && (is_part || is_in_row || self.is_quantity(number)) {
                return false;
            }
            !phone::is_date(number)
                && match class {
                    Class::Phone if is_direct => self.is_named_phone(number),
                    Class::Phone => {
                        is_likely_phone(number, sense, distance)
                            && !label::is_subject(self.text, self.run.start..number.end)
                    }
                    Class::Card => {
                        (12..=19).contains(&count)
                            && number.has_only(b" -.")
                            && (passes_luhn(number.digits) || (is_direct && count >= 15))
                    }
                    Class::Cpf if is_direct => matches!(count, 9..=11 | 14),
                    Class::Cnpj if is_direct => matches!(count, 11..=14),
                    Class::Ssn if is_direct => matches!(count, 8..=13 | 15 | 18),
                    Class::Cpf => count == 11,
                    Class::Cnpj => is_cnpj(number.digits) || (count == 14 && !phone::is_timestamp(number)),
                    Class::Ssn => count == 9,
                    Class::ResidentId => matches!(count, 15 | 18) || (is_direct && count >= 7),
                    _ if count < 6 => false,
                    Class::Iban => is_direct && count >= 12,
                    _ => {
                        is_direct
                            || (distance <= 2
                                && count >= 8
                                && !phone::is_timestamp(number)
                                && !phone::is_other_number(number))
                    }
                }
        };
        // Digits that were written as one block are not carried on after a space.
        let first = self.run.numbers().next_back().filter(|first| first.is_unbroken() && first.digits.len() >= 9);
        let number = first.filter(fits).or_else(|| self.run.numbers().find(fits))?;
        Some((number, class))
    }

    fn is_named_phone(&self, number: &Number) -> bool {
        let is_date_in_name = self.is_attached(number) && phone::is_timestamp(number);
        let is_decimal =
            number.has_only(b".") && number.groups().count() == 2 && number.groups().any(|length| length < 3);
        fits_phone_length(number, 5)
            && !phone::is_version(number)
            && !is_date_in_name
            && !is_decimal
            && !self.is_quantity(number)
    }

    fn is_evident_phone(&mut self, number: &Number) -> bool {
        let text = self.text;
        let near_chinese = || {
            let before = text.before(self.run.start).chars().rev().take(8);
            let mut around = before.chain(text.after(self.run.start).chars().take(14));
            around.any(|c| is_cjk(c) || matches!(c, '０'..='９'))
        };
        let is_evident = match number.digits {
            digits if (10..=14).contains(&digits.len()) && phone::has_extension(text, number) => true,
            _ if !number.is_unbroken() => phone::is_distinctive(number) && !self.is_in_dump(number),
            digits if phone::is_chinese_mobile(digits) => near_chinese(),
            // WhatsApp's form of a Brazilian or Chinese mobile: international, with no plus.
            [5, 5, 1..=9, 1..=9, 9, rest @ ..] => rest.len() == 8,
            [8, 6, rest @ ..] => phone::is_chinese_mobile(rest),
            _ => false,
        };
        is_evident
            && !self.is_attached(number)
            && !self.is_quantity(number)
            && (number.has(b')') || !self.is_harmless())
    }

    fn label(&mut self) -> Label {
        let (start, shortest) = (self.run.start, self.run.numbers().next_back());
        let longest = self.run.numbers().next();
        *self.label.get_or_insert_with(|| {
            let digits = [shortest, longest].map(|number| number.map_or(0, |n| n.digits.len()));
            self.labels.of(start..longest.map_or(start, |number| number.end), digits)
        })
    }

    fn is_harmless(&mut self) -> bool {
        self.label().sense == Sense::Harmless
    }

    /// Whether it is one part of a longer name, such as `build-20270102-07`.
    fn is_attached(&self, number: &Number) -> bool {
        let (text, start) = (self.text, self.run.start);
        let joins = match text.behind(start, 1) {
            // A step of a path can be a whole value, if its punctuation says so.
            b'/' => number.is_unbroken() || number.has(b'/') || text.behind(start, 2).is_ascii_digit(),
            before => matches!(before, b'-' | b'_' | b'.'),
        };
        number.attached
            || (joins && text.behind(start, 2).is_ascii_alphanumeric() && !text.has_at(start.wrapping_sub(6), "wa.me/"))
    }

    fn has_next_group(&self, number: &Number) -> bool {
        self.text.byte(number.end) == b' ' && (1..=3).all(|ahead| self.text.byte(number.end + ahead).is_ascii_digit())
    }

    /// Whether it is a stretch of a longer row of pairs, as in a hex dump.
    fn is_in_dump(&self, number: &Number) -> bool {
        let is_pair = |at: usize| {
            let pair = self.text.span(at..at.saturating_add(2));
            pair.bytes().all(|b| b.is_ascii_hexdigit())
                && pair.bytes().any(|b| b.is_ascii_digit())
                && starts_word(self.text, at)
                && !self.text.byte(at + 2).is_ascii_alphanumeric()
        };
        number.groups().all(|length| length == 2)
            && (is_pair(self.run.start.wrapping_sub(3)) || is_pair(number.end + 1))
    }

    /// Whether a currency or a unit goes with it.
    fn is_quantity(&self, number: &Number) -> bool {
        let start = self.run.start - usize::from(self.text.behind(self.run.start, 1) == b' ');
        matches!(self.text.char_before(start), '$' | '€' | '£' | '¥' | '￥') || label::is_unit(self.text, number.end)
    }
}

fn fits_phone_length(number: &Number, fewest: usize) -> bool {
    let dials_out = number.digits.starts_with(&[0, 0]);
    (fewest..=if dials_out { 17 } else { 14 }).contains(&number.digits.len())
}

/// A number some way from a word for phone, or after a verb of calling.
fn is_likely_phone(number: &Number, sense: Sense, distance: u8) -> bool {
    let is_weak = matches!(sense, Sense::Party | Sense::Number | Sense::Link);
    let has_trunk = matches!(number.digits, [0, 1..=9, ..]) && number.digits.len() <= 11;
    let fewest = match (sense, number.is_unbroken(), distance) {
        (Sense::Number | Sense::Link, true, _) if has_trunk => 10,
        (Sense::Number, true, _) if phone::is_chinese_mobile(number.digits) => 11,
        (Sense::Number | Sense::Link, true, _) => return false,
        // After a bare preposition, "1000-2000" is a range.
        (Sense::Link, false, _) if !number.has(b' ') || number.digits.len() > 11 => return false,
        (Sense::Link, false, _) if phone::is_thousands(number) && !has_trunk => return false,
        (Sense::Link, false, _) => 8,
        (Sense::Party, true, _) => 10 - usize::from(has_trunk),
        (Sense::Number, false, 1..) => 8,
        (_, true, 0) | (Sense::Is(_), true, ..=2) => 7,
        (_, true, ..=3) => 8,
        (_, true, _) => 9,
        (_, false, 0 | 1) if !is_weak => 6,
        (Sense::Is(_), false, 2) => 6,
        (_, false, _) => 7,
    };
    // Spain and Portugal group their nine digits as amounts are grouped.
    let is_amount = phone::is_thousands(number) && number.digits.len() != 9 && (is_weak || number.has(b'.'));
    let is_serial = number.digits.len() >= 12 && number.digits.first() != Some(&0) && number.groups().all(|n| n == 4);
    let is_round = number.is_unbroken() && number.digits.ends_with(&[0; 6]);
    fits_phone_length(number, fewest)
        && !(is_amount || is_serial || is_round || phone::is_timestamp(number) || phone::is_other_number(number))
}

fn is_written_as_card(number: &Number) -> bool {
    let mut groups = number.groups();
    (number.is_unbroken() && !is_barcode(number.digits))
        || (number.has_only(b" -.")
            && groups.next() == Some(4)
            && groups.rev().skip(1).all(|length| length == 4 || length == 6))
}
