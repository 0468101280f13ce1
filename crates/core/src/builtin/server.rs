//! How the gateway presents itself to one key: capabilities, instructions and the tool list.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::Builtin;
use crate::decide::Situation;
use crate::json::Object;
use crate::policy::Policy;
use crate::protocol::{self, Answer, HANDSHAKE_VERSION, STATELESS_VERSION, VERSIONS, meta};

const GUIDE: &str = "These tools are behind Sluice, a security gateway. A tool that changes something may return a proposal \
    instead of acting: check its preview, then call confirm_change. If it awaits approval, give the user its approval_url and wait \
    with get_proposal. A refusal starts with a code and says what to do next. Never repeat a write whose outcome is unknown \
    without first checking whether it happened.";
const TERMS_GUIDE: &str =
    " Before anything else, call get_terms, show the terms to the user, and call confirm_terms if they agree.";

pub fn discovery(policy: &Policy) -> Answer {
    let result = json!({
        "supportedVersions": VERSIONS,
        "capabilities": capabilities(policy),
        "instructions": instructions(policy),
        "_meta": {meta::SERVER_INFO: protocol::implementation()},
    });
    Answer::own(result.to_string())
}

pub fn initialization(policy: &Policy, requested: Option<&str>) -> Answer {
    let version = requested.filter(|version| *version != STATELESS_VERSION && VERSIONS.contains(version));
    let result = json!({
        "protocolVersion": version.unwrap_or(HANDSHAKE_VERSION),
        "capabilities": capabilities(policy),
        "serverInfo": protocol::implementation(),
        "instructions": instructions(policy),
    });
    Answer::own(result.to_string())
}

/// The tools that this key may use. Terms that are not yet accepted hide none of them: clients
/// keep the first list that they get.
pub fn tool_list(situation: &Situation<'_>) -> Answer {
    let usable: Vec<_> = situation.rulebook.tools().filter(|tool| situation.access(*tool).is_ok()).collect();
    let proposes = usable.iter().any(|guarded| guarded.tool.can_be_proposed());
    let has_terms = situation.rulebook.policy.terms.is_some();
    let own = Builtin::ALL.into_iter().filter(|tool| if tool.concerns_terms() { has_terms } else { proposes });
    let listed =
        usable.iter().map(|tool| Cow::from(tool.listing())).chain(own.map(|tool| tool.listing().to_string().into()));
    Answer::own(format!(r#"{{"tools":[{}]}}"#, listed.collect::<Vec<_>>().join(",")))
}

fn capabilities(policy: &Policy) -> Object {
    let resources = policy.upstreams.values().any(|upstream| upstream.resources.is_some());
    let prompts = policy.upstreams.values().any(|upstream| upstream.prompts.is_some());
    let offered = [
        ("tools", true),
        ("logging", true),
        ("resources", resources),
        ("prompts", prompts),
        ("completions", resources || prompts),
    ];
    offered
        .into_iter()
        .filter(|(_, offered)| *offered)
        .map(|(name, _)| (name.to_owned(), Value::Object(Object::new())))
        .collect()
}

fn instructions(policy: &Policy) -> String {
    let terms = if policy.terms.is_some() { TERMS_GUIDE } else { "" };
    format!("{GUIDE}{terms}\n\n{}", sluice_screen::INSTRUCTIONS)
}
