//! Credentials in well-known formats. A format is noticed at one byte of its prefix, such as the
//! underscore of `ghp_`.

use std::ops::Range;

use super::Hit;
use crate::class::Class;
use crate::text::{Text, starts_word};

/// No token's prefix begins further than this before the byte at which it is noticed.
const LONGEST_LEAD: usize = 8;

pub(crate) fn find(text: &str, at: usize) -> Option<Hit> {
    // Too little is left for any credential.
    if text.len() - at < 8 {
        return None;
    }
    let range = match text.byte(at) {
        b'A' => cloud_key(text, at),
        b'J' => web_token(text, at),
        b':' if text.byte(at + 1) == b'/' => url_password(text, at).or_else(|| webhook_path(text, at)),
        b':' => bot_token(text, at).or_else(|| authorization(text, at)),
        b'-' if text.byte(at + 1) == b'-' => private_key(text, at),
        b'.' if !matches!(text.behind(at, 1), b'G' | b'9' | b's') => None,
        _ => prefixed(text, at),
    };
    range.map(|range| Hit::new(range, Class::Secret))
}

fn in_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn in_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// The end of a token that goes on from `at`, where a dot counts only inside it.
fn token_end(text: &str, at: usize, also: &[u8]) -> usize {
    let end = text.skip(at, |b| in_token(b) || also.contains(&b));
    text.skip_back(end, |b| b == b'.').max(at)
}

#[rustfmt::skip]
fn prefixed(text: &str, at: usize) -> Option<Range<usize>> {
    let lead = (1..=LONGEST_LEAD).take_while(|&back| text.behind(at, back).is_ascii_alphanumeric()).count();
    let start = (at - lead..at).take(3).rfind(|&start| starts_word(text, start))?;
    let rest = text.after(at + 1);
    let then = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    let (shortest, also): (usize, &[u8]) = match text.span(start..at + 1).as_bytes() {
        b"ghp_" | b"gho_" | b"ghu_" | b"ghs_" | b"ghr_" | b"shpat_" | b"shpss_" | b"shpca_"
        | b"glpat-" | b"glrt-" | b"gldt-" | b"glptt-" | b"GOCSPX-" | b"sk-" | b"sbp_" | b"gsk_"
        | b"ntn_" | b"sq0atp-" | b"sq0csp-" | b"PMAK-" | b"xkeysib-" | b"figd_" => (20, b""),
        b"npm_" | b"hf_" | b"xai-" | b"pplx-" | b"r8_" | b"pypi-" | b"glsa_" | b"cfut_" | b"cfat_" => (30, b""),
        b"xoxb-" | b"xoxp-" | b"xoxa-" | b"xoxr-" | b"xoxs-" | b"xoxe-" | b"xapp-" => (10, b""),
        b"sk_" | b"rk_" if then(&["live_", "test_"]) => (15, b""),
        b"github_" if then(&["pat_"]) => (24, b""),
        b"dop_" | b"doo_" if then(&["v1_"]) => (40, b""),
        b"lin_" if then(&["api_"]) => (30, b""),
        b"sb_" if then(&["secret_"]) => (27, b""),
        b"AGE-" if then(&["SECRET-KEY-"]) => (50, b""),
        b"whsec_" => (16, b"+/="),
        b"slk_" | b"slo_" | b"ya29." | b"SG." | b"hvs." => (24, b"."),
        _ => return None,
    };
    // A name in code or prose is made of words. A token has a digit or a capital, or is one long run.
    let in_body = |b: &u8| in_token(*b) || also.contains(b);
    let sample = rest.before(rest.bytes().take(64).take_while(in_body).count());
    let is_random = sample.bytes().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase());
    let longest_part = sample.split(['-', '_', '.']).map(str::len).max().unwrap_or(0);
    let is_token = longest_part >= 16 || (is_random && longest_part >= 10);
    (sample.len() >= shortest && is_token).then(|| start..token_end(text, at + 1, also))
}

/// The key ids of AWS, Google's API keys and Atlassian's tokens.
fn cloud_key(text: &str, at: usize) -> Option<Range<usize>> {
    let lengths = match text.get(at..at + 4)? {
        "AKIA" | "ASIA" => 20..=20,
        "AIza" => 35..=45,
        "ATAT" => 150..=400,
        _ => return None,
    };
    let is_aws = *lengths.end() == 20;
    let in_key = |b: u8| {
        if is_aws { b.is_ascii_uppercase() || b.is_ascii_digit() } else { in_token(b) || b == b'=' }
    };
    let length = text.after(at).bytes().take(lengths.end() + 1).take_while(|&b| in_key(b)).count();
    let stands_alone = starts_word(text, at) && !text.byte(at + length).is_ascii_alphanumeric();
    (stands_alone && lengths.contains(&length)).then_some(at..at + length)
}

