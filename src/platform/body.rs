//! Reading the body of a request or a response, a part at a time.

use std::fmt;

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::{JsValue, wasm_bindgen};
use worker::wasm_bindgen_futures::JsFuture;

use super::memory::{FREE_BYTES, Lease, Pool};
use super::with_constant;

/// What a large body of unknown length is taken to need.
const UNKNOWN_BYTES: usize = 6 << 20;

#[wasm_bindgen]
extern "C" {
    /// A `Request` or a `Response`.
    #[derive(Clone)]
    pub(super) type Message;
    #[wasm_bindgen(method, getter)]
    pub(super) fn headers(this: &Message) -> Headers;
    #[wasm_bindgen(method, getter)]
    fn body(this: &Message) -> Option<Stream>;
    #[wasm_bindgen(method, catch)]
    fn bytes(this: &Message) -> Result<Promise, JsValue>;

    #[derive(Clone)]
    pub(super) type Headers;
    #[wasm_bindgen(method, js_name = get)]
    fn get_by(this: &Headers, name: &JsValue) -> Option<String>;

    type Stream;
    #[wasm_bindgen(method, catch, js_name = getReader)]
    fn get_reader(this: &Stream) -> Result<Reader, JsValue>;

    type Reader;
    #[wasm_bindgen(method)]
    fn read(this: &Reader) -> Promise;

    type Part;
    #[wasm_bindgen(method, getter)]
    fn value(this: &Part) -> Option<Uint8Array>;
}

pub(super) struct Body {
    message: Message,
    /// The length that the headers promise. It says nothing of a compressed body.
    pub length: Option<usize>,
    pool: Pool,
    reader: Option<Reader>,
    pub received: usize,
    pub finished: bool,
    pub lease: Option<Lease>,
}

#[derive(Debug)]
pub enum BodyError {
    TooLarge(usize),
    Broken,
}

impl Headers {
    pub fn get(&self, name: &str) -> Option<String> {
        with_constant(name, |name| self.get_by(name))
    }
}

impl Body {
    pub fn new(message: Message, headers: &Headers, pool: Pool) -> Self {
        let length = headers.get("content-length").filter(|_| headers.get("content-encoding").is_none());
        let length = length.map(|length| length.parse().unwrap_or(usize::MAX));
        Self { message, length, pool, reader: None, received: 0, finished: false, lease: None }
    }

    /// The next part. A small body of known length comes as one, in one crossing from JavaScript.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, JsValue> {
        if self.finished {
            return Ok(None);
        }
        if self.length.is_some_and(|length| length <= FREE_BYTES) {
            let whole = Uint8Array::from(JsFuture::from(self.message.bytes()?).await?);
            self.finished = true;
            return Ok(Some(whole.to_vec()));
        }
        if self.lease.is_none() && self.length.unwrap_or(self.received) > FREE_BYTES {
            self.lease = Some(self.pool.lease(self.length.unwrap_or(UNKNOWN_BYTES)).await);
        }
        let part = self.skip().await?.map(|part| part.to_vec());
        self.received += part.as_ref().map_or(0, Vec::len);
        self.lease.iter().for_each(|lease| lease.fill(self.received));
        Ok(part)
    }

    /// The next part, left in JavaScript.
    pub async fn skip(&mut self) -> Result<Option<Uint8Array>, JsValue> {
        if self.reader.is_none() && !self.finished {
            self.reader = self.message.body().map(|stream| stream.get_reader()).transpose()?;
        }
        let part = match &self.reader {
            Some(reader) => Part::from(JsFuture::from(reader.read()).await?).value(),
            None => None,
        };
        self.finished = part.is_none();
        Ok(part)
    }
}

impl BodyError {
    pub fn status(&self) -> u16 {
        match self {
            Self::TooLarge(_) => 413,
            Self::Broken => 400,
        }
    }
}

impl fmt::Display for BodyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge(limit) => write!(f, "the body is over the limit of {limit} bytes"),
            Self::Broken => f.write_str("the body did not arrive whole"),
        }
    }
}
