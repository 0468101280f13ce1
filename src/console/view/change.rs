//! Before and after. Only the upstream knows what a call will do, so this sets each watched value
//! beside the argument that evidently replaces it, and nothing beside a value that has none.

use std::collections::BTreeMap;
use std::mem::discriminant;

use maud::{Markup, html};
use serde_json::Value;

use super::diff::Diff;
use super::sheet::{Sheet, is_long};

/// A document is often read under one of these names and written under another.
const DOCUMENT_NAMES: [&str; 4] = ["content", "contents", "text", "body"];

pub struct Change<'a> {
    name: &'a str,
    before: &'a Value,
    after: &'a Value,
    lines: Option<Diff<'a>>,
}

/// `watch` is the source of the policy's expression, which names the field that a lone watched
/// value came from.
pub fn changes<'a>(arguments: &'a Value, watched: &'a Value, watch: &str) -> Vec<Change<'a>> {
    let only_item = watched.as_array().filter(|items| items.len() == 1).and_then(|items| items.first());
    let fields: BTreeMap<_, _> = match only_item.unwrap_or(watched).as_object() {
        Some(fields) => fields.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        None => [(watched_field(watch), watched)].into(),
    };
    let document = DOCUMENT_NAMES.iter().find_map(|name| fields.get(name));
    let change = |(name, after): (&'a String, &'a Value)| {
        let before = fields.get(name.as_str()).or(document.filter(|_| DOCUMENT_NAMES.contains(&name.as_str())))?;
        let comparable = before.is_null() || after.is_null() || discriminant(*before) == discriminant(after);
        (comparable && *before != after).then(|| Change::new(name, before, after))
    };
    arguments.as_object().into_iter().flatten().filter_map(change).collect()
}

pub fn draw(sheet: &mut Sheet, changes: &[Change<'_>]) -> Markup {
    let (drawn, rest) = sheet.each(changes, |sheet, change| change.draw(sheet));
    html! { (drawn) (sheet.left_out(rest, "more field")) }
}

/// The fields of `value` whose text is compared line by line.
pub fn compared<'a>(changes: &[Change<'a>], value: &Value) -> Vec<&'a str> {
    let by_lines = changes.iter().filter(|change| change.lines.is_some());
    by_lines.filter(|change| value.get(change.name) == Some(change.after)).map(|change| change.name).collect()
}

impl<'a> Change<'a> {
    fn new(name: &'a str, before: &'a Value, after: &'a Value) -> Self {
        let texts = before.as_str().or(before.is_null().then_some("")).zip(after.as_str());
        let lines = texts.filter(|(old, new)| is_long(old) || is_long(new)).and_then(|(old, new)| Diff::new(old, new));
        Self { name, before, after, lines }
    }

    fn draw(&self, sheet: &mut Sheet) -> Markup {
        html! {
            div.change {
                h3 { (sheet.text(self.name)) }
                @if let Some(lines) = &self.lines {
                    (lines.draw(sheet))
                } @else {
                    div.sides {
                        div.removed { span.hint { "Before" } (sheet.value(self.before)) }
                        div.added { span.hint { "After" } (sheet.value(self.after)) }
                    }
                }
            }
        }
    }
}

/// `content`, from `state == null ? null : state.content`.
fn watched_field(watch: &str) -> &str {
    let path = watch.rsplit_once("state.").map_or("", |(_, path)| path);
    let path = path.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).next().unwrap_or_default();
    path.rsplit('.').next().unwrap_or_default()
}
