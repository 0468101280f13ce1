//! Playing one case: a fresh key with an empty account, and then its steps in order.

use std::future::pending;
use std::rc::Rc;

use futures_executor::LocalPool;
use serde_json::{Value, json};
use sluice_core::account::{Denial, MemoryStore, Operation, Store};
use sluice_core::builtin::Builtin;
use sluice_core::json::{self, Object};
use sluice_core::key::{Credential, KeyChange};
use sluice_core::keyring::Keyring;
use sluice_core::policy::{Problem, Rulebook};
use sluice_core::time::{Span, Timestamp};
use sluice_core::token::Holder;
use sluice_gate::{Arrival, Command, Gate, Response};
use toml::Spanned;

use super::expect::Observed;
use super::format::{Cases, Json, Operator, Step};
use super::stage::{Scripted, Stage};
use crate::gateway::text;
use crate::reply::{self, Reply};

/// Noon on Monday, 2027-01-04, in UTC.
const DEFAULT_NOW: Timestamp = Timestamp(1_799_064_000_000);
const TOKEN_HASH: &str = "the key under test";
/// The member of an argument that stands for a part of the last result.
const FROM_RESULT: &str = "$result";

struct Play {
    pool: LocalPool,
    stage: Rc<Stage>,
    gate: Rc<Gate>,
    /// What an inspection finds, until a step says otherwise.
    state: Option<Scripted>,
    /// The latest, with its tool.
    proposal: Option<Value>,
    result: Value,
}

/// What went otherwise than the case expects, at its place in `source`. It stops at the first such step.
pub fn run(rulebook: &Rc<Rulebook>, cases: &Cases, case: &Spanned<Step>, source: &str) -> Vec<Problem> {
    let at = |step: &Spanned<Step>, message: String| Problem::at(source, step.span().start, message);
    let mut play = match Play::begin(rulebook, cases, case.get_ref()) {
        Ok(play) => play,
        Err(why) => return vec![at(case, why)],
    };
    for step in Step::all(case) {
        let surprises = play.step(step.get_ref()).unwrap_or_else(|why| vec![why]);
        if !surprises.is_empty() {
            return surprises.into_iter().map(|surprise| at(step, surprise)).collect();
        }
    }
    Vec::new()
}

impl Play {
    fn begin(rulebook: &Rc<Rulebook>, cases: &Cases, case: &Step) -> Result<Self, String> {
        let now = case.now.as_ref().or(cases.now.as_ref()).map_or(DEFAULT_NOW, |now| now.0);
        // The key is made an hour earlier, so that accepting the terms counts against no limit.
        let pool = LocalPool::new();
        let (stage, store) = (Stage::new(rulebook, now - Span::HOUR, &pool), MemoryStore::default());
        let store = move || Box::new(store.clone()) as Box<dyn Store>;
        let keyring = Rc::new(Keyring::new("the signing secret of an offline test", []));
        let gate = Gate::new(Holder::Agent.id([1; 8]), store, stage.clone(), stage.clone(), keyring);
        let mut play = Self { pool, stage, gate, state: None, proposal: None, result: Value::Null };

        play.stage.set_variables(&cases.vars);
        let settings = KeyChange { name: Some("test".into()), ..KeyChange::default() };
        play.command(|by| Command::Mint { settings, token_hash: TOKEN_HASH.into(), by })?;
        if let Some(terms) = rulebook.policy.terms.as_ref().filter(|_| case.terms_accepted != Some(false)) {
            play.call(Builtin::ConfirmTerms.name(), &json!({"version": terms.version}))?;
        }
        play.change_key(cases.key.as_ref())?;
        play.stage.now.set(now);
        Ok(play)
    }

    /// The error is a fault of the case's own, as opposed to a surprise from the policy.
    fn step(&mut self, step: &Step) -> Result<Vec<String>, String> {
        self.prepare(step)?;
        let arguments = self.arguments(step)?;
        let (rulebook, confirms) = (Rc::clone(&self.stage.rulebook), step.call == Builtin::ConfirmChange.name());
        let proposed = self.proposal.as_ref().filter(|_| confirms).map(|proposal| text(proposal, "tool"));
        let tool = rulebook.tool(proposed.as_deref().unwrap_or(&step.call)).map(|guarded| guarded.tool);
        let inspects = tool.is_some_and(|tool| tool.inspect.is_some());
        let answer = scripted(step.reply.as_ref(), step.reply_error.as_ref()).unwrap_or(Ok(json!({})));

        let times = step.times.unwrap_or(1);
        for time in 1..=times {
            let answers = match (inspects, self.state.clone()) {
                (false, _) => vec![answer.clone()],
                (true, Some(state)) => vec![state, answer.clone()],
                (true, None) => Vec::new(),
            };
            self.stage.answers.replace(answers.into());
            let reply = self.call(&step.call, &arguments)?;
            let requests = self.stage.requests.take();
            if inspects && self.state.is_none() && !requests.is_empty() {
                return Err("this call inspects, so the case must give its `state` or `state_error`".into());
            }
            let observed = Observed {
                request: requests.into_iter().nth(inspects.into()),
                tier: tool.filter(|_| !confirms).map(|tool| tool.tier()),
                labels: self.stage.labels.take(),
                reply,
            };
            self.proposal = observed.reply.proposal().cloned().or(self.proposal.take());
            self.result = observed.result();
            let surprises = observed.surprises(step);
            if !surprises.is_empty() {
                let which = if times > 1 { format!("call {time} of {times}: ") } else { String::new() };
                return Ok(surprises.into_iter().map(|surprise| format!("{which}{surprise}")).collect());
            }
        }
        Ok(Vec::new())
    }

