//! The check digits and issuing rules of cards and identity numbers. Digits come as their values.

/// The value of the digits in `range`, or 0 if there are too few.
pub(super) fn value(digits: &[u8], range: std::ops::Range<usize>) -> u32 {
    digits.get(range).unwrap_or_default().iter().fold(0, |value, &d| value * 10 + u32::from(d))
}

pub(super) fn passes_luhn(digits: &[u8]) -> bool {
    let weigh = |(place, &digit): (usize, &u8)| match u32::from(digit) {
        digit if place % 2 == 0 => digit,
        digit => digit * 2 - if digit > 4 { 9 } else { 0 },
    };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// Whether a card network issues numbers of this length with these first digits.
pub(super) fn is_card(digits: &[u8]) -> bool {
    let is_issued = matches!(
        (digits.len(), value(digits, 0..4)),
        (12, 604 | 5018 | 5020 | 5038 | 5600..=5899 | 6304 | 6390 | 6759 | 6761..=6763)
            | (13, 4000..=4999)
            | (14, 3000..=3059 | 3600..=3699 | 3800..=3899)
            | (15, 1800 | 2131 | 3400..=3499 | 3700..=3799)
            | (16, 2200..=2720 | 3500..=3599 | 4000..=6999 | 8100..=8199)
            | (19, 4000..=4999 | 6200..=6299)
    );
    is_issued && passes_luhn(digits)
}

pub(super) fn is_barcode(digits: &[u8]) -> bool {
    let weighted = digits.iter().zip([1, 3].into_iter().cycle()).map(|(&digit, weight)| u32::from(digit) * weight);
    digits.len() == 13 && weighted.sum::<u32>() % 10 == 0
}

pub(super) fn is_cpf(digits: &[u8]) -> bool {
    digits.len() == 11 && has_brazilian_check(digits, 10)
}

/// Letters, which a CNPJ may hold since 2026, count as their ASCII code less 48.
pub(super) fn is_cnpj(digits: &[u8]) -> bool {
    digits.len() == 14 && has_brazilian_check(digits, 8)
}

pub(super) fn is_ssn(digits: &[u8]) -> bool {
    digits.len() == 9
        && matches!(value(digits, 0..3), 1..=665 | 667..=899)
        && value(digits, 3..5) > 0
        && value(digits, 5..9) > 0
}

/// A Chinese resident id: region, date of birth, serial, and a check digit that may be X, for 10.
pub(super) fn is_resident_id(digits: &[u8]) -> bool {
    digits.len() == 18
        && matches!(value(digits, 0..2), 11..=83)
        && digits.get(6..).is_some_and(starts_with_date)
        && digits.iter().fold(0, |sum, &digit| (sum * 2 + u32::from(digit)) % 11) == 1
}

/// Whether the digits begin with a year, a month and a day.
pub(super) fn starts_with_date(digits: &[u8]) -> bool {
    matches!(value(digits, 0..4), 1900..=2099)
        && matches!(value(digits, 4..6), 1..=12)
        && matches!(value(digits, 6..8), 1..=31)
}

/// Two check digits modulo 11, under weights that count up from 2 at the right and repeat.
fn has_brazilian_check(digits: &[u8], period: usize) -> bool {
    let checks = |body: &[u8]| {
        let Some((check, body)) = body.split_last() else {
            return false;
        };
        let weighted = body.iter().rev().enumerate().map(|(i, &d)| usize::from(d) * (i % period + 2));
        weighted.sum::<usize>() * 10 % 11 % 10 == usize::from(*check)
    };
    let varies = digits.iter().any(|digit| Some(digit) != digits.first());
    varies && checks(digits) && digits.split_last().is_some_and(|(_, rest)| checks(rest))
}
