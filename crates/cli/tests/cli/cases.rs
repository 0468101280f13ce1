//! `policy test`: every expectation can pass, and can fail.

use serde_json::json;

use crate::folder::{Folder, Run};

const POLICY: &str = r#"
[terms]
version = "1"
text = "Be careful."

[budgets.cents]
per_day = 100

[upstreams.bank]
url = "https://bank.example.com/mcp"
auth = { oauth = { token_url = "https://login.example.com/token", client_id = "sluice", secret = "BANK_SECRET" } }
headers = { X-Tenant = "key.tenant" }

[upstreams.mail]
kind = "rest"
url = "https://mail.example.com/v1"
auth = { bearer = "MAIL_TOKEN" }

[tools.account]
upstream = "bank"
effect = "sensitive_read"
bind = { tenant = "key.tenant" }
labels = { account = "args.id" }

[tools.pay]
upstream = "bank"
effect = "write"
scope = "pay"
enabled_by = "ENABLE_PAY"
approve_when = "args.cents > 90"
inspect = { tool = "account", args = "{'id': args.id}" }
watch = "state.owner"
preview = "{'to': state.owner, 'cents': args.cents}"
spend = { cents = "args.cents" }
require = [{ that = "now < timestamp(state.open_until)", code = "account_closed" }]

[tools.post]
upstream = "mail"
effect = "write"
tier = "notify"
method = "POST"
path = "/boxes/{box}"
schema = { type = "object", properties = { box = { type = "string" }, text = {} } }
"#;

const SETTING: &str = r#"
key = { tenant = "acme", scopes = ["pay"] }
vars = { ENABLE_PAY = true }
now = 2030-01-01T09:00:00Z
"#;

const READ: &str = r#"
[[case]]
call = "account"
args = { id = "a1" }
reply = { owner = "ana@example.com", opened = 2020-05-01 }
expect = "runs"
"#;

const PAY: &str = r#"
[[case]]
call = "pay"
args = { id = "a1", cents = 60 }
state = { owner = "ana@example.com", open_until = "2030-01-09T00:00:00Z" }
expect = "proposes"
"#;

const POST: &str = r#"
[[case]]
call = "post"
args = '{"box": "a b", "text": null}'
reply = "Queued with stand-in-for-MAIL_TOKEN."
expect = "runs"
"#;

fn test(cases: &str) -> Run {
    Folder::with(&[("policy.toml", POLICY), ("policy.cases.toml", &format!("{SETTING}{cases}"))])
        .sluice(&["policy", "test"])
}

#[test]
fn each_expectation_passes_when_it_is_right_and_says_what_came_when_it_is_wrong() {
    let expectations = [
        (
            READ,
            r#"sent = { id = "a1", tenant = "acme" }"#,
            r#"sent = { id = "a1" }"#,
            r#"sent.tenant: expected nothing, got "acme""#,
        ),
        (READ, r#"headers = { x-tenant = "acme" }"#, r#"headers = { x-tenant = "other" }"#, r#"got "acme""#),
        (READ, r#"labels = { account = "a1" }"#, r#"labels = { account = "a2" }"#, r#"got "a1""#),
        (READ, r#"result = { owner = "[email]", opened = "2020-05-01" }"#, "result = {}", r#"got "[email]""#),
        (READ, r#"hides = ["ana@"]"#, "hides = [\"ana@\"]\nkey = { scopes = [\"pii\"] }", "the reply shows `ana@`"),
        (READ, r#"shows = ["[email]"]"#, r#"shows = ["ana@"]"#, "does not show `ana@`"),
        (PAY, r#"tier = "confirm""#, r#"tier = "approve""#, r#"tier: expected "approve", got "confirm""#),
        (PAY, "spend = { cents = 60.0 }", "spend = { cents = 61 }", "spend.cents: expected 61, got 60"),
        (PAY, r#"preview = { to = "[email]", cents = 60 }"#, "preview = { cents = 60 }", "preview.to"),
        (POST, r#"request = "POST /v1/boxes/a%20b""#, r#"request = "GET /""#, "POST /v1/boxes/a%20b"),
        (POST, r#"sent = '{"text": null}'"#, "sent = {}", "sent.text: expected nothing, got null"),
        (POST, r#"result = "Queued with [redacted:secret].""#, r#"tier = "auto""#, r#"got "notify""#),
    ];
    for (case, right, wrong, said) in expectations {
        test(&format!("{case}{right}")).exits(0).says("1 passed, 0 failed");
        test(&format!("{case}{wrong}")).exits(1).says(said).says("policy.cases.toml:6:");
    }
}

#[test]
fn the_key_the_variables_the_time_and_the_terms_each_decide() {
    let refusals = [
        ("key = { scopes = [] }", "scope_missing"),
        ("key = { expires_at = 2030-01-01T08:59:00Z }", "unauthorized"),
        ("vars = { ENABLE_PAY = \"\" }", "tool_disabled"),
        ("now = \"2030-02-01\"", "account_closed"),
        ("terms_accepted = false", "terms_required"),
    ];
    for (setting, code) in refusals {
        test(&format!("{PAY}{setting}")).exits(1).says(&format!("expected a proposal, but it was refused with {code}"));
        let refused = PAY.replace("proposes", "refused");
        test(&format!("{refused}{setting}\ncode = \"{code}\"")).exits(0);
        test(&format!("{refused}{setting}\ncode = \"read_only\"")).exits(1).says("expected read_only");
    }
}

#[test]
fn steps_share_an_account_and_cases_do_not() {
    let case = format!(
        r#"{PAY}
[[case.then]]
call = "confirm_change"
expect = "runs"
[[case.then]]
call = "pay"
args = {{ id = "a1", cents = 50 }}
expect = "refused"
code = "budget_exceeded"
[[case.then]]
wait = "25h"
call = "pay"
args = {{ id = "a1", cents = 95 }}
expect = "proposes"
tier = "approve"
[[case.then]]
call = "get_proposal"
args = {{ wait_seconds = 50 }}
expect = "runs"
shows = ["awaiting_approval"]
"#
    );
    test(&case.repeat(2)).exits(0).says("2 passed");
}

#[test]
fn a_case_that_could_pass_by_mistake_is_not_run() {
    test(&format!("{READ}snet = {{}}")).exits(2).says("did you mean `sent`?");
    test(&format!("{READ}preview = {{}}")).exits(2).says("`preview` goes with");
    test(&READ.replace("runs", "refused")).exits(2).says("which `code`");
    test(&format!("{READ}key = {{ tennant = \"x\" }}")).exits(2).says("did you mean `tenant`?");
    test("").exits(2).says("no [[case]]");
    test(&PAY.replace("state =", "reply =")).exits(1).says("must give its `state`");
}

#[test]
fn saved_pins_bring_the_schema_and_without_them_it_says_so() {
    let folder = Folder::with(&[("policy.toml", POLICY), ("policy.cases.toml", &format!("{SETTING}{READ}"))]);
    folder.sluice(&["policy", "test"]).exits(0).says("No pins are saved for bank");
    let tool = json!({"tool": {"inputSchema": {"type": "object", "properties": {"id": {"type": "integer"}}}}});
    folder.write("policy.pins.json", json!({"bank": {"account": tool, "pay": tool}}).to_string());
    let report = folder.sluice(&["policy", "test", "--json"]).exits(1).says("invalid_arguments").json();
    assert_eq!((&report["failed"], &report["open_schemas"]), (&json!(1), &json!([])));
}
