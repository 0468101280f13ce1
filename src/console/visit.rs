//! Who is asking for a page, and the cookies that say so.

use maud::Markup;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::Host;

use super::{form, sign_in};
use crate::admin::{Error, Office, Session};
use crate::app::App;
use crate::platform::Request;

/// The prefix makes a browser refuse the cookie from a sibling domain.
pub const SESSION_COOKIE: &str = "__Host-sluice-session";

pub struct Visit {
    pub office: Office,
    /// None where each request proves itself in a header.
    pub session: Option<Session>,
    pub now: Timestamp,
}

impl Visit {
    /// None for someone who has yet to sign in.
    pub async fn begin(app: &App, request: &Request) -> Result<Option<Self>, Error> {
        let sealed = cookie(request, SESSION_COOKIE).unwrap_or_default();
        let (office, session) = match Office::from_session(app.clone(), request, &sealed).await? {
            Some((office, session)) => (office, Some(session)),
            None => match Office::from_header(app.clone(), request).await {
                // Someone whom Cloudflare Access lets through, but who is no operator, may hold a token.
                Err(error) if error.status == 401 || request.path() == sign_in::PATH => return Ok(None),
                office => (office?, None),
            },
        };
        Ok(Some(Self { office, session, now: app.platform.now() }))
    }

    /// What a form's token is good for: this session, or else this operator.
    pub fn form_owner(&self) -> String {
        match &self.session {
            Some(session) => format!("session {}", session.id),
            None => format!("operator {}", self.office.operator.name),
        }
    }

    pub fn form(&self, action: &str, fields: Markup) -> Markup {
        form::render(&self.office.app, &self.form_owner(), action, fields)
    }
}

pub fn cookie(request: &Request, name: &str) -> Option<String> {
    let cookies = request.header("cookie")?;
    cookies.split(';').find_map(|pair| Some(pair.trim().strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

/// `Lax`, so that a link in a chat message opens signed in. It lets only a GET in from another site.
pub fn set_cookie(name: &str, value: &str, lifetime: Span) -> (&'static str, String) {
    let seconds = lifetime.whole_seconds();
    ("set-cookie", format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; Secure; SameSite=Lax"))
}
