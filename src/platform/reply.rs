//! A response that the Worker writes itself.

use std::cell::RefCell;

use js_sys::{JSON, Uint8Array};
use serde::Serialize;
use serde_json::json;
use sluice_core::json;
use sluice_core::policy::Problem;
use wasm_bindgen::{JsCast, JsValue};
use worker::web_sys;

type Headers = Vec<(&'static str, String)>;

thread_local! {
    /// Nearly every response has the status and the headers of the one before.
    static LAST_INIT: RefCell<Option<(u16, Headers, JsValue)>> = const { RefCell::new(None) };
}

pub struct Reply {
    pub status: u16,
    headers: Headers,
    body: Option<String>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: vec![("cache-control", "no-store".into())], body: None }
    }

    pub fn text(status: u16, content_type: &str, body: String) -> Self {
        Self { body: Some(body), ..Self::empty(status) }.headers([("content-type", content_type.into())])
    }

    pub fn json_text(status: u16, body: String) -> Self {
        Self::text(status, "application/json", body)
    }

    pub fn json<T: Serialize>(status: u16, body: &T) -> Self {
        Self::json_text(status, json::write(body))
    }

    pub fn errors(status: u16, messages: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::problems(status, &messages.into_iter().map(Problem::new).collect::<Vec<_>>())
    }

    pub fn problems(status: u16, problems: &[Problem]) -> Self {
        Self::json(status, &json!({"errors": problems}))
    }

    pub fn headers(mut self, headers: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        self.headers.extend(headers);
        self
    }

    /// What a 401 must carry.
    pub fn challenge(self) -> Self {
        self.headers([("www-authenticate", "Bearer".into())])
    }

    pub fn into_response(self) -> Result<web_sys::Response, JsValue> {
        let init = LAST_INIT.with_borrow_mut(|last| match last {
            Some((status, headers, init)) if *status == self.status && *headers == self.headers => Ok(init.clone()),
            _ => {
                let init =
                    JSON::parse(&format!(r#"{{"status":{},"headers":{}}}"#, self.status, json::write(&self.headers)))?;
                *last = Some((self.status, self.headers, init.clone()));
                Ok::<_, JsValue>(init)
            }
        })?;
        // As bytes, the body is not turned into UTF-16 and back.
        let body = self.body.map(|body| Uint8Array::from(body.as_bytes()));
        web_sys::Response::new_with_opt_js_u8_array_and_init(body.as_ref(), init.unchecked_ref())
    }
}

/// A fetched response's headers cannot be changed, so this is a copy that shares its body.
pub fn with_headers(response: &web_sys::Response, headers: &[(&str, String)]) -> Result<web_sys::Response, JsValue> {
    let copy =
        web_sys::Response::new_with_opt_readable_stream_and_init(response.body().as_ref(), response.unchecked_ref())?;
    headers.iter().try_for_each(|(name, value)| copy.headers().set(name, value))?;
    Ok(copy)
}
