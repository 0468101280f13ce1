//! E-mail addresses, however their at sign is spelled, and not the package versions, image names
//! and remote logins that share it.

use super::Hit;
use super::label::Labels;
use crate::class::Class;
use crate::text::{Text, follows_escape, is_cjk, is_letter, is_zero_width, percent_escape};

const AT_SIGNS: [&str; 8] = ["@", "%40", "%2540", "＠", "\\u0040", "&#64;", "&#x40;", "&commat;"];

/// Where scanning goes on after `at`: the digits of a percent escape begin no number.
pub(crate) fn after_escape(text: &str, at: usize) -> usize {
    let is_escape = percent_escape(text, at).is_some_and(|byte| !byte.is_ascii_alphanumeric());
    let is_percentage = text.byte(at + 1) == b'1';
    at + if is_escape && !is_percentage { 3 } else { 1 }
}

/// The address whose at sign begins at `at`.
pub(crate) fn find(text: &str, at: usize, labels: &mut Labels) -> Option<Hit> {
    let sign = AT_SIGNS.iter().find(|sign| text.has_at(at, sign))?;
    // With no spaces to go by, a name in Chinese is taken to be at most four characters.
    let in_chinese = || text.before(at).char_indices().rev().take(4).take_while(|(_, c)| is_cjk(*c)).last();
    let start = Some(local_start(text, at)).filter(|start| *start < at).or_else(|| Some(in_chinese()?.0))?;
    let domain = at + sign.len();
    let (host_end, end) = domain_end(text, domain);
    match end {
        Some(end) if !is_lookalike(text, start, at, end) => Some(Hit::new(start..end, Class::Email)),
        _ if host_end > domain + 1 => {
            let label = labels.of(start..host_end, [0; 2]);
            let is_named = label.is(Class::Email) && label.distance == 0;
            is_named.then(|| Hit::labelled(start..host_end, Class::Email))
        }
        _ => None,
    }
}

fn local_start(text: &str, sign: usize) -> usize {
    let (mut at, mut start) = (sign, sign);
    // Thai has no spaces, so the words before a name in Latin letters are no part of it.
    let is_native = is_other_letter(text.char_before(sign));
    loop {
        let c = text.char_before(at);
        let length = match percent_escape(text, at.wrapping_sub(3)) {
            Some(b'+' | b'.' | b'-' | b'_' | b'\'' | 0x80..) => 3,
            Some(_) => return start,
            None if follows_escape(text, at) => return start,
            None if is_letter(c) || c.is_ascii_digit() || c == '_' || (is_native && is_other_letter(c)) => {
                start = at - c.len_utf8();
                c.len_utf8()
            }
            // An apostrophe is in O'Brien, and around `'ana@example.com'`.
            None if c == '\'' && text.behind(at, 2).is_ascii_alphabetic() && is_name_prefix(text, at - 2) => 1,
            None if matches!(c, '.' | '-' | '+') || is_zero_width(c) || is_full_width(c) => {
                if is_full_width(c) {
                    start = at - c.len_utf8();
                }
                c.len_utf8()
            }
            None => return start,
        };
        at -= length;
        if c == '.' && text.behind(at, 1) == b'.' {
            return start;
        }
    }
}

fn is_name_prefix(text: &str, letter: usize) -> bool {
    matches!(text.byte(letter), b'o' | b'O' | b'd' | b'D')
}

/// Letters and their marks from Armenian to Khmer, with Hebrew, Arabic and the scripts of India.
fn is_other_letter(c: char) -> bool {
    matches!(c, '\u{531}'..='\u{17dd}') && !matches!(c, '،' | '؛' | '؟' | '۔' | '।')
}

fn is_full_width(c: char) -> bool {
    matches!(c, '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ')
}

/// Where the host name at `start` ends, and where the last label ends that could be a top level.
fn domain_end(text: &str, start: usize) -> (usize, Option<usize>) {
    let (mut at, mut end) = (start, None);
    // Only a host that begins in another script goes on in it. Otherwise the sentence does.
    let is_native = |c: char| is_cjk(c) || is_other_letter(c);
    let begins_native = is_native(text.char_at(start));
    let in_label = |c: char| {
        is_letter(c)
            || c.is_ascii_digit()
            || c == '-'
            || is_zero_width(c)
            || is_full_width(c)
            || (begins_native && is_native(c))
    };
    loop {
        let rest = text.after(at);
        let label = rest.before(rest.find(|c| !in_label(c)).unwrap_or(rest.len()));
        let top = match label.char_at(0) {
            _ if label.has_at(0, "xn--") => label,
            // Nearly all Chinese top levels have two characters.
            first if is_cjk(first) => label.before(label.floor_char_boundary(6)),
            _ => label.split(|c: char| c == '-' || c.is_ascii_digit() || is_cjk(c)).next().unwrap_or(""),
        };
        let top = top.trim_end_matches(is_zero_width);
        if at > start && top.len() >= 2 && !is_file_type(top) {
            end = Some(at + top.len());
        }
        at += label.len();
        let dot = text.char_at(at);
        if label.is_empty() || !matches!(dot, '.' | '．') || !in_label(text.char_at(at + dot.len_utf8())) {
            return (at, end.filter(|_| !is_version(text, start)));
        }
        at += dot.len_utf8();
    }
}

/// `19.2.0-rc.next`, `v4.1.beta` and `2x.min.png`, but not `163.com`.
fn is_version(text: &str, start: usize) -> bool {
    let first = start + usize::from(text.byte(start) == b'v');
    let end = text.skip(first, |b| b.is_ascii_digit());
    let is_scale = end == start + 1 && text.has_at(end, "x.");
    is_scale || (end > first && text.byte(end) == b'.' && text.byte(end + 1).is_ascii_digit())
}

/// Endings of file and unit names that are not also top-level domains.
#[rustfmt::skip]
fn is_file_type(ending: &str) -> bool {
    matches!(
        ending,
        "png" | "jpg" | "jpeg" | "gif" | "svg" | "webp" | "avif" | "ico" | "js" | "mjs" | "cjs" | "ts"
            | "tsx" | "jsx" | "css" | "json" | "html" | "txt" | "pdf" | "csv" | "log" | "yml" | "yaml"
            | "toml" | "lock" | "patch" | "tgz" | "gz" | "tar" | "rb" | "service" | "socket" | "timer"
            | "conf"
    )
}

/// `git@host:team/repo`, `ssh://deploy@host`, `scp f root@host:/tmp` and `ssh root@host`; and
/// the code `this@Outer.name` and `a@b.dot(c)`.
fn is_lookalike(text: &str, start: usize, sign: usize, end: usize) -> bool {
    let lead = text.before(start);
    let has_path = text.byte(end) == b':' && matches!(text.byte(end + 1), b'/' | b'~');
    let user = lead
        .strip_suffix(':')
        .map_or(start, |head| head.skip_back(head.len(), |b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-'));
    let in_url =
        text.before(user).ends_with("://") && text.byte(sign) == b'@' && !text.before(user).ends_with("mailto://");
    let is_code = text.byte(end) == b'(' && text.span(start..sign).len() <= 2;
    matches!(text.span(start..sign), "git" | "this" | "super")
        || is_code
        || has_path
        || in_url
        || lead.ends_with("ssh ")
}
