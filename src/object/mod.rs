//! The Durable Object of one key. It hands every request and alarm to that key's gate.

mod store;

use std::rc::Rc;

use futures_util::StreamExt;
use js_sys::Promise;
use sluice_core::account::Store;
use sluice_core::key::Credential;
use sluice_core::{json, token};
use sluice_gate::{Arrival, Database, Gate, Host, LogLine, Response, request_id};
use wasm_bindgen::prelude::{JsError, JsValue, wasm_bindgen};
use worker::wasm_bindgen_futures::future_to_promise;
use worker::worker_sys::DurableObjectState;
use worker::{Env, State, web_sys};

use self::store::SqlStore;
use crate::app::App;
use crate::edge::reject;
use crate::identity::oauth;
use crate::platform::{BodyError, FREE_BYTES, Platform, Reply, Request};

/// The edge passes on only POSTs to `/mcp`. What the Worker vouches for, a command or a grant, comes
/// as a PUT to another path, so an outside request would have to be misread twice to pose as either.
pub const COMMAND_URL: &str = "https://object/command";

/// `worker`'s own wrapper would parse each request and rebuild each response, on every call.
#[wasm_bindgen]
pub struct KeyObject {
    running: Rc<Running>,
}

struct Running {
    app: App,
    key_id: String,
    gate: Rc<Gate>,
}

#[wasm_bindgen]
impl KeyObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState, env: Env) -> Result<KeyObject, JsError> {
        let (state, app) = (State::from(state), App::new(&Platform::new(env)).map_err(|why| JsError::new(&why))?);
        let key_id = state.id().name().ok_or_else(|| JsError::new("the object has no name"))?;
        let store = SqlStore::open(&state)?;
        let store = move || Box::new(store.clone()) as Box<dyn Store>;
        let gate = Gate::new(key_id.clone(), store, app.platform.clone(), app.db.clone(), Rc::clone(&app.keyring));
        Ok(Self { running: Rc::new(Running { app, key_id, gate }) })
    }

    pub fn fetch(&self, request: web_sys::Request) -> Promise {
        let (running, request) = (Rc::clone(&self.running), Request::new(request));
        future_to_promise(async move {
            let response = match request.path() {
                "/mcp" => running.serve(presented_token(&request), request).await,
                _ if request.method() != "PUT" => Err("only the Worker may ask this".into()),
                oauth::GRANTED_PATH => {
                    let grant = oauth::grant_of(&request).ok_or("the grant is unreadable")?;
                    running.serve(Credential::Grant(grant), request).await
                }
                _ => Box::pin(running.obey(&request)).await,
            };
            response.map(JsValue::from)
        })
    }

    pub fn alarm(&self) -> Promise {
        let running = Rc::clone(&self.running);
        future_to_promise(async move {
            running.gate.alarm().await;
            Ok(JsValue::UNDEFINED)
        })
    }
}

impl Running {
    async fn serve(&self, credential: Credential, request: Request) -> Result<web_sys::Response, JsValue> {
        let limit = self.app.db.refresh_policy().await.rulebook.unwrap_or_default().policy.limits.body_bytes;
        // A dead token is read only far enough to be told so.
        let dead = self.gate.refuses(&credential);
        // The lease on the body's memory lasts as long as the call.
        let (body, _lease) = match request.body(if dead { limit.min(FREE_BYTES) } else { limit }).await {
            Ok(body) => body,
            Err(_) if dead => Default::default(),
            Err(error) => return self.unreadable(&error).into_response(),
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
            Response::Accepted => Reply::empty(202).into_response(),
            Response::Json { status: 401, body, .. } => {
                oauth::challenge(&self.app, &request, Reply::json_text(401, body)).into_response()
            }
            Response::Json { status, body, .. } => Reply::json_text(status, body).headers(headers).into_response(),
            Response::Events(events) => worker::Response::builder()
                .with_header("content-type", "text/event-stream")?
                .with_header("cache-control", "no-store")?
                .with_header("x-accel-buffering", "no")?
                .from_stream(events.map(|event| Ok::<_, worker::Error>(event.into_bytes())))
                .map(Into::into)
                .map_err(Into::into),
        }
    }

    async fn obey(&self, request: &Request) -> Result<web_sys::Response, JsValue> {
        let (body, _lease) = request.body(usize::MAX).await.map_err(|error| error.to_string())?;
        let outcome = self.gate.command(serde_json::from_slice(&body).map_err(JsError::from)?).await;
        Reply::json_text(200, json::write(&outcome)).into_response()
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
