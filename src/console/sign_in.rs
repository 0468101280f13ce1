//! Signing in and out. Someone who has not signed in is sent here from every address alike, and so
//! learns nothing of what is behind it.

use maud::html;
use sluice_core::time::Span;
use sluice_gate::request_id;

use super::form::{self, Form};
use super::layout::{self, redirect};
use super::view::parts::{Tone, address, notice};
use super::visit::{SESSION_COOKIE, Visit, cookie, set_cookie};
use super::{HOME, serves};
use crate::admin::{Error, Office, Query, Session};
use crate::app::App;
use crate::platform::{Reply, Request};

pub const PATH: &str = "/console/sign-in";

/// Ties the sign-in form to one browser, before there is a session to tie it to.
const BROWSER_COOKIE: &str = "__Host-sluice-browser";

pub async fn serve(app: &App, request: &Request) -> Result<Reply, Error> {
    let browser = cookie(request, BROWSER_COOKIE).unwrap_or_else(|| request_id(&*app.platform));
    let owner = format!("browser {browser}");
    let ask = |status, next: Option<&str>, trouble: Option<&str>| {
        let fields = html! {
            input type="hidden" name="next" value=(destination(next));
            label for="token" { "Token" }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            p.hint { "Your operator token, or the gateway's " code { "ADMIN_TOKEN" } "." }
            button.primary { "Sign in" }
        };
        let body = html! {
            @if let Some(trouble) = trouble { (notice(Tone::Bad, trouble)) }
            (form::render(app, &owner, PATH, fields))
        };
        layout::dialog(None, status, "Sign in", body).headers([set_cookie(BROWSER_COOKIE, &browser, Session::LIFETIME)])
    };

    Ok(match (request.method() == "POST", request.path()) {
        (false, PATH) => ask(200, Query::new(request.query()).get("next"), None),
        (false, path) => redirect(&address(PATH, &[("next".into(), address(path, &request.query()))])),
        (true, PATH) => {
            let form = Form::read(app, request, &owner).await?;
            match Office::sign_in(app.clone(), request, form.get("token").unwrap_or_default()).await? {
                Some(session) => redirect(destination(form.get("next"))).headers([set_cookie(
                    SESSION_COOKIE,
                    &session,
                    Session::LIFETIME,
                )]),
                None => ask(401, form.get("next"), Some("That is not an operator's token.")).challenge(),
            }
        }
        // An approval page takes its own form. Other forms go to addresses that show nothing.
        (true, path) => {
            let next = Some(path).filter(|path| !path.starts_with(HOME));
            ask(401, next, Some("You are signed out, so nothing was done.")).challenge()
        }
    })
}

pub async fn leave(visit: &Visit) -> Result<Reply, Error> {
    if let Some(session) = &visit.session {
        visit.office.sign_out(session).await?;
    }
    Ok(redirect(PATH).headers([set_cookie(SESSION_COOKIE, "", Span(0))]))
}

/// Where to go after signing in: only ever one of these pages.
fn destination(next: Option<&str>) -> &str {
    let is_page = |path: &str| serves(path) && path.chars().all(|c| c.is_ascii_alphanumeric() || "/_-".contains(c));
    next.filter(|next| next.chars().all(|c| c.is_ascii_graphic()) && next.split('?').next().is_some_and(is_page))
        .unwrap_or(HOME)
}
