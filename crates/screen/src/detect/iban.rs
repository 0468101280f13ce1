//! International bank account numbers.

use crate::text::{Text, is_zero_width};

const SHORTEST: usize = 15;
const LONGEST: usize = 34;

/// Where the IBAN that begins at `start` ends. Its country fixes its length, unless it is
/// `labelled`, and then the check digits find its end.
pub(super) fn end(text: &str, start: usize, labelled: bool) -> Option<usize> {
    let country = [text.byte(start), text.byte(start + 1)].map(|b| b.to_ascii_uppercase());
    let length = length_in(&country);
    if !text.byte(start + 3).is_ascii_digit() || (length.is_none() && !labelled) {
        return None;
    }
    let fold = |rest: u32, c: char| {
        let value = c.to_digit(36).unwrap_or(0);
        (rest * if value > 9 { 100 } else { 10 } + value) % 97
    };
    let head = text.span(start..start + 4);
    let (mut rest, mut count, mut gap) = (0, 4, 0);
    for (offset, c) in text.after(start + 4).char_indices() {
        if !c.is_ascii_alphanumeric() {
            gap += 1;
            if gap > 2 || !(matches!(c, ' ' | '-' | '.' | '\u{a0}') || is_zero_width(c)) {
                break;
            }
            continue;
        }
        (rest, count, gap) = (fold(rest, c), count + 1, 0);
        let end = start + 4 + offset + 1;
        let is_valid = || count >= SHORTEST && head.chars().fold(rest, fold) == 1;
        let fits = match length == Some(count) {
            true => labelled || is_valid(),
            false => labelled && is_valid(),
        };
        if fits && !text.byte(end).is_ascii_alphanumeric() {
            return Some(end);
        }
        if count == LONGEST {
            break;
        }
    }
    None
}

#[rustfmt::skip]
fn length_in(country: &[u8; 2]) -> Option<usize> {
    Some(match country {
        b"NO" => 15,
        b"BE" => 16,
        b"DK" | b"FI" | b"FK" | b"FO" | b"GL" | b"NL" | b"SD" => 18,
        b"MK" | b"SI" => 19,
        b"AT" | b"BA" | b"EE" | b"KZ" | b"LT" | b"LU" | b"MN" | b"XK" => 20,
        b"CH" | b"HR" | b"LI" | b"LV" => 21,
        b"BG" | b"BH" | b"CR" | b"DE" | b"GB" | b"GE" | b"IE" | b"ME" | b"RS" | b"VA" => 22,
        b"AE" | b"GI" | b"IL" | b"IQ" | b"OM" | b"SO" | b"TL" => 23,
        b"AD" | b"CZ" | b"ES" | b"MD" | b"PK" | b"RO" | b"SA" | b"SE" | b"SK" | b"TN" | b"VG" => 24,
        b"AO" | b"LY" | b"PT" | b"ST" => 25,
        b"IR" | b"IS" | b"TR" => 26,
        b"BI" | b"DJ" | b"FR" | b"GR" | b"IT" | b"MC" | b"MR" | b"SM" => 27,
        b"AL" | b"AZ" | b"BY" | b"CY" | b"DO" | b"GT" | b"HN" | b"HU" | b"LB" | b"NI" | b"PL"
        | b"SV" => 28,
        b"BR" | b"EG" | b"PS" | b"QA" | b"UA" => 29,
        b"JO" | b"KW" | b"MU" | b"YE" => 30,
        b"MT" | b"SC" => 31,
        b"LC" => 32,
        b"RU" => 33,
        _ => return None,
    })
}
