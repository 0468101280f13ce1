//! The policy: each version, what it changed, and going back to it.

use futures_util::future::try_join;
use maud::{Markup, html};
use sluice_core::json::Object;
use sluice_core::policy::Rulebook;

use crate::admin::{Error, Query, Role};
use crate::console::layout::{Section, redirect};
use crate::console::view::diff::Diff;
use crate::console::view::parts::{Row, badge, guarded, heading, pager, table};
use crate::console::view::sheet::Findings;
use crate::console::view::text::{Visible, clock, title, word};
use crate::console::visit::Visit;
use crate::platform::Reply;

const PATH: &str = Section::POLICY.path;

pub async fn show(visit: &Visit, version: Option<&str>, query: &Query) -> Result<Reply, Error> {
    let office = &visit.office;
    let (versions, current) = match try_join(office.policy_versions(query), office.policy(None)).await {
        Err(error) if error.status == 404 => return Ok(none_yet(visit)),
        found => found?,
    };
    let shown = if version.is_some() { office.policy(version).await? } else { current.clone() };
    let previous = match shown.version {
        0 | 1 => None,
        number => Some(office.policy(Some(&(number - 1).to_string())).await?),
    };
    let (is_current, path) = (shown.version == current.version, format!("{PATH}/{}", shown.version));
    let about = format!("Pushed by {} at {} UTC.", shown.actor, clock(shown.pushed_at, 0..16));
    let body = html! {
        (heading(&format!("Policy version {}", shown.version), &about, badge(if is_current { "current" } else { "superseded" })))
        div.aside {
            div {
                @if office.can(Role::Admin) && !is_current {
                    (guarded("Restore this version", visit.form(&format!("{path}/restore"), html! {
                        p { "It becomes a new version, with the tool definitions that it had, and holds everywhere within 10 seconds." }
                        button.danger { "Restore" }
                    })))
                }
                @if office.rulebook.version == Some(shown.version) { (tools(&office.rulebook)) }
                @if let Some(diff) = previous.as_ref().and_then(|previous| Diff::new(&previous.source, &shown.source)) {
                    section.card.panel {
                        header { h2 { "Changes from version " (shown.version - 1) } }
                        div { (Findings::default().draw(|sheet| diff.draw(sheet))) }
                    }
                }
                section.card.panel { header { h2 { "Source" } } pre { (Visible(&shown.source)) } }
            }
            div {
                (history(&versions.items, shown.version))
                (pager(&path, query, versions.next_cursor.as_deref()))
            }
        }
    };
    Ok(Section::POLICY.page(visit, body))
}

pub async fn restore(visit: &Visit, version: &str) -> Result<Reply, Error> {
    visit.office.restore_policy(version, &Query::default()).await?;
    Ok(redirect(PATH))
}

fn none_yet(visit: &Visit) -> Reply {
    let body = html! {
        (heading("Policy", "Which tools exist, who may call them, and what needs a person.", html! {}))
        p.card.empty { "No policy has been pushed. Write one with " code { "sluice policy init" } "." }
    };
    Section::POLICY.page(visit, body)
}

fn tools(rulebook: &Rulebook) -> Markup {
    let rows = html! {
        @for guarded in rulebook.tools() {
            @let tool = guarded.tool;
            tr {
                td.mono { (Visible(guarded.name)) }
                td { (Visible(tool.upstream.get_ref())) }
                td { (if tool.writes() { "Write" } else { "Read" }) }
                td { (title(&word(&tool.tier()))) @if tool.approve_when.is_some() { span.hint { " or approve" } } }
                td { @if let Some(scope) = &tool.scope { span.chip { (Visible(scope)) } } }
                td.mono { (Visible(tool.enabled_by.as_deref().unwrap_or_default())) }
            }
        }
    };
    table("Tools", &["Tool", "Upstream", "Effect", "Tier", "Scope", "Switch"], rows, "This policy names no tools.")
}

fn history(versions: &[Object], shown: u32) -> Markup {
    html! {
        nav.card.versions aria-label="Versions" {
            @for row in versions.iter().map(Row) {
                @let number = row.number("version").unwrap_or_default();
                a href={ (PATH) "/" (number) } aria-current=[(number == u64::from(shown)).then_some("true")] {
                    strong { "Version " (number) }
                    @if let Some(origin) = row.number("restored_from") { " restores " (origin) }
                    div.hint { (row.time("pushed_at")) " · " (row.text("actor")) }
                }
            }
        }
    }
}
