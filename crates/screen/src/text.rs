//! Reading text by byte offset without panicking. Past either end there is NUL, or nothing.

use std::ops::Range;

pub(crate) trait Text {
    fn byte(&self, at: usize) -> u8;
    /// The byte `back` places before `at`.
    fn behind(&self, at: usize, back: usize) -> u8;
    fn span(&self, range: Range<usize>) -> &str;
    fn after(&self, at: usize) -> &str;
    fn before(&self, at: usize) -> &str;
    fn char_at(&self, at: usize) -> char;
    fn char_before(&self, at: usize) -> char;
    /// The offset of the first byte from `at` on that fails `test`.
    fn skip(&self, at: usize, test: impl Fn(u8) -> bool) -> usize;
    /// Where the bytes before `at` that pass `test` begin.
    fn skip_back(&self, at: usize, test: impl Fn(u8) -> bool) -> usize;
    /// Whether `word` stands at `at`, in any ASCII case.
    fn has_at(&self, at: usize, word: &str) -> bool;
}

impl Text for str {
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn behind(&self, at: usize, back: usize) -> u8 {
        self.byte(at.wrapping_sub(back))
    }

    #[inline]
    fn span(&self, range: Range<usize>) -> &str {
        self.get(range).unwrap_or("")
    }

    #[inline]
    fn after(&self, at: usize) -> &str {
        self.get(at..).unwrap_or("")
    }

    #[inline]
    fn before(&self, at: usize) -> &str {
        self.get(..at).unwrap_or("")
    }

    #[inline]
    fn char_at(&self, at: usize) -> char {
        match self.byte(at) {
            ascii @ ..0x80 => char::from(ascii),
            _ => self.after(at).chars().next().unwrap_or('\0'),
        }
    }

    #[inline]
    fn char_before(&self, at: usize) -> char {
        match self.behind(at, 1) {
            ascii @ ..0x80 => char::from(ascii),
            _ => self.before(at).chars().next_back().unwrap_or('\0'),
        }
    }

    #[inline]
    fn skip(&self, at: usize, test: impl Fn(u8) -> bool) -> usize {
        let rest = self.as_bytes().get(at..).unwrap_or_default();
        at + rest.iter().position(|&b| !test(b)).unwrap_or(rest.len())
    }

    #[inline]
    fn skip_back(&self, at: usize, test: impl Fn(u8) -> bool) -> usize {
        let head = self.as_bytes().get(..at).unwrap_or_default();
        head.iter().rposition(|&b| !test(b)).map_or(0, |i| i + 1)
    }

    #[inline]
    fn has_at(&self, at: usize, word: &str) -> bool {
        let found = self.as_bytes().get(at..at.saturating_add(word.len()));
        found.is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()))
    }
}

/// A few bytes on the stack.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Bytes<N> {
    pub fn new() -> Self {
        Self { bytes: [0; N], len: 0 }
    }

    /// False when there is no room.
    #[inline]
    pub fn push(&mut self, byte: u8) -> bool {
        let Some(slot) = self.bytes.get_mut(self.len) else {
            return false;
        };
        *slot = byte;
        self.len += 1;
        true
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self, count: usize) -> &[u8] {
        self.bytes.get(..count).unwrap_or_default()
    }

    pub fn all(&self) -> &[u8] {
        self.first(self.len)
    }
}

/// Characters that take no room, and so can sit unseen inside a value.
pub(crate) fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Chinese, Japanese and Korean letters, among which no space marks where a value ends.
pub(crate) fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Letters of the scripts that put spaces between words.
pub(crate) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || matches!(c, 'º' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='\u{52f}' | '\u{1e00}'..='\u{1eff}')
}

/// The value of an ASCII, full-width or Arabic digit.
#[inline]
pub(crate) fn digit(c: char) -> Option<u8> {
    let zero = match c {
        '0'..='9' => '0',
        '０'..='９' => '０',
        '\u{660}'..='\u{669}' => '\u{660}',
        '\u{6f0}'..='\u{6f9}' => '\u{6f0}',
        _ => return None,
    };
    Some((c as u32 - zero as u32) as u8)
}

/// The byte that a `%XX` at `at` stands for.
pub(crate) fn percent_escape(text: &str, at: usize) -> Option<u8> {
    if text.byte(at) != b'%' {
        return None;
    }
    let hex = |at| char::from(text.byte(at)).to_digit(16);
    Some((hex(at + 1)? * 16 + hex(at + 2)?) as u8)
}

/// Whether `at` follows `\n`, `%20` or the like, whose last character only looks like part of a word.
pub(crate) fn follows_escape(text: &str, at: usize) -> bool {
    (text.behind(at, 2) == b'\\' && matches!(text.behind(at, 1), b'n' | b'r' | b't'))
        || percent_escape(text, at.wrapping_sub(3)).is_some()
        || (text.behind(at, 1) == b'm' && ends_colour_code(text, at - 1))
}

/// Whether a word can begin at `at`.
pub(crate) fn starts_word(text: &str, at: usize) -> bool {
    !text.behind(at, 1).is_ascii_alphanumeric() || follows_escape(text, at)
}

fn ends_colour_code(text: &str, m: usize) -> bool {
    let is_parameter = |back: &usize| matches!(text.behind(m, *back), b'0'..=b'9' | b';');
    let back = 1 + (1..16).take_while(is_parameter).count();
    text.behind(m, back) == b'[' && text.behind(m, back + 1) == 0x1b
}
