//! Calls to Sluice's own tools.

use serde_json::Value;
use sluice_core::account::Proposal;
use sluice_core::audit::{Action, Consent};
use sluice_core::builtin::{
    self, Builtin, MAX_WAIT_SECONDS, Preview, ProposalArguments, TermsArguments, WaitArguments,
};
use sluice_core::decide::for_the_record;
use sluice_core::policy::Terms;
use sluice_core::protocol::Answer;
use sluice_core::refusal::{Code, Refusal};
use sluice_core::time::Span;

use super::Call;
use crate::host::unless;
use crate::within;

impl<'a> Call<'a> {
    pub(super) async fn call_builtin(&mut self, tool: Builtin, arguments: &Value) -> Result<Answer, Refusal> {
        let (gate, origin) = (self.gate, &self.at.origin);
        self.ticket.row_mut().action = if tool.only_reads() { Action::Query } else { Action::Update };
        if !tool.concerns_terms() {
            self.check_consent()?;
        }
        match tool {
            Builtin::ConfirmChange => {
                let ProposalArguments { proposal_id } = tool.arguments(arguments)?;
                let proposal = self
                    .find_proposal(&proposal_id)
                    .or_else(|missing| self.situation().may_write().and(Err(missing)))?;
                // The row belongs to the history of the tool and of the resource that it changes.
                let row = self.ticket.row_mut();
                (row.tool, row.argument_names) = (proposal.tool, proposal.argument_names);
                self.confirm_change(&proposal_id).await
            }
            Builtin::GetProposal => self.get_proposal(tool.arguments(arguments)?).await,
            Builtin::ListProposals => {
                Ok(builtin::proposal_list(&gate.account(|account| account.recent_proposals(self.now()))?, origin))
            }
            Builtin::CancelProposal => {
                let ProposalArguments { proposal_id } = tool.arguments(arguments)?;
                self.find_proposal(&proposal_id)?;
                Ok(builtin::proposal_report(
                    &gate.account(|account| account.cancel(&proposal_id, self.now()))?,
                    None,
                    origin,
                ))
            }
            Builtin::GetTerms => Ok(builtin::terms_text(self.terms()?, self.check_consent().is_ok())),
            Builtin::ConfirmTerms => self.confirm_terms(tool.arguments(arguments)?),
        }
    }

    async fn get_proposal(
        &mut self,
        WaitArguments { proposal_id, wait_seconds }: WaitArguments,
    ) -> Result<Answer, Refusal> {
        let wait = wait_seconds.unwrap_or(0.0).clamp(0.0, MAX_WAIT_SECONDS as f64);
        let deadline = self.now() + Span((wait * 1000.0) as u64);
        let mut proposal = self.find_proposal(&proposal_id)?;
        while proposal.status.is_waiting() && self.now() < deadline {
            let until = if proposal.status.is_open() { deadline.min(proposal.expires_at) } else { deadline };
            let woken = within(&*self.gate.host, (until - self.now()).max(Span(1)), self.gate.watch());
            unless(&mut self.line.cancelled, woken).await.ok_or_else(super::converse::cancelled)?;
            self.recheck(false, |_| Ok(()))
                .or_else(|changed| if changed.code == Code::Busy { Ok(()) } else { Err(changed) })?;
            proposal = self.find_proposal(&proposal_id)?;
        }
        // A key that has changed since is shown only what it could still propose.
        let same_key = proposal.tenant == self.at.caller.key.tenant && self.recheck(false, |_| Ok(())).is_ok();
        let tool = self.rulebook.tool(&proposal.tool).filter(|tool| same_key && self.situation().access(*tool).is_ok());
        let contents = self.gate.account(|account| account.contents(&proposal))?;
        let preview = tool.zip(contents).map(|(guarded, contents)| {
            self.screen.recall(&contents.hidden);
            Preview::new(&mut self.screen, guarded.tool, contents.preview(), self.rulebook.policy.limits.result_chars)
        });
        Ok(builtin::proposal_report(&proposal, preview, &self.at.origin))
    }

    fn confirm_terms(&mut self, TermsArguments { version }: TermsArguments) -> Result<Answer, Refusal> {
        let terms = self.terms()?;
        let user_agent = (self.at.headers)("user-agent").map(|agent| for_the_record(&self.screen, &agent));
        let consent =
            Consent { at: self.now(), version, ip: self.at.address.clone(), user_agent, ..Consent::default() };
        self.gate.account(|account| account.accept_terms(terms, consent, self.now()))?;
        self.ticket.row_mut().labels.insert("terms".into(), terms.version.clone());
        Ok(builtin::terms_accepted(terms))
    }

    /// Finds one of this key's proposals, and ties the call's row to it.
    fn find_proposal(&mut self, id: &str) -> Result<Proposal, Refusal> {
        let proposal = self.gate.account(|account| account.own_proposal(id, self.now()))?;
        let row = self.ticket.row_mut();
        row.proposal_id = Some(proposal.id.clone());
        row.labels.clone_from(&proposal.labels);
        Ok(proposal)
    }

    fn terms(&self) -> Result<&'a Terms, Refusal> {
        self.rulebook
            .policy
            .terms
            .as_ref()
            .ok_or_else(|| Code::UnknownTool.because("This gateway has no terms to accept. Use its other tools."))
    }
}
