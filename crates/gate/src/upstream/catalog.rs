//! Asking upstreams for their tool definitions: to pin them, and later to see whether they drift.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures_util::future::join_all;
use serde_json::{Value, json};
use sluice_core::decide::{Caller, Situation};
use sluice_core::json::{self, Object};
use sluice_core::key::{ADMIN_ACCOUNT, Key};
use sluice_core::policy::{
    Definition, Kind, Offer, PinChange, Pinned, Pins, Policy, Problem, Rulebook, Upstream, trusted_url,
};
use sluice_core::protocol::Method;
use sluice_core::protocol::upstream::Reply;
use sluice_rest::{OpenApi, Request};
use url::Url;

use super::door::Door;
use super::link::patiently;
use super::mcp::Greeting;
use super::{Failure, Outgoing, Target, read_body};
use crate::{Host, HttpRequest};

const MAX_PAGES: usize = 1000;
const MAX_CATALOG_BYTES: usize = 24 << 20;

/// Pins every tool of `policy`. Upstreams are asked only about tools that `kept` has no pin for.
pub async fn pin(host: &dyn Host, policy: &Policy, kept: &Pins) -> Result<Pinned, Vec<Problem>> {
    let wanted = policy.unpinned(kept);
    let asked = policy.upstreams.iter().filter_map(|(place, upstream)| {
        let (name, wanted) = wanted.get_key_value(place.get_ref().as_str())?;
        Some(async move {
            let offered = offer(host, name, upstream, Some(wanted)).await;
            offered.map(|offer| ((*name).to_owned(), offer)).map_err(|failure| {
                policy.problem(place, format!("upstream `{name}` {failure}, so its tools cannot be pinned"))
            })
        })
    });
    let (mut offers, mut problems) = (BTreeMap::new(), Vec::new());
    for answer in join_all(asked).await {
        match answer {
            Ok((name, offer)) => drop(offers.insert(name, offer)),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { policy.pin(kept, &offers) } else { Err(problems) }
}

/// For each upstream, the pinned tools that it has since changed or removed.
pub async fn drift(host: &dyn Host, rulebook: &Rulebook) -> Vec<(String, Result<Vec<PinChange>, Failure>)> {
    let wanted = rulebook.policy.unpinned(&Pins::new());
    let checks = wanted.iter().filter_map(|(name, wanted)| {
        let upstream = rulebook.policy.upstreams.get(*name)?;
        Some(async move {
            (
                (*name).to_owned(),
                offer(host, name, upstream, Some(wanted)).await.map(|offer| offer.drift(name, rulebook.pins())),
            )
        })
    });
    join_all(checks).await
}

/// What one upstream offers now. Of an OpenAPI document only the `wanted` operations are read,
/// where that is given.
pub async fn offer(
    host: &dyn Host,
    name: &str,
    upstream: &Upstream,
    wanted: Option<&BTreeSet<&str>>,
) -> Result<Offer, Failure> {
    let tenant = upstream.auth.as_ref().and_then(|auth| auth.secret().any_tenant());
    let target = Target { host, name, upstream, tenant, max_bytes: MAX_CATALOG_BYTES };
    patiently(target, async {
        let (door, headers) = (Door::open(target).await?, own_headers(target));
        if upstream.kind == Kind::Rest {
            return operations(&door, headers, wanted).await;
        }
        let greeting = door.greet(None, &Object::new(), &headers).await?;
        let tools = tools(&door, &greeting, &headers).await;
        door.leave(&greeting, &headers).await;
        Ok(Offer { era: Some(greeting.era), tools: tools? })
    })
    .await
}

/// An empty cursor is a cursor like any other. One that was seen before ends the list.
async fn tools(
    door: &Door<'_>,
    greeting: &Greeting,
    headers: &[(String, String)],
) -> Result<BTreeMap<String, Result<Definition, String>>, Failure> {
    let (mut tools, mut seen, mut bytes) = (BTreeMap::new(), HashSet::new(), 0);
    let mut list = Outgoing::new(Method::ListTools, Object::new(), headers);
    while seen.len() < MAX_PAGES && bytes < MAX_CATALOG_BYTES {
        list.id = format!("list.{}", seen.len());
        let Reply::Result(page) = door.request(greeting, &list).await?.reply().await? else {
            return Err(Failure::Declined("answered tools/list with an error".into()));
        };
        bytes += page.len();
        let page: Value = serde_json::from_str(&page)
            .map_err(|error| Failure::Declined(format!("sent a tool list that cannot be read ({error})")))?;
        for tool in page.get("tools").and_then(Value::as_array).into_iter().flatten() {
            if let Some(name) = tool.get("name").and_then(Value::as_str) {
                tools
                    .entry(name.to_owned())
                    .or_insert_with(|| Ok(Definition { tool: tool.clone(), route: None }.cleaned(&door.credential)));
            }
        }
        match page.get("nextCursor").and_then(Value::as_str) {
            Some(cursor) if seen.insert(cursor.to_owned()) => list.params.insert("cursor".into(), cursor.into()),
            _ => return Ok(tools),
        };
    }
    Err(Failure::Declined(format!("lists more than {MAX_PAGES} pages or {MAX_CATALOG_BYTES} bytes of tools")))
}

async fn operations(
    door: &Door<'_>,
    headers: Vec<(String, String)>,
    wanted: Option<&BTreeSet<&str>>,
) -> Result<Offer, Failure> {
    let Target { host, upstream, .. } = door.target;
    let unusable = |why: String| Failure::Declined(format!("has an OpenAPI document that cannot be used ({why})"));
    let location = upstream.openapi.as_ref().ok_or_else(|| unusable("the policy names none".into()))?;
    let base = Url::parse(upstream.address()).map_err(|error| unusable(error.to_string()))?;
    let url = base.join(location.get_ref().trim()).map_err(|error| unusable(error.to_string()))?;
    // The upstream's credentials go to the upstream alone.
    let mut response = if url.origin() == base.origin() {
        door.send(Request { method: "GET", url: url.into(), headers, body: None }).await?
    } else {
        let url = trusted_url(url.as_str()).map_err(unusable)?.into();
        host.fetch(HttpRequest { binding: None, method: "GET", url, headers: Vec::new(), body: None })
            .await
            .map_err(unusable)?
    };
    if response.status() != 200 {
        return Err(unusable(format!("HTTP {}", response.status())));
    }
    let text = String::from_utf8(read_body(&mut *response, MAX_CATALOG_BYTES).await?)
        .map_err(|error| unusable(error.to_string()))?;
    let document = OpenApi::parse(json::without_bom(&text)).map_err(unusable)?;
    let ids =
        wanted.map_or_else(|| document.operation_ids(), |wanted| wanted.iter().map(|id| (*id).to_owned()).collect());
    let definition = |id: String| {
        (
            id.clone(),
            document
                .operation(&id)
                .map(|operation| Definition::from_operation(&id, operation).cleaned(&door.credential)),
        )
    };
    Ok(Offer { era: None, tools: ids.into_iter().map(definition).collect() })
}

/// The policy's headers, as far as they can be worked out with no key and no arguments.
fn own_headers(target: Target<'_>) -> Vec<(String, String)> {
    let key = Key {
        id: ADMIN_ACCOUNT.into(),
        name: ADMIN_ACCOUNT.into(),
        tenant: target.tenant.map(str::to_owned),
        ..Key::default()
    };
    let situation = Situation {
        rulebook: &Rulebook::default(),
        caller: &Caller::new(key),
        now: target.host.now(),
        variable: &|_| None,
    };
    situation.each_header(target.upstream, &json!({})).filter_map(Result::ok).collect()
}
