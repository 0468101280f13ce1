//! An OpenAPI document as the start of a policy. The gateway reads only JSON, and only from a URL,
//! so the routes of any other document are written out.

use std::path::Path;

use serde_json::Value;
use sluice_core::policy::{Definition, Offer, trusted_url};
use sluice_gate::{Host, HttpRequest};
use sluice_rest::OpenApi;
use url::Url;

use super::Init;
use super::draft::{Origin, Routes};
use crate::failure::{Exit, Result};
use crate::file::Source;
use crate::network::Network;

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
/// The most that the gateway reads of a document at a push.
const GATEWAY_DOCUMENT_BYTES: usize = 24 << 20;

pub fn survey(init: &Init, location: &str, base: Option<&str>, network: &Network) -> Result<(Origin, Offer)> {
    let unusable = |why: String| Exit::Usage.because(format!("{location}: {why}"));
    let url = location.contains("://").then(|| trusted_url(location)).transpose().map_err(unusable)?;
    let source = match &url {
        Some(url) => Source::new("", &download(init, url, base, network)?),
        None => Source::read(Path::new(location))?,
    };
    let is_json = source.text.trim_start().starts_with(['{', '[', '<']);
    let text = if is_json { source.text } else { from_yaml(&source.text).map_err(unusable)? };
    let document = OpenApi::parse(&text).map_err(unusable)?;

    let listed = document.servers().into_iter().next().unwrap_or_else(|| "/".into());
    let listed = Url::options().base_url(url.as_ref()).parse(&listed).map(String::from).ok();
    let sent_credentials = base.is_none() && init.secret().is_some();
    let base = base.map(str::to_owned).or(listed).ok_or_else(|| {
        unusable("it does not say where the API is; write `sluice policy init BASE_URL --openapi DOCUMENT`".into())
    })?;
    // The gateway sends the upstream's credentials to the upstream alone, so it could not fetch this again.
    let needs_credentials = |url: &Url| sent_credentials && !same_origin(url, &base);
    let served = url.filter(|url| is_json && text.len() <= GATEWAY_DOCUMENT_BYTES && !needs_credentials(url));
    let routes = served.map_or(Routes::WrittenOut, |url| Routes::Document(url.into()));

    let definition = |id: String| {
        let definition = document.operation(&id).map(|operation| Definition::from_operation(&id, operation));
        (id, definition)
    };
    let offer = Offer { era: None, tools: document.operation_ids().into_iter().map(definition).collect() };
    Ok((init.origin(&base, routes)?, offer))
}

/// The credential goes with the request unless the user said that the API is somewhere else.
fn download(init: &Init, url: &Url, base: Option<&str>, network: &Network) -> Result<String> {
    let mut headers = Vec::new();
    if let Some((header, secret)) = init.credential()?.filter(|_| base.is_none_or(|base| same_origin(url, base))) {
        let value = network.variable(secret).ok_or_else(|| Exit::Usage.because(format!("{secret} is not set")))?;
        headers.push(match header {
            Some(header) => (header.to_owned(), value),
            None => ("authorization".into(), format!("Bearer {value}")),
        });
    }
    let failed = |why: String| Exit::Unreachable.because(format!("the document cannot be fetched: {why}"));
    let request = HttpRequest { binding: None, method: "GET", url: url.to_string(), headers, body: None };
    let mut response = network.send(request).map_err(failed)?;
    match (response.status().as_u16(), response.headers().get("location").and_then(|to| to.to_str().ok())) {
        (200, _) => {}
        (300..400, Some(to)) => return Err(failed(format!("it has moved to {to}, and redirects are not followed"))),
        (status, _) => return Err(failed(format!("HTTP {status}"))),
    }
    response
        .body_mut()
        .with_config()
        .limit(MAX_DOCUMENT_BYTES)
        .read_to_string()
        .map_err(|error| failed(error.to_string()))
}

fn same_origin(url: &Url, other: &str) -> bool {
    Url::parse(other).is_ok_and(|other| other.origin() == url.origin())
}

fn from_yaml(text: &str) -> std::result::Result<String, String> {
    // OpenAPI is YAML 1.2, in which `no` and `on` are words. Real documents outgrow the default budget.
    let budget = serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 20_000_000 };
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    let document = serde_saphyr::from_str_with_options::<Value>(text, options);
    document.map(|document| document.to_string()).map_err(|error| format!("it is neither JSON nor YAML: {error}"))
}
