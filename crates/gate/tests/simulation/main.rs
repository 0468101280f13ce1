//! The real gate in a simulated world, where a seed decides what agents and operators do, how long
//! everything takes and what breaks. `model` holds what must be true whatever happens.
//!
//! `SIMULATION_SEEDS=3000` runs more histories, and `SIMULATION_SEEDS=17..18` replays one.
#![cfg(test)]

mod actors;
mod database;
mod model;
mod network;
mod policy;
mod runtime;
mod storage;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use self::runtime::Runtime;

/// A run in which one of these never happened has not tested it.
const EXPECTED: [&str; 24] = [
    "approval_denied",
    "approval_pending",
    "budget_exceeded",
    "busy",
    "duplicate_write",
    "loop_detected",
    "outcome_unknown",
    "policy_unavailable",
    "proposal_cancelled",
    "proposal_expired",
    "proposal_stale",
    "proposal_used",
    "rate_limited",
    "read_only",
    "terms_outdated",
    "too_many_proposals",
    "sent pay",
    "sent edit",
    "sent wire",
    "sent on purpose again",
    "crash",
    "revocation",
    "storage failed before a write",
    "storage failed after a write",
];

#[test]
fn the_promises_hold_in_every_history() {
    let mut seen = BTreeMap::<String, u64>::new();
    for seed in seeds() {
        // In a long history, later work can hide what earlier work left undone.
        let mut runtime = play(seed, if seed % 10 < 2 { 300 } else { seed % 7 });
        model::check_history(&runtime.world);
        runtime.lie_idle();
        model::check_leftovers(&runtime.world);
        for (what, count) in runtime.world.seen.take() {
            *seen.entry(what).or_default() += count;
        }
    }
    println!("{seen:#?}");
    let missed: Vec<_> = EXPECTED.iter().filter(|what| !seen.contains_key(**what)).collect();
    assert!(missed.is_empty() || seeds().count() < 200, "never happened: {missed:?}");
}

#[test]
fn a_seed_replays_the_same_history() {
    let history = || play(3, 300).world.tables.take().rows;
    assert_eq!(history(), history());
}

fn play(seed: u64, steps: u64) -> Runtime {
    let mut runtime = Runtime::new(seed);
    actors::set_up(&mut runtime);
    (0..steps).for_each(|_| actors::step(&mut runtime));
    runtime.recover();
    runtime
}

fn seeds() -> Range<u64> {
    let setting = std::env::var("SIMULATION_SEEDS").unwrap_or("200".into());
    let (first, end) = setting.split_once("..").unwrap_or(("0", &setting));
    let number = |text: &str| text.trim().parse().expect("SIMULATION_SEEDS is a count, or a range like 17..18");
    number(first)..number(end)
}
