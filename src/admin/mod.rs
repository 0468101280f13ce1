//! The operators' API. Each route checks a role, and calls the method of [`Office`] that the
//! console calls too.

mod access;
mod audit;
mod doctor;
mod error;
mod export;
mod keys;
mod metrics;
mod office;
mod operators;
mod policy;
mod proposals;
mod query;
mod session;
mod verify;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sluice_core::json;
use sluice_core::policy::MAX_POLICY_BYTES;

pub use self::error::Error;
pub use self::metrics::{Metrics, Tally};
pub use self::office::{Office, Role};
pub use self::query::Query;
pub use self::session::Session;
use crate::app::App;
use crate::platform::{Reply, Request};

const MAX_BODY_BYTES: usize = 64 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    reason: Option<String>,
}

pub async fn serve(app: App, request: &Request) -> Reply {
    let served = async { route(&Office::from_header(app.clone(), request).await?, request).await };
    served.await.unwrap_or_else(|error| error.logged(&app).reply())
}

async fn route(office: &Office, request: &Request) -> Result<Reply, Error> {
    let (method, query) = (request.method(), Query::new(request.query()));
    let path: Vec<_> = request.path().trim_end_matches('/').split('/').skip(2).collect();
    // `?dry_run=true` must not be passed over on a route that has no dry run.
    if method != "GET" && path.first() != Some(&"policy") {
        query.only(&[])?;
    }
    Ok(match (method.as_str(), path.as_slice()) {
        ("GET", ["policy"]) => {
            query.only(&[])?;
            Reply::json(200, &office.policy(None).await?)
        }
        ("PUT", ["policy"]) => {
            Reply::json(200, &office.push_policy(&text(request, MAX_POLICY_BYTES).await?, &query).await?)
        }
        ("GET", ["policy", "versions"]) => Reply::json(200, &office.policy_versions(&query).await?),
        ("GET", ["policy", "versions", version]) => Reply::json(200, &office.policy(Some(version)).await?),
        ("POST", ["policy", "versions", version, "restore"]) => {
            Reply::json(200, &office.restore_policy(version, &query).await?)
        }

        ("GET", ["keys"]) => Reply::json(200, &office.keys(&query).await?),
        ("POST", ["keys"]) => Reply::json(201, &office.mint_key(body(request).await?).await?),
        ("GET", ["keys", id]) => Reply::json(200, &office.key(id).await?),
        ("PATCH", ["keys", id]) => Reply::json(200, &office.change_key(id, body(request).await?).await?),
        ("POST", ["keys", id, "revoke"]) => Reply::json(200, &office.revoke_key(id).await?),
        ("POST", ["keys", id, "rotate"]) => Reply::json(200, &office.rotate_key(id).await?),

        ("GET", ["proposals"]) => Reply::json(200, &office.proposals(&query).await?),
        ("GET", ["proposals", id]) => Reply::json(200, &office.proposal(id).await?),
        ("POST", ["proposals", id, decision @ ("approve" | "deny")]) => {
            let Verdict { reason } = body(request).await?;
            Reply::json(200, &office.decide(id, *decision == "approve", reason).await?)
        }

        ("GET", ["audit"]) => Reply::json(200, &office.audit(&query).await?),
        ("GET", ["audit", "verify"]) => Reply::json(200, &office.verify_audit(&query).await?),
        ("GET", ["audit", "export"]) => Reply::json(200, &office.export_audit(&query).await?),
        ("GET", ["audit", "chains"]) => Reply::json(200, &office.chains(&query).await?),
        ("GET", ["consents"]) => Reply::json(200, &office.consents(&query).await?),
        ("GET", ["consents", "verify"]) => Reply::json(200, &office.verify_consents(&query).await?),
        ("GET", ["deliveries"]) => Reply::json(200, &office.deliveries(&query).await?),
        ("GET", ["doctor"]) => Reply::json(200, &office.doctor(request.origin()).await?),
        ("GET", ["metrics"]) => Reply::json(200, &office.metrics(&query).await?),

        ("GET", ["operators"]) => Reply::json(200, &office.operators(&query).await?),
        ("POST", ["operators"]) => Reply::json(201, &office.add_operator(body(request).await?).await?),
        ("POST", ["operators", id, "revoke"]) => Reply::json(200, &office.revoke_operator(id).await?),
        _ => return Err(Error::new(404, format!("there is no route {method} for this path"))),
    })
}

pub async fn text(request: &Request, limit: usize) -> Result<String, Error> {
    let (bytes, _lease) = request.body(limit).await.map_err(|error| Error::new(error.status(), error.to_string()))?;
    String::from_utf8(bytes).map_err(|error| Error::new(422, format!("the body must be UTF-8: {}", error.utf8_error())))
}

/// A JSON body. An empty one is an empty object.
async fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Error> {
    let text = text(request, MAX_BODY_BYTES).await?;
    let value = json::parse(if text.trim().is_empty() { "{}" } else { &text })
        .map_err(|error| Error::new(400, format!("the body is not JSON: {error}")))?;
    let object =
        Some(value).filter(Value::is_object).ok_or_else(|| Error::new(422, "the body must be a JSON object"))?;
    serde_path_to_error::deserialize(object)
        .map_err(|error| Error::new(422, error.to_string().trim_start_matches(".: ")))
}
