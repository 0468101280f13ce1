//! The marks that screening leaves in text, written and read back: masks, redactions, markers for
//! single characters, and the fence.

use std::fmt::Write;

use crate::class::Class;
use crate::detectors::{Detectors, LONGEST_KIND, is_kind_byte};
use crate::screen::Context;
use crate::seal::Form;
use crate::text::{Text, digit};

/// Ends text that was cut short. As a redaction, it stops the text from being written back.
pub(crate) const CUT: &str = "[redacted:cut]";
const FENCE: &str = "untrusted-";

pub(crate) enum Mark<'t> {
    Mask {
        class: Class,
        handle: &'t str,
    },
    Redaction,
    Character(Option<char>),
    /// `whole` when its nonce has the length that Sluice gives one.
    Fence {
        whole: bool,
    },
}

/// Appends the mark that stands for `value`. It needs no escaping in JSON.
pub(crate) fn write(context: &Context, class: Class, value: &str, form: Form, out: &mut String) {
    match class {
        Class::Secret => out.push_str("[redacted:secret]"),
        Class::Dropped => out.push_str("[redacted:dropped]"),
        Class::Character => {
            let _ = write!(out, "[char:U+{:04X}]", u32::from(value.char_at(0)));
        }
        _ => {
            let name = context.detectors.name(class);
            out.push('[');
            out.push_str(name);
            write_last_digits(value, class.digits_shown(), out);
            out.push('#');
            context.sealer.seal(context.tenant, name, value, form, out);
            out.push(']');
        }
    }
}

pub(crate) fn write_fence(nonce: [u8; 8], closing: bool, out: &mut String) {
    out.push_str(if closing { "</" } else { "<" });
    out.push_str(FENCE);
    let nibbles = nonce.into_iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    out.extend(nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)));
    out.push('>');
}

pub(crate) fn fenced(nonce: [u8; 8], text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 64);
    write_fence(nonce, false, &mut out);
    out.push_str(text);
    write_fence(nonce, true, &mut out);
    out
}

/// Where the nonce begins, if a fence tag of any spelling opens at the `<` at `at`.
pub(crate) fn fence_nonce(text: &str, at: usize) -> Option<usize> {
    let name = at + 1 + usize::from(text.byte(at + 1) == b'/');
    text.has_at(name, FENCE).then_some(name + FENCE.len())
}

/// The mark that opens at `at`, and where it ends. A mask that was damaged still reads as a mask.
pub(crate) fn read<'t>(text: &'t str, at: usize, kinds: &Detectors) -> Option<(Mark<'t>, usize)> {
    if text.byte(at) == b'<' {
        let nonce = fence_nonce(text, at)?;
        let end = text.skip(nonce, |b| b.is_ascii_hexdigit());
        let whole = end - nonce == 16;
        return (end > nonce && text.byte(end) == b'>').then_some((Mark::Fence { whole }, end + 1));
    }
    let name_end = text.skip(at + 1, is_kind_byte);
    if !matches!(text.byte(name_end), b':' | b'#') || name_end - at > LONGEST_KIND + 1 {
        return None;
    }
    let detail_end = text.skip(name_end, |b| !matches!(b, b'#' | b'[' | b']' | ..=b' '));
    let detail = text.span(name_end..detail_end);
    match text.span(at + 1..name_end) {
        "redacted" => matches!(detail, ":secret" | ":dropped" | ":cut").then_some((Mark::Redaction, detail_end)),
        "char" => {
            let code = u32::from_str_radix(detail.strip_prefix(":U+")?, 16).ok()?;
            let character = char::from_u32(code).filter(|_| text.byte(detail_end) == b']');
            Some((Mark::Character(character), detail_end + 1))
        }
        name => read_mask(text, kinds.class(name)?, detail, detail_end),
    }
}

fn read_mask<'t>(text: &'t str, class: Class, detail: &str, at: usize) -> Option<(Mark<'t>, usize)> {
    // An agent that writes JSON anew may escape the ellipsis, and one that retypes it may use dots.
    let shows_digits = ["…", "...", "u2026"].iter().any(|ellipsis| detail.contains(ellipsis));
    if text.byte(at) != b'#' {
        return shows_digits.then_some((Mark::Mask { class, handle: "" }, at));
    }
    let end = text.skip(at + 1, |b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
    let handle = text.span(at + 1..end);
    // `[card#12]` is how people refer to things.
    let is_reference = !detail.is_empty() || handle.bytes().all(|b| b.is_ascii_digit());
    let handle = if text.byte(end) == b']' { handle } else { "" };
    (shows_digits || !is_reference).then_some((Mark::Mask { class, handle }, end + 1))
}

fn write_last_digits(value: &str, count: usize, out: &mut String) {
    let digits = || value.chars().rev().filter_map(digit);
    // Of a short value, the last digits would be too much of it.
    if count == 0 || digits().nth(count * 3 - 1).is_none() || value.contains("\\u") {
        return;
    }
    out.push_str(":…");
    let last = (0..count).rev().filter_map(|place| digits().nth(place));
    out.extend(last.map(|digit| char::from(b'0' + digit)));
}
