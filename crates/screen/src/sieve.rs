//! Skips the text in which no detector could find anything. It matches eight short patterns at
//! once, with one table look-up for each byte (the shift-or method).

use crate::text::Text;

const ANY: &[u8] = b"";
const DIGIT: &[u8] = b"0~9";
const IN_CODE: &[u8] = b"0~9A~Z";
const IN_TOKEN: &[u8] = b"0~9A~Za~z_-+/";
/// Digits and separators, in ASCII, in other scripts and as escapes.
const IN_NUMBER: &[u8] = b"0~9 -./()%&nbsp;\x80~\xff";

const IN_OR_AFTER_NUMBER: &[u8] = b"0~9 -./()%&nbsp;\x80~\xff\0\t\r\n\"'<,";

/// Each pattern is the byte before an anchor, the anchor, and the six bytes after it. A set of
/// bytes may hold ranges, as `a~z`. A pattern may match too much, and never too little.
#[rustfmt::skip]
const PATTERNS: [[&[u8]; 8]; 8] = [
    // Numbers of five digits or more.
    [ANY, DIGIT, IN_NUMBER, IN_NUMBER, IN_NUMBER, IN_NUMBER, IN_OR_AFTER_NUMBER, ANY],
    // IBANs and document numbers.
    [b"A~Za~z", DIGIT, IN_CODE, b"0~9A~Z -.\xc2\xe2", b"0~9A~Z \x80~\xff", ANY, ANY, ANY],
    // A CNPJ with letters.
    [IN_CODE, b"/", IN_CODE, IN_CODE, IN_CODE, IN_CODE, b"-", DIGIT],
    // At signs, JSON, marks, and the first bytes of hidden characters and of other scripts' digits.
    [ANY, b"@%&\\{[\x1b\xc2\xd9\xdb\xe2\xef\xf3", ANY, ANY, ANY, ANY, ANY, ANY],
    // Quoted JSON, fence tags, `AKIA` and its like, `://` and `:AA`.
    [ANY, b"\"<A:", b"{[\\/uUKSITA", ANY, ANY, ANY, ANY, ANY],
    // The end of a token's prefix.
    [b"0~9a~zEKX", b"_-", IN_TOKEN, IN_TOKEN, IN_TOKEN, IN_TOKEN, IN_TOKEN, IN_TOKEN],
    // `SG.`, `ya29.`, `hvs.` and `eyJ`.
    [b"G9sy", b".J", IN_TOKEN, IN_TOKEN, IN_TOKEN, IN_TOKEN, IN_TOKEN, IN_TOKEN],
    // `-----BEGIN`, `: Bearer` and `: Basic`.
    [ANY, b"-:", b"- ", b"-Bb", b"-ea", b"-as", b"Bri", ANY],
];

/// How far the end of a pattern is from its anchor.
const AHEAD: usize = 6;

/// For each byte, bit `8 * place + pattern` is set if that pattern rules the byte out at that place.
#[expect(clippy::indexing_slicing, reason = "evaluated at compile time")]
static RULED_OUT: [u64; 256] = {
    let mut table = [u64::MAX; 256];
    let mut bit = 0;
    while bit < 64 {
        let set = PATTERNS[bit % 8][bit / 8];
        let set = if set.is_empty() { b"\x00~\xff" } else { set };
        let mut at = 0;
        while at < set.len() {
            let mut byte = set[at] as usize;
            at += if at + 2 < set.len() && set[at + 1] == b'~' { 2 } else { 0 };
            while byte <= set[at] as usize {
                table[byte] &= !(1 << bit);
                byte += 1;
            }
            at += 1;
        }
        bit += 1;
    }
    table
};

/// The first anchor from `from` on, or the end of the text.
#[inline(always)]
pub(crate) fn next_anchor(text: &str, from: usize) -> usize {
    let step = |state: u64, byte: u8| state << 8 | RULED_OUT.get(usize::from(byte)).copied().unwrap_or(0);
    let matches = |state: u64| state < 0xff << 56;
    let mut state = step(u64::MAX, text.behind(from, 1));
    let (chunks, rest) = text.as_bytes().get(from..).unwrap_or_default().as_chunks::<4>();
    let mut at = from;
    let mut advance = |byte: u8| {
        state = step(state, byte);
        at += 1;
        matches(state)
    };
    let found = chunks.iter().any(|chunk| chunk.iter().any(|&byte| advance(byte)))
        || rest.iter().any(|&byte| advance(byte))
        || (0..AHEAD).any(|_| advance(0));
    if found { at - 1 - AHEAD } else { text.len() }
}
