//! An incoming request. Only what is asked for crosses over from JavaScript.

use std::pin::pin;

use futures_util::future::select;
use sluice_core::time::Span;
use sluice_gate::Task;
use url::form_urlencoded;
use wasm_bindgen::JsCast;
use worker::web_sys;

use super::body::{Body, BodyError, Headers, Message};
use super::memory::{Lease, Pool};
use super::signal;

/// How long the rest of an oversized body is discarded for. A client that is still sending when
/// its connection closes sees a broken pipe instead of the 413.
const DRAIN: Span = Span(250);

pub struct Request {
    raw: web_sys::Request,
    headers: Headers,
    /// Already normalised by the runtime.
    url: String,
}

impl Request {
    pub fn new(raw: web_sys::Request) -> Self {
        Self { url: raw.url(), headers: raw.unchecked_ref::<Message>().headers(), raw }
    }

    pub fn raw(&self) -> &web_sys::Request {
        &self.raw
    }

    pub fn method(&self) -> String {
        self.raw.method()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name)
    }

    /// The scheme and host that the client addressed.
    pub fn origin(&self) -> &str {
        self.split().0
    }

    pub fn path(&self) -> &str {
        self.split().1.split('?').next().unwrap_or_default()
    }

    pub fn query(&self) -> Vec<(String, String)> {
        form_urlencoded::parse(self.url.split_once('?').map_or("", |(_, query)| query).as_bytes())
            .into_owned()
            .collect()
    }

    /// Completes if the client hangs up.
    pub fn gone(&self) -> Task<'static, ()> {
        Box::pin(signal::aborted(self.raw.signal()))
    }

    /// The body, refused as soon as it passes `limit`, and the lease on its memory if it is large.
    pub async fn body(&self, limit: usize) -> Result<(Vec<u8>, Option<Lease>), BodyError> {
        let mut body = Body::new(self.raw.unchecked_ref::<Message>().clone(), &self.headers, Pool::Requests);
        let mut bytes = Vec::new();
        while body.length.unwrap_or(0).max(bytes.len()) <= limit {
            match body.next().await.map_err(|_| BodyError::Broken)? {
                None => return Ok((bytes, body.lease)),
                Some(whole) if body.finished => bytes = whole,
                Some(part) => {
                    bytes.reserve(body.length.unwrap_or(0).saturating_sub(bytes.len()));
                    bytes.extend(part);
                }
            }
        }
        let discard = async { while let Ok(Some(_)) = body.skip().await {} };
        select(pin!(discard), pin!(signal::sleep(DRAIN))).await;
        Err(BodyError::TooLarge(limit))
    }

    fn split(&self) -> (&str, &str) {
        self.url.split_at(self.url.match_indices('/').nth(2).map_or(self.url.len(), |(at, _)| at))
    }
}
