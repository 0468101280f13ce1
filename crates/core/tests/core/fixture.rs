//! An account under a policy, with a clock that tests move, and short ways to make the rest.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};
use sluice_core::account::{Account, MemoryStore};
use sluice_core::audit::Row;
use sluice_core::decide::{Caller, Situation};
use sluice_core::json;
use sluice_core::key::Key;
use sluice_core::keyring::Keyring;
use sluice_core::policy::{Definition, Offer, Pins, Policy, Rulebook, Scope};
use sluice_core::protocol::Verdict;
use sluice_core::refusal::Refusal;
use sluice_core::time::Timestamp;

/// 2027-01-15T08:00:00Z.
pub const START: Timestamp = Timestamp(1_800_000_000_000);
pub const SECRET: &str = "a signing secret for these tests only";

pub struct Fixture {
    pub now: Timestamp,
    rulebook: Rulebook,
    store: MemoryStore,
    account: Account,
}

impl Fixture {
    /// The policy gains an upstream `up`, which offers every tool that it names.
    pub fn new(source: &str) -> Self {
        let policy = Policy::parse(&format!("upstreams.up.url = 'https://up.example.com'\n{source}")).unwrap();
        assert_eq!(policy.check(), []);
        let definition = Definition { tool: json!({"inputSchema": {"type": "object"}}), route: None };
        let tools = policy.tools.keys().map(|name| (name.get_ref().clone(), Ok(definition.clone()))).collect();
        let pins = policy.pin(&Pins::new(), &BTreeMap::from([("up".into(), Offer { era: None, tools })])).unwrap().pins;
        let store = MemoryStore::default();
        Self { now: START, rulebook: Rulebook::new(1, policy, pins, |_| None), account: load(&store, START), store }
    }

    /// A call that succeeds at once if it is let through.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<(), Refusal> {
        let Self { now, rulebook, account, .. } = self;
        let (now, policy, guarded) = (*now, &rulebook.policy, rulebook.tool(tool).unwrap());
        let situation = Situation { rulebook, caller: &Caller::new(Key::default()), now, variable: &|_| None };
        let mut ticket = account.admit(Row { at: now, ..Row::default() }, &policy.limits, now)?;
        let outcome = account.check_loop(&mut ticket, guarded, &policy.limits, now).and_then(|()| {
            let plan = situation.plan(guarded, situation.settle(guarded, arguments, None)?, None)?;
            account.authorize(&mut ticket, plan, None, policy, now).map(drop)
        });
        account.finish(ticket, &outcome.as_ref().map_or_else(Verdict::from, |()| Verdict::OK), now)?;
        account.commit()?;
        outcome
    }

    /// Now and then the rows go to the database, or the account loses its memory. Neither may show.
    pub fn disturb(&mut self, rng: &mut fastrand::Rng) {
        if rng.u8(..20) == 0 {
            self.account.tidy(self.now).unwrap();
            while let Some(batch) = self.account.next_batch().unwrap() {
                self.account.acknowledge_batch(batch.last, self.now).unwrap();
            }
        }
        if rng.u8(..20) == 0 {
            self.account = load(&self.store, self.now);
        }
    }
}

/// Checks and evaluates an expression over `args`, which is JSON text. Returns JSON text.
pub fn eval(source: &str, args: &str) -> Result<String, String> {
    let policy = format!("tools.t = {{ upstream = '', effect = 'read', preview = {} }}", json::write(source));
    let policy = Policy::parse(&policy).unwrap();
    let expr = policy.tools["t"].preview.as_ref().unwrap();
    expr.check(&["args", "now"])?;
    expr.eval(Scope { now: START, variables: &[("args", &json::parse(args).unwrap())] }).map(|value| value.to_string())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, impl ToString>, cause: &str) {
    let message = result.err().unwrap_or_else(|| panic!("expected `{cause}`, and it succeeded")).to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}

fn load(store: &MemoryStore, now: Timestamp) -> Account {
    Account::load("key", Box::new(store.clone()), Rc::new(Keyring::new(SECRET, [])), now).unwrap()
}