    /// An operator acts at once, and the agent calls after the wait.
    fn prepare(&mut self, step: &Step) -> Result<(), String> {
        self.stage.set_variables(&step.vars);
        self.state = scripted(step.state.as_ref(), step.state_error.as_ref()).or(self.state.take());
        self.change_key(step.key.as_ref())?;
        if let Some(operator) = step.operator {
            let (id, approved) = (self.proposal_id()?, operator == Operator::Approves);
            self.command(|by| Command::Decide { id, approved, reason: None, by })?;
        }
        let now = step.now.as_ref().map_or(self.stage.now.get(), |now| now.0);
        if now < self.stage.now.get() {
            return Err("`now` is earlier than the step before".into());
        }
        self.stage.now.set(now + step.wait.unwrap_or_default());
        Ok(())
    }

    fn arguments(&self, step: &Step) -> Result<Value, String> {
        let mut arguments = step.args.as_ref().map_or_else(Object::new, |args| args.0.clone());
        let about_a_proposal = [Builtin::ConfirmChange, Builtin::GetProposal, Builtin::CancelProposal];
        if about_a_proposal.iter().any(|tool| tool.name() == step.call) && !arguments.contains_key("proposal_id") {
            arguments.insert("proposal_id".into(), self.proposal_id()?.into());
        }
        let mut arguments = arguments.into();
        self.fill_in(&mut arguments)?;
        Ok(arguments)
    }

    fn fill_in(&self, value: &mut Value) -> Result<(), String> {
        if let Some(pointer) = value.get(FROM_RESULT).map(json::plain) {
            let part = self.result.pointer(&pointer);
            *value =
                part.ok_or_else(|| format!("the last result has nothing at `{pointer}`: {}", self.result))?.clone();
            return Ok(());
        }
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill_in(item)),
            Value::Object(members) => members.values_mut().try_for_each(|member| self.fill_in(member)),
            _ => Ok(()),
        }
    }

    fn proposal_id(&self) -> Result<String, String> {
        let proposal = self.proposal.as_ref().ok_or("no earlier step of this case made a proposal")?;
        Ok(text(proposal, "proposal_id"))
    }

    fn change_key(&mut self, change: Option<&Json<KeyChange>>) -> Result<(), String> {
        change.map_or(Ok(()), |Json(change)| self.command(|by| Command::Change { change: change.clone(), by }))
    }

    fn command(&mut self, command: impl FnOnce(Operation) -> Command) -> Result<(), String> {
        let by = Operation { actor: "operator".into(), request_id: String::new(), at: self.stage.now.get() };
        let (gate, command) = (Rc::clone(&self.gate), command(by));
        match self.stage.complete(&mut self.pool, async move { gate.command(command).await }) {
            Some(Ok(_)) => Ok(()),
            Some(Err(Denial::NotFound(why) | Denial::Conflict(why) | Denial::Invalid(why) | Denial::Storage(why))) => {
                Err(why)
            }
            None => Err("the gate did not answer".into()),
        }
    }

    fn call(&mut self, tool: &str, arguments: &Value) -> Result<Reply, String> {
        let (body, limit) = (reply::tool_call(tool, arguments), self.stage.rulebook.policy.limits.body_bytes);
        // The Worker turns such a request away before any gate sees it.
        if body.len() > limit {
            return Err(format!("the request is over the policy's body_bytes of {limit}, and would get HTTP 413"));
        }
        let arrival = Arrival {
            credential: Credential::TokenHash(TOKEN_HASH.into()),
            origin: "https://sluice.example.com".into(),
            headers: Box::new(|_| None),
            body: body.into_bytes(),
            gone: Box::pin(pending()),
        };
        let gate = Rc::clone(&self.gate);
        match self.stage.complete(&mut self.pool, async move { gate.receive(arrival).await }) {
            Some(Response::Json { body, .. }) => Ok(Reply::new(tool, serde_json::from_str(&body).unwrap_or_default())),
            _ => Err("the gate did not answer".into()),
        }
    }
}

fn scripted(data: Option<&Json<Value>>, error: Option<&String>) -> Option<Scripted> {
    data.map(|data| Ok(data.0.clone())).or_else(|| error.cloned().map(Err))
}
