//! The first page: what waits for a person, and then how calls have gone.

use futures_util::future::try_join;
use maud::{Markup, html};
use sluice_core::time::Span;

use super::approvals::{WAITING, queue};
use crate::admin::{Error, Query, Role};
use crate::console::HOME;
use crate::console::layout::Section;
use crate::console::view::parts::{Tone, filtered, notice, tabs};
use crate::console::view::plot;
use crate::console::visit::Visit;
use crate::platform::Reply;

const WAITING_SHOWN: usize = 8;

pub async fn show(visit: &Visit, query: &Query) -> Result<Reply, Error> {
    let office = &visit.office;
    let only_waiting = Query(vec![("status".into(), WAITING.into())]);
    let traffic =
        async { if office.can(Role::Auditor) { traffic(visit, HOME, query, None).await } else { Ok(html! {}) } };
    let (mut waiting, traffic) = try_join(office.proposals(&only_waiting), traffic).await?;
    let more = waiting.items.len() > WAITING_SHOWN || waiting.next_cursor.is_some();
    waiting.items.truncate(WAITING_SHOWN);
    let body = html! {
        @if office.rulebook.version.is_none() {
            (notice(Tone::Warning, html! { "There is no policy yet, so agents see no tools. Push one with " code { "sluice policy push" } "." }))
        }
        div.heading {
            h1 { "Waiting for approval" }
            @if more { a.button href=(filtered(Section::APPROVALS.path, "status", WAITING)) { "See all" } }
        }
        (queue(visit, &waiting.items, "Nothing is waiting."))
        (traffic)
    };
    Ok(Section::OVERVIEW.page(visit, body))
}

/// The plots and the table of tools, for every key or for one. `path` is the page that they are on.
pub async fn traffic(visit: &Visit, path: &str, query: &Query, key: Option<&str>) -> Result<Markup, Error> {
    let days = match query.get("period") {
        None => 1,
        Some("week") => 7,
        Some("month") => 30,
        Some(_) => return Err(Error::new(422, "`period` is `week` or `month`")),
    };
    // The hour that is under way is the period's last.
    let since = visit.now + Span::HOUR - Span::DAY.times(days);
    let filters = vec![("since".into(), since.to_string()), ("key".into(), key.unwrap_or_default().into())];
    let metrics = visit.office.metrics(&Query::new(filters)).await?;
    Ok(html! {
        div.heading {
            h2 { "Traffic" }
            (tabs(path, query, "period", &[("", "24 hours"), ("week", "7 days"), ("month", "30 days")]))
        }
        (plot::plots(&metrics))
        (plot::tools(&metrics))
    })
}
