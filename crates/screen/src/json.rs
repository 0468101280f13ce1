//! Reading JSON in place: string literals with a map back to their spelling, and the extent of
//! values. Screening edits the upstream's own text, so nothing else in it changes.

use std::borrow::Cow;
use std::ops::Range;

use crate::text::Text;

/// A string literal, decoded.
pub(crate) struct Literal<'t> {
    /// Where it stands, without its quotes.
    pub body: Range<usize>,
    pub text: Cow<'t, str>,
    /// After each escape: the offset in `text`, and the same place in the body.
    shifts: Vec<(u32, u32)>,
}

impl<'t> Literal<'t> {
    /// Reads the literal whose opening quote is at `open`. `None` if its line ends first.
    #[inline(always)]
    pub fn read(source: &'t str, open: usize) -> Option<Self> {
        let start = open + 1;
        let end = plain_end(source, start);
        if source.byte(end) == b'"' {
            let text = Cow::Borrowed(source.span(start..end));
            return Some(Self { body: start..end, text, shifts: Vec::new() });
        }
        Self::read_escaped(source, start, end)
    }

    pub fn end(&self) -> usize {
        self.body.end + 1
    }

    /// Where an offset in the decoded text lies in the source.
    pub fn source_offset(&self, offset: usize) -> usize {
        let passed = self.shifts.partition_point(|(decoded, _)| *decoded as usize <= offset);
        let (decoded, raw) = self.shifts.get(passed.wrapping_sub(1)).copied().unwrap_or_default();
        self.body.start + raw as usize + (offset - decoded as usize)
    }

    #[inline(never)]
    fn read_escaped(source: &'t str, start: usize, mut at: usize) -> Option<Self> {
        let mut text = String::from(source.span(start..at));
        let mut shifts = Vec::new();
        while source.byte(at) == b'\\' {
            let (character, length) = escape(source, at);
            text.push(character);
            let next = at + length;
            shifts.push((text.len() as u32, (next - start) as u32));
            at = plain_end(source, next);
            if at > next {
                text.push_str(source.span(next..at));
            }
        }
        (source.byte(at) == b'"').then_some(Self { body: start..at, text: Cow::Owned(text), shifts })
    }
}

/// One member of an object, or one element of an array.
pub(crate) struct Member<'t> {
    pub key: Option<Literal<'t>>,
    /// Where its value begins.
    pub value: usize,
}

/// Visits the members of the valid object or array at `open`. `visit` returns the end of the value
/// it was given, and this returns the end of the container.
pub(crate) fn each_member<'t>(source: &'t str, open: usize, mut visit: impl FnMut(Member<'t>) -> usize) -> usize {
    let mut at = skip_space(source, open + 1);
    while !matches!(source.byte(at), b'}' | b']' | 0) {
        let key = (source.byte(open) == b'{').then(|| Literal::read(source, at)).flatten();
        let after_colon = |key: &Literal| skip_space(source, skip_space(source, key.end()) + 1);
        let value = key.as_ref().map_or(at, after_colon);
        at = skip_space(source, visit(Member { key, value }).max(at + 1));
        if source.byte(at) == b',' {
            at = skip_space(source, at + 1);
        }
    }
    at + 1
}

/// The end of the valid value at `at`.
pub(crate) fn value_end(source: &str, mut at: usize) -> usize {
    let mut depth = 0usize;
    while at < source.len() {
        match source.byte(at) {
            b'"' => {
                at = plain_end(source, at + 1);
                while source.byte(at) == b'\\' {
                    at = plain_end(source, at + 2);
                }
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 0 => depth -= 1,
            _ if depth == 0 => {
                return source.skip(at, |b| !matches!(b, b',' | b'}' | b']' | ..=b' '));
            }
            _ => {}
        }
        at += 1;
        if depth == 0 {
            break;
        }
    }
    at.min(source.len())
}

#[inline]
pub(crate) fn skip_space(source: &str, at: usize) -> usize {
    source.skip(at, |b| matches!(b, b' ' | b'\n' | b'\r' | b'\t'))
}

/// Appends `text` as a string literal.
pub(crate) fn write_string(text: &str, out: &mut String) {
    out.push_str(&serde_json::to_string(text).unwrap_or_default());
}

/// Appends a quote as it is spelled inside `depth` string literals. Backslashes double at each
/// level, so deep down it takes a spelling that grows only in step with the depth.
pub(crate) fn write_quote(depth: u8, out: &mut String) {
    if depth <= 4 {
        out.extend(std::iter::repeat_n('\\', (1 << depth) - 1));
        out.push('"');
    } else {
        out.push('\\');
        out.extend(std::iter::repeat_n("u005c", usize::from(depth) - 1));
        out.push_str("u0022");
    }
}

/// The quote that `text` begins with, in either of the spellings of [`write_quote`].
pub(crate) fn leading_quote(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches('\\').trim_start_matches("u005c");
    let rest = rest.strip_prefix('"').or_else(|| rest.strip_prefix("u0022"))?;
    Some(text.before(text.len() - rest.len()))
}

/// Takes one layer of escapes off the body of a literal.
pub(crate) fn unescape(body: &str) -> String {
    let quoted = format!("\"{body}\"");
    Literal::read(&quoted, 0).map_or_else(|| body.to_owned(), |literal| literal.text.into_owned())
}

/// The first quote, backslash or line break from `at` on, sought eight bytes at a time.
#[inline]
fn plain_end(source: &str, mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let bytes = source.as_bytes();
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let equal = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
        let hits = (equal(b'"') | equal(b'\\') | equal(b'\n')) & !word & (ONES << 7);
        if hits != 0 {
            return at + hits.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    source.skip(at, |b| !matches!(b, b'"' | b'\\' | b'\n'))
}

/// The character that the escape at `at` stands for, and its length. A backslash that begins no
/// escape stands for itself.
#[inline]
fn escape(source: &str, at: usize) -> (char, usize) {
    match source.byte(at + 1) {
        same @ (b'"' | b'\\' | b'/') => (char::from(same), 2),
        b'n' => ('\n', 2),
        b'r' => ('\r', 2),
        b't' => ('\t', 2),
        b'b' => ('\u{8}', 2),
        b'f' => ('\u{c}', 2),
        _ => {
            let Some(first) = code_unit(source, at) else {
                return ('\\', 1);
            };
            let units = [first, code_unit(source, at + 6).unwrap_or(0)];
            match char::decode_utf16(units).next() {
                Some(Ok(character)) => (character, 6 * character.len_utf16()),
                _ => (char::REPLACEMENT_CHARACTER, 6),
            }
        }
    }
}

fn code_unit(source: &str, at: usize) -> Option<u16> {
    let hex = source.get(at..at + 6)?.strip_prefix("\\u")?;
    hex.chars().try_fold(0, |unit, c| Some(unit << 4 | c.to_digit(16)? as u16))
}
