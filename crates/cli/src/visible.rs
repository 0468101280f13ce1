//! Spelling out the characters that could drive a terminal, reorder a line or hide in one. Agents
//! and upstreams choose much of what this command prints.

use sluice_screen::is_hidden_character;

/// Text that keeps its line breaks and tabs.
pub fn text(text: &str) -> String {
    spelled(&text.replace("\r\n", "\n"), |c| is_unseen(c) && !matches!(c, '\n' | '\t'), in_braces)
}

/// Text that stays on one line, and so cannot pass for another row or field.
pub fn line(text: &str) -> String {
    spelled(text, is_unseen, in_braces)
}

/// JSON text with the same value. Its raw line breaks are layout, since those in strings are escaped.
pub fn json(text: &str) -> String {
    let escape = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    spelled(text, |c| is_unseen(c) && c != '\n', escape)
}

/// A TOML string on one line.
pub fn toml(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\0'..='\u{ffff}' => format!("\\u{:04X}", u32::from(c)),
        _ => format!("\\U{:08X}", u32::from(c)),
    };
    format!("\"{}\"", spelled(text, |c| is_unseen(c) || matches!(c, '"' | '\\'), escape))
}

/// Joiners and non-joiners are left alone, because emoji and several scripts need them.
fn is_unseen(c: char) -> bool {
    c.is_control()
        || is_hidden_character(c)
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}')
        || matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0100}'..='\u{e01ef}')
}

fn in_braces(c: char) -> String {
    if c.is_control() { c.escape_default().collect() } else { c.escape_unicode().collect() }
}

fn spelled(text: &str, needs_spelling: impl Fn(char) -> bool, spell: impl Fn(char) -> String) -> String {
    let mut spelled = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_spelling(c) { spelled.push_str(&spell(c)) } else { spelled.push(c) }
    }
    spelled
}

#[cfg(test)]
mod tests {
    use super::{is_unseen, json, line, text, toml};

    const HOSTILE: &str = "a\u{1b}[2J\r\u{9b}\u{7f}\u{202e}\u{e0041}\u{2028}\"\\\n\tz";

    #[test]
    fn nothing_unseen_is_left() {
        assert_eq!(line("a\u{1b}[2J\n\u{202e}"), r"a\u{1b}[2J\n\u{202e}");
        assert!(!line(HOSTILE).contains(is_unseen));
        assert!(!text(HOSTILE).replace(['\n', '\t'], "").contains(is_unseen));
    }

    #[test]
    fn json_and_toml_keep_their_value() {
        let (json, toml) = (json(&serde_json::json!(HOSTILE).to_string()), toml(HOSTILE));
        assert!(!json.contains(is_unseen) && !toml.contains(is_unseen));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
        assert_eq!(::toml::from_str::<serde_json::Value>(&format!("a = {toml}")).unwrap()["a"], HOSTILE);
    }

    #[test]
    fn every_script_stays_readable() {
        let readable = "谢谢 👩‍💻 می‌خواهم שלום";
        assert_eq!(line(readable), readable);
    }
}
