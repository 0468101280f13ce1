//! What a phone number looks like, and what only looks like one.

use std::ops::RangeInclusive;

use super::checksum::{starts_with_date, value};
use super::run::Number;
use crate::text::Text;

/// How well the digits after a `+` fit the numbering plan of the country that they begin with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    None,
    /// The country exists, but its numbers have another length. People mistype, and plans change.
    Loose,
    Exact,
}

pub(super) fn international(number: &Number, prefix: usize) -> Fit {
    let digits = number.digits.get(prefix..).unwrap_or_default();
    let plan = |width| Some((width, national_lengths(value(digits, 0..width))?));
    let Some((width, lengths)) = (1..=3).find_map(plan).filter(|_| digits.first() != Some(&0)) else {
        return Fit::None;
    };
    // `+1.4155550142` is how domain registries write a phone, and `+48.85661400` is a latitude.
    let is_decimal = number.has_only(b".") && number.groups().count() == 2;
    let is_amount = is_decimal && number.groups().next_back().is_some_and(|last| last < 9);
    let national = digits.len() - width;
    let trunk = usize::from(digits.get(width) == Some(&0));
    let fewest = if number.is_unbroken() { 8 } else { 7 };
    if is_amount || !(fewest..=16).contains(&digits.len()) || is_date(number) {
        Fit::None
    } else if lengths.contains(&national) || lengths.contains(&(national - trunk)) {
        Fit::Exact
    } else if digits.len() >= 11 || (digits.len() >= fewest + 2 && !is_thousands(number)) {
        Fit::Loose
    } else {
        Fit::None
    }
}

/// National forms that little else shares, so that they need no label. A shape has no opening
/// bracket, only the closing one.
pub(super) fn is_distinctive(number: &Number) -> bool {
    let Number { digits, shape, .. } = *number;
    let first = number.groups().next().unwrap_or(0);
    match shape {
        b"ddd-ddd-dddd" | b"ddd.ddd.dddd" | b"ddd ddd-dddd" | b"ddd ddd dddd" => true,
        // The trunk prefixes of North America and of Russia.
        b"d-ddd-ddd-dddd" | b"d.ddd.ddd.dddd" | b"d ddd-ddd-dddd" | b"d ddd ddd dddd" | b"d ddd ddd dd dd"
        | b"d ddd ddd-dd-dd" => matches!(digits.first(), Some(1 | 8)),
        b"dd ddddd-dddd" | b"dd ddddddddd" | b"dd d dddd dddd" | b"dd-ddddd-dddd" | b"dd ddddd dddd"
        | b"dd d dddd-dddd" => value(digits, 2..3) == 9,
        b"dd dddd-dddd" => !matches!(value(digits, 2..4), 19 | 20),
        b"ddd dd dd dd" => value(digits, 0..1) >= 6,
        b"dd dd ddddd-dddd" | b"dd dd dddd-dddd" => value(digits, 0..2) == 55,
        b"ddd dddd dddd" | b"ddd-dddd-dddd" if is_chinese_mobile(digits) => true,
        _ if number.is_unbroken() || number.has(b'/') || is_other_number(number) => false,
        _ if number.has(b')') => {
            let is_year = first == 4 && digits.first() != Some(&0);
            first <= 5 && !is_year && (9..=13).contains(&digits.len())
        }
        _ if digits.starts_with(&[0, 0]) => first <= 5 && digits.len() >= 11 && international(number, 2) == Fit::Exact,
        _ => {
            // `02134-1234` is a postal code.
            let fewest = if first == 5 { 10 } else { 9 };
            digits.first() == Some(&0)
                && (2..=5).contains(&first)
                && (fewest..=11).contains(&digits.len())
                && (number.has_only(b" -") || number.has_only(b"."))
                && number.groups().all(|length| length > 1)
        }
    }
}

/// Whether `x204` or `ext. 204` follows.
pub(super) fn has_extension(text: &str, number: &Number) -> bool {
    let rest = text.after(number.end + usize::from(text.byte(number.end) == b' '));
    let extension = ["x", "ext. ", "ext.", "ext "].iter().find_map(|word| rest.strip_prefix(word));
    extension.is_some_and(|digits| (2..=5).contains(&digits.skip(0, |b| b.is_ascii_digit())))
}

pub(super) fn is_chinese_mobile(digits: &[u8]) -> bool {
    digits.len() == 11 && matches!(value(digits, 0..2), 13..=19)
}

/// A date, a time or a network address, which a nearby word does not make into a phone.
pub(super) fn is_other_number(number: &Number) -> bool {
    let dotted = number.has_only(b".");
    let is_decimal = dotted && number.groups().count() == 2;
    let is_address = dotted && number.groups().count() == 4 && number.groups().all(|length| length <= 3);
    let is_row = number.groups().count() > 6 || (number.has(b'/') && number.has(b'.'));
    is_date(number) || is_row || is_decimal || is_address || is_version(number)
}

