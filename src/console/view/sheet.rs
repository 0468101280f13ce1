//! JSON laid out for a person: objects as named fields, and lists of like objects as tables. A
//! sheet has only so much room, and whatever it leaves out, it says so in that place.

use maud::{Markup, html};
use serde_json::Value;
use sluice_core::json::Object;

use super::text::{Visible, count, unseen};

/// In characters. The default limit on a request's body fits, if it is mostly text.
const ROOM: usize = 100_000;
/// What a value takes of the room, apart from its text.
const VALUE_COST: usize = 12;
const ABRIDGED_CHARS: usize = 2000;
const ABRIDGED_ITEMS: usize = 50;
const LONG_TEXT: usize = 200;
const MAX_COLUMNS: usize = 6;
/// Below this the layout would be too narrow to read, so the rest is written as JSON.
const MAX_DEPTH: usize = 5;

#[derive(Default)]
pub struct Sheet {
    room: usize,
    abridging: bool,
    pub findings: Findings,
}

/// What a reader should be warned of.
#[derive(Clone, Copy, Default)]
pub struct Findings {
    pub shortened: bool,
    pub hidden_characters: bool,
}

impl Findings {
    /// Draws all of something if it fits. Otherwise every long text and list in it is shortened, so
    /// that one of them cannot crowd out the fields that follow.
    pub fn draw(&mut self, draw: impl Fn(&mut Sheet) -> Markup) -> Markup {
        let mut sheet = Sheet { room: ROOM, ..Sheet::default() };
        let mut markup = draw(&mut sheet);
        if sheet.findings.shortened {
            sheet = Sheet { room: ROOM, abridging: true, ..Sheet::default() };
            markup = draw(&mut sheet);
        }
        self.shortened |= sheet.findings.shortened;
        self.hidden_characters |= sheet.findings.hidden_characters;
        markup
    }
}

impl Sheet {
    pub fn value(&mut self, value: &Value) -> Markup {
        self.nested(value, 0)
    }

    /// The same, with the named fields folded away because the page compares them below.
    pub fn folded(&mut self, value: &Value, names: &[&str]) -> Markup {
        match value {
            Value::Object(fields) if !names.is_empty() => self.fields(fields, 1, names),
            _ => self.value(value),
        }
    }

    pub fn text(&mut self, text: &str) -> Markup {
        let limit = if self.abridging { self.room.min(ABRIDGED_CHARS) } else { self.room };
        let end = text.char_indices().nth(limit).map_or(text.len(), |(end, _)| end);
        let (shown, rest) = text.split_at(end);
        let hidden = unseen(shown).count();
        self.findings.hidden_characters |= hidden > 0;
        self.room = self.room.saturating_sub(VALUE_COST * (1 + hidden) + shown.chars().count());
        html! { bdi.text.long[is_long(shown)] { (Visible(shown)) } (self.left_out(rest.chars().count(), "more character")) }
    }

    /// Draws items while there is room, and says how many that leaves.
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut draw: impl FnMut(&mut Self, T) -> Markup,
    ) -> (Markup, usize) {
        let (mut items, mut markup) = (items.into_iter(), Markup::default());
        while self.room > 0 {
            let Some(item) = items.next() else { break };
            self.room = self.room.saturating_sub(VALUE_COST);
            markup.0 += &draw(self, item).0;
        }
        (markup, items.count())
    }

    pub fn left_out(&mut self, amount: usize, noun: &str) -> Markup {
        self.findings.shortened |= amount > 0;
        html! { @if amount > 0 { strong.left-out { (count(amount, noun)) " not shown" } } }
    }

    fn nested(&mut self, value: &Value, depth: usize) -> Markup {
        match value {
            Value::String(text) if text.is_empty() => html! { i.none { "empty text" } },
            Value::String(text) => self.text(text),
            Value::Object(fields) if depth < MAX_DEPTH && !fields.is_empty() => self.fields(fields, depth + 1, &[]),
            Value::Array(items) if depth < MAX_DEPTH && !items.is_empty() => self.list(items, depth + 1),
            _ => html! { code.literal { (self.text(&value.to_string())) } },
        }
    }

    fn fields(&mut self, fields: &Object, depth: usize, folded: &[&str]) -> Markup {
        let (drawn, rest) = self.each(fields, |sheet, (name, value)| {
            let (term, mut drawn) = (sheet.text(name), sheet.nested(value, depth));
            if folded.contains(&name.as_str()) {
                drawn = html! { details { summary { "The changes are below. Show the whole text" } (drawn) } };
            }
            html! { div { dt { (term) } dd { (drawn) } } }
        });
        html! { dl.fields { (drawn) } (self.left_out(rest, "more field")) }
    }

    fn list(&mut self, all: &[Value], depth: usize) -> Markup {
        let items = all.iter().take(if self.abridging { ABRIDGED_ITEMS } else { usize::MAX });
        let skipped = all.len() - items.len();
        let (drawn, rest) = match columns(all) {
            Some(columns) => {
                let head = html! { @for name in columns.keys() { th scope="col" { (self.text(name)) } } };
                let (rows, rest) = self.each(items.zip(1..), |sheet, (item, place): (_, usize)| {
                    html! { tr {
                        th.place scope="row" { (place) }
                        @for (name, cell) in columns.keys().filter_map(|name| Some((name, item.get(name)?))) {
                            td data-name=(name) { div { (sheet.nested(cell, depth)) } }
                        }
                    } }
                });
                (html! { table.items { thead { tr { th.place scope="col" { "#" } (head) } } tbody { (rows) } } }, rest)
            }
            None => {
                let (drawn, rest) = self.each(items, |sheet, item| html! { li { (sheet.nested(item, depth)) } });
                (html! { ol.items.short[all.iter().all(is_short)] { (drawn) } }, rest)
            }
        };
        html! { (drawn) (self.left_out(skipped + rest, "more item")) }
    }
}

pub fn is_long(text: &str) -> bool {
    text.len() > LONG_TEXT || text.contains('\n')
}

/// The first item, if all of them are objects with the same few, plainly named fields.
fn columns(items: &[Value]) -> Option<&Object> {
    let first = items.first()?.as_object().filter(|first| (1..=MAX_COLUMNS).contains(&first.len()))?;
    let alike = |item: &Object| item.len() == first.len() && item.keys().all(|name| first.contains_key(name));
    let plain = first.keys().all(|name| name.len() <= 40 && unseen(name).next().is_none());
    (plain && items.iter().all(|item| item.as_object().is_some_and(alike))).then_some(first)
}

fn is_short(item: &Value) -> bool {
    item.is_number() || item.as_str().is_some_and(|text| text.len() <= 40 && !text.contains('\n'))
}
