//! What the targets share. An input is text in sections, with a line of `%%` between them, so that
//! a seed or a crash can be read as it is.

use serde::de::IgnoredAny;

/// The first `N` sections of `input`. Those that it lacks are empty.
pub fn sections<const N: usize>(input: &str) -> [&str; N] {
    let mut sections = input.splitn(N, "\n%%\n");
    std::array::from_fn(|_| sections.next().unwrap_or_default())
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

#[track_caller]
pub fn assert_json_object(text: &str) {
    assert!(is_json(text) && text.trim_start().starts_with('{'), "not a JSON object: {text}");
}
