//! `/mcp` at the edge: junk is turned away here, and the rest goes unread to its key's object.

use sluice_core::protocol::{Rejection, error, header};
use sluice_core::token::{self, Holder};
use sluice_gate::{Database, Host, LogLine};
use worker::web_sys;

use crate::app::{App, KEYS_BINDING};
use crate::identity::oauth;
use crate::platform::{Reply, Request, with_headers};

/// The object's response, or the edge's own reply.
pub async fn forward(app: &App, request: &Request) -> Result<web_sys::Response, Reply> {
    let Some(origin) = request.header("origin") else { return route(app, request).await };
    if !app.db.refresh_policy().await.rulebook.ok_or_else(no_policy)?.policy.allows_origin(&origin) {
        return Err(reject(403, "This origin is not in the policy's allowed_origins."));
    }
    let cors = [
        ("access-control-allow-origin", origin),
        ("access-control-expose-headers", "mcp-session-id, retry-after, www-authenticate".into()),
        ("vary", "origin".into()),
    ];
    if request.method() == "OPTIONS" {
        let asked = request.header("access-control-request-headers").unwrap_or_default();
        return Err(Reply::empty(204)
            .headers(cors)
            .headers([("access-control-allow-methods", "POST".into()), ("access-control-allow-headers", asked)]));
    }
    match route(app, request).await {
        Ok(response) => with_headers(&response, &cors).map_err(|_| unavailable()),
        Err(reply) => Err(reply.headers(cors)),
    }
}

async fn route(app: &App, request: &Request) -> Result<web_sys::Response, Reply> {
    let authorization = request.header("authorization");
    let token = authorization.as_deref().and_then(token::bearer);
    let (key_id, grant) = match token.and_then(|token| Holder::Agent.identify(&app.keyring, token)) {
        Some(key_id) => (key_id, None),
        None => Box::pin(oauth::authorize(app, request, token)).await.map(|grant| (grant.key_id(), Some(grant)))?,
    };
    if request.method() != "POST" {
        return Err(reject(405, "This endpoint takes POST.").headers([("allow", "POST".into())]));
    }
    if !request.header("content-type").is_some_and(|kind| header::is_media_type(&kind, "application/json")) {
        return Err(reject(415, "Send `Content-Type: application/json`."));
    }
    let granted = grant.map(|grant| oauth::with_grant(request, &grant)).transpose().map_err(|_| unavailable())?;
    app.platform.call_object(KEYS_BINDING, &key_id, granted.as_ref().unwrap_or(request.raw())).await.map_err(|fault| {
        app.platform.log(&LogLine::fault("/mcp", Some(&key_id), fault));
        unavailable()
    })
}

pub fn reject(status: u16, message: &str) -> Reply {
    Reply::json_text(status, Rejection::new(status, error::REFUSED, message).body())
}

pub fn no_policy() -> Reply {
    try_later("The policy cannot be read.")
}

pub fn try_later(message: &str) -> Reply {
    reject(503, &format!("{message} Nothing was done; try again shortly.")).headers([("retry-after", "5".into())])
}

/// The object may have stopped at any point in the call.
fn unavailable() -> Reply {
    let message = "The gateway lost this call. If it was a write, it may have been sent: call get_proposal, or send it again and Sluice will refuse a duplicate.";
    reject(503, message).headers([("retry-after", "1".into())])
}
