//! Reads a run of digit groups, and offers each place where a number in it could end.

use crate::text::{Bytes, Text, digit, is_letter, is_zero_width, percent_escape};

const MOST_DIGITS: usize = 20;
const MOST_STOPS: usize = 8;

/// One reading of a run.
#[derive(Clone, Copy)]
pub(super) struct Number<'r> {
    /// The values of its digits.
    pub digits: &'r [u8],
    /// Its punctuation, with `d` for each digit: `(dd) ddddd-dddd`.
    pub shape: &'r [u8],
    pub end: usize,
    /// It goes on into something else, as in `1234567-rc` or `1234567.0`.
    pub attached: bool,
}

pub(super) struct Run {
    /// Includes a leading `+` or `(`.
    pub start: usize,
    pub plus: bool,
    /// Where the first digits end that no space divides, which is where the next run can begin.
    pub first_end: usize,
    digits: Bytes<MOST_DIGITS>,
    shape: Bytes<48>,
    stops: [Stop; MOST_STOPS],
    stop_count: usize,
}

#[derive(Clone, Copy, Default)]
struct Stop {
    digits: u8,
    shape: u8,
    attached: bool,
    end: usize,
}

impl Number<'_> {
    pub fn groups(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.shape.split(|&b| b != b'd').map(<[u8]>::len).filter(|&length| length > 0)
    }

    pub fn is_unbroken(&self) -> bool {
        self.shape.len() == self.digits.len()
    }

    pub fn has(&self, separator: u8) -> bool {
        self.shape.contains(&separator)
    }

    /// Whether every separator is one of these.
    pub fn has_only(&self, separators: &[u8]) -> bool {
        self.shape.iter().all(|b| *b == b'd' || separators.contains(b))
    }
}

impl Run {
    /// Reads the run whose first digit is at `first`.
    pub fn read(text: &str, first: usize) -> Self {
        let (start, plus, bracket) = opening(text, first);
        let mut run = Self {
            start,
            plus,
            first_end: 0,
            digits: Bytes::new(),
            shape: Bytes::new(),
            stops: [Stop::default(); MOST_STOPS],
            stop_count: 0,
        };
        let mut at = first;
        // A bracket before the number is part of it only if it closes around the first digits.
        let (mut outer, mut inner) = (bracket, false);
        loop {
            let group = run.digits.len();
            let fits = run.read_group(text, &mut at);
            let group = run.digits.len() - group;
            let gap = Gap::read(text, at).filter(|gap| {
                fits && run.shape.len() < 40 && (!gap.closes || inner || (outer.is_some() && run.digits.len() < 7))
            });
            let Some(gap) = gap else {
                if run.first_end == 0 {
                    run.first_end = at;
                }
                if fits && !inner {
                    run.stop_at_end(text, at, group);
                }
                return run;
            };
            if !inner && !gap.closes && (gap.has_space || group >= 10 || (gap.is_slash && run.digits.len() > 8)) {
                run.stop(at, !gap.has_space && !gap.is_slash);
            }
            if run.first_end == 0 && (gap.has_space || gap.is_slash || group >= 10) {
                run.first_end = at;
            }
            if gap.closes
                && !inner
                && let Some(bracket) = outer.take()
            {
                run.start = run.start.min(bracket);
            }
            inner = gap.opens || (inner && !gap.closes);
            gap.shape.all().iter().for_each(|&separator| _ = run.shape.push(separator));
            at = gap.end;
        }
    }

