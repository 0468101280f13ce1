//! The life of a key's proposals: opened, decided, confirmed and ended.

use std::collections::BTreeMap;

use serde_json::Value;
use sluice_screen::Screen;

use super::proposal::{Facet, Fingerprint};
use super::records::Records;
use super::{
    Account, Contents, Decision, Denial, Export, Operation, Permit, Proposal, Status, StoreError, Ticket, owner_of,
};
use crate::audit::{Action, Outcome, Row};
use crate::decide::{Plan, Situation, for_the_record};
use crate::json;
use crate::policy::{Guarded, Policy, Tier};
use crate::refusal::{Code, Refusal};
use crate::time::{Span, Timestamp};

const LIVE: &str = "live/";
const ENDED: &str = "ended/";
const CONTENTS: &str = "contents/";
/// How long an agent or an operator can still look up how a proposal ended.
const ENDED_KEPT: Span = Span::DAY.times(7);
const ENDED_LISTED: usize = 20;
const MAX_REASON_CHARS: usize = 2000;

pub(super) fn load(records: &Records) -> Result<BTreeMap<String, Proposal>, StoreError> {
    Ok(records.all::<Proposal>(LIVE)?.into_iter().map(|proposal| (proposal.id.clone(), proposal)).collect())
}

impl Account {
    /// Opens a proposal for `plan`, unless the very same one is open already. Says which it was.
    pub fn propose(
        &mut self,
        ticket: &mut Ticket,
        plan: &Plan<'_>,
        screen: &Screen<'_>,
        id: String,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<(Proposal, bool), Refusal> {
        self.expire_proposals(now)?;
        self.check_duplicate(plan, ticket.row(), now)?;
        self.check_budgets(ticket, &plan.spend, policy, now)?;
        let row = ticket.row();
        let fingerprint = Fingerprint::of(plan, row.tenant.as_deref());
        let open = || self.proposals.values().filter(|proposal| proposal.status.is_open());
        if let Some(mut same) = open().find(|proposal| proposal.fingerprint == fingerprint).cloned() {
            if same.repeat_of != plan.repeat_of {
                same.repeat_of.clone_from(&plan.repeat_of);
                self.keep_live(same.clone());
            }
            return Ok((same, false));
        }
        let limits = &policy.limits;
        if open().count() >= limits.open_proposals {
            let message = format!(
                "This key has {} open proposals, which is its limit. Confirm or cancel one (list_proposals shows them), or wait for one to expire.",
                open().count()
            );
            return Err(Code::TooManyProposals.because(message).retry_after(self.next_expiry().unwrap_or(now) - now));
        }

        let (status, ttl) = if plan.tier == Tier::Approve {
            (Status::AwaitingApproval, limits.approval_ttl)
        } else {
            (Status::Proposed, limits.proposal_ttl)
        };
        let contents = Contents {
            arguments: &plan.arguments,
            preview: plan.preview.as_ref(),
            watched: plan.watched.as_ref(),
            hidden: screen.hidden(),
        };
        let contents = json::write(&contents);
        let proposal = Proposal {
            id,
            bytes: contents.len(),
            tool: plan.guarded.name.to_owned(),
            tenant: row.tenant.clone(),
            tier: plan.tier,
            status,
            created_at: now,
            expires_at: now + ttl,
            spend: plan.spend.clone(),
            watched: plan.watched.is_some(),
            labels: row.labels.clone(),
            argument_names: row.argument_names.clone(),
            decision: None,
            repeat_of: plan.repeat_of.clone(),
            fingerprint,
        };
        self.records.put_text(&format!("{CONTENTS}{}", proposal.id), contents, None);
        self.announce(&proposal, now);
        self.keep_live(proposal.clone());
        Ok((proposal, true))
    }

    /// A proposal of this key, as it stands now.
    pub fn proposal(&mut self, id: &str, now: Timestamp) -> Result<Option<Proposal>, StoreError> {
        self.expire_proposals(now)?;
        match self.proposals.get(id) {
            None if owner_of(id).as_ref() == Some(&self.id) => self.records.get(&format!("{ENDED}{id}")),
            live => Ok(live.cloned()),
        }
    }

    /// The same, for the agent. Another key's proposal is one that does not exist.
    pub fn own_proposal(&mut self, id: &str, now: Timestamp) -> Result<Proposal, Refusal> {
        let missing = || {
            Code::ProposalNotFound
                .because("This key has no proposal with that id. Call list_proposals to see its proposals.")
        };
        self.proposal(id, now)?.ok_or_else(missing)
    }

    pub fn contents(&self, proposal: &Proposal) -> Result<Option<Contents>, StoreError> {
        self.records.get(&format!("{CONTENTS}{}", proposal.id))
    }

    /// The live proposals and then the last that ended, each newest first.
    pub fn recent_proposals(&mut self, now: Timestamp) -> Result<Vec<Proposal>, StoreError> {
        self.expire_proposals(now)?;
        let ended = self.records.last(ENDED, ENDED_LISTED)?.into_iter().map(|(_, proposal)| proposal);
        Ok(self.proposals.values().rev().cloned().chain(ended).collect())
    }

    pub fn cancel(&mut self, id: &str, now: Timestamp) -> Result<Proposal, Refusal> {
        let proposal = self.own_proposal(id, now)?;
        match proposal.obstacle() {
            Some(obstacle) if !proposal.status.is_open() && proposal.status != Status::Cancelled => Err(obstacle),
            _ => Ok(self.end(id, Status::Cancelled, now).unwrap_or(proposal)),
        }
    }

    /// The first decision stands. An operator can also deny a proposal that needed no approval.
    pub fn decide(
        &mut self,
        id: &str,
        approved: bool,
        reason: Option<String>,
        ttl: Span,
        by: &Operation,
    ) -> Result<Proposal, Denial> {
        let mut proposal =
            self.proposal(id, by.at)?.ok_or_else(|| Denial::NotFound("there is no such proposal".into()))?;
        if !(proposal.status == Status::AwaitingApproval || proposal.status == Status::Proposed && !approved) {
            return Err(Denial::Conflict(format!(
                "this proposal is not waiting for a decision: its status is {}",
                json::write(&proposal.status)
            )));
        }
        let reason = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(Denial::Invalid(format!("a reason is limited to {MAX_REASON_CHARS} characters")));
        }
        proposal.decision = Some(Decision { approved, by: by.actor.clone(), at: by.at, reason });
        if approved {
            (proposal.status, proposal.expires_at) = (Status::Approved, by.at + ttl);
            self.announce(&proposal, by.at);
            self.keep_live(proposal.clone());
        } else {
            self.proposals.insert(id.to_owned(), proposal.clone());
            proposal = self.end(id, Status::Denied, by.at).unwrap_or(proposal);
        }
        let row = self.operator_row(if approved { "proposal.approve" } else { "proposal.deny" }, Action::Update, by);
        self.record(Row { proposal_id: Some(id.to_owned()), labels: proposal.labels.clone(), ..row })?;
        Ok(proposal)
    }

