//! Budgets, against a model that remembers every charge.

use serde_json::{Value, json};
use sluice_core::refusal::Code;
use sluice_core::time::{Span, Timestamp};

use crate::fixture::Fixture;

const POLICY: &str = "
budgets.money = { per_call = 4, per_day = 20 }
tools.pay = { upstream = 'up', effect = 'write', tier = 'auto', idempotent = true, spend.money = 'args.amount' }";

fn tenths(count: u64) -> Value {
    json!({"amount": count as f64 / 10.0})
}

#[test]
fn a_day_never_holds_more_than_the_budget_and_a_charge_is_held_at_most_a_minute_longer() {
    for seed in 0..20 {
        let (mut rng, mut fixture) = (fastrand::Rng::with_seed(seed), Fixture::new(POLICY));
        let mut charges = Vec::<(Timestamp, u64)>::new();
        for _ in 0..150 {
            let now = fixture.now + Span::seconds(rng.choice([4, 20, 60, 3600, 4 * 3600]).unwrap());
            fixture.now = now;
            fixture.disturb(&mut rng);
            let amount = rng.u64(1..=45);
            let spent = |span| charges.iter().filter(|(at, _)| now - *at < span).map(|(_, spent)| spent).sum::<u64>();
            match fixture.call("pay", tenths(amount)) {
                Ok(()) => {
                    assert!(amount <= 40 && spent(Span::DAY) + amount <= 200, "seed {seed}");
                    charges.push((now, amount));
                }
                Err(refusal) => {
                    assert_eq!(refusal.code, Code::BudgetExceeded);
                    assert!(amount > 40 || spent(Span::seconds(86_460)) + amount > 200, "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn the_wait_that_a_refusal_names_is_enough_and_a_second_less_is_not() {
    for seed in 0..20 {
        let (mut rng, mut fixture) = (fastrand::Rng::with_seed(seed), Fixture::new(POLICY));
        let (amount, wait) = loop {
            fixture.now = fixture.now + Span(rng.u64(5000..900_000));
            let amount = rng.u64(1..=40);
            if let Err(refusal) = fixture.call("pay", tenths(amount)) {
                break (amount, refusal.retry_after.unwrap());
            }
        };
        fixture.now = fixture.now + wait - Span::seconds(1);
        assert!(fixture.call("pay", tenths(amount)).is_err(), "seed {seed}");
        fixture.now = fixture.now + Span::seconds(1);
        assert!(fixture.call("pay", tenths(amount)).is_ok(), "seed {seed}");
    }
}

#[test]
fn a_call_that_no_wait_would_let_through_names_none() {
    for amount in [json!(4.000_001), json!(u64::MAX), json!(1e300)] {
        let refusal = Fixture::new(POLICY).call("pay", json!({"amount": amount})).unwrap_err();
        assert_eq!((refusal.code, refusal.retry_after), (Code::BudgetExceeded, None));
    }
}
