//! The approval page: who asks, exactly what would be sent, and the decision.

use maud::{Markup, html};
use serde_json::Value;
use sluice_core::account::{Decision, Status};
use sluice_gate::ProposalView;

use crate::admin::Error;
use crate::console::form::Form;
use crate::console::layout::{Section, redirect};
use crate::console::view::change;
use crate::console::view::parts::{Tone, badge, fact, labels, notice, problems};
use crate::console::view::sheet::Findings;
use crate::console::view::text::{Visible, ago, clock, roughly, time, visible_json, word};
use crate::console::visit::Visit;
use crate::platform::Reply;

pub fn path(id: &str) -> String {
    format!("/approve/{id}")
}

pub async fn show(visit: &Visit, id: &str) -> Result<Reply, Error> {
    Ok(page(visit, &visit.office.proposal(id).await?, Markup::default()))
}

/// All that the proposal holds, however large.
pub async fn contents(visit: &Visit, id: &str) -> Result<Reply, Error> {
    Ok(Reply::text(200, "application/json; charset=utf-8", visible_json(&visit.office.proposal(id).await?)))
}

pub async fn decide(visit: &Visit, id: &str, form: &Form) -> Result<Reply, Error> {
    let approved = match form.get("decision") {
        Some("approve") => true,
        Some("deny") => false,
        _ => return Err(Error::new(422, "`decision` is `approve` or `deny`")),
    };
    let reason = form.get("reason").map(|reason| reason.replace("\r\n", "\n"));
    let error = match visit.office.decide(id, approved, reason).await {
        Ok(proposal) => return Ok(redirect(&path(&proposal.id))),
        Err(error) => error,
    };
    let trouble = match error.status {
        409 => notice(Tone::Bad, "Your decision was not recorded: this proposal was no longer waiting for one."),
        422 => problems(&error),
        _ => return Err(error),
    };
    let mut reply = page(visit, &visit.office.proposal(id).await?, trouble);
    reply.status = error.status;
    Ok(reply)
}

fn page(visit: &Visit, proposal: &ProposalView, trouble: Markup) -> Reply {
    let mut findings = Findings::default();
    let held = proposal.arguments.as_ref().map(|arguments| held(visit, proposal, arguments, &mut findings));
    let whole = format!("{}/contents", path(&proposal.id));
    let tool = visit.office.rulebook.tool(&proposal.tool).map(|guarded| guarded.tool);
    let body = html! {
        article.proposal {
            (trouble)
            div.heading {
                div {
                    h1.mono { (Visible(&proposal.tool)) }
                    @if let Some(description) = tool.and_then(|tool| tool.description.as_ref()) { p.hint { (Visible(description)) } }
                    (labels(&proposal.labels))
                }
                (badge(&word(&proposal.status)))
            }
            (standing(proposal))
            dl.card.facts {
                (fact("Asked by", html! { (Visible(&proposal.key_name)) span.hint.mono { (proposal.key_id) } }))
                @if let Some(tenant) = &proposal.tenant { (fact("Tenant", Visible(tenant))) }
                @if let Some(tool) = tool { (fact("Upstream", Visible(tool.upstream.get_ref()))) }
                (fact("Asked", ago(proposal.created_at, visit.now)))
                @if proposal.status.is_open() {
                    (fact("Time left", html! {
                        (roughly(proposal.expires_at - visit.now)) span.hint { "until " (clock(proposal.expires_at, 11..16)) " UTC" }
                    }))
                }
                @if !proposal.spend.is_empty() { (fact("Spend", spend(visit, proposal))) }
            }
            @if findings.shortened {
                (notice(Tone::Warning, html! {
                    strong { "This page does not show all of it. " }
                    "The proposal is too large, and each part that is left out is marked. "
                    a href=(whole) { "Open the whole proposal" } "."
                }))
            }
            @if findings.hidden_characters {
                (notice(Tone::Warning, html! {
                    strong { "There are hidden characters. " }
                    "Each is shown by its code on an amber ground. They can disguise what a text says."
                }))
            }
            @if let Some(held) = held {
                (held)
                (decision(visit, proposal, findings, &whole))
                p.hint { span.mono { (proposal.id) } " · " a href=(whole) { "As JSON" } }
            } @else {
                p.card.empty { "The arguments and the preview were erased when this proposal ended." }
            }
        }
    };
    Section::APPROVALS.page(visit, body)
}

