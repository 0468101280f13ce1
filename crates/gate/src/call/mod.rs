//! One audited call, from its admission under the rate limit to its durable row.

mod builtin;
mod converse;
mod input;
mod inspect;
mod introduction;
mod notification;
mod relay;
mod tool;

use std::rc::Rc;

use serde_json::Value;
use sluice_core::account::Ticket;
use sluice_core::alert::Kind;
use sluice_core::audit::Row;
use sluice_core::decide::{Caller, Situation, argument_names, for_the_record};
use sluice_core::json::Object;
use sluice_core::key::Credential;
use sluice_core::policy::Rulebook;
use sluice_core::protocol::{Answer, Method, Request, header};
use sluice_core::refusal::{Code, Refusal};
use sluice_core::time::{Span, Timestamp};
use sluice_screen::Screen;

use crate::client::Client;
use crate::endpoint::Headers;
use crate::line::{Line, Subject};
use crate::{Gate, LogLine, Snapshot, random};

/// What is known of a call when it arrives.
pub(crate) struct Circumstances {
    pub credential: Credential,
    pub address: Option<String>,
    pub origin: String,
    pub headers: Headers,
    pub client: Client,
    pub request_id: String,
    pub subject: Subject,
    pub caller: Rc<Caller>,
    pub snapshot: Snapshot,
    pub started: Timestamp,
}

/// A call that has been admitted.
struct Call<'a> {
    gate: &'a Gate,
    at: &'a Circumstances,
    rulebook: &'a Rulebook,
    variable: &'a dyn Fn(&str) -> Option<String>,
    request: &'a Request,
    line: &'a mut Line,
    ticket: &'a mut Ticket,
    screen: Screen<'a>,
    /// How many requests this call has sent upstream.
    sent: u32,
}

pub(crate) async fn run(gate: Rc<Gate>, at: Circumstances, mut request: Request, mut line: Line) {
    let rulebook = at.snapshot.rulebook.clone().unwrap_or_default();
    let key = &at.caller.key;
    let screen = rulebook.screen(
        &gate.keyring,
        key.tenant.as_deref(),
        key.has_scope(rulebook.policy.pii_scope()),
        random(&*gate.host),
    );
    let arguments = request
        .params
        .swap_remove("arguments")
        .filter(|arguments| !arguments.is_null())
        .unwrap_or_else(|| Object::new().into());
    let row = first_row(&gate, &at, &rulebook, &screen, &request, &arguments);
    let refuse = |refusal: &Refusal| Answer::refusal(refusal, request.method, request.subject());

    let (answer, row) =
        match gate.account(|account| account.admit(row.clone(), &rulebook.policy.limits, gate.host.now())) {
            Err(refusal) => (refuse(&refusal), row),
            Ok(mut ticket) => {
                let variable = &|name: &str| gate.host.variable(name);
                let call = Call {
                    gate: &gate,
                    at: &at,
                    rulebook: &rulebook,
                    variable,
                    request: &request,
                    line: &mut line,
                    ticket: &mut ticket,
                    screen,
                    sent: 0,
                };
                let answer = call.dispatch(arguments).await.unwrap_or_else(|refusal| refuse(&refusal));
                let wrote = ticket.has_written();
                let needs_approver = ticket.raises(Kind::ApprovalRequested);
                match gate.finish(ticket, &answer.verdict).await {
                    Ok(row) => {
                        if needs_approver {
                            gate.export_promptly().await;
                        }
                        (answer, row)
                    }
                    // Its row was durable before it was sent, and will be sealed as unknown.
                    Err(_) if wrote => (answer, row),
                    Err(error) => (refuse(&error.into()), row),
                }
            }
        };
    // The outcome is the answer's, also where no row of this call's own was sealed.
    let (outcome, code) = (answer.verdict.outcome, answer.verdict.code.as_deref().map(str::to_owned));
    gate.host.log(&LogLine::call(Row { outcome, code, ..row }, request.method.name(), answer.status));
    line.close(answer);
}

pub(crate) fn policy_unavailable() -> Refusal {
    Code::PolicyUnavailable
        .because("The gateway cannot check its policy just now, so nothing was sent.")
        .retry_after(Span::seconds(5))
}

impl<'a> Call<'a> {
    async fn dispatch(mut self, arguments: Value) -> Result<Answer, Refusal> {
        self.gate.account(|account| account.check_in_flight(&self.rulebook.policy.limits))?;
        if self.at.snapshot.rulebook.is_none() {
            return Err(policy_unavailable());
        }
        match self.request.method {
            Method::CallTool => self.call_tool(arguments).await,
            _ => self.relay(arguments).await,
        }
    }

    fn now(&self) -> Timestamp {
        self.gate.host.now()
    }

    fn situation(&self) -> Situation<'a> {
        Situation { rulebook: self.rulebook, caller: &self.at.caller, now: self.now(), variable: self.variable }
    }

    fn check_consent(&self) -> Result<(), Refusal> {
        self.gate.account(|account| account.check_consent(&self.rulebook.policy))
    }

    /// Other calls and operators run whenever this call awaits. This makes sure that the key and
    /// the policy are still those that it began with. `access` says what the key must be able to do.
    fn recheck(&self, writes: bool, access: impl FnOnce(Situation<'_>) -> Result<(), Refusal>) -> Result<(), Refusal> {
        let caller = self
            .gate
            .account(|account| account.authenticate(&self.at.credential, self.at.address.as_deref(), self.now()))?;
        access(Situation { caller: &caller, ..self.situation() })?;
        let Snapshot { rulebook, verified } = self.gate.database.policy();
        if writes && !verified {
            return Err(policy_unavailable());
        }
        if !caller.is_like(&self.at.caller) || rulebook.and_then(|rulebook| rulebook.version) != self.rulebook.version {
            return Err(Code::Busy
                .because("The key or the policy changed while this call was being checked, so nothing was sent.")
                .retry_after(Span::seconds(1)));
        }
        Ok(())
    }
}

fn first_row(
    gate: &Gate,
    at: &Circumstances,
    rulebook: &Rulebook,
    screen: &Screen<'_>,
    request: &Request,
    arguments: &Value,
) -> Row {
    let traceparent =
        (at.headers)("traceparent").or_else(|| Some(request.meta.get("traceparent")?.as_str()?.to_owned()));
    let trace_id = traceparent
        .as_deref()
        .and_then(header::trace_id)
        .map_or_else(|| hex::encode(random::<16>(&*gate.host)), str::to_owned);
    let tool = match request.method {
        Method::CallTool if rulebook.tool(request.subject()).is_some() => request.subject().to_owned(),
        Method::CallTool => for_the_record(screen, request.subject()),
        method => method.name().to_owned(),
    };
    Row {
        key_id: gate.id.clone(),
        at: at.started,
        tenant: at.caller.key.tenant.clone(),
        tool,
        argument_names: argument_names(screen, arguments),
        policy_version: rulebook.version,
        request_id: at.request_id.clone(),
        trace_id: Some(trace_id),
        ..Row::default()
    }
}
