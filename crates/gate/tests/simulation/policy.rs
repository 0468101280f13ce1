//! The policy versions that a history moves between. Their limits are low, so that they are met.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::json;
use sluice_core::policy::{Definition, Offer, Pins, Policy, Rulebook};
use sluice_core::protocol::Era;
use sluice_core::time::Span;

pub const VERSIONS: u32 = 3;
pub const LOOP_WINDOW: Span = Span::seconds(20);
pub const DUPLICATE_WINDOW: Span = Span::seconds(30);
pub const WRITES: [&str; 4] = ["pay", "tell", "edit", "wire"];

/// The model reads a version's limits from here, and not from what the gate parsed.
pub struct Limits {
    pub calls_per_minute: usize,
    pub loop_calls: usize,
    pub open_proposals: usize,
    pub per_call: u64,
    pub per_day: u64,
    pub terms: &'static str,
}

thread_local! {
    static RULEBOOKS: Vec<Rc<Rulebook>> = (0..VERSIONS).map(compile).map(Rc::new).collect();
}

pub fn limits(version: u32) -> Limits {
    match version {
        0 => Limits { calls_per_minute: 40, loop_calls: 8, open_proposals: 5, per_call: 3, per_day: 20, terms: "a" },
        1 => Limits { calls_per_minute: 20, loop_calls: 3, open_proposals: 2, per_call: 2, per_day: 12, terms: "a" },
        _ => Limits { calls_per_minute: 60, loop_calls: 6, open_proposals: 4, per_call: 4, per_day: 35, terms: "b" },
    }
}

pub fn rulebook(version: u32) -> Rc<Rulebook> {
    RULEBOOKS.with(|rulebooks| Rc::clone(&rulebooks[version as usize]))
}

fn compile(version: u32) -> Rulebook {
    let Limits { calls_per_minute, loop_calls, open_proposals, per_call, per_day, terms } = limits(version);
    let source = format!(
        r#"
        terms = {{ version = "{terms}", text = "Be careful." }}
        budgets.money = {{ per_call = {per_call}, per_day = {per_day} }}
        upstreams.bank = {{ url = "https://bank.example.com/mcp", timeout = "5s" }}
        webhooks.ops = {{ url_secret = "HOOK_URL", signing_secret = "HOOK_SECRET" }}

        [limits]
        calls_per_minute = {calls_per_minute}
        loop_calls = {loop_calls}
        loop_window = "{LOOP_WINDOW}"
        open_proposals = {open_proposals}
        duplicate_window = "{DUPLICATE_WINDOW}"
        proposal_ttl = "1m"
        approval_ttl = "5m"

        [tools]
        read = {{ upstream = "bank", effect = "read" }}
        look = {{ upstream = "bank", effect = "sensitive_read" }}
        pay = {{ upstream = "bank", effect = "write", tier = "auto", spend.money = "args.amount" }}
        tell = {{ upstream = "bank", effect = "write", tier = "notify" }}
        # With no guard against duplicates, only its proposal keeps this from being sent twice.
        wire = {{ upstream = "bank", effect = "write", tier = "approve", idempotent = true }}

        [tools.edit]
        upstream = "bank"
        effect = "write"
        inspect = {{ tool = "look", args = "{{'item': args.item}}" }}
        watch = "state.revision"
        bind.revision = "state.revision"
        spend.money = "args.amount"
        "#
    );
    let policy = Policy::parse(&source).unwrap();
    assert_eq!(policy.check(), []);
    let definition = Definition { tool: json!({"inputSchema": {"type": "object"}}), route: None };
    let tools = policy.tools.keys().map(|name| (name.get_ref().clone(), Ok(definition.clone()))).collect();
    let offers = BTreeMap::from([("bank".into(), Offer { era: Some(Era::Stateless), tools })]);
    let pins = policy.pin(&Pins::new(), &offers).unwrap().pins;
    Rulebook::new(version, policy, pins, |_| None)
}
