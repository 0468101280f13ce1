//! A finished history, held against the rows that reached the database.

use std::collections::BTreeMap;

use sluice_core::account::Store;
use sluice_core::audit::{Head, Link, Outcome, Row};
use sluice_core::time::Span;

use super::{History, Sending};
use crate::policy::{self, DUPLICATE_WINDOW, LOOP_WINDOW};
use crate::world::{World, keyring};

/// Journal records that are kept for reuse.
const MOST_SPARE_RECORDS: usize = 32;

pub fn check_history(world: &World) {
    let (history, tables) = (world.history.borrow(), world.tables.borrow());
    let rows: Vec<_> = tables.rows.values().collect();
    chain_verifies(&tables.rows);
    chain_verifies(&tables.consents);
    every_answer_has_one_row(&history, &rows);
    every_sending_has_one_true_row(&history, &rows);
    no_write_is_repeated_by_accident(world, &history, &rows);
    no_window_is_exceeded(&rows);
    every_alert_is_delivered(&history, &rows);
    let copy = tables.keys.values().next_back().unwrap();
    assert!(!history.is_revoked || copy.revoked_at.is_some(), "operators' lists do not show the revocation");
}

/// An idle key ends up with a few records, no alarm, and nothing that an agent sent.
pub fn check_leftovers(world: &World) {
    let records = world.records.first("", "", usize::MAX).unwrap();
    let (spare, rest): (Vec<_>, Vec<_>) =
        records.iter().map(|(key, _)| key).partition(|key| key.starts_with("journal/"));
    assert!(spare.len() <= MOST_SPARE_RECORDS, "{} journal records are left", spare.len());
    assert!(rest.iter().all(|key| !key.contains('/')), "records are left: {rest:?}");
    assert_eq!(world.alarm.get(), None, "an idle key still wakes");
}

fn chain_verifies<T: Link + Clone>(rows: &BTreeMap<u64, T>) {
    let (keyring, mut head) = (keyring(), Head::default());
    assert!(rows.values().all(|row| head.follow(&keyring, row.clone())), "the chain breaks after {}", head.seq);
}

fn every_answer_has_one_row(history: &History, rows: &[&Row]) {
    let mut limited = 0;
    for call in &history.calls {
        let own: Vec<_> =
            rows.iter().filter(|row| row.tool != "look" && row.trace_id.as_ref() == Some(&call.trace_id)).collect();
        assert!(own.len() <= 1, "one call has several rows: {own:?}");
        match (&call.answer, own.first()) {
            (Some((429, _)), _) => limited += 1,
            (None | Some((401 | 503, _)), _) => {}
            (Some((_, message)), _) if message.to_string().contains("could not record") => {}
            (Some((_, message)), None) => panic!("`{}` was answered with no row: {message}", call.tool),
            // Storage can fail once a write has left, and its row then stays as it was before.
            (_, Some(row)) if row.outcome == Outcome::Unknown => {}
            (_, Some(row)) => assert_eq!(row.code.as_deref().filter(|code| *code != "tool_error"), call.code()),
        }
    }
    let shared = rows.iter().any(|row| row.code.as_deref() == Some("rate_limited"));
    assert!(limited == 0 || shared, "calls over the rate limit have no row");
    for order in &history.orders {
        assert_eq!(rows.iter().filter(|row| row.request_id == *order).count(), 1, "rows for an operator's order");
    }
}

fn every_sending_has_one_true_row(history: &History, rows: &[&Row]) {
    for sending in history.sendings.iter().filter(|sending| sending.tool != "read") {
        let row = row_of(sending, rows);
        match row.outcome {
            Outcome::Ok => assert!(sending.ran, "a row reports a call that did not run: {row:?}"),
            Outcome::Unknown => {}
            _ => assert!(!(sending.ran && sending.is_write()), "a row denies a write that ran: {row:?}"),
        }
    }
}

