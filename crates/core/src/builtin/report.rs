//! The results of Sluice's own tools. Some clients show the model only the text and others only
//! the structured content, so each says everything, the next step included.

use serde_json::{Value, json};
use sluice_screen::Screen;

use crate::account::{Proposal, Status};
use crate::json::{self, Object};
use crate::policy::{Terms, Tool};
use crate::protocol::Answer;

/// What a long string in an oversized preview is cut to.
const ABRIDGED_CHARS: usize = 1000;

/// A preview that has been screened.
pub struct Preview {
    pub value: Value,
    text: String,
    untrusted_note: Option<String>,
}

impl Preview {
    /// Screens `preview` and, if it is over `limit` characters, abridges it.
    pub fn new(screen: &mut Screen<'_>, tool: &Tool, preview: &Value, limit: usize) -> Self {
        let mut screened = screen.preview(&tool.rules, preview);
        let mut value = serde_json::from_str(screened.json()).unwrap_or_default();
        if screened.json().chars().nth(limit).is_some() {
            abridge(&mut value);
            if value.to_string().chars().nth(limit).is_some() {
                value = format!("[the preview is over {limit} characters, and is not shown]").into();
            }
            screened = screen.preview(&tool.rules, &value);
        }
        // Only inspection brings an upstream's words into a preview.
        let untrusted = tool.rules.parts.untrusted && tool.inspect.is_some();
        let text = if untrusted { screen.fence(&screened) } else { screened.into_json() };
        Self { value, text, untrusted_note: untrusted.then(|| screen.untrusted_note()) }
    }
}

/// `origin` is the gateway's own, for the approval URL.
pub fn proposal_report(proposal: &Proposal, preview: Option<Preview>, origin: &str) -> Answer {
    let mut report = summary(proposal, origin);
    let mut text = json::write(&report);
    if let Some(preview) = preview {
        text = format!("{text}\n\nPreview:\n{}", preview.text);
        report.insert("preview".into(), preview.value);
        report.extend(preview.untrusted_note.map(|note| ("_untrusted".into(), note.into())));
    }
    structured(report, &text, next_step(proposal.status))
}

pub fn proposal_list(proposals: &[Proposal], origin: &str) -> Answer {
    let proposals: Vec<_> = proposals.iter().map(|proposal| summary(proposal, origin)).collect();
    plain(json!({"proposals": proposals}), "Call get_proposal to see a preview.")
}

pub fn terms_text(terms: &Terms, accepted: bool) -> Answer {
    let next = if accepted {
        "These terms are accepted; go on."
    } else {
        "Show these terms to the user. If they agree, call confirm_terms with this version."
    };
    plain(json!({"version": terms.version, "text": terms.text, "accepted": accepted}), next)
}

pub fn terms_accepted(terms: &Terms) -> Answer {
    plain(json!({"version": terms.version, "accepted": true}), "The other tools can be used now.")
}

fn summary(proposal: &Proposal, origin: &str) -> Object {
    let mut fields = vec![
        ("status", json!(proposal.status)),
        ("proposal_id", json!(proposal.id)),
        ("tool", json!(proposal.tool)),
        ("expires_at", json!(proposal.expires_at)),
        ("spend", json!(proposal.spend)),
        ("watched", json!(proposal.watched)),
    ];
    if proposal.status == Status::AwaitingApproval {
        fields.push(("approval_url", proposal.approval_url(origin).into()));
    }
    fields.extend(proposal.decision.as_ref().and_then(|decision| Some(("reason", decision.reason.as_deref()?.into()))));
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn next_step(status: Status) -> &'static str {
    match status {
        Status::Proposed => {
            "Nothing has been sent. If the preview is right, call confirm_change with this proposal_id before it expires; otherwise call cancel_proposal."
        }
        Status::AwaitingApproval => {
            "Nothing has been sent. A person must approve this at approval_url: give the user that link, wait with get_proposal and wait_seconds, and call confirm_change once it is approved."
        }
        Status::Approved => {
            "A person approved this, and nothing has been sent yet. Call confirm_change with this proposal_id before it expires."
        }
        Status::Denied => {
            "A person denied this, and nothing was sent. Tell the user, and do not propose it again unchanged."
        }
        Status::Cancelled => "This was cancelled, and nothing was sent.",
        Status::Expired | Status::Stale => "Nothing was sent. If the change is still wanted, propose it again.",
        Status::Executing => "This is being sent now. Call get_proposal with wait_seconds for the outcome.",
        Status::Succeeded => "This was sent, and the upstream reported success. Do not send it again.",
        Status::Failed => "This failed, and the proposal is used up. Fix the cause before proposing it again.",
        Status::Unknown => {
            "This was sent, but no answer came back, so it may or may not have happened. Check with a read tool before anything else."
        }
    }
}

fn plain(result: Value, next_step: &str) -> Answer {
    let text = result.to_string();
    structured(if let Value::Object(result) = result { result } else { Object::new() }, &text, next_step)
}

fn structured(mut result: Object, text: &str, next_step: &str) -> Answer {
    result.insert("next_step".into(), next_step.into());
    Answer::own(
        json!({"content": [{"type": "text", "text": format!("{text}\n\n{next_step}")}], "structuredContent": result})
            .to_string(),
    )
}

fn abridge(value: &mut Value) {
    match value {
        Value::String(text) => {
            let length = text.chars().count();
            if json::shorten(text, ABRIDGED_CHARS) {
                *text = format!("{text}… [{length} characters in all]");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(abridge),
        Value::Object(members) => members.values_mut().for_each(abridge),
        _ => {}
    }
}
