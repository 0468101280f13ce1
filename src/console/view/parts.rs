//! The small pieces that pages are made of.

use maud::{Markup, Render, html};
use serde_json::Value;
use sluice_core::audit::Labels;
use sluice_core::json::Object;
use url::form_urlencoded;

use super::text::{self, Visible, capitalised, title};
use crate::admin::{Error, Query};

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

/// A row of a table in the database, as a page reads it.
pub struct Row<'a>(pub &'a Object);

impl Tone {
    /// The tone of an outcome or a status, by its name in the API.
    pub fn of(word: &str) -> Self {
        match word {
            "ok" | "approved" | "succeeded" | "delivered" | "active" | "current" => Self::Good,
            "refused" | "awaiting_approval" | "retrying" => Self::Warning,
            "error" | "unknown" | "denied" | "failed" | "abandoned" | "revoked" => Self::Bad,
            _ => Self::Plain,
        }
    }

    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

impl<'a> Row<'a> {
    pub fn get(&self, column: &str) -> Option<&'a str> {
        self.0.get(column)?.as_str()
    }

    pub fn text(&self, column: &str) -> Visible<'a> {
        Visible(self.get(column).unwrap_or_default())
    }

    pub fn number(&self, column: &str) -> Option<u64> {
        self.0.get(column).and_then(Value::as_u64)
    }

    pub fn time(&self, column: &str) -> Markup {
        self.get(column).and_then(|at| at.parse().ok()).map(text::time).unwrap_or_default()
    }

    pub fn badge(&self, column: &str) -> Markup {
        badge(self.get(column).unwrap_or_default())
    }
}

pub fn badge(word: &str) -> Markup {
    html! { span.badge.(Tone::of(word).class()) { @if word == "ok" { "OK" } @else { (title(word)) } } }
}

pub fn notice(tone: Tone, message: impl Render) -> Markup {
    let role = if matches!(tone, Tone::Bad) { "alert" } else { "status" };
    html! { div.notice.(tone.class()) role=(role) { (message) } }
}

pub fn problems(error: &Error) -> Markup {
    let sentence = |message: &str| capitalised(message) + if message.ends_with(['.', '?']) { "" } else { "." };
    notice(Tone::Bad, html! { @for problem in &error.problems { p { (Visible(&sentence(&problem.message))) } } })
}

pub fn heading(name: &str, about: &str, beside: Markup) -> Markup {
    html! { div.heading { div { h1 { (name) } p.hint { (about) } } (beside) } }
}

/// A table, or the words `empty` where it has no rows. A column whose name starts with `#` holds
/// numbers.
pub fn table(name: &str, columns: &[&str], rows: Markup, empty: impl Render) -> Markup {
    html! {
        @if rows.0.is_empty() {
            p.card.empty { (empty) }
        } @else {
            div.card.scroll role="region" aria-label=(name) tabindex="0" {
                table {
                    thead { tr { @for column in columns {
                        th.number[column.starts_with('#')] scope="col" { (column.trim_start_matches('#')) }
                    } } }
                    tbody { (rows) }
                }
            }
        }
    }
}

pub fn fact(name: &str, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn labels(labels: &Labels) -> Markup {
    html! { @for (name, value) in labels { span.chip { (Visible(name)) "=" (Visible(value)) } " " } }
}

/// A step that is hard to take back, behind a second click.
pub fn guarded(summary: &str, form: Markup) -> Markup {
    html! { details.card.guarded { summary { (summary) } (form) } }
}

/// Links that each set one parameter. An empty value is the default.
pub fn tabs(path: &str, query: &Query, name: &str, choices: &[(&str, &str)]) -> Markup {
    html! {
        nav.tabs aria-label=(title(name)) {
            @for (value, label) in choices {
                @let current = query.get(name).unwrap_or_default() == *value;
                a href=(filtered(path, name, value)) aria-current=[current.then_some("true")] { (label) }
            }
        }
    }
}

pub fn pager(path: &str, query: &Query, next_cursor: Option<&str>) -> Markup {
    let at = |cursor: Option<&str>| {
        let others = query.0.iter().filter(|(name, _)| name != "cursor").cloned();
        address(path, &others.chain(cursor.map(|cursor| ("cursor".into(), cursor.into()))).collect::<Vec<_>>())
    };
    html! {
        @if query.cursor().or(next_cursor).is_some() {
            nav.pager aria-label="Pages" {
                @if query.cursor().is_some() { a.button href=(at(None)) { "Newest" } }
                @if next_cursor.is_some() { a.button href=(at(next_cursor)) rel="next" { "Older" } }
            }
        }
    }
}

pub fn address(path: &str, parameters: &[(String, String)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

pub fn filtered(path: &str, name: &str, value: &str) -> String {
    address(path, &[(name.into(), value.into())])
}
