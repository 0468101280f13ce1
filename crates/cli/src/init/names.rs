//! Names for a first policy: ones that every client accepts, and what a name gives away.

use std::collections::{BTreeMap, BTreeSet};

use sluice_core::builtin::Builtin;
use url::{Host, Url};

/// Clients put a prefix of their own before a name, and allow 64 characters in all.
const ALIAS_CHARS: usize = 48;
const MAX_NAME_CHARS: usize = 64;
const DESTRUCTIVE_WORDS: [&str; 8] = ["delete", "destroy", "drop", "erase", "purge", "remove", "truncate", "wipe"];

/// A distinct, safe name for each of `names`. One that is safe already is never changed.
pub fn aliases<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, String> {
    let is_safe = |name: &&str| {
        (1..=MAX_NAME_CHARS).contains(&name.len())
            && name.chars().all(is_name_character)
            && Builtin::named(name).is_none()
    };
    let (safe, awkward): (Vec<_>, Vec<_>) = names.partition(is_safe);
    let mut taken: BTreeSet<_> = safe.iter().map(|name| (*name).to_owned()).collect();
    let alias = |name: &'a str| {
        let stem = tidied(name, "tool");
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut candidates = [stem.clone()].into_iter().chain(numbered);
        (
            name,
            candidates.find(|alias| Builtin::named(alias).is_none() && taken.insert(alias.clone())).unwrap_or_default(),
        )
    };
    safe.iter().map(|name| (*name, (*name).to_owned())).chain(awkward.into_iter().map(alias)).collect()
}

/// `desk` for `mcp.desk.example.com`.
pub fn of_host(url: &Url) -> String {
    let domain = if let Some(Host::Domain(domain)) = url.host() { domain } else { "" };
    let label = domain.split('.').find(|label| !["mcp", "api", "www", "localhost"].contains(label));
    tidied(label.unwrap_or_default(), "server")
}

/// Whether a word of `name`, in any style of spelling, says that the tool destroys something.
pub fn sounds_destructive(name: &str) -> bool {
    let mut words = String::new();
    for (c, previous) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        words.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
        words.push(c.to_ascii_lowercase());
    }
    words.split(|c: char| !c.is_alphabetic()).any(|word| DESTRUCTIVE_WORDS.contains(&word))
}

fn tidied(name: &str, if_empty: &str) -> String {
    let words: Vec<_> = name.split(|c| !is_name_character(c)).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { if_empty.to_owned() } else { words.join("_").chars().take(ALIAS_CHARS).collect() }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

#[cfg(test)]
mod tests {
    use super::{aliases, sounds_destructive};

    #[test]
    fn an_alias_never_takes_the_name_of_another_tool() {
        let names = ["a.b", "a:b", "a_b", "confirm_change", "查询", "删除", "GET /pets/{id}"];
        let aliases = aliases(names.into_iter());
        let expected = ["a_b_2", "a_b_3", "a_b", "confirm_change_2", "tool", "tool_2", "GET_pets_id"];
        assert_eq!(names.map(|name| aliases[name].as_str()), expected);
    }

    #[test]
    fn only_a_whole_word_sounds_destructive() {
        assert!(["delete_note", "notes.remove", "bulkDeleteAll", "DROP-TABLE"].into_iter().all(sounds_destructive));
        assert!(!["dropbox_upload", "undelete", "swipe_card"].into_iter().any(sounds_destructive));
    }
}
