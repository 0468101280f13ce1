//! What agents, operators and fate do in one step of a history.

use std::rc::Rc;

use serde_json::{Value, json};
use sluice_core::account::Operation;
use sluice_core::key::{Credential, KeyChange};
use sluice_core::time::Span;
use sluice_gate::{Arrival, Command, Response};

use crate::runtime::Runtime;
use crate::world::World;
use crate::{model, policy};

const TOKEN_HASH: &str = "the hash of a token";

pub fn set_up(runtime: &mut Runtime) {
    let settings = KeyChange { name: Some("agent".into()), ..KeyChange::default() };
    operate(runtime, |by| Command::Mint { settings, token_hash: TOKEN_HASH.into(), by });
    accept_terms(runtime);
    runtime.wait(Span::seconds(1));
    runtime.world.calm.set(false);
}

pub fn step(runtime: &mut Runtime) {
    let world = Rc::clone(&runtime.world);
    let proposal = || json!({"proposal_id": recent_proposal(&world)});
    match world.roll(0..100) {
        0..12 => call(runtime, "read", json!({})),
        12..48 => call(runtime, world.pick(&policy::WRITES), write_arguments(&world)),
        48..51 => repeat_on_purpose(runtime),
        51..69 => {
            let proposal = proposal();
            (0..world.roll(1..3)).for_each(|_| call(runtime, "confirm_change", proposal.clone()));
        }
        69..72 => call(runtime, "cancel_proposal", proposal()),
        72..74 => call(runtime, "get_proposal", json!({"proposal_id": recent_proposal(&world), "wait_seconds": 2})),
        74..80 => accept_terms(runtime),
        80..90 => {
            let (id, approved) = (recent_proposal(&world), world.roll(0..5) > 0);
            operate(runtime, move |by| Command::Decide { id, approved, reason: None, by });
        }
        90..93 => {
            let change = KeyChange { read_only: Some(world.roll(0..6) == 0), ..KeyChange::default() };
            operate(runtime, |by| Command::Change { change, by });
        }
        _ => upset(runtime),
    }
    let longest = world.pick(&[1, 1, 30, 30, 300, 3000, 10_000]);
    runtime.wait(Span(world.roll(0..longest)));
}

fn upset(runtime: &mut Runtime) {
    let world = Rc::clone(&runtime.world);
    match world.roll(0..100) {
        0..45 => {
            world.count("crash");
            runtime.crash();
        }
        45..60 => world.tables.borrow_mut().policy_version = world.roll(0..policy::VERSIONS.into()) as u32,
        60..68 => world.tables.borrow_mut().down_until = world.now.get() + Span(world.roll(0..90_000)),
        68..75 => (0..30).for_each(|_| call(runtime, "read", json!({}))),
        75..83 => runtime.sweep(),
        83..94 => runtime.wait(Span(world.roll(0..400_000))),
        // An alert is given up after a day, so those that are due go out first.
        94..99 => {
            runtime.recover();
            runtime.wait(Span::HOUR.times(world.roll(10..24)));
            world.calm.set(false);
        }
        _ => operate(runtime, |by| Command::Revoke { by }),
    }
}

/// From so few choices that the same write often comes again.
fn write_arguments(world: &World) -> Value {
    json!({"item": world.roll(0..3), "amount": world.roll(1..4)})
}

fn recent_proposal(world: &World) -> String {
    let ids: Vec<_> = world.history.borrow().proposals.keys().rev().take(3).cloned().collect();
    if ids.is_empty() { "none".into() } else { world.pick(&ids) }
}

fn repeat_on_purpose(runtime: &mut Runtime) {
    let history = runtime.world.history.borrow();
    let refused = history.calls.iter().rev().find(|call| call.code() == Some("duplicate_write") && call.is_write());
    let Some(refused) = refused.cloned() else { return };
    drop(history);
    let mut arguments = refused.arguments.clone();
    arguments["sluice_repeat_of"] = refused.refusal()["repeat_of"].clone();
    call(runtime, refused.tool, arguments);
}

fn accept_terms(runtime: &mut Runtime) {
    let version = policy::limits(runtime.world.tables.borrow().policy_version).terms;
    call(runtime, "confirm_terms", json!({"version": version}));
}

fn call(runtime: &mut Runtime, tool: &'static str, arguments: Value) {
    runtime.start(async move |gate, world| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        let (number, trace_id) = world.history.borrow_mut().begin(tool, arguments);
        world.tables.borrow_mut().just_checked = true;
        let arrival = Arrival {
            credential: Credential::TokenHash(TOKEN_HASH.into()),
            origin: "https://sluice.example.com".into(),
            headers: Box::new(move |name| (name == "traceparent").then(|| format!("00-{trace_id}-01-01"))),
            body: body.to_string().into_bytes(),
            gone: if world.mishap(5) { world.travel() } else { Box::pin(std::future::pending()) },
        };
        if let Response::Json { status, body, .. } = gate.receive(arrival).await {
            model::on_answer(&world, number, status, serde_json::from_str(&body).unwrap());
        }
    });
}

fn operate(runtime: &mut Runtime, command: impl FnOnce(Operation) -> Command + 'static) {
    runtime.start(async move |gate, world| {
        let request_id = format!("op_{}", world.roll(0..u64::MAX));
        let command =
            command(Operation { actor: "operator".into(), request_id: request_id.clone(), at: world.now.get() });
        let order = model::on_order(&world, &command);
        if let Ok(outcome) = gate.command(command).await {
            model::on_acknowledged(&world, order, request_id, &outcome);
        }
    });
}