    /// Each reading, the longest first.
    pub fn numbers(&self) -> impl DoubleEndedIterator<Item = Number<'_>> {
        self.stops.iter().take(self.stop_count).rev().map(|stop| Number {
            digits: self.digits.first(stop.digits.into()),
            shape: self.shape.first(stop.shape.into()),
            end: stop.end,
            attached: stop.attached,
        })
    }

    /// False if the digits are too many to be any one number.
    fn read_group(&mut self, text: &str, at: &mut usize) -> bool {
        let mut fits = true;
        let mut next = *at;
        loop {
            let c = text.char_at(next);
            if let Some(value) = digit(c) {
                fits &= self.digits.push(value) && self.shape.push(b'd');
                *at = next + c.len_utf8();
            } else if c.is_ascii() || !is_zero_width(c) {
                return fits;
            }
            next += c.len_utf8();
        }
    }

    fn stop_at_end(&mut self, text: &str, at: usize, group: usize) {
        let (next, then) = (text.char_at(at), text.byte(at + 1));
        let is_extension = (next == 'x' && then.is_ascii_digit()) || text.has_at(at, "ext");
        let is_time = next == ':' && then.is_ascii_digit() && group <= 2;
        let is_grouped = self.shape.all().ends_with(b".ddd") || self.shape.all().ends_with(b" ddd");
        let is_amount = next == ',' && is_grouped && !self.plus && text.skip(at + 1, |b| b.is_ascii_digit()) == at + 3;
        if is_amount {
            self.stop_count = 0;
        } else if matches!(next, 'X' | 'x' | 'Ｘ') && self.digits.len() == 17 && !then.is_ascii_alphanumeric() {
            self.digits.push(10);
            self.shape.push(b'd');
            self.stop(at + next.len_utf8(), false);
        } else if !is_time && (is_extension || !is_letter(next)) {
            self.stop(at, matches!(next, '-' | '_') && then.is_ascii_alphanumeric());
        }
    }

    fn stop(&mut self, end: usize, attached: bool) {
        let (digits, shape) = (self.digits.len() as u8, self.shape.len() as u8);
        if (digits > 5 || (digits == 5 && !self.shape.all().contains(&b'.')))
            && let Some(slot) = self.stops.get_mut(self.stop_count)
        {
            *slot = Stop { digits, shape, attached, end };
            self.stop_count += 1;
        }
    }
}

/// The punctuation between two groups of digits.
struct Gap {
    shape: Bytes<4>,
    end: usize,
    has_space: bool,
    is_slash: bool,
    opens: bool,
    closes: bool,
}

impl Gap {
    fn read(text: &str, mut at: usize) -> Option<Self> {
        let mut shape = Bytes::<4>::new();
        while digit(text.char_at(at)).is_none() {
            let (c, length) = punctuation(text, at);
            at += length;
            if !is_zero_width(c) && !shape.push(separator(c)?) {
                return None;
            }
        }
        let is_gap = matches!(
            shape.all(),
            b" " | b"-"
                | b"."
                | b"/"
                | b")"
                | b"("
                | b") "
                | b")-"
                | b")."
                | b" ("
                | b"-("
                | b" - "
                | b" / "
                | b"/ "
                | b"- "
                | b" -"
                | b") ("
                | b") - "
                | b")("
                | b"( "
                | b" )"
                | b" ) "
        );
        let has = |separator| shape.all().contains(&separator);
        is_gap.then(|| Self {
            shape,
            end: at,
            has_space: has(b' '),
            is_slash: has(b'/'),
            opens: has(b'('),
            closes: has(b')'),
        })
    }
}

/// The character at `at`, read through a percent escape or `&nbsp;`, and its length.
fn punctuation(text: &str, at: usize) -> (char, usize) {
    match (text.char_at(at), percent_escape(text, at)) {
        (_, Some(byte)) => (char::from(byte), 3),
        ('&', _) if text.has_at(at, "&nbsp;") => (' ', 6),
        (c, _) => (c, c.len_utf8()),
    }
}

fn separator(c: char) -> Option<u8> {
    Some(match c {
        ' ' | '\u{a0}' | '\u{2007}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => b' ',
        '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '－' | 'ー' => b'-',
        '.' | '．' => b'.',
        '/' | '／' => b'/',
        '(' | '（' => b'(',
        ')' | '）' => b')',
        _ => return None,
    })
}

/// What leads up to the first digit: where the number starts, whether with a plus, and where a
/// bracket opens before it.
fn opening(text: &str, first: usize) -> (usize, bool, Option<usize>) {
    let back = |at: usize, wanted: &[char]| {
        let escape = percent_escape(text, at.wrapping_sub(3)).map(|byte| (char::from(byte), 3));
        let before = text.char_before(at);
        let (c, length) = escape.unwrap_or((before, before.len_utf8()));
        wanted.contains(&c).then(|| at - length)
    };
    let (plus, bracket) = (['+', '＋'], ['(', '（']);
    let inner = back(first, &bracket);
    // A spaced plus after a word or number is a sum.
    let spaced = || {
        back(back(first, &[' '])?, &plus).filter(|&at| {
            let before = text.behind(at, 1 + usize::from(text.behind(at, 1) == b' '));
            matches!(before, 0 | b':' | b'\n' | b'"' | b'(')
        })
    };
    match back(inner.unwrap_or(first), &plus).or_else(spaced) {
        Some(start) => (start, true, inner.or_else(|| back(start, &bracket))),
        None => (first, false, inner),
    }
}
