//! Checks on who can reach the gateway, and on the secrets that keep others out.

use serde_json::json;
use sluice_core::json;
use sluice_core::key::Network;
use sluice_core::keyring::MIN_SECRET_CHARS;
use sluice_core::policy::{Policy, trusted_url};
use sluice_core::strength::weakness;
use sluice_gate::Host;

use super::{Check, listed};
use crate::app::App;

pub fn secrets(host: &dyn Host) -> Check {
    let weak = ["ADMIN_TOKEN", "SIGNING_SECRET"]
        .into_iter()
        .filter_map(|name| Some(format!("{name} {}", weakness(&host.variable(name)?)?)));
    let shared = host.variable("ADMIN_TOKEN") == host.variable("SIGNING_SECRET");
    let previous = host.variable("SIGNING_SECRET_PREVIOUS").unwrap_or_default();
    let ignored = previous.split_whitespace().any(|secret| secret.chars().count() < MIN_SECRET_CHARS);
    Check::new("secrets", "ADMIN_TOKEN and SIGNING_SECRET are set, and neither looks made up.")
        .fail(listed(weak).map(|weak| format!("{weak}. Make a new value with `openssl rand -hex 32`.")))
        .fail(shared.then_some("ADMIN_TOKEN and SIGNING_SECRET are the same. Give each its own value."))
        .warn(ignored.then(|| {
            format!("SIGNING_SECRET_PREVIOUS holds a value of under {MIN_SECRET_CHARS} characters, which is ignored.")
        }))
}

pub fn https(policy: &Policy, origin: &str) -> Check {
    let is_plain = |url: &str| url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("http:"));
    let local = is_plain(origin) && trusted_url(origin).is_ok();
    let plain =
        policy.upstreams.iter().filter(|(_, upstream)| upstream.binding.is_none() && is_plain(upstream.address()));
    Check::new("https", "The gateway was reached over HTTPS, and every upstream uses HTTPS or a binding.")
        .warn(local.then_some("The gateway was reached over plain HTTP on loopback, which suits development only."))
        .fail((is_plain(origin) && !local).then_some("The gateway answers over plain HTTP, where tokens can be read. Turn on Always Use HTTPS."))
        .fail(listed(plain.filter(|_| !local).map(|(name, _)| name)).map(|names| {
            format!("These upstreams are on loopback, which a deployed Worker cannot reach: {names}. Give each an https URL or a binding.")
        }))
}

pub fn admin_networks(policy: &Policy) -> Check {
    Check::new("admin_networks", "Operators can connect only from `admin_networks`.").warn(
        admits_everyone(&policy.admin_networks)
            .then_some("An operator's token works from any address. Set `admin_networks` to your own ranges."),
    )
}

pub async fn key_networks(app: &App) -> Result<Check, String> {
    let sql = "SELECT id FROM keys WHERE record ->> 'revoked_at' IS NULL AND record ->> 'issuer' IS NULL
        AND coalesce(record ->> 'expires_at' > ?, TRUE) AND (record ->> 'networks' = '[]' OR instr(record ->> 'networks', '/0\"'))";
    let open = app.db.rows(sql, &[json!(app.platform.now())]).await?;
    let open = listed(open.iter().filter_map(|key| key.get("id").map(json::plain)));
    Ok(Check::new("key_networks", "Every live key that has a token is held to its `networks`.").warn(open.map(|ids| {
        format!("These keys work from any address: {ids}. Set `networks` on those whose callers' addresses are known.")
    })))
}

fn admits_everyone(networks: &[Network]) -> bool {
    networks.is_empty() || networks.iter().any(|network| json::plain(&json!(network)).ends_with("/0"))
}
