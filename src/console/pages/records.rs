//! Two plain lists: webhook deliveries that failed, and the ledger of consents.

use maud::html;

use super::keys::KeyNames;
use crate::admin::{Error, Query};
use crate::console::layout::Section;
use crate::console::view::parts::{Row, badge, heading, pager, table, tabs};
use crate::console::visit::Visit;
use crate::platform::Reply;

pub async fn deliveries(visit: &Visit, query: &Query) -> Result<Reply, Error> {
    let (page, path) = (visit.office.deliveries(query).await?, Section::DELIVERIES.path);
    let names = KeyNames::of(visit, &page.items).await?;
    let rows = html! {
        @for row in page.items.iter().map(Row) {
            tr {
                td { (row.time("raised_at")) }
                td { span.mono { (row.text("type")) } div.hint.mono { (row.text("id")) } }
                td { (row.text("webhook")) }
                td { (names.link(&row)) }
                td { (row.badge("status")) }
                td.number { (row.number("attempts").unwrap_or_default()) }
                td.wide { (row.text("last_error")) }
                td { (row.time("next_attempt_at")) }
            }
        }
    };
    let statuses = [("", "All"), ("retrying", "Retrying"), ("abandoned", "Abandoned"), ("delivered", "Delivered")];
    let columns = ["Raised (UTC)", "Event", "Webhook", "Key", "Status", "#Attempts", "Last error", "Next try (UTC)"];
    let about = "Events that failed to arrive at least once. Each is retried for a day.";
    let body = html! {
        (heading("Webhook deliveries", about, tabs(path, query, "status", &statuses)))
        (table("Deliveries", &columns, rows, "No failed deliveries here."))
        (pager(path, query, page.next_cursor.as_deref()))
    };
    Ok(Section::DELIVERIES.page(visit, body))
}

pub async fn consents(visit: &Visit, query: &Query) -> Result<Reply, Error> {
    let page = visit.office.consents(query).await?;
    let names = KeyNames::of(visit, &page.items).await?;
    let terms = visit.office.rulebook.policy.terms.as_ref().map(|terms| terms.version.as_str());
    let rows = html! {
        @for row in page.items.iter().map(Row) {
            tr {
                td { (row.time("at")) }
                td { (names.link(&row)) }
                td { (row.text("version")) @if row.get("version") == terms { " " (badge("current")) } }
                td.mono { (row.text("ip")) }
                td.wide { (row.text("user_agent")) }
            }
        }
    };
    let empty =
        if terms.is_some() { "No key has accepted the terms yet." } else { "The policy has no terms to accept." };
    let body = html! {
        (heading("Consents", "Which key accepted which terms, and from where. Entries cannot be changed.", html! {}))
        (table("Consents", &["Time (UTC)", "Key", "Terms", "Address", "User agent"], rows, empty))
        (pager(Section::CONSENTS.path, query, page.next_cursor.as_deref()))
    };
    Ok(Section::CONSENTS.page(visit, body))
}