    /// The checks of a confirmation that need no inspection: status, age, the key as it now is,
    /// and the settings.
    pub fn confirmable<'a>(&mut self, id: &str, situation: &Situation<'a>) -> Result<(Proposal, Guarded<'a>), Refusal> {
        let proposal = self.own_proposal(id, situation.now)?;
        if let Some(obstacle) = proposal.obstacle() {
            return Err(obstacle);
        }
        let Some(guarded) = situation.rulebook.tool(&proposal.tool) else {
            return Err(self.spoil(&proposal, &[Facet::Tool], "", situation.now));
        };
        situation.access(guarded)?;
        match Fingerprint::of_settings(guarded, situation.caller.key.tenant.as_deref())
            .changed_since(&proposal.fingerprint)
            .as_slice()
        {
            [] => Ok((proposal, guarded)),
            changed => Err(self.spoil(&proposal, changed, "", situation.now)),
        }
    }

    /// The arguments that the caller proposed, without those that the policy binds. What was
    /// hidden then is hidden on `screen` too.
    pub fn proposed_arguments(
        &self,
        proposal: &Proposal,
        guarded: Guarded<'_>,
        screen: &mut Screen<'_>,
    ) -> Result<Value, StoreError> {
        let Contents { mut arguments, hidden, .. } =
            self.contents(proposal)?.ok_or_else(|| StoreError("a proposal has lost its contents".into()))?;
        screen.recall(&hidden);
        if let Some(members) = arguments.as_object_mut() {
            members.retain(|name, _| !guarded.tool.bind.contains_key(name.as_str()));
        }
        Ok(arguments)
    }

    /// Consumes the proposal, if `plan`, decided afresh, is still the call that was proposed.
    pub fn confirm<'a>(
        &mut self,
        ticket: &mut Ticket,
        id: &str,
        plan: Plan<'a>,
        screen: &Screen<'_>,
        situation: &Situation<'_>,
    ) -> Result<Permit<'a>, Refusal> {
        let (proposal, _) = self.confirmable(id, situation)?;
        let changed =
            Fingerprint::of(&plan, situation.caller.key.tenant.as_deref()).changed_since(&proposal.fingerprint);
        if changed.is_empty() {
            ticket.row_mut().actor = proposal.decision.map(|decision| decision.by);
            return self.release(ticket, plan, Some(id), None, &situation.rulebook.policy, situation.now);
        }
        let before = self.contents(&proposal)?.and_then(|contents| contents.watched).unwrap_or_default();
        let places = json::differences(&before, plan.watched.as_ref().unwrap_or(&Value::Null), 3);
        let places: Vec<_> =
            places.iter().filter(|place| place.path != "$").map(|place| for_the_record(screen, &place.path)).collect();
        Err(self.spoil(&proposal, &changed, &places.join(", "), situation.now))
    }

    pub(super) fn consume(&mut self, id: &str) {
        if let Some(proposal) = self.proposals.get(id) {
            self.keep_live(Proposal { status: Status::Executing, ..proposal.clone() });
        }
    }

    pub(super) fn settle_proposal(&mut self, id: &str, outcome: Outcome, now: Timestamp) {
        let status = match outcome {
            Outcome::Ok => Status::Succeeded,
            Outcome::Unknown => Status::Unknown,
            Outcome::Error | Outcome::Refused => Status::Failed,
        };
        self.end(id, status, now);
    }

    pub(super) fn expire_proposals(&mut self, now: Timestamp) -> Result<(), StoreError> {
        if self.end_open(Status::Expired, now, |proposal| proposal.expires_at <= now) {
            self.commit()
        } else {
            self.records.health()
        }
    }

    pub(super) fn cancel_open_proposals(&mut self, now: Timestamp) {
        self.end_open(Status::Cancelled, now, |_| true);
    }

    pub(super) fn next_expiry(&self) -> Option<Timestamp> {
        self.proposals.values().filter(|proposal| proposal.status.is_open()).map(|proposal| proposal.expires_at).min()
    }

    fn spoil(&mut self, proposal: &Proposal, changed: &[Facet], places: &str, now: Timestamp) -> Refusal {
        self.end(&proposal.id, Status::Stale, now);
        let name = |facet: &Facet| {
            if *facet == Facet::State && !places.is_empty() {
                format!("{} (at {places})", facet.name())
            } else {
                facet.name().to_owned()
            }
        };
        let changed = changed.iter().map(name).collect::<Vec<_>>().join(", ");
        Code::ProposalStale.because(format!("This changed after the proposal was made: {changed}. Nothing was sent. Read the current state, and call `{}` again if the change is still wanted.", proposal.tool))
    }

    fn end_open(&mut self, status: Status, now: Timestamp, due: impl Fn(&Proposal) -> bool) -> bool {
        let open = self.proposals.values().filter(|proposal| proposal.status.is_open() && due(proposal));
        let ids: Vec<_> = open.map(|proposal| proposal.id.clone()).collect();
        ids.iter().for_each(|id| drop(self.end(id, status, now)));
        !ids.is_empty()
    }

    fn end(&mut self, id: &str, status: Status, now: Timestamp) -> Option<Proposal> {
        let live = self.proposals.remove(id)?;
        let was_waiting = live.status == Status::AwaitingApproval;
        let proposal = Proposal { status, fingerprint: Fingerprint::default(), ..live };
        if was_waiting {
            self.announce(&proposal, now);
        }
        self.records.delete(&format!("{LIVE}{id}"));
        self.records.put(&format!("{ENDED}{id}"), &proposal, Some(now + ENDED_KEPT));
        // Whoever must find out whether an unknown write happened needs to see what it was.
        self.records.erase(&format!("{CONTENTS}{id}"), (status == Status::Unknown).then_some(now + Span::DAY));
        Some(proposal)
    }

    fn keep_live(&mut self, proposal: Proposal) {
        self.records.put(&format!("{LIVE}{}", proposal.id), &proposal, None);
        self.proposals.insert(proposal.id.clone(), proposal);
    }

    fn announce(&mut self, proposal: &Proposal, now: Timestamp) {
        if proposal.tier == Tier::Approve {
            let waiting_until =
                if proposal.status == Status::AwaitingApproval { proposal.expires_at } else { proposal.created_at };
            self.export(
                &Export::Approval { id: proposal.id.clone(), created_at: proposal.created_at, waiting_until },
                now,
            );
        }
    }
}
