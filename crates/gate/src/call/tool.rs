//! The path of a tool call, and of the confirmation that sends a proposed one.

use serde_json::{Value, json};
use sluice_core::account::{Permit, Proposal, Status};
use sluice_core::alert::{Alert, Kind};
use sluice_core::audit::Action;
use sluice_core::builtin::{Builtin, Preview, proposal_report};
use sluice_core::decide::{Arguments, Plan};
use sluice_core::policy::{Guarded, Tier, suggestion};
use sluice_core::protocol::{Answer, Era};
use sluice_core::refusal::{Code, Refusal};
use sluice_screen::{Occasion, Screen};

use super::Call;
use super::converse::Manner;
use crate::random;
use crate::upstream::Link;

/// Receivers such as Slack take small messages, and an alert is stored until it is delivered.
const ALERT_PREVIEW_CHARS: usize = 16_000;

impl<'a> Call<'a> {
    pub(super) async fn call_tool(&mut self, sent: Value) -> Result<Answer, Refusal> {
        if let Some(builtin) = Builtin::named(self.request.subject()) {
            return self.call_builtin(builtin, &sent).await;
        }
        let (gate, policy) = (self.gate, &self.rulebook.policy);
        let tool = self.find_tool(&sent)?;
        gate.account(|account| account.check_loop(self.ticket, tool, &policy.limits, gate.host.now()))?;
        self.check_consent()?;
        self.situation().access(tool)?;
        let arguments = self.situation().arguments(tool, &mut self.screen, sent)?;
        let state = self.inspect(tool, &arguments).await?;
        let link =
            if tool.tool.tier().proposes() { None } else { Some(self.connect_for(tool, arguments.value()).await?) };

        let plan = self.decide(tool, arguments, state.as_ref()).await?;
        // From the decision to the sending, nothing is awaited.
        let Some(link) = link.filter(|_| !plan.tier.proposes()) else {
            return self.propose(&plan, state.as_ref());
        };
        let manner = if tool.tool.writes() { Manner::Write } else { self.reading()? };
        let notice = (plan.tier == Tier::Notify).then(|| self.alert(Kind::CallNotified, &plan, state.as_ref()));
        let permit = gate.account(|account| account.authorize(self.ticket, plan, notice, policy, gate.host.now()))?;
        let occasion = if tool.tool.writes() { Occasion::Write } else { Occasion::Read };
        self.send(permit, link, manner, occasion).await
    }

    /// Inspects again, and decides the whole call afresh.
    pub(super) async fn confirm_change(&mut self, id: &str) -> Result<Answer, Refusal> {
        let gate = self.gate;
        let (proposal, _) = gate.account(|account| account.confirmable(id, &self.situation()))?;
        // Otherwise two confirmations could each inspect the state before the other changed it.
        let _turn = if proposal.watched { Some(gate.confirming.lock().await) } else { None };
        let _room = gate.host.reserve(proposal.bytes).await;
        let (proposal, tool) = gate.account(|account| account.confirmable(id, &self.situation()))?;
        self.recheck(false, |situation| situation.access(tool))?;
        let arguments = gate.account(|account| account.proposed_arguments(&proposal, tool, &mut self.screen))?;
        let arguments = self.situation().settle(tool, arguments, proposal.repeat_of)?;
        let state = self.inspect(tool, &arguments).await?;
        let link = self.connect_for(tool, arguments.value()).await?;

        let plan = self.decide(tool, arguments, state.as_ref()).await?;
        // From the decision to the sending, nothing is awaited.
        let situation = self.situation();
        let permit = gate.account(|account| account.confirm(self.ticket, id, plan, &self.screen, &situation))?;
        let manner = if tool.tool.writes() { Manner::Write } else { Manner::Closed };
        self.send(permit, link, manner, Occasion::Confirmation).await
    }