/// Dotted, with a lone digit after the first group: `121.0.4427.3`.
pub(super) fn is_version(number: &Number) -> bool {
    number.has_only(b".") && number.groups().count() > 2 && number.groups().skip(1).any(|length| length == 1)
}

pub(super) fn is_date(number: &Number) -> bool {
    let Number { digits, shape, .. } = *number;
    let starts =
        |date: &[u8]| shape.strip_prefix(date).is_some_and(|rest| matches!(rest.first(), None | Some(b' ' | b'-')));
    let is_year = |at: usize| matches!(value(digits, at..at + 4), 1900..=2099);
    let is_day = |at: usize| matches!(value(digits, at..at + 2), 1..=31);
    let any = |dates: &[&[u8]]| dates.iter().any(|date| starts(date));
    (any(&[b"dddd-dd-dd", b"dddd/dd/dd", b"dddd.dd.dd"]) && starts_with_date(digits))
        || (any(&[b"dd-dd-dddd", b"dd/dd/dddd", b"dd.dd.dddd"]) && is_day(0) && is_day(2) && is_year(4))
        || any(&[b"d/d/dddd", b"d/dd/dddd", b"dd/d/dddd", b"dd/dd/dd", b"d.d.dddd", b"d.dd.dddd", b"dd.d.dddd"])
        || (shape == b"dddd-dddd" && is_year(0) && is_year(4))
}

/// A Unix time in seconds or milliseconds from 2011 to 2033, or a date without punctuation.
pub(super) fn is_timestamp(number: &Number) -> bool {
    let digits = number.digits;
    match number.groups().next() {
        Some(10 | 13) if matches!(value(digits, 0..2), 13..=19) => true,
        Some(8 | 12 | 14) => starts_with_date(digits),
        _ => false,
    }
}

/// Groups of three, as amounts are written.
pub(super) fn is_thousands(number: &Number) -> bool {
    number.has_only(b" .")
        && number.groups().next().is_some_and(|first| first <= 3)
        && number.groups().skip(1).all(|length| length == 3)
}

/// How many digits follow each country calling code.
#[rustfmt::skip]
fn national_lengths(code: u32) -> Option<RangeInclusive<usize>> {
    Some(match code {
        290 => 4..=5,
        683 | 690 => 4..=7,
        352 => 4..=11,
        43 => 4..=13,
        247 | 500 | 682 => 5..=5,
        676 | 677 | 678 | 688 => 5..=7,
        686 => 5..=8,
        27 => 5..=9,
        82 | 358 | 685 => 5..=10,
        49 => 5..=13,
        298 | 299 | 672 | 681 | 687 => 6..=6,
        597 => 6..=7,
        40 | 252 | 359 | 376 | 421 | 508 => 6..=9,
        53 | 63 | 95 | 98 | 880 => 6..=10,
        39 => 6..=12,
        238 | 239 | 246 | 248 | 269 | 291 | 297 | 501 | 592 | 673 | 674 | 679 | 680 | 691 | 692
        | 960 => 7..=7,
        230 | 241 | 267 | 372 | 507 | 599 | 670 | 675 | 961 | 975 => 7..=8,
        46 | 48 | 220 | 231 | 254 | 265 | 354 | 423 | 595 | 967 => 7..=9,
        243 | 353 => 7..=10,
        86 => 7..=11,
        62 | 381 | 882 => 7..=12,
        45 | 47 | 65 | 216 | 222 | 223 | 226 | 227 | 228 | 232 | 235 | 236 | 253 | 257 | 266 | 268
        | 350 | 356 | 357 | 370 | 371 | 373 | 374 | 382 | 386 | 389 | 502 | 503 | 504 | 505 | 506
        | 509 | 591 | 598 | 689 | 800 | 808 | 852 | 853 | 965 | 968 | 973 | 974 | 993 => 8..=8,
        32 | 36 | 51 | 66 | 213 | 224 | 250 | 258 | 264 | 355 | 377 | 385 | 387 | 593 | 855 | 886
        | 962 | 963 | 970 | 971 => 8..=9,
        20 | 57 | 60 | 64 | 378 | 850 | 856 | 964 | 976 | 977 => 8..=10,
        383 | 883 | 972 => 8..=12,
        33 | 34 | 41 | 56 | 61 | 93 | 94 | 211 | 212 | 218 | 221 | 233 | 237 | 240 | 242 | 244 | 245
        | 249 | 251 | 255 | 256 | 260 | 261 | 262 | 263 | 351 | 375 | 380 | 420 | 590 | 594 | 596
        | 966 | 979 | 992 | 994 | 995 | 996 | 998 => 9..=9,
        44 | 81 | 84 | 92 | 881 => 9..=10,
        31 => 9..=11,
        870 => 9..=12,
        1 | 7 | 30 | 52 | 58 | 90 | 91 | 225 | 229 | 234 => 10..=10,
        54 | 55 => 10..=11,
        888 => 11..=11,
        878 => 12..=12,
        _ => return None,
    })
}
