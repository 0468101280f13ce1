//! Operators who sign in through Cloudflare Access, which adds a signed assertion to each request.

use serde_json::{Value, json};

use super::{Error, Office};
use crate::app::App;
use crate::identity::{self, Unverified};
use crate::platform::Request;

const ASSERTION: &str = "cf-access-jwt-assertion";

impl Office {
    /// None if the request has no assertion, or the policy no `[access]`. Access signs whatever a
    /// browser sends with its cookie, so a change that another site asked for is refused here.
    pub async fn from_access(app: App, request: &Request) -> Result<Option<Self>, Error> {
        let Some(assertion) = request.header(ASSERTION) else { return Ok(None) };
        let (rulebook, address) = Self::admit(&app, request).await?;
        let Some(access) = &rulebook.policy.access else { return Ok(None) };
        if changes_from_elsewhere(request) {
            return Err(Error::new(403, "another site cannot make a change with your sign-in"));
        }
        let claims = identity::verify(&app.platform, &access.provider(), assertion.trim()).await;
        let claims = claims.map_err(|unverified| match unverified {
            Unverified::Flawed(flaw) => Error::new(401, format!("the Cloudflare Access token {flaw}")),
            Unverified::NoKeys => Error::new(503, "the keys of Cloudflare Access cannot be fetched; try again"),
        })?;
        // Only ASCII is folded: the Kelvin sign, for one, would otherwise stand for a `k`.
        let email = claims.get("email").and_then(Value::as_str).map(str::to_ascii_lowercase);
        let sql = "SELECT * FROM operators WHERE email = ? AND revoked_at IS NULL";
        let operator = app.db.query(sql, &[json!(email)]).await?.pop();
        let operator = operator.ok_or_else(|| Error::new(403, "no operator has the e-mail that you signed in with"))?;
        Ok(Some(Self { app, operator, rulebook, address }))
    }
}

/// Browsers say where such a request came from, in headers that a page cannot set. One with
/// neither header is not a browser's, and so has no cookie that it did not choose to send.
fn changes_from_elsewhere(request: &Request) -> bool {
    let elsewhere = match request.header("sec-fetch-site") {
        Some(site) => site != "same-origin",
        None => request.header("origin").is_some_and(|origin| origin != request.origin()),
    };
    elsewhere && !matches!(request.method().as_str(), "GET" | "HEAD")
}