    /// The last await before a call is sent is in here, and every check comes after it.
    async fn decide(
        &mut self,
        tool: Guarded<'a>,
        arguments: Arguments,
        state: Option<&Value>,
    ) -> Result<Plan<'a>, Refusal> {
        if tool.tool.writes() {
            self.gate.database.refresh_policy().await;
        }
        self.recheck(tool.tool.writes(), |situation| situation.access(tool))?;
        self.label(tool, arguments.value(), state);
        self.situation().plan(tool, arguments, state)
    }

    fn propose(&mut self, plan: &Plan<'a>, state: Option<&Value>) -> Result<Answer, Refusal> {
        let (gate, policy, origin) = (self.gate, &self.rulebook.policy, &self.at.origin);
        self.ticket.row_mut().action = Action::Create;
        let id = Proposal::new_id(&gate.id, self.now(), random(&*gate.host));
        let preview = Preview::new(&mut self.screen, plan.guarded.tool, plan.preview(), policy.limits.result_chars);
        let (proposal, fresh) =
            gate.account(|account| account.propose(self.ticket, plan, &self.screen, id, policy, gate.host.now()))?;
        self.ticket.row_mut().proposal_id = Some(proposal.id.clone());
        if fresh && proposal.status == Status::AwaitingApproval {
            let mut alert = self.alert(Kind::ApprovalRequested, plan, state);
            alert.data.extend([
                ("approval_url".into(), proposal.approval_url(origin).into()),
                ("expires_at".into(), json!(proposal.expires_at)),
            ]);
            self.ticket.raise(alert);
        }
        Ok(proposal_report(&proposal, Some(preview), origin))
    }

    async fn send(
        &mut self,
        permit: Permit<'a>,
        link: Link<'a>,
        manner: Manner,
        occasion: Occasion,
    ) -> Result<Answer, Refusal> {
        let rules = &permit.guarded().tool.rules;
        let reply = self.carry_out(permit, link, manner).await;
        self.answer(reply, rules, |screen, result| screen.tool_result(rules, result, occasion))
    }

    /// Finds the tool, and starts its row: a refused call is on record under its labels too.
    fn find_tool(&mut self, sent: &Value) -> Result<Guarded<'a>, Refusal> {
        let name = self.request.subject();
        let Some(tool) = self.rulebook.tool(name) else {
            let usable = self.rulebook.tools().filter(|tool| self.situation().access(*tool).is_ok());
            let hint = suggestion(name, usable.map(|tool| tool.name));
            let hint = if hint.is_empty() { "." } else { &hint };
            return Err(Code::UnknownTool.because(format!(
                "Unknown tool `{}`{hint} See tools/list for what this key may use.",
                self.ticket.row().tool
            )));
        };
        self.ticket.row_mut().action = match (tool.tool.tier().proposes(), tool.tool.writes()) {
            (true, _) => Action::Create,
            (false, true) => Action::Update,
            (false, false) => Action::Query,
        };
        self.label(tool, sent, None);
        let listed = tool
            .mirrors()
            .iter()
            .filter(|mirror| !mirror.path.first().is_some_and(|name| tool.tool.bind.contains_key(name.as_str())));
        match listed
            .filter(|_| self.at.client.era == Era::Stateless)
            .find(|mirror| !mirror.agrees((self.at.headers)(&mirror.header).as_deref(), sent))
        {
            Some(mirror) => Err(Code::HeaderMismatch
                .because(format!("The header `{}` is missing or does not match the arguments.", mirror.header))),
            None => Ok(tool),
        }
    }

    fn label(&mut self, tool: Guarded<'_>, arguments: &Value, state: Option<&Value>) {
        let mut strict = tool.tool.can_label_hidden_values().then(|| self.screen_for_operators(tool, state));
        let labels = self.situation().labels(tool, strict.as_mut().unwrap_or(&mut self.screen), arguments, state);
        self.ticket.row_mut().labels.extend(labels);
    }

    /// An alert about `plan`. Its preview is screened as for a key that sees no personal data.
    fn alert(&self, kind: Kind, plan: &Plan<'_>, state: Option<&Value>) -> Alert {
        let mut alert = Alert::new(kind, [("spend", json!(plan.spend))]);
        if self.rulebook.policy.webhooks.values().any(|webhook| webhook.preview && webhook.wants(kind)) {
            let mut screen = self.screen_for_operators(plan.guarded, state);
            alert.preview =
                Some(Preview::new(&mut screen, plan.guarded.tool, plan.preview(), ALERT_PREVIEW_CHARS).value);
        }
        alert
    }

    /// A screen for a key that sees no personal data, which knows all that this call has hidden.
    fn screen_for_operators(&self, tool: Guarded<'_>, state: Option<&Value>) -> Screen<'a> {
        let tenant = self.at.caller.key.tenant.as_deref();
        let mut screen = self.rulebook.screen(&self.gate.keyring, tenant, false, random(&*self.gate.host));
        screen.recall(&self.screen.hidden());
        if let (Some(inspector), Some(state)) = (self.rulebook.inspector(tool), state) {
            screen.learn(&inspector.tool.rules, state);
        }
        screen
    }
}
