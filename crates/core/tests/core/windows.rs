//! The rate limit and the loop guard, against models that remember every call.

use serde_json::json;
use sluice_core::refusal::Code;
use sluice_core::time::{Span, Timestamp};

use crate::fixture::Fixture;

const TOOLS: &str = "tools.a = { upstream = 'up', effect = 'read' }\ntools.b = { upstream = 'up', effect = 'read' }";

/// The code and the wait in seconds, if the call is refused.
fn refused(fixture: &mut Fixture, tool: &str) -> Option<(Code, u64)> {
    fixture.call(tool, json!({})).err().map(|refusal| (refusal.code, refusal.retry_after.unwrap().whole_seconds()))
}

#[test]
fn the_rate_limit_admits_exactly_what_fits_the_last_minute_and_names_the_wait() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limit = rng.usize(1..15);
        let mut fixture = Fixture::new(&format!("limits = {{ calls_per_minute = {limit}, loop_calls = 99 }}\n{TOOLS}"));
        let mut admitted = Vec::<Timestamp>::new();
        for _ in 0..200 {
            let now = fixture.now + Span(rng.choice([0, 1, 999, 4000, 10_000]).unwrap());
            fixture.now = now;
            fixture.disturb(&mut rng);
            admitted.retain(|at| now - *at < Span::MINUTE);
            let wait = (admitted.len() == limit).then(|| (admitted[0] + Span::MINUTE - now).whole_seconds());
            assert_eq!(refused(&mut fixture, "a"), wait.map(|wait| (Code::RateLimited, wait)), "seed {seed}");
            admitted.extend(wait.is_none().then_some(now));
        }
    }
}

#[test]
fn a_looping_tool_alone_is_blocked_for_one_window_however_often_it_is_tried() {
    let window = Span::seconds(30);
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limit = rng.usize(1..8);
        let limits = format!("limits = {{ calls_per_minute = 999, loop_calls = {limit}, loop_window = '{window}' }}");
        let mut fixture = Fixture::new(&format!("{limits}\n{TOOLS}"));
        let mut tools = ["a", "b"].map(|name| (name, Vec::<Timestamp>::new(), Timestamp(0)));
        for _ in 0..200 {
            let now = fixture.now + Span(rng.choice([0, 1, 999, 2000, 10_000]).unwrap());
            fixture.now = now;
            fixture.disturb(&mut rng);
            let (name, calls, blocked_until) = &mut tools[rng.usize(..2)];
            calls.retain(|at| now - *at < window);
            if now >= *blocked_until && calls.len() == limit {
                *blocked_until = now + window;
            }
            let block = (now < *blocked_until).then(|| (Code::LoopDetected, (*blocked_until - now).whole_seconds()));
            assert_eq!(refused(&mut fixture, name), block, "seed {seed}");
            calls.extend(block.is_none().then_some(now));
        }
    }
}

#[test]
fn a_large_window_never_admits_too_many_and_holds_a_call_at_most_a_thousandth_longer() {
    let (limit, mut rng) = (1500, fastrand::Rng::with_seed(1));
    let mut fixture = Fixture::new(&format!("limits = {{ calls_per_minute = {limit}, loop_calls = 9999 }}\n{TOOLS}"));
    let (mut admitted, mut refusals) = (Vec::<Timestamp>::new(), 0);
    for step in 0..5000 {
        let now = fixture.now + Span(rng.u64(1..60));
        fixture.now = now;
        if step % 20 == 0 {
            fixture.disturb(&mut rng);
        }
        let within = |span: u64| admitted.len() - admitted.partition_point(|at| (now - *at).0 >= span);
        if refused(&mut fixture, "a").is_some() {
            assert!(within(60_060) >= limit);
            refusals += 1;
        } else {
            assert!(within(60_000) < limit);
            admitted.push(now);
        }
    }
    assert!(refusals > 500 && admitted.len() > 2 * limit);
}
