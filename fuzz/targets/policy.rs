//! Policies, expressions and schemas. Sections: arguments, an expression, a schema, a policy.
//! A policy that is accepted decides a call with those arguments.
#![no_main]

use std::collections::BTreeMap;

use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use sluice_core::decide::{Caller, Situation};
use sluice_core::json;
use sluice_core::key::Key;
use sluice_core::policy::{Definition, Offer, Pins, Policy, Problem, Rulebook, Scope};
use sluice_core::protocol::header;
use sluice_core::schema::{self, Schema};
use sluice_core::time::Timestamp;
use sluice_fuzz::{assert_json_object, sections};

/// In `state`, and in no input, so no error may hold it.
const HIDDEN: &str = "\u{e000}hidden\u{e001}";
const NOW: Timestamp = Timestamp(1_800_000_000_000);

fuzz_target!(|input: &str| {
    let [arguments, source, schema, policy] = sections(input);
    let arguments = json::parse(arguments).unwrap_or(json!({}));
    let state = json!({"secret": HIDDEN, "items": [HIDDEN], "version": 7, "price": 0.10});
    expression(source, &arguments, &state, !input.contains('\u{e000}'));
    let schema = json::parse(schema).ok().filter(|schema| accepts_schema(schema, &arguments));
    if let Some(rulebook) = push(policy, schema.unwrap_or(json!({"type": "object"}))) {
        decide(&rulebook, &arguments, &state);
    }
});

fn expression(source: &str, arguments: &Value, state: &Value, is_hidden: bool) {
    let text = format!("tools.t = {{ upstream = '', effect = 'read', preview = {} }}", json::write(source));
    let Ok(policy) = Policy::parse(&text) else { return };
    let expr = policy.tools["t"].preview.as_ref().unwrap();
    if expr.check(&["args", "state", "now"]).is_ok() {
        match expr.eval(Scope { now: NOW, variables: &[("args", arguments), ("state", state)] }) {
            Ok(value) => assert!(sluice_fuzz::is_json(&value.to_string())),
            Err(why) => assert!(!(is_hidden && why.contains(HIDDEN)), "an error quotes a value: {why}"),
        }
    }
}

fn accepts_schema(schema: &Value, arguments: &Value) -> bool {
    let accepted = Schema::check(schema).is_ok();
    if accepted {
        let compiled = Schema::new(schema.clone()).expect("a schema that was accepted compiles");
        assert!(compiled.validate(arguments).err().is_none_or(|why| !why.is_empty()), "a refusal names no cause");
        assert!(schema::respelled(schema, arguments).is_none_or(|(sent, declared)| sent != declared));
        header::mirrored(schema).unwrap_or_default().iter().for_each(|mirror| assert!(header::is_name(&mirror.header)));
    }
    accepted
}

/// Every upstream offers whatever tool it is asked for, with `schema`.
fn push(source: &str, schema: Value) -> Option<Rulebook> {
    let placed = |problem: &Problem| {
        assert!(!problem.message.is_empty());
        assert!(problem.line.is_none_or(|line| (1..=source.split('\n').count()).contains(&line)), "{problem}");
    };
    let policy = Policy::parse(source).inspect_err(placed).ok()?;
    if policy.check().iter().map(placed).count() > 0 {
        return None;
    }
    let definition = Definition { tool: json!({"inputSchema": schema}), route: None };
    let offers = policy.unpinned(&Pins::new()).into_iter().map(|(upstream, names)| {
        let tools = names.into_iter().map(|name| (name.to_owned(), Ok(definition.clone()))).collect();
        (upstream.to_owned(), Offer { era: None, tools })
    });
    let pinned = policy.pin(&Pins::new(), &offers.collect::<BTreeMap<_, _>>());
    let pins = pinned.inspect_err(|problems| problems.iter().for_each(placed)).ok()?.pins;
    // As another isolate would read it from the database.
    let (policy, pins) = (Policy::parse(policy.source()).unwrap(), serde_json::from_str(&json::write(&pins)).unwrap());
    Some(Rulebook::new(1, policy, pins, |_| None))
}

fn decide(rulebook: &Rulebook, sent: &Value, state: &Value) {
    let caller = Caller::new(Key { tenant: Some("acme".into()), ..Key::default() });
    let situation = Situation { rulebook, caller: &caller, now: NOW, variable: &|_| None };
    for guarded in rulebook.tools() {
        assert_json_object(guarded.listing());
        let Ok(arguments) = situation.settle(guarded, sent.clone(), None) else { continue };
        situation.inspection(guarded, &arguments).ok();
        let Ok(plan) = situation.plan(guarded, arguments, guarded.tool.inspect.as_ref().map(|_| state)) else {
            continue;
        };
        assert!(guarded.schema().unwrap().validate(&plan.arguments).is_ok(), "invalid arguments would be sent");
        for (name, _) in guarded.tool.bind.iter().filter(|(_, expr)| expr.source().get_ref() == "key.tenant") {
            assert_eq!(plan.arguments[name.get_ref()], "acme", "a caller chose a bound argument");
        }
    }
}