fn no_write_is_repeated_by_accident(world: &World, history: &History, rows: &[&Row]) {
    let mut alike = BTreeMap::<_, Vec<&Sending>>::new();
    for write in history.sendings.iter().filter(|sending| sending.is_write() && sending.tool != "wire") {
        let what = (&write.tool, write.arguments["item"].as_u64(), write.arguments["amount"].as_u64());
        let earlier = alike.entry(what).or_default();
        let stands_in_the_way = |first: &&Sending| {
            let row = row_of(first, rows);
            match row.outcome {
                Outcome::Ok => write.at < row.at + Span(row.duration_ms) + DUPLICATE_WINDOW,
                Outcome::Unknown => write.at < first.at + Span::DAY,
                _ => write.at < row.at + Span(row.duration_ms),
            }
        };
        if earlier.iter().any(stands_in_the_way) {
            // The value that allows a repeat is the id of the last call that was let through, which
            // storage may have stopped short of sending.
            let last = earlier.last().unwrap();
            let is_unsent = |id: &str| history.sendings.iter().all(|sent| !sent.is_write() || sent.request_id != id);
            let asked = history.calls.iter().filter(|call| {
                (call.tool, &call.arguments["item"], &call.arguments["amount"])
                    == (write.tool.as_str(), &write.arguments["item"], &write.arguments["amount"])
            });
            let mut asked = asked.filter_map(|call| call.arguments["sluice_repeat_of"].as_str());
            assert!(asked.any(|id| id == last.request_id || is_unsent(id)), "a write was sent again unasked: {what:?}");
            world.count("sent on purpose again");
        }
        earlier.push(write);
    }
}

/// A plain read that a crash cut off has no row and no answer, and is not counted.
fn no_window_is_exceeded(rows: &[&Row]) {
    let counted = |row: &&Row| row.policy_version.is_some() && row.tool != "look";
    let admitted: Vec<_> =
        rows.iter().copied().filter(counted).filter(|row| row.code.as_deref() != Some("rate_limited")).collect();
    let passed_guard = |row: &&Row| {
        let is_direct = ["read", "pay", "tell"].contains(&row.tool.as_str());
        is_direct && !matches!(row.code.as_deref(), Some("loop_detected" | "busy"))
    };
    let guarded: Vec<_> = admitted.iter().copied().filter(passed_guard).collect();
    // Of calls in one millisecond the last was held to its limit, and the rows do not say which that was.
    let within = |rows: &[&Row], last: &Row, span: Span, limit: fn(policy::Limits) -> usize| {
        let ties = rows.iter().filter(|row| row.at == last.at);
        let limit = ties.map(|row| limit(policy::limits(row.policy_version.unwrap()))).max().unwrap();
        let calls = rows.iter().filter(|row| row.at <= last.at && last.at - row.at < span).count();
        assert!(calls <= limit, "{calls} calls in {span}, of {limit}, up to {last:?}");
    };
    for last in &admitted {
        within(&admitted, last, Span::MINUTE, |limits| limits.calls_per_minute);
    }
    for last in &guarded {
        let same_tool: Vec<_> = guarded.iter().copied().filter(|row| row.tool == last.tool).collect();
        within(&same_tool, last, LOOP_WINDOW, |limits| limits.loop_calls);
    }
}

fn every_alert_is_delivered(history: &History, rows: &[&Row]) {
    let delivered = |kind: &str, field: &str, id: &str| {
        let found = history.alerts.iter().any(|alert| alert["type"] == kind && alert["data"][field] == id);
        assert!(found, "no {kind} was delivered for {id}");
    };
    for write in history.sendings.iter().filter(|sending| sending.is_write()) {
        if write.tool == "tell" {
            delivered("call.notified", "request_id", &write.request_id);
        }
        if row_of(write, rows).outcome == Outcome::Unknown {
            delivered("outcome.unknown", "request_id", &write.request_id);
        }
    }
    for (id, _) in history.proposals.iter().filter(|(_, proposal)| proposal.tool == "wire") {
        delivered("approval.requested", "proposal_id", id);
    }
    for (code, kind) in [("loop_detected", "loop.detected"), ("budget_exceeded", "budget.exhausted")] {
        let waits = |call: &super::Call| call.code() == Some(code) && call.refusal()["retry_after"].is_number();
        if history.calls.iter().any(waits) {
            delivered(kind, "code", code);
        }
    }
}

fn row_of<'a>(sending: &Sending, rows: &[&'a Row]) -> &'a Row {
    match rows.iter().filter(|row| row.request_id == sending.request_id && row.tool == sending.tool).collect::<Vec<_>>()
        [..]
    {
        [row] => row,
        ref rows => panic!("`{}` was sent as {}, and has {} rows", sending.tool, sending.request_id, rows.len()),
    }
}
