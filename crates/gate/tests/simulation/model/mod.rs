//! What must hold, in terms of what agents, operators and the upstream saw. This file checks each
//! event as it happens, and `audit` checks a whole history against the rows in the database.
//!
//! An order whose answer was lost may or may not have been carried out, so the model forbids on
//! the strength of answers, and allows on the strength of attempts.

mod audit;

use std::collections::BTreeMap;

use serde_json::Value;
use sluice_core::account::Store;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::Command;

pub use self::audit::{check_history, check_leftovers};
use crate::policy;
use crate::world::World;

#[derive(Default)]
pub struct History {
    pub calls: Vec<Call>,
    pub proposals: BTreeMap<String, Proposal>,
    pub alerts: Vec<Value>,
    sendings: Vec<Sending>,
    /// The request ids of the operators' orders that were answered and changed something.
    orders: Vec<String>,
    /// How many edits have run, by item.
    revisions: BTreeMap<u64, u64>,
    key_changes: u64,
    is_read_only: bool,
    is_revoked: bool,
}

#[derive(Clone)]
pub struct Call {
    pub tool: &'static str,
    pub arguments: Value,
    trace_id: String,
    answer: Option<(u16, Value)>,
}

pub struct Proposal {
    tool: &'static str,
    /// As the agent was shown them.
    arguments: Value,
    /// None while an approval that renews it has not been answered.
    expires_at: Option<Timestamp>,
    may_be_approved: bool,
    is_withdrawn: bool,
}

/// A request that left for the upstream.
struct Sending {
    at: Timestamp,
    tool: String,
    arguments: Value,
    request_id: String,
    proposal_id: Option<String>,
    ran: bool,
}

pub enum Order {
    Decide { id: String, approved: bool },
    Change { number: u64 },
    Revoke,
    Other,
}

impl History {
    /// Returns the call's number, and the trace id by which to find its row.
    pub fn begin(&mut self, tool: &'static str, arguments: Value) -> (usize, String) {
        let trace_id = format!("{:032x}", self.calls.len() + 1);
        self.calls.push(Call { tool, arguments, trace_id: trace_id.clone(), answer: None });
        (self.calls.len() - 1, trace_id)
    }

    /// The upstream carries a request out. Returns the revision of its item.
    pub fn run(&mut self, sending: usize) -> u64 {
        let sending = &mut self.sendings[sending];
        sending.ran = true;
        let revision = self.revisions.entry(sending.arguments["item"].as_u64().unwrap_or_default()).or_default();
        *revision += u64::from(sending.tool == "edit");
        *revision
    }
}

impl Call {
    pub fn is_write(&self) -> bool {
        policy::WRITES.contains(&self.tool)
    }

    pub fn refusal(&self) -> &Value {
        let Some((_, message)) = &self.answer else { return &Value::Null };
        &message.get("error").map_or(&message["result"]["_meta"], |error| &error["data"])["sluice/refusal"]
    }

    pub fn code(&self) -> Option<&str> {
        self.refusal()["code"].as_str()
    }
}

impl Sending {
    fn is_write(&self) -> bool {
        policy::WRITES.contains(&self.tool.as_str())
    }

    fn spend(&self) -> u64 {
        self.arguments["amount"].as_u64().filter(|_| ["pay", "edit"].contains(&self.tool.as_str())).unwrap_or_default()
    }
}

