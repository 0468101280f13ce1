//! The Durable Object of one key. It hands every request and alarm to that key's gate.

mod store;

use std::rc::Rc;

use futures_util::StreamExt;
use sluice_core::account::Store;
use sluice_core::key::Credential;
use sluice_core::{json, token};
use sluice_gate::{Arrival, Database, Gate, Host, LogLine, Response, request_id};
use worker::{DurableObject, Env, State, durable_object};

use self::store::SqlStore;
use crate::app::App;
use crate::edge::reject;
use crate::identity::oauth;
use crate::platform::{BodyError, Platform, Reply, Request};

/// The edge forwards agents' requests to two other paths and nowhere else, so only the Worker can reach this.
pub const COMMAND_URL: &str = "https://object/command";

#[durable_object(alarm)]
pub struct KeyObject {
    running: Result<Running, String>,
}

struct Running {
    app: App,
    key_id: String,
    gate: Rc<Gate>,
}

impl DurableObject for KeyObject {
    fn new(state: State, env: Env) -> Self {
        let running = App::new(&Platform::new(env)).and_then(|app| {
            let key_id = state.id().name().ok_or("the object has no name")?;
            let store = SqlStore::open(&state).map_err(|error| error.to_string())?;
            let store = move || Box::new(store.clone()) as Box<dyn Store>;
            let gate = Gate::new(key_id.clone(), store, app.platform.clone(), app.db.clone(), Rc::clone(&app.keyring));
            Ok(Running { app, key_id, gate })
        });
        Self { running }
    }

    async fn fetch(&self, request: worker::Request) -> worker::Result<worker::Response> {
        let running = self.running.as_ref().map_err(String::as_str)?;
        let request = Request::new(Clone::clone(request.inner()));
        match request.path() {
            "/mcp" => running.serve(presented_token(&request), request).await,
            oauth::GRANTED_PATH => {
                running
                    .serve(Credential::Grant(oauth::grant_of(&request).ok_or("the grant is unreadable")?), request)
                    .await
            }
            _ => running.obey(&request).await,
        }
    }

    async fn alarm(&self) -> worker::Result<worker::Response> {
        self.running.as_ref().map_err(String::as_str)?.gate.alarm().await;
        worker::Response::empty()
    }
}

impl Running {
    async fn serve(&self, credential: Credential, request: Request) -> worker::Result<worker::Response> {
        let limit = self.app.db.refresh_policy().await.rulebook.unwrap_or_default().policy.limits.body_bytes;
        // The lease on the body's memory lasts as long as the call.
        let (body, _lease) = match request.body(limit).await {
            Ok(body) => body,
            Err(error) => return self.unreadable(&error).into_worker(),
        };
        let (origin, gone) = (request.origin().to_owned(), request.gone());
        let request = Rc::new(request);
        let arrived = Rc::clone(&request);
        let response = self
            .gate
            .receive(Arrival { credential, origin, body, gone, headers: Box::new(move |name| arrived.header(name)) })
            .await;
        let headers = response.headers();
        match response {
            Response::Accepted => Reply::empty(202).into_worker(),
            Response::Json { status: 401, body, .. } => {
                oauth::challenge(&self.app, &request, Reply::json_text(401, body)).into_worker()
            }
            Response::Json { status, body, .. } => Reply::json_text(status, body).headers(headers).into_worker(),
            Response::Events(events) => worker::Response::builder()
                .with_header("content-type", "text/event-stream")?
                .with_header("cache-control", "no-store")?
                .with_header("x-accel-buffering", "no")?
                .from_stream(events.map(|event| Ok::<_, worker::Error>(event.into_bytes()))),
        }
    }

    async fn obey(&self, request: &Request) -> worker::Result<worker::Response> {
        let (body, _lease) = request.body(usize::MAX).await.map_err(|error| error.to_string())?;
        let outcome = self.gate.command(serde_json::from_slice(&body)?).await;
        Reply::json_text(200, json::write(&outcome)).into_worker()
    }

    fn unreadable(&self, error: &BodyError) -> Reply {
        let platform = &self.app.platform;
        let line = LogLine {
            message: "request",
            request_id: request_id(&**platform),
            key_id: Some(self.key_id.clone()),
            method: "/mcp",
            status: error.status(),
            ..LogLine::default()
        };
        platform.log(&line);
        reject(error.status(), &format!("The request was not read: {error}."))
    }
}

fn presented_token(request: &Request) -> Credential {
    let authorization = request.header("authorization").unwrap_or_default();
    Credential::TokenHash(token::hash(token::bearer(&authorization).unwrap_or_default()))
}
