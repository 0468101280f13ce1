//! The pages for people: the approval page and the console. They have no script, and whatever they
//! read or do is a method of [`Office`](crate::admin::Office), which checks the role.

mod form;
mod layout;
mod pages;
mod sign_in;
mod view;
mod visit;

use self::form::Form;
use self::pages::{approval, approvals, audit, keys, overview, policy, records};
use self::visit::Visit;
use crate::admin::{Error, Query};
use crate::app::App;
use crate::platform::{Reply, Request};

const HOME: &str = "/console";

pub fn serves(path: &str) -> bool {
    path == HOME || path.starts_with("/console/") || path.starts_with("/approve/")
}

pub async fn serve(app: App, request: &Request) -> Reply {
    let failure = |visit: Option<&Visit>, error: Error| layout::failure(visit, &error.logged(&app));
    let reply = match Visit::begin(&app, request).await {
        Ok(Some(visit)) => route(&visit, request).await.unwrap_or_else(|error| failure(Some(&visit), error)),
        Ok(None) => sign_in::serve(&app, request).await.unwrap_or_else(|error| failure(None, error)),
        Err(error) => failure(None, error),
    };
    reply.headers(layout::security_headers())
}

async fn route(visit: &Visit, request: &Request) -> Result<Reply, Error> {
    let path: Vec<_> = request.path().trim_end_matches('/').split('/').skip(1).collect();
    match request.method().as_str() {
        _ if request.path() == sign_in::PATH => sign_in::serve(&visit.office.app, request).await,
        "GET" | "HEAD" => show(visit, &path, &Query::new(request.query())).await,
        "POST" => act(visit, &path, &Form::read(&visit.office.app, request, &visit.form_owner()).await?).await,
        _ => Err(Error::new(405, "these pages take GET and POST")),
    }
}

/// Nothing that is reached from here changes anything.
async fn show(visit: &Visit, path: &[&str], query: &Query) -> Result<Reply, Error> {
    match path {
        ["approve", id] => approval::show(visit, id).await,
        ["approve", id, "contents"] => approval::contents(visit, id).await,
        ["console"] => overview::show(visit, query).await,
        ["console", "approvals"] => approvals::list(visit, query).await,
        ["console", "audit"] => audit::search(visit, query).await,
        ["console", "keys"] => keys::list(visit, query).await,
        ["console", "keys", id] => keys::show(visit, id, query).await,
        ["console", "policy"] => policy::show(visit, None, query).await,
        ["console", "policy", version] => policy::show(visit, Some(version), query).await,
        ["console", "deliveries"] => records::deliveries(visit, query).await,
        ["console", "consents"] => records::consents(visit, query).await,
        _ => Err(no_such_page()),
    }
}

async fn act(visit: &Visit, path: &[&str], form: &Form) -> Result<Reply, Error> {
    match path {
        ["approve", id] => approval::decide(visit, id, form).await,
        ["console", "keys", id, "revoke"] => keys::revoke(visit, id).await,
        ["console", "policy", version, "restore"] => policy::restore(visit, version).await,
        ["console", "sign-out"] => sign_in::leave(visit).await,
        _ => Err(no_such_page()),
    }
}

fn no_such_page() -> Error {
    Error::new(404, "there is no such page")
}
