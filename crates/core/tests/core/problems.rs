//! What a policy's author is told: where the fault is, and what was probably meant.

use sluice_core::policy::{Policy, Problem};

const HEAD: &str =
    "[budgets.recipients]\nper_day = 9\n[upstreams.desk]\nurl = 'https://desk.example.com'\n[tools.send]\n";
const TOOL: &str = "upstream = 'desk'\neffect = 'write'\n";

fn problems(source: &str) -> Vec<Problem> {
    Policy::parse(source).map_or_else(|problem| vec![problem], |policy| policy.check())
}

/// `rest` follows `HEAD`, with `^` before the place that must be named.
#[track_caller]
fn assert_problem(rest: &str, message: &str) {
    let marked = format!("{HEAD}{rest}\n");
    let (before, after) = marked.split_once('^').unwrap();
    let place = (Some(before.split('\n').count()), Some(before.rsplit('\n').next().unwrap().chars().count() + 1));
    let source = format!("{before}{after}");
    for source in [format!("\u{feff}{}", source.replace('\n', "\r\n")), source] {
        let [problem] = &problems(&source)[..] else { panic!("{:?}", problems(&source)) };
        assert!(problem.message.contains(message), "`{problem}` does not say `{message}`");
        assert_eq!((problem.line, problem.column), place, "{problem}");
    }
}

#[test]
fn a_misspelling_is_placed_and_the_nearest_name_is_suggested() {
    assert_problem("upstream = ^'dsek'\neffect = 'write'", "did you mean `desk`?");
    assert_problem("upstream = 'desk'\neffect = ^'wrtie'", "did you mean `write`?");
    for (rest, meant) in [
        ("^aprove_when = 'true'", "approve_when"),
        ("spend = { ^recipient = '1' }", "recipients"),
        ("preview = ^'arg.text'", "args"),
        ("bind.tenant = ^'key.tennant'", "tenant"),
        ("[limits]\n^call_per_minute = 5", "calls_per_minute"),
        ("[^tool.other]", "tools"),
    ] {
        assert_problem(&format!("{TOOL}{rest}"), &format!("did you mean `{meant}`?"));
    }
}

#[test]
fn a_name_like_no_other_gets_no_suggestion() {
    let problems = problems(&format!("{HEAD}upstream = 'zzz'\neffect = 'read'"));
    assert_eq!(problems[0].message, "unknown upstream `zzz`");
}

#[test]
fn a_value_that_cannot_work_is_placed_and_its_cause_is_named() {
    for (rest, cause) in [
        ("preview = ^'args.a +'", "does not compile"),
        ("preview = ^'args.a.shout()'", "unknown function `shout`"),
        ("preview = ^'state.a'", "only a tool with `inspect`"),
        ("watch = ^'args.a'", "`watch` needs `inspect`"),
        ("require = [{ that = 'true', code = ^'busy' }]", "Sluice's own codes"),
        ("[limits]\nloop_calls = ^0", "1 or more"),
        ("[limits]\nproposal_ttl = ^'soon'", "not a duration"),
        ("[budgets.other]\nper_day = ^-1", "negative"),
        ("[upstreams.other]\nurl = ^'http://example.com'", "https"),
    ] {
        assert_problem(&format!("{TOOL}{rest}"), cause);
    }
}

#[test]
fn columns_count_characters_and_not_bytes() {
    assert_problem(&format!("{TOOL}require = [{{ message = '不可以', that = ^'nope' }}]"), "unknown variable `nope`");
}

#[test]
fn every_problem_is_reported_in_the_order_of_the_file() {
    let source = format!("{HEAD}{TOOL}preview = 'x'\nspend.y = '1'\n[tools.a]\neffect = 'read'\nupstream = 'z'");
    assert_eq!(problems(&source).iter().map(|problem| problem.line.unwrap()).collect::<Vec<_>>(), [8, 9, 12]);
}