/// What the proposal holds. Each part has room of its own, so that none can crowd out another.
fn held(visit: &Visit, proposal: &ProposalView, arguments: &Value, findings: &mut Findings) -> Markup {
    let watch = visit.office.rulebook.tool(&proposal.tool).and_then(|guarded| guarded.tool.watch.as_ref());
    let watch = watch.map_or("", |watch| watch.source().get_ref());
    let changes = proposal.watched.as_ref().map_or(Vec::new(), |watched| change::changes(arguments, watched, watch));
    let mut draw = |value: &Value| findings.draw(|sheet| sheet.folded(value, &change::compared(&changes, value)));
    let panel = |name: &str, about: &str, drawn: Markup| {
        html! { section.card.panel aria-label=(name) { header { h2 { (name) } p.hint { (about) } } div { (drawn) } } }
    };
    html! {
        div.panels {
            @if let Some(preview) = &proposal.preview {
                (panel("Preview", "What this call does, as the policy describes it.", draw(preview)))
            }
            (panel("Arguments", "Exactly what the upstream gets.", draw(arguments)))
        }
        @if !changes.is_empty() {
            @let compared = findings.draw(|sheet| change::draw(sheet, &changes));
            (panel("Before and after", "The watched state, beside the arguments that match it.", compared))
        }
        @if let Some(watched) = &proposal.watched {
            details.card.panel open[changes.is_empty() && proposal.preview.is_none()] {
                summary { h2 { "Watched state" } span.hint { "If this changes first, nothing is sent." } }
                div { (findings.draw(|sheet| sheet.value(watched))) }
            }
        }
    }
}

fn spend(visit: &Visit, proposal: &ProposalView) -> Markup {
    let budgets = &visit.office.rulebook.policy.budgets;
    html! {
        @for (name, amount) in &proposal.spend {
            div { (amount.to_string()) " " (Visible(name)) }
            @if let Some(per_day) = budgets.get(name.as_str()).and_then(|budget| budget.per_day) {
                span.hint { "budget " (per_day.to_string()) " a day" }
            }
        }
    }
}

/// Who decided, and what has become of the proposal.
fn standing(proposal: &ProposalView) -> Markup {
    let sequel = match proposal.status {
        Status::AwaitingApproval => return Markup::default(),
        Status::Proposed => "This needs no approval: the agent can confirm it by itself, unless you deny it first.",
        Status::Approved => "It is sent when the agent confirms it.",
        Status::Executing => "It is being sent now.",
        Status::Denied => "Nothing was sent.",
        Status::Cancelled => "It was cancelled, and nothing was sent.",
        Status::Expired => "It expired, and nothing was sent.",
        Status::Stale => "Something changed after it was proposed, and nothing was sent.",
        Status::Succeeded => "It was sent, and succeeded.",
        Status::Failed => "It was confirmed, and failed.",
        Status::Unknown => "It was sent, and no answer came. Check with the upstream whether it happened.",
    };
    let message = html! {
        @if let Some(Decision { approved, by, at, .. }) = &proposal.decision {
            strong { @if *approved { "Approved" } @else { "Denied" } " by " (Visible(by)) } " at " (time(*at)) " UTC. "
        }
        (sequel)
        @if let Some(reason) = proposal.decision.as_ref().and_then(|decision| decision.reason.as_ref()) {
            blockquote.text { (Visible(reason)) }
        }
    };
    notice(Tone::of(&word(&proposal.status)), message)
}

/// Two forms, so that Enter in one cannot send the other. They come last, under what they decide.
fn decision(visit: &Visit, proposal: &ProposalView, findings: Findings, whole: &str) -> Markup {
    let approve = html! {
        h2 { "Approve" }
        p.hint { "The agent can then send this call, once, within " (roughly(visit.office.rulebook.policy.limits.proposal_ttl)) "." }
        @if findings.shortened {
            label.check {
                input type="checkbox" required;
                span { "I approve " a href=(whole) { "the whole proposal" } ", with the parts that are not shown here." }
            }
        }
        button.primary name="decision" value="approve" { "Approve" }
    };
    let deny = html! {
        h2 { "Deny" }
        label.hint for="reason" { "Reason, which the agent reads (optional)" }
        textarea #reason name="reason" rows="2" maxlength="2000" {}
        button.danger name="decision" value="deny" { "Deny" }
    };
    let action = path(&proposal.id);
    html! {
        @if matches!(proposal.status, Status::AwaitingApproval | Status::Proposed) {
            section.card.decision aria-label="Decision" {
                @if proposal.status == Status::AwaitingApproval { (visit.form(&action, approve)) }
                (visit.form(&action, deny))
            }
        }
    }
}
