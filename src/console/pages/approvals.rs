//! Lists of the proposals that need or needed a person.

use maud::{Markup, html};
use sluice_core::account::Status;
use sluice_gate::ProposalView;

use super::approval;
use crate::admin::{Error, Query, Role};
use crate::console::layout::Section;
use crate::console::view::parts::{badge, heading, labels, pager, tabs};
use crate::console::view::text::{Visible, ago, roughly, word};
use crate::console::visit::Visit;
use crate::platform::Reply;

pub const WAITING: &str = "awaiting_approval";

pub async fn list(visit: &Visit, query: &Query) -> Result<Reply, Error> {
    let (page, path) = (visit.office.proposals(query).await?, Section::APPROVALS.path);
    let body = html! {
        (heading("Approvals", "Calls that need or needed a person, from the last week.", tabs(path, query, "status", &[("", "All"), (WAITING, "Waiting")])))
        (queue(visit, &page.items, "No proposals here. They come from tools whose tier is approve."))
        (pager(path, query, page.next_cursor.as_deref()))
    };
    Ok(Section::APPROVALS.page(visit, body))
}

/// A list rather than a table, since approvers are often on a phone.
pub fn queue(visit: &Visit, proposals: &[ProposalView], empty: &str) -> Markup {
    html! {
        @if proposals.is_empty() {
            p.card.empty { (empty) }
        } @else {
            ul.card.queue { @for proposal in proposals { (entry(visit, proposal)) } }
        }
    }
}

fn entry(visit: &Visit, proposal: &ProposalView) -> Markup {
    let waiting = proposal.status == Status::AwaitingApproval;
    html! {
        li {
            div {
                strong.mono { (Visible(&proposal.tool)) } " " (labels(&proposal.labels))
                p.hint {
                    (Visible(&proposal.key_name))
                    @if let Some(tenant) = &proposal.tenant { " · " (Visible(tenant)) }
                    @for (budget, amount) in &proposal.spend { " · " (amount.to_string()) " " (Visible(budget)) }
                    " · " (ago(proposal.created_at, visit.now))
                    @if let Some(decision) = &proposal.decision { " · decided by " (Visible(&decision.by)) }
                }
            }
            @if waiting {
                span.badge.warning { (roughly(proposal.expires_at - visit.now)) " left" }
            } @else {
                (badge(&word(&proposal.status)))
            }
            @if visit.office.can(Role::Approver) {
                a.button href=(approval::path(&proposal.id)) { @if waiting { "Review" } @else { "Open" } }
            }
        }
    }
}
