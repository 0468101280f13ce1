//! Checks on what the policy guards, and on what it leaves undecided or turned off.

use std::collections::BTreeSet;

use sluice_core::alert::Kind;
use sluice_core::policy::{Policy, Rulebook, Tier, Tool};
use sluice_gate::Host;

use super::{Check, listed};
use crate::app::App;

const LARGE_BODY_BYTES: usize = 1 << 20;

pub fn policy(rulebook: &Rulebook) -> Check {
    let (version, tools) = (rulebook.version.unwrap_or_default(), rulebook.policy.tools.len());
    Check::new("policy", format!("Version {version} is in force. Tools: {tools}."))
        .fail(rulebook.version.is_none().then_some("No policy has been pushed, so agents see no tools. Push one."))
}

pub fn policy_secrets(host: &dyn Host, policy: &Policy) -> Check {
    let problems = policy.check_secrets(|name| host.variable(name));
    Check::new("policy_secrets", "Every secret that the policy names is set.")
        .fail(listed(problems).map(|problems| format!("The policy names secrets that cannot be used: {problems}.")))
}

pub fn write_switches(host: &dyn Host, policy: &Policy) -> Check {
    let switches: BTreeSet<_> = policy.tools.values().filter_map(|tool| tool.enabled_by.as_deref()).collect();
    let setting = |name: &str| host.variable(name).filter(|value| value == "true" || value == "false");
    let decided = listed(switches.iter().filter_map(|name| Some(format!("{name} is {}", setting(name)?))));
    let undecided = listed(switches.iter().filter(|name| setting(name).is_none()));
    let message =
        decided.map_or("No tool is behind a switch.".into(), |all| format!("Every switch is decided: {all}."));
    Check::new("write_switches", message).fail(undecided.map(|names| {
        format!(
            "These switches are undecided, so their tools are off: {names}. Set each variable to \"true\" or \"false\"."
        )
    }))
}

pub fn body_limit(policy: &Policy) -> Check {
    let message = format!("Requests are limited to {} bytes.", policy.limits.body_bytes);
    let large = policy.limits.body_bytes > LARGE_BODY_BYTES;
    let advice = large.then(|| {
        format!("{message} Lower `body_bytes` unless a tool needs that much: large bodies wait their turn for memory.")
    });
    Check::new("body_limit", message).warn(advice)
}

pub fn watch(policy: &Policy) -> Check {
    let unwatched = tools(policy, |tool| tool.writes() && tool.can_be_proposed() && tool.watch.is_none());
    Check::new("watch", "Every write that can be proposed has `watch`.").warn(unwatched.map(|names| {
        format!("These writes can be confirmed after what they act on has changed: {names}. Add `inspect` and `watch`, unless they only create.")
    }))
}

pub fn screening(policy: &Policy) -> Check {
    let relaying =
        policy.upstreams.iter().filter(|(_, upstream)| upstream.resources.is_some() || upstream.prompts.is_some());
    let relaying = relaying.map(|(name, upstream)| (format!("upstream {name}"), upstream.rules().parts));
    let all: Vec<_> =
        policy.tools.iter().map(|(name, tool)| (name.to_string(), tool.rules.parts)).chain(relaying).collect();
    let off = |part: &str, names: Option<String>| {
        names.map(|names| format!("{part} for: {names}. Take that out of `screen` unless it is needed."))
    };
    Check::new("screening", "Personal data, secrets and untrusted text are screened everywhere.")
        .fail(off("Secrets are not redacted", listed(all.iter().filter(|(_, on)| !on.secrets).map(|(name, _)| name))))
        .warn(off(
            "Personal data is not masked",
            listed(all.iter().filter(|(_, on)| !on.personal).map(|(name, _)| name)),
        ))
        .warn(off(
            "Untrusted text is not marked",
            listed(all.iter().filter(|(_, on)| !on.untrusted).map(|(name, _)| name)),
        ))
}

pub async fn approvals(app: &App, policy: &Policy) -> Result<Check, String> {
    let sql = "SELECT id FROM operators WHERE role IN ('admin', 'approver') AND revoked_at IS NULL LIMIT 1";
    let no_approver = app.db.rows(sql, &[]).await?.is_empty();
    let unheard = |kind| !policy.webhooks.values().any(|webhook| webhook.wants(kind));
    let approved = tools(policy, |tool| tool.tier() == Tier::Approve || tool.approve_when.is_some());
    let notifying = tools(policy, |tool| tool.tier() == Tier::Notify);
    Ok(Check::new("approvals", "Wherever a tool needs a person, there is one to decide and a webhook to tell them.")
        .warn(approved.as_ref().filter(|_| no_approver).map(|names| {
            format!("Only the holder of ADMIN_TOKEN can approve {names}. Add an operator with the role approver.")
        }))
        .warn(approved.filter(|_| unheard(Kind::ApprovalRequested)).map(|names| {
            format!(
                "Nobody is told when an approval is waiting for {names}. Add a webhook that takes `approval.requested`."
            )
        }))
        .fail(notifying.filter(|_| unheard(Kind::CallNotified)).map(|names| {
            format!("These run at once with nobody notified: {names}. Add a webhook that takes `call.notified`.")
        })))
}

fn tools(policy: &Policy, matches: impl Fn(&Tool) -> bool) -> Option<String> {
    listed(policy.tools.iter().filter(|(_, tool)| matches(tool)).map(|(name, _)| name))
}
