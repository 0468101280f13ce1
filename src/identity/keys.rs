//! Fetching an issuer's keys, and the copy of them that this isolate keeps.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use sluice_core::json;
use sluice_core::jwt::{FETCH_PATIENCE, KeyCache, KeySet, Need, Provider, Step};
use sluice_core::time::Span;
use sluice_gate::upstream::read_body;
use sluice_gate::{Host, HttpRequest, LogLine, within};

const MAX_DOCUMENT_BYTES: usize = 512 * 1024;
const POLL: Span = Span(20);

thread_local! {
    /// By issuer and the address of its keys. Only a policy can add an entry.
    static CACHES: RefCell<HashMap<(String, Option<String>), KeyCache>> = RefCell::default();
}

/// The keys that `provider` publishes now. The error completes "the issuer's keys cannot be had:".
pub async fn fetch_keys(host: &dyn Host, provider: &Provider<'_>) -> Result<KeySet, String> {
    let fetched = async {
        let url = match &provider.jwks_url {
            Some(url) => url.clone(),
            None => discover(host, provider).await?,
        };
        KeySet::read(&document(host, url).await?)
    };
    within(host, FETCH_PATIENCE, fetched).await.unwrap_or_else(|| Err(format!("no answer came in {FETCH_PATIENCE}")))
}

pub(super) async fn cached(host: &dyn Host, provider: &Provider<'_>, need: Need) -> Option<Rc<KeySet>> {
    loop {
        match with_cache(provider, |cache| cache.step(need, host.now())) {
            Step::Use(keys) => return Some(keys),
            Step::Fail => return None,
            Step::Wait => host.sleep(POLL).await,
            Step::Fetch => {
                let keys = fetch_keys(host, provider).await.inspect_err(|why| {
                    host.log(&LogLine::fault("jwks", None, format!("no keys from {}: {why}", provider.issuer)));
                });
                with_cache(provider, |cache| cache.fetched(keys.ok(), host.now()));
            }
        }
    }
}

fn with_cache<T>(provider: &Provider<'_>, step: impl FnOnce(&mut KeyCache) -> T) -> T {
    let source = (provider.issuer.to_owned(), provider.jwks_url.clone());
    CACHES.with_borrow_mut(|caches| step(caches.entry(source).or_default()))
}

async fn discover(host: &dyn Host, provider: &Provider<'_>) -> Result<String, String> {
    let mut faults = Vec::new();
    for url in provider.metadata_urls()? {
        match document(host, url).await.and_then(|metadata| provider.jwks_url_in(&metadata)) {
            Ok(jwks_url) => return Ok(jwks_url),
            Err(fault) => faults.push(fault),
        }
    }
    faults.dedup();
    Err(faults.join("; "))
}

async fn document(host: &dyn Host, url: String) -> Result<Value, String> {
    let headers = vec![("accept".into(), "application/json".into()), ("user-agent".into(), "sluice".into())];
    let request = HttpRequest { binding: None, method: "GET", url: url.clone(), headers, body: None };
    let mut response = host.fetch(request).await.map_err(|why| format!("{url} was not reached ({why})"))?;
    if response.status() != 200 {
        return Err(format!("{url} answered HTTP {}", response.status()));
    }
    let body = read_body(&mut *response, MAX_DOCUMENT_BYTES).await.map_err(|failure| format!("{url} {failure}"))?;
    json::parse(&String::from_utf8_lossy(&body)).map_err(|_| format!("{url} did not answer with JSON"))
}
