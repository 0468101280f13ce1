//! Sluice as an OAuth resource server: its metadata, its challenge, and how a verified token's
//! authority reaches the key's object.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sluice_core::json;
use sluice_core::key::Grant;
use sluice_gate::{Database, Host};
use wasm_bindgen::{JsCast, JsValue};
use worker::web_sys;

use super::{Unverified, verify};
use crate::app::App;
use crate::edge::{no_policy, reject, try_later};
use crate::platform::{Reply, Request};

/// Clients look under the endpoint's own path, and then at the root.
pub const METADATA_PATHS: [&str; 2] =
    ["/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-protected-resource"];
/// Where an object takes a request whose token the edge has verified. A caller's own request
/// reaches an object at `/mcp` alone, where no header is read as a grant.
pub const GRANTED_PATH: &str = "/granted";

/// Some clients ignore their configured token once they find this, so it is there only with `[oauth]`.
pub async fn metadata(app: &App, request: &Request) -> Reply {
    let Some(rulebook) = app.db.refresh_policy().await.rulebook else { return no_policy() };
    let Some(metadata) = rulebook.policy.resource_metadata(&format!("{}/mcp", request.origin())) else {
        return Reply::errors(404, ["this gateway does not use OAuth; send a key's token to /mcp"]);
    };
    let reply = match request.method().as_str() {
        "GET" | "HEAD" => Reply::json(200, &metadata),
        "OPTIONS" => Reply::empty(204).headers([("access-control-allow-headers", "*".into())]),
        _ => Reply::errors(405, ["this takes GET"]).headers([("allow", "GET, HEAD, OPTIONS".into())]),
    };
    reply.headers([("access-control-allow-origin", "*".into())])
}

/// The authority in a bearer token that is not one of the gateway's own.
pub async fn authorize(app: &App, request: &Request, token: Option<&str>) -> Result<Grant, Reply> {
    let refuse = |message: &str| challenge(app, request, reject(401, message));
    let rulebook = app.db.refresh_policy().await.rulebook;
    let (oauth, token) = match (rulebook.as_ref().map(|rulebook| &rulebook.policy.oauth), token) {
        (Some(Some(oauth)), Some(token)) if token.contains('.') => (oauth, token),
        // A 401 would make the client throw away a token that may be good.
        (None, Some(token)) if token.contains('.') => return Err(no_policy()),
        (Some(Some(_)), _) => return Err(refuse("Send a key's token, or a JWT from the issuer, as a bearer token.")),
        _ => return Err(refuse("Send a key's token as `Authorization: Bearer …`.")),
    };
    let claims = verify(&app.platform, &oauth.provider(), token).await;
    claims.and_then(|claims| Ok(oauth.grant(&claims, app.platform.now())?)).map_err(|unverified| match unverified {
        Unverified::Flawed(flaw) => refuse(&format!("This token {flaw}.")),
        Unverified::NoKeys => try_later("The issuer's keys cannot be fetched, so this token cannot be checked."),
    })
}

/// Adds to a 401 from `/mcp` what it must carry: with `[oauth]`, where a client can start.
pub fn challenge(app: &App, request: &Request, reply: Reply) -> Reply {
    if app.db.policy().rulebook.is_none_or(|rulebook| rulebook.policy.oauth.is_none()) {
        return reply.challenge();
    }
    let error = if request.header("authorization").is_some() { r#"error="invalid_token", "# } else { "" };
    let [path, _] = METADATA_PATHS;
    reply.headers([("www-authenticate", format!(r#"Bearer {error}resource_metadata="{}{path}""#, request.origin()))])
}

/// `request` as its object gets it: at [`GRANTED_PATH`], with `grant` in place of the token.
pub fn with_grant(request: &Request, grant: &Grant) -> Result<web_sys::Request, JsValue> {
    let url = format!("{}{GRANTED_PATH}", request.origin());
    let granted = web_sys::Request::new_with_str_and_init(&url, request.raw().unchecked_ref())?;
    let as_put = web_sys::RequestInit::new();
    as_put.set_method("PUT");
    let granted = web_sys::Request::new_with_request_and_init(&granted, &as_put)?;
    granted.headers().set("authorization", &URL_SAFE_NO_PAD.encode(json::write(grant)))?;
    Ok(granted)
}

/// The grant that [`with_grant`] put on `request`.
pub fn grant_of(request: &Request) -> Option<Grant> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(request.header("authorization")?).ok()?).ok()
}
