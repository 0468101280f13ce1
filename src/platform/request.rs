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
    /// As the client wrote it, which [`Request::has_plain_origin`] must vouch for.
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

    /// A Host header can hold `#`, `?` or `\`. The URL would then have one path here, and another
    /// once the runtime had parsed it on the way to an object.
    pub fn has_plain_origin(&self) -> bool {
        let host = self.origin().split_once("://").map_or("", |(_, host)| host);
        !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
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
        // Kept in parts, so that memory is taken by what has come and not by what is promised.
        let mut parts = Vec::new();
        while body.length.unwrap_or(0).max(body.received) <= limit {
            match body.next().await.map_err(|_| BodyError::Broken)? {
                Some(part) => parts.push(part),
                None => return Ok((parts.concat(), body.lease)),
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
