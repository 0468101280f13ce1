//! International bank account numbers.

use crate::text::{Text, is_zero_width};

const SHORTEST: usize = 15;
const LONGEST: usize = 34;
/// The length of an MD5 hash or a bare UUID.
const HASH: usize = 32;

/// Where an IBAN could end.
#[derive(Default)]
pub(super) struct Ends {
    /// After as many characters as its country uses.
    pub by_length: Option<usize>,
    /// Where its check digits hold: at its country's length, or else the furthest such place.
    pub by_check: Option<usize>,
}

/// Reads the word or the groups at `start`, which open with two letters and two digits.
pub(super) fn ends(text: &str, start: usize) -> Ends {
    let length = length_in(&[text.byte(start), text.byte(start + 1)].map(|b| b.to_ascii_uppercase()));
    let mut ends = Ends::default();
    // Small letters that name no country open a hash.
    if length.is_none() && text.byte(start).is_ascii_lowercase() {
        return ends;
    }
    let fold = |rest: u32, c: char| {
        let value = c.to_digit(36).unwrap_or(0);
        (rest * if value > 9 { 100 } else { 10 } + value) % 97
    };
    let head = text.span(start..start + 4);
    let (mut rest, mut count, mut gap, mut is_regular) = (0, 4, 0, true);
    for (offset, c) in text.after(start + 4).char_indices() {
        if !c.is_ascii_alphanumeric() {
            gap += 1;
            if gap > 2 || !(matches!(c, ' ' | '-' | '.' | '\u{a0}') || is_zero_width(c)) {
                break;
            }
            is_regular &= c == ' ' && count % 4 == 0;
            continue;
        }
        (rest, count, gap) = (fold(rest, c), count + 1, 0);
        is_regular &= !c.is_ascii_lowercase();
        let end = start + 4 + offset + 1;
        if count >= SHORTEST && !text.byte(end).is_ascii_alphanumeric() {
            let is_valid = head.chars().fold(rest, fold) == 1;
            if length == Some(count) {
                ends.by_length = Some(end);
                if is_valid {
                    return Ends { by_check: Some(end), ..ends };
                }
            } else if is_valid && is_regular && count != HASH {
                ends.by_check = Some(end);
            }
        }
        if count == LONGEST {
            break;
        }
    }
    ends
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
