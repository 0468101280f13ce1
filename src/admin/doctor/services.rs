//! Checks that ask the services which the policy names: upstreams and identity providers.

use futures_util::future::{join, join_all};
use sluice_core::policy::{Access, Kind, OAuth, Pins, Policy, Rulebook, Upstream};
use sluice_gate::{Host, HttpRequest, upstream, within};

use super::{Check, listed};
use crate::identity::fetch_keys;

/// Whether the upstreams answer, and whether their tools are still as they were pinned.
pub async fn upstreams(host: &dyn Host, rulebook: &Rulebook) -> [Check; 2] {
    let pinned = rulebook.policy.unpinned(&Pins::new());
    let others = rulebook.policy.upstreams.iter().filter(|(name, _)| !pinned.contains_key(name.get_ref().as_str()));
    let probes = others.map(|(name, upstream)| async move {
        probe(host, name.get_ref(), upstream).await.err().map(|why| format!("`{name}` {why}"))
    });
    let (compared, probed) = join(upstream::drift(host, rulebook), join_all(probes)).await;

    let silent = compared.iter().filter_map(|(name, drift)| Some(format!("`{name}` {}", drift.as_ref().err()?)));
    let unknown = listed(compared.iter().filter(|(_, drift)| drift.is_err()).map(|(name, _)| name));
    let drifted = |change| {
        let all = compared.iter().flat_map(|(_, drift)| drift.iter().flatten());
        listed(all.filter(|drift| drift.change == change).map(|drift| &drift.tool))
    };
    [
        Check::new("upstreams", "Every upstream answered.").fail(
            listed(silent.chain(probed.into_iter().flatten()))
                .map(|faults| format!("Upstream {faults}. Check its address and credentials.")),
        ),
        Check::new("drift", "Every pinned tool is as its upstream describes it.")
            .fail(drifted("removed").map(|names| {
                format!("These tools are gone from their upstream: {names}. Take them out of the policy.")
            }))
            .warn(drifted("changed").map(|names| {
                format!("These tools have changed since they were pinned: {names}. Review the change, and repin.")
            }))
            .warn(unknown.map(|names| format!("The tools of these upstreams could not be compared: {names}."))),
    ]
}

pub async fn issuers(host: &dyn Host, policy: &Policy) -> Check {
    let providers = policy.oauth.iter().map(OAuth::provider).chain(policy.access.iter().map(Access::provider));
    let faults = join_all(providers.map(|provider| async move {
        let fault = match fetch_keys(host, &provider).await {
            Ok(keys) => keys.is_empty().then_some("it publishes no key that can be used".into()),
            Err(why) => Some(why),
        };
        fault.map(|why| format!("{} ({why})", provider.issuer))
    }))
    .await;
    let message =
        if faults.is_empty() { "The policy names no identity provider." } else { "Every issuer's keys were fetched." };
    let unscoped = policy.tools.iter().filter(|(_, tool)| policy.oauth.is_some() && tool.scope.is_none());
    let unscoped = listed(unscoped.map(|(name, _)| name));
    Check::new("issuers", message)
        .warn(
            unscoped.map(|names| format!("Anyone with a token from the issuer can use: {names}. Give each a `scope`.")),
        )
        .fail(
            listed(faults.into_iter().flatten())
                .map(|faults| format!("Nobody can sign in through {faults}. Check `issuer` and `jwks_url`.")),
        )
}

/// For an upstream with no pins to compare. A REST service has no route that is known to be
/// harmless, so any answer to a bare HEAD short of a gateway's error will do.
async fn probe(host: &dyn Host, name: &str, upstream: &Upstream) -> Result<(), String> {
    if upstream.kind == Kind::Mcp {
        return upstream::offer(host, name, upstream, None).await.map(drop).map_err(|failure| failure.to_string());
    }
    let (binding, url) = (upstream.binding().map(str::to_owned), upstream.address().to_owned());
    let head = host.fetch(HttpRequest { binding, method: "HEAD", url, headers: Vec::new(), body: None });
    match within(host, upstream.timeout, head).await {
        Some(Ok(response)) if response.status() < 502 => Ok(()),
        Some(Ok(response)) => Err(format!("answered HTTP {}", response.status())),
        Some(Err(why)) => Err(format!("could not be reached ({why})")),
        None => Err(format!("did not answer within {}", upstream.timeout)),
    }
}
