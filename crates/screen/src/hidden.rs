//! The values that a call has hidden, so that they stay hidden wherever else they turn up.

use std::collections::BTreeMap;

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::class::Class;
use crate::screen::Context;
use crate::seal::Form;
use crate::text::{Text, digit, is_letter, starts_word};

/// Shorter values are too common to be told from chance.
const SHORTEST_TEXT: usize = 3;
pub(crate) const FEWEST_DIGITS: usize = 7;
/// A value this long is matched inside other words too.
pub(crate) const DISTINCTIVE: usize = 8;
/// Text that agrees with a value for this long is an echo of it, even if it then differs. This
/// also bounds what a failed comparison can cost.
const LONG_ECHO: usize = 256;

/// Past this many numbers let through, a second pass is assumed to be needed.
const MOST_PASSED: usize = 1 << 16;
/// Keeps these handles apart from those of masks, whose kinds cannot be spelled so.
const SEALED_AS: &str = "/hidden";

/// What a call has hidden, sealed so that it can be stored.
#[derive(Default, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hidden(String);

/// The hidden values, arranged for searching.
#[derive(Default)]
pub(crate) struct Known {
    texts: BTreeMap<Vec<u8>, Class>,
    /// A bit for the hash of each text's first three bytes.
    openings: Vec<u64>,
    numbers: BTreeMap<u64, Class>,
    /// Keys of the numbers that this pass let through.
    passed: Vec<u64>,
    /// Whether this pass has searched any text yet.
    searched: bool,
    /// Whether a text was learned after that.
    late: bool,
}

type Stored = (Vec<(String, Class)>, Vec<(u64, Class)>);

impl Known {
    pub fn export(&self, context: &Context) -> Hidden {
        let text = |(text, class): (&Vec<u8>, &Class)| (String::from_utf8_lossy(text).into(), *class);
        let stored: Stored = (self.texts.iter().map(text).collect(), self.numbers.clone().into_iter().collect());
        let json = serde_json::to_string(&stored).unwrap_or_default();
        let mut handle = String::new();
        context.sealer.seal(context.tenant, SEALED_AS, &json, Form::default(), &mut handle);
        Hidden(handle)
    }

    pub fn import(&mut self, context: &Context, hidden: &Hidden) {
        let opened = context.sealer.open(context.tenant, SEALED_AS, &hidden.0);
        let stored = opened.and_then(|(json, _)| serde_json::from_str::<Stored>(&json).ok());
        let (texts, numbers) = stored.unwrap_or_default();
        texts.iter().for_each(|(text, class)| self.learn_text(text, *class));
        self.numbers.extend(numbers);
    }

    /// Learns a value by its spelling and, if it is a number, by its digits too.
    pub fn learn(&mut self, value: &str, class: Class) {
        self.learn_text(value, class);
        let in_number = |c: char| digit(c).is_some() || " +-.()".contains(c);
        if class.is_number() || value.chars().all(in_number) {
            let digits: Vec<u8> = value.chars().filter_map(digit).collect();
            self.learn_number(&digits, class);
        }
    }

    pub fn learn_number(&mut self, digits: &[u8], class: Class) {
        if digits.len() >= FEWEST_DIGITS {
            let key = if class == Class::Phone { phone_key(digits) } else { exact_key(digits) };
            self.numbers.entry(key).or_insert(class);
        }
    }

    /// The class under which these digits are hidden. If they are not, they are noted as let through.
    pub fn number(&mut self, digits: &[u8]) -> Option<Class> {
        if digits.len() < FEWEST_DIGITS {
            return None;
        }
        let keys = [exact_key(digits), phone_key(digits)];
        let class = keys.iter().find_map(|key| self.numbers.get(key)).copied();
        if class.is_none() && self.passed.len() < MOST_PASSED {
            self.passed.extend(keys);
        }
        class
    }

    pub fn has_texts(&self) -> bool {
        !self.texts.is_empty()
    }

    pub fn begin_pass(&mut self) {
        self.passed.clear();
        (self.searched, self.late) = (false, false);
    }

    pub fn note_search(&mut self) {
        self.searched = true;
    }