/// A JSON Web Token: three parts, of which the first is a JSON object in base64.
fn web_token(text: &str, j: usize) -> Option<Range<usize>> {
    let start = j.checked_sub(2)?;
    let is_start = starts_word(text, start) && !matches!(text.behind(start, 1), b'-' | b'_');
    if text.span(start..j) != "ey" || !is_start {
        return None;
    }
    let header = text.skip(j, in_token);
    let claims = (text.byte(header) == b'.' && header - start >= 12).then(|| text.skip(header + 1, in_token))?;
    (text.byte(claims) == b'.' && claims > header + 2).then(|| start..token_end(text, claims + 1, b"."))
}

/// A private key in PEM or OpenPGP armour, whole or cut short.
fn private_key(text: &str, at: usize) -> Option<Range<usize>> {
    const DASHES: &str = "-----";
    let title = at + "-----BEGIN ".len();
    let title_end =
        text.has_at(at, "-----BEGIN ").then(|| text.skip(title, |b| b.is_ascii_alphanumeric() || b == b' '))?;
    if !text.span(title..title_end).contains("PRIVATE KEY") || !text.has_at(title_end, DASHES) {
        return None;
    }
    let start = title_end + DASHES.len();
    let rest = text.after(start);
    let body = rest.before(rest.find(DASHES).unwrap_or(rest.len()));
    let body = body.before(body.skip(0, |b| in_base64(b) || b.is_ascii_whitespace() || b"\\:,-.\"'#>|".contains(&b)));
    let is_key = |c: char| c.is_ascii() && in_base64(c as u8);
    let longest = body.split(|c| !is_key(c)).map(str::len).max().unwrap_or(0);
    if text.has_at(start + body.len(), "-----END ") {
        let footer = text.skip(start + body.len() + DASHES.len(), |b| b.is_ascii_alphanumeric() || b == b' ');
        let end = footer + if text.has_at(footer, DASHES) { DASHES.len() } else { 0 };
        return (longest >= 4).then_some(at..end);
    }
    let last_line = body.rsplit(|c| !is_key(c)).find(|line| line.len() >= 16)?;
    Some(at..start + body.rfind(last_line)? + last_line.len())
}

/// The password in `scheme://user:password@host`, unless it is a placeholder.
fn url_password(text: &str, colon: usize) -> Option<Range<usize>> {
    let in_part = |b: u8| b > b' ' && !b"/@\"'<>`\\".contains(&b);
    let user_end = text.has_at(colon, "://").then(|| text.skip(colon + 3, |b| in_part(b) && b != b':'))?;
    let range = (text.byte(user_end) == b':').then(|| user_end + 1..text.skip(user_end + 1, in_part))?;
    let password = text.span(range.clone());
    let placeholders = ["pass", "password", "passwd", "pwd", "secret", "token", "bar"];
    let is_placeholder = password.len() < 3
        || password.starts_with(['$', '{', '%', '*', '['])
        || placeholders.iter().any(|word| password.eq_ignore_ascii_case(word));
    (text.byte(range.end) == b'@' && !is_placeholder).then_some(range)
}

/// The path of a chat webhook, which is all it takes to post there.
fn webhook_path(text: &str, colon: usize) -> Option<Range<usize>> {
    let hosts = ["://hooks.slack.com/services/", "://discord.com/api/webhooks/"];
    let start = colon + hosts.iter().find(|host| text.has_at(colon, host))?.len();
    Some(start..token_end(text, start, b"/")).filter(|path| path.len() >= 24)
}

/// A Telegram bot's token.
fn bot_token(text: &str, colon: usize) -> Option<Range<usize>> {
    let start = (text.span(colon..colon + 3) == ":AA").then(|| text.skip_back(colon, |b| b.is_ascii_digit()))?;
    let end = token_end(text, colon + 1, b"");
    (colon - start >= 8 && end - colon > 30).then_some(start..end)
}

/// The credential in an `Authorization` header.
fn authorization(text: &str, colon: usize) -> Option<Range<usize>> {
    if !text.has_at(colon.wrapping_sub("authorization".len()), "authorization") {
        return None;
    }
    let scheme = [": Bearer ", ": Basic "].into_iter().find(|scheme| text.has_at(colon, scheme))?;
    let range = colon + scheme.len()..token_end(text, colon + scheme.len(), b".+/=~");
    let token = text.span(range.clone());
    let is_mixed = token.contains(|c: char| c.is_ascii_digit()) && token.contains(|c: char| c.is_ascii_alphabetic());
    (token.len() >= 16 && is_mixed).then_some(range)
}
