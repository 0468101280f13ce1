//! Searching the audit.

use maud::{Markup, html};
use sluice_core::audit::Labels;
use sluice_core::json::{self, Object};

use super::keys::KeyNames;
use crate::admin::{Error, Query};
use crate::console::layout::Section;
use crate::console::view::parts::{self, Row, fact, filtered, heading, pager, problems, table};
use crate::console::view::text::{Visible, number};
use crate::console::visit::Visit;
use crate::platform::Reply;

const PATH: &str = Section::AUDIT.path;

pub async fn search(visit: &Visit, query: &Query) -> Result<Reply, Error> {
    let found = async { visit.office.audit(&filters(query)?).await };
    let (status, results) = match found.await {
        Ok(page) => {
            let names = KeyNames::of(visit, &page.items).await?;
            let rows = html! { @for row in &page.items { (entry(&Row(row), &names)) } };
            let columns = ["Time (UTC)", "Key", "Tool", "Outcome", "#Took", "Details"];
            let empty = if query.0.is_empty() { "Nothing has been recorded yet." } else { "No rows match." };
            (
                200,
                html! { (table("Audit rows", &columns, rows, empty)) (pager(PATH, query, page.next_cursor.as_deref())) },
            )
        }
        // A mistake in the form is shown under the form.
        Err(error) if error.status == 422 => (422, problems(&error)),
        Err(error) => return Err(error),
    };
    let about = "Every call and every operator's action, newest first.";
    let mut reply = Section::AUDIT.page(visit, html! { (heading("Audit", about, html! {})) (form(query)) (results) });
    reply.status = status;
    Ok(reply)
}

/// The form's fields as the API's filters.
fn filters(query: &Query) -> Result<Query, Error> {
    let filter = |(name, value): &(String, String)| match name.as_str() {
        "label" => match value.split_once('=') {
            Some((label, value)) if !value.trim().is_empty() => Ok((format!("label.{}", label.trim()), value.into())),
            _ => Err(Error::new(422, "write a label as name=value")),
        },
        // A browser sends a date and time without seconds or a zone.
        "since" | "until" if value.len() == "2027-01-31T09:00".len() => Ok((name.clone(), format!("{value}:00Z"))),
        _ => Ok((name.clone(), value.clone())),
    };
    query.0.iter().map(filter).collect::<Result<_, _>>().map(Query::new)
}

fn form(query: &Query) -> Markup {
    let field = |label: &str, name: &str, kind: &str, example: Option<&str>| {
        html! { label { (label) input type=(kind) name=(name) value=[query.get(name)] placeholder=[example] autocapitalize="off"; } }
    };
    html! {
        form.card.search action=(PATH) role="search" {
            (field("Key", "key", "text", Some("key_…")))
            (field("Tenant", "tenant", "text", None))
            (field("Tool", "tool", "text", None))
            label {
                "Outcome"
                select name="outcome" {
                    option value="" { "any" }
                    @for outcome in ["ok", "refused", "error", "unknown"] {
                        option selected[query.get("outcome") == Some(outcome)] { (outcome) }
                    }
                }
            }
            (field("Code", "code", "text", None))
            (field("Label", "label", "text", Some("name=value")))
            (field("Proposal", "proposal_id", "text", Some("prp_…")))
            (field("From (UTC)", "since", "datetime-local", None))
            (field("Until (UTC)", "until", "datetime-local", None))
            div {
                button.primary { "Search" }
                @if !query.0.is_empty() { a.button href=(PATH) { "Clear" } }
            }
        }
    }
}

fn entry(row: &Row<'_>, names: &KeyNames) -> Markup {
    let labels: Labels =
        row.0.get("labels").and_then(|labels| serde_json::from_value(labels.clone()).ok()).unwrap_or_default();
    html! {
        tr {
            td { (row.time("at")) }
            td { (names.link(row)) @if row.get("tenant").is_some() { " " span.hint { (row.text("tenant")) } } }
            td { span.mono { (row.text("tool")) } " " span.hint { (row.text("action")) } }
            td {
                (row.badge("outcome")) " " span.mono { (row.text("code")) }
                @if let Some(count @ 2..) = row.number("count") { " ×" (number(count)) }
            }
            td.number { (number(row.number("duration_ms").unwrap_or_default())) " ms" }
            td.wide {
                details {
                    summary {
                        span.hint { "#" (row.number("seq").unwrap_or_default()) } " "
                        @if row.get("actor").is_some() { "by " (row.text("actor")) " " }
                        (parts::labels(&labels))
                    }
                    (details(row.0, &labels))
                }
            }
        }
    }
}

fn details(row: &Object, labels: &Labels) -> Markup {
    let link = |filter, value: &str| html! { a href=(filtered(PATH, filter, value)) { (Visible(value)) } };
    let given = |column| row.get(column).filter(|value| !value.is_null());
    let names = given("argument_names").and_then(|names| names.as_array()).filter(|names| !names.is_empty());
    html! {
        dl.fields {
            @if let Some(names) = names {
                (fact("Arguments", Visible(&names.iter().map(json::plain).collect::<Vec<_>>().join(", "))))
            }
            @for (name, value) in labels { (fact("Label", link("label", &format!("{name}={value}")))) }
            @if let Some(id) = given("proposal_id") { (fact("Proposal", link("proposal_id", &json::plain(id)))) }
            @for (name, column) in [("Policy", "policy_version"), ("Request", "request_id"), ("Trace", "trace_id"), ("Hash", "hash")] {
                @if let Some(value) = given(column) { (fact(name, Visible(&json::plain(value)))) }
            }
        }
    }
}