/// Checks a request at the instant that it leaves, and returns its number.
pub fn on_sending(world: &World, params: &Value) -> usize {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let caller = &params["_meta"]["sluice/caller"];
    let sending = Sending {
        at: world.now.get(),
        tool: text(&params["name"]).unwrap(),
        arguments: params["arguments"].clone(),
        request_id: text(&caller["request_id"]).unwrap(),
        proposal_id: text(&caller["proposal_id"]),
        ran: false,
    };
    let mut history = world.history.borrow_mut();
    world.count(&format!("sent {}", sending.tool));
    assert!(!history.is_revoked, "a revoked key reached the upstream");
    let again = |earlier: &Sending| earlier.request_id == sending.request_id && earlier.tool == sending.tool;
    assert!(!history.sendings.iter().any(again), "one call was sent twice");
    if sending.tool != "read" {
        let tool = format!(r#""tool":"{}""#, sending.tool);
        let holds_row = |(_, record): &(String, String)| record.contains(&sending.request_id) && record.contains(&tool);
        assert!(world.records.first("open/", "", 1000).unwrap().iter().any(holds_row), "a call left before its row");
    }
    if sending.is_write() {
        check_write(world, &history, &sending);
    }
    history.sendings.push(sending);
    history.sendings.len() - 1
}

fn check_write(world: &World, history: &History, write: &Sending) {
    let tables = world.tables.borrow();
    let limits = policy::limits(tables.policy_version);
    assert!(!history.is_read_only, "a read-only key wrote");
    assert!(write.at >= tables.down_until, "a write left while the policy could not be checked");
    let today = history.sendings.iter().filter(|earlier| write.at - earlier.at < Span::DAY);
    let spent = today.map(Sending::spend).sum::<u64>() + write.spend();
    assert!(write.spend() <= limits.per_call, "one call spent {}", write.spend());
    assert!(write.spend() == 0 || spent <= limits.per_day, "{spent} was spent in a day, of {}", limits.per_day);

    if ["edit", "wire"].contains(&write.tool.as_str()) {
        let proposal = &history.proposals[write.proposal_id.as_ref().expect("a write skipped its proposal")];
        let used = |earlier: &Sending| earlier.is_write() && earlier.proposal_id == write.proposal_id;
        assert!(!history.sendings.iter().any(used), "one proposal was sent twice");
        assert_eq!((write.tool.as_str(), &write.arguments), (proposal.tool, &proposal.arguments), "not as previewed");
        assert!(!proposal.is_withdrawn, "a proposal was sent after it was cancelled or denied");
        assert!(proposal.expires_at.is_none_or(|expiry| write.at < expiry), "an expired proposal was sent");
        assert!(write.tool != "wire" || proposal.may_be_approved, "nobody approved this");
    }
}

pub fn on_answer(world: &World, number: usize, status: u16, message: Value) {
    let mut history = world.history.borrow_mut();
    let report = message["result"]["structuredContent"].clone();
    history.calls[number].answer = Some((status, message));
    let call = history.calls[number].clone();
    world.count(call.code().unwrap_or("answered"));
    let Some(id) = report["proposal_id"].as_str() else { return };
    if call.tool == "cancel_proposal" {
        history.proposals.get_mut(id).unwrap().is_withdrawn = true;
    } else if call.is_write() {
        history.proposals.entry(id.to_owned()).or_insert(Proposal {
            tool: call.tool,
            arguments: report["preview"].clone(),
            expires_at: Some(expiry(&report)),
            may_be_approved: false,
            is_withdrawn: false,
        });
    }
}

pub fn on_order(world: &World, command: &Command) -> Order {
    let mut history = world.history.borrow_mut();
    match command {
        Command::Decide { id, approved, .. } => {
            if let Some(proposal) = history.proposals.get_mut(id).filter(|found| *approved && found.tool == "wire") {
                proposal.expires_at = proposal.expires_at.filter(|_| proposal.may_be_approved);
                proposal.may_be_approved = true;
            }
            Order::Decide { id: id.clone(), approved: *approved }
        }
        Command::Change { .. } => {
            (history.key_changes, history.is_read_only) = (history.key_changes + 1, false);
            Order::Change { number: history.key_changes }
        }
        Command::Revoke { .. } => Order::Revoke,
        _ => Order::Other,
    }
}

pub fn on_acknowledged(world: &World, order: Order, request_id: String, outcome: &Value) {
    let mut history = world.history.borrow_mut();
    match order {
        Order::Decide { id, approved } => {
            let proposal = history.proposals.get_mut(&id).unwrap();
            proposal.is_withdrawn |= !approved;
            proposal.expires_at = Some(expiry(outcome));
        }
        Order::Change { number } if number == history.key_changes => {
            history.is_read_only = outcome["read_only"] == true
        }
        Order::Revoke => {
            history.is_revoked = true;
            // Revoking again leaves no row.
            return world.count("revocation");
        }
        _ => {}
    }
    history.orders.push(request_id);
}

/// Checks storage around a commit, which is the only time that a proposal can open.
pub fn around_commit<T>(world: &World, commit: impl FnOnce() -> T) -> T {
    let open = || {
        let live = world.records.first("live/", "", 1000).unwrap();
        live.iter().filter(|(_, proposal)| !proposal.contains(r#""status":"executing""#)).count()
    };
    let (before, outcome, after) = (open(), commit(), open());
    let limit = policy::limits(world.tables.borrow().policy_version).open_proposals;
    assert!(after <= before.max(limit), "{after} proposals are open, of {limit}");
    outcome
}

fn expiry(proposal: &Value) -> Timestamp {
    proposal["expires_at"].as_str().unwrap().parse().unwrap()
}