    /// Whether this pass may have let a value through before it learned to hide it.
    pub fn learned_too_late(&self) -> bool {
        let lost_count = self.passed.len() >= MOST_PASSED && !self.numbers.is_empty();
        self.late || lost_count || self.passed.iter().any(|key| self.numbers.contains_key(key))
    }

    /// Reports each place where `text` holds a hidden text.
    pub fn find(&self, text: &str, mut report: impl FnMut(Range<usize>, Class)) {
        let mut done = 0;
        for (at, opening) in text.as_bytes().windows(SHORTEST_TEXT).enumerate() {
            let (word, bit) = opening_bit(opening);
            let may_open = self.openings.get(word).is_some_and(|bits| bits & bit != 0);
            if may_open
                && at >= done
                && text.is_char_boundary(at)
                && let Some((end, class)) = self.longest_at(text, at)
            {
                report(at..end, class);
                done = end;
            }
        }
    }

    fn learn_text(&mut self, text: &str, class: Class) {
        let text = text.trim().as_bytes();
        let shortest = SHORTEST_TEXT + usize::from(text.iter().all(u8::is_ascii_digit));
        if text.len() < shortest {
            return;
        }
        if self.texts.get(text).is_none_or(|known| class < *known) {
            self.texts.insert(text.to_vec(), class);
            self.late |= self.searched;
            self.openings.resize(256, 0);
            let (word, bit) = opening_bit(text);
            if let Some(bits) = self.openings.get_mut(word) {
                *bits |= bit;
            }
        }
    }

    /// In sorted order, the values that share most with the text at `at` are its two neighbours.
    fn longest_at(&self, text: &str, at: usize) -> Option<(usize, Class)> {
        let mut probe = text.after(at).as_bytes();
        let echo =
            |shared: usize, class: Class| (shared >= LONG_ECHO).then(|| (text.floor_char_boundary(at + shared), class));
        let above = self.texts.range::<[u8], _>((Excluded(probe), Unbounded)).next();
        let mut best = above.and_then(|(value, class)| echo(shared_length(value, probe), *class));
        while probe.len() >= SHORTEST_TEXT {
            let mut below = self.texts.range::<[u8], _>((Unbounded, Included(probe)));
            let Some((value, class)) = below.next_back() else {
                break;
            };
            let shared = shared_length(value, probe);
            let whole = shared == value.len();
            if whole && stands_alone(text, at..at + shared) {
                return best.max(Some((at + shared, *class)));
            }
            best = best.max(echo(shared, *class));
            if best.is_some() {
                break;
            }
            probe = probe.get(..shared - usize::from(whole))?;
        }
        best
    }
}

/// A hidden "Ana" is not in "Analysis", nor a hidden 5000 in 150000.
fn stands_alone(text: &str, range: Range<usize>) -> bool {
    let joins = |inner: char, outer: char| {
        let in_word = |c: char| is_letter(c) || c.is_ascii_digit();
        let both_digits = inner.is_ascii_digit() && outer.is_ascii_digit();
        both_digits || (range.len() < DISTINCTIVE && in_word(inner) && in_word(outer))
    };
    let before = text.char_before(range.start);
    let opens = (before.is_ascii() && starts_word(text, range.start)) || !joins(text.char_at(range.start), before);
    opens && !joins(text.char_before(range.end), text.char_at(range.end))
}

fn shared_length(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn opening_bit(text: &[u8]) -> (usize, u64) {
    let opening = text.iter().take(SHORTEST_TEXT).fold(0, |all, &byte| all << 8 | u32::from(byte));
    let hash = opening.wrapping_mul(0x9e37_79b1) >> 18;
    ((hash >> 6) as usize, 1 << (hash & 63))
}

/// A phone's last nine digits are the same with and without its country and trunk prefixes.
fn phone_key(digits: &[u8]) -> u64 {
    let last = digits.iter().skip(digits.len().saturating_sub(9));
    last.fold(1, |key, &digit| key * 10 + u64::from(digit))
}

/// Above every phone key.
fn exact_key(digits: &[u8]) -> u64 {
    let hash = digits.iter().fold(1u64, |key, &d| key.wrapping_mul(10).wrapping_add(d.into()));
    1 << 63 | hash
}
