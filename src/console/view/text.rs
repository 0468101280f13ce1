//! Text, numbers and times as a person reads them.

use std::fmt::Write;

use maud::{Markup, Render, html};
use serde::Serialize;
use sluice_core::json;
use sluice_core::time::{Span, Timestamp};
use sluice_screen::is_hidden_character;

/// Someone else's text. It is escaped, and each character that would not be seen is named.
pub struct Visible<'a>(pub &'a str);

impl Render for Visible<'_> {
    fn render_to(&self, page: &mut String) {
        let mut shown = 0;
        for (at, c) in unseen(self.0) {
            self.0.get(shown..at).unwrap_or_default().render_to(page);
            html! { mark { (format!("U+{:04X}", u32::from(c))) } }.render_to(page);
            shown = at + c.len_utf8();
        }
        self.0.get(shown..).unwrap_or_default().render_to(page);
    }
}

/// The characters of `text` that leave no mark, with their offsets. Emoji and several scripts need
/// a joiner or a selector after a character, so there one is left alone.
pub fn unseen(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut previous = ' ';
    text.char_indices().filter(move |&(at, c)| {
        let before = std::mem::replace(&mut previous, c);
        match c {
            '\n' | '\t' => false,
            '\r' => text.as_bytes().get(at + 1) != Some(&b'\n'),
            '\u{200d}' if before == '\u{fe0f}' => false,
            '\u{200c}' | '\u{200d}' | '\u{fe0f}' => before.is_ascii() || is_blank(before),
            _ => is_blank(c),
        }
    })
}

/// JSON that means the same, with each unseen character written as an escape.
pub fn visible_json(value: &impl Serialize) -> String {
    let text = json::write(value);
    let (mut escaped, mut shown) = (String::with_capacity(text.len()), 0);
    for (at, c) in unseen(&text) {
        escaped.push_str(text.get(shown..at).unwrap_or_default());
        for unit in c.encode_utf16(&mut [0; 2]) {
            _ = write!(escaped, "\\u{unit:04x}");
        }
        shown = at + c.len_utf8();
    }
    escaped + text.get(shown..).unwrap_or_default()
}

/// The name that an enum's variant has in the API.
pub fn word(variant: &impl Serialize) -> String {
    json::write(variant).trim_matches('"').to_owned()
}

/// `awaiting_approval` as "Awaiting approval".
pub fn title(word: &str) -> String {
    capitalised(&word.replace('_', " "))
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(chars).collect()
}

pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// "1 line", "2,000 lines".
pub fn count(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(value as u64), if value == 1 { "" } else { "s" })
}

pub fn percent(rate: Option<f64>) -> String {
    match rate {
        None => "–".into(),
        Some(rate) if rate > 0.0 && rate < 0.001 => "<0.1%".into(),
        Some(rate) => format!("{}%", (rate * 1000.0).round() / 10.0),
    }
}

/// In UTC, since a page without script cannot know the reader's zone.
pub fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at.to_string()) title="UTC" { (clock(at, 0..19)) } }
}

/// A part of `2027-01-31 09:00:00`.
pub fn clock(at: Timestamp, part: std::ops::Range<usize>) -> String {
    at.to_string().get(part).unwrap_or_default().replace('T', " ")
}

/// Rounded down, so that time left is never overstated.
pub fn roughly(span: Span) -> String {
    match span.0 / 1000 {
        seconds @ 0..60 => format!("{seconds} s"),
        seconds @ 60..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn ago(at: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(at.to_string()) title={ (clock(at, 0..19)) " UTC" } { (roughly(now - at)) " ago" } }
}

/// What screening hides from a model, and the rest of what Unicode draws as nothing.
fn is_blank(c: char) -> bool {
    c.is_control()
        || is_hidden_character(c)
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}')
        || matches!(c, '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}')
        || matches!(c, '\u{fff0}'..='\u{fffc}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}')
        || matches!(c, '\u{e0000}'..='\u{e0fff}')
}
