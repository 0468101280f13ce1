//! Agents' keys: how much each is used, what it may do, and revoking it.

use futures_util::future::try_join;
use maud::{Markup, html};
use sluice_core::json::{self, Object};
use sluice_core::key::Key;
use sluice_core::time::Timestamp;

use super::overview::traffic;
use crate::admin::{Error, Query, Role};
use crate::console::layout::{Section, redirect};
use crate::console::view::parts::{Row, badge, fact, filtered, guarded, heading, labels, pager, table};
use crate::console::view::text::{Visible, ago, number, time, word};
use crate::console::visit::Visit;
use crate::platform::Reply;

/// The names of the keys in a page of rows.
pub struct KeyNames(Object);

impl KeyNames {
    pub async fn of(visit: &Visit, rows: &[Object]) -> Result<Self, Error> {
        let ids: Vec<_> = rows.iter().filter_map(|row| Row(row).get("key_id")).collect();
        visit.office.key_names(&ids).await.map(Self)
    }

    pub fn link(&self, row: &Row<'_>) -> Markup {
        let id = row.get("key_id").unwrap_or_default();
        match Row(&self.0).get(id) {
            Some(name) => html! { a href=(path(id)) title=(id) { (Visible(name)) } },
            None => html! { span.mono { (Visible(id)) } },
        }
    }
}

pub async fn list(visit: &Visit, query: &Query) -> Result<Reply, Error> {
    let page = visit.office.keys(query).await?;
    let rows = html! {
        @for used in &page.items {
            @let key = &used.key;
            tr {
                td { a href=(path(&key.id)) { (Visible(&key.name)) } div.hint.mono { (key.id) } }
                td { (Visible(key.tenant.as_deref().unwrap_or_default())) }
                td.wide { (scopes(key)) }
                td { (status(key, visit.now)) }
                td.number.zero[used.calls == 0] { (number(used.calls)) }
                td { @if let Some(at) = used.last_used_at { (ago(at, visit.now)) } @else { span.hint { "Never" } } }
            }
        }
    };
    let empty = html! { "There are no keys yet. Make one with " code { "sluice keys create NAME" } "." };
    let body = html! {
        (heading("Keys", "Each agent has a key, with limits and a record of its own.", html! {}))
        (table("Keys", &["Key", "Tenant", "Scopes", "Status", "#Calls", "Last used"], rows, empty))
        (pager(Section::KEYS.path, query, page.next_cursor.as_deref()))
    };
    Ok(Section::KEYS.page(visit, body))
}

pub async fn show(visit: &Visit, id: &str, query: &Query) -> Result<Reply, Error> {
    let path = path(id);
    let (key, traffic) = try_join(visit.office.key(id), traffic(visit, &path, query, Some(id))).await?;
    let attrs = key.attrs.iter().map(|(name, value)| (name.clone(), json::plain(value))).collect();
    let body = html! {
        div.heading {
            div { h1 { (Visible(&key.name)) } p.hint.mono { (key.id) } }
            a.button href=(filtered(Section::AUDIT.path, "key", id)) { "Audit rows" }
        }
        dl.card.facts {
            (fact("Status", status(&key, visit.now)))
            (fact("Scopes", scopes(&key)))
            @for (name, text) in [("Tenant", &key.tenant), ("Location", &key.location), ("Issuer", &key.issuer), ("Subject", &key.subject)] {
                @if let Some(text) = text { (fact(name, Visible(text))) }
            }
            @if !key.attrs.is_empty() { (fact("Attributes", labels(&attrs))) }
            @if !key.networks.is_empty() {
                (fact("Networks", html! { @for network in &key.networks { span.chip { (word(network)) } " " } }))
            }
            @for (name, at) in [("Created (UTC)", Some(key.created_at)), ("Expires (UTC)", key.expires_at), ("Revoked (UTC)", key.revoked_at)] {
                @if let Some(at) = at { (fact(name, time(at))) }
            }
        }
        @if visit.office.can(Role::Admin) && key.revoked_at.is_none() {
            (guarded("Revoke this key", visit.form(&format!("{path}/revoke"), html! {
                p { "Its next call is refused, and its open proposals are cancelled. This cannot be undone." }
                button.danger { "Revoke" }
            })))
        }
        (traffic)
    };
    Ok(Section::KEYS.page(visit, body))
}

pub async fn revoke(visit: &Visit, id: &str) -> Result<Reply, Error> {
    Ok(redirect(&path(&visit.office.revoke_key(id).await?.id)))
}

fn path(id: &str) -> String {
    format!("{}/{id}", Section::KEYS.path)
}

fn status(key: &Key, now: Timestamp) -> Markup {
    badge(match key {
        Key { revoked_at: Some(_), .. } => "revoked",
        Key { expires_at: Some(at), .. } if *at <= now => "expired",
        Key { read_only: true, .. } => "read_only",
        _ => "active",
    })
}

fn scopes(key: &Key) -> Markup {
    html! {
        @for scope in &key.scopes { span.chip { (Visible(scope)) } " " }
        @if key.scopes.is_empty() { span.hint { @if key.issuer.is_some() { "From its token" } @else { "None" } } }
    }
}
