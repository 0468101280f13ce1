//! Outgoing HTTP, over the network or a service binding.

use js_sys::{JSON, Promise};
use sluice_core::json;
use sluice_gate::{HttpRequest, HttpResponse, Task};
use wasm_bindgen::prelude::{JsCast, JsValue, wasm_bindgen};
use worker::wasm_bindgen_futures::JsFuture;
use worker::web_sys::{self, AbortController, RequestInit};

use super::body::{Body, Headers, Message};
use super::memory::Pool;
use super::{Binding, describe};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_name = fetch)]
    fn fetch_from_network(url: &str, init: &JsValue) -> Result<Promise, JsValue>;
}

struct Fetched {
    status: u16,
    headers: Headers,
    body: Body,
    connection: Connection,
}

/// Aborts its request when dropped, unless the response was read to its end.
struct Connection(Option<AbortController>);

pub(super) async fn fetch(binding: Option<Binding>, request: HttpRequest) -> Result<Box<dyn HttpResponse>, String> {
    let (sent, connection) = send(binding.as_ref(), request).map_err(without_url)?;
    let response: web_sys::Response = JsFuture::from(sent).await.map_err(without_url)?.unchecked_into();
    let status = response.status();
    let message: Message = response.unchecked_into();
    let headers = message.headers();
    Ok(Box::new(Fetched { status, body: Body::new(message, &headers, Pool::Replies), headers, connection }))
}

fn send(binding: Option<&Binding>, request: HttpRequest) -> Result<(Promise, Connection), JsValue> {
    // As one string, the method and all the headers cross into JavaScript at once.
    let init =
        format!(r#"{{"method":"{}","redirect":"manual","headers":{}}}"#, request.method, json::write(&request.headers));
    let init: RequestInit = JSON::parse(&init)?.unchecked_into();
    let controller = AbortController::new()?;
    init.set_signal(Some(&controller.signal()));
    if let Some(body) = request.body {
        init.set_body(&body.into());
    }
    let sent = match binding {
        Some(binding) => binding.send(&request.url, &init)?,
        None => fetch_from_network(&request.url, &init)?,
    };
    Ok((sent, Connection(Some(controller))))
}

/// An exception can quote a URL or a header, or be a bound Worker's own, so only its kind is told.
fn without_url(error: JsValue) -> String {
    let message = describe(&error).to_lowercase();
    let kinds = ["connection lost", "connection refused", "dns", "certificate", "invalid header", "invalid url"];
    kinds.into_iter().find(|kind| message.contains(kind)).unwrap_or("the request failed").into()
}

impl HttpResponse for Fetched {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name)
    }

    fn chunk(&mut self) -> Task<'_, Result<Option<Vec<u8>>, String>> {
        Box::pin(async {
            let chunk = self.body.next().await.map_err(without_url)?;
            self.connection.0.take_if(|_| self.body.finished);
            Ok(chunk)
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(controller) = &self.0 {
            controller.abort();
        }
    }
}
