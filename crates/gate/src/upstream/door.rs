//! HTTP to one upstream, with the gateway's credentials for it. An agent's own token and cookies
//! never come this way.

use std::cell::RefCell;
use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sluice_core::json;
use sluice_core::policy::{Auth, ClientCredentials, Upstream};
use sluice_core::time::{Span, Timestamp};
use sluice_rest::Request;
use url::form_urlencoded;

use super::Failure;
use crate::{Host, HttpRequest, HttpResponse, random};

const MAX_TOKEN_REPLY_BYTES: usize = 64 * 1024;
/// The shortest that an HMAC-SHA256 is written: base64 without its padding.
const SIGNATURE_CHARS: usize = 43;
/// The life of an access token whose issuer states none.
const DEFAULT_TOKEN_LIFE: Span = Span::MINUTE.times(5);

thread_local! {
    /// Access tokens by everything that went into asking for them. The keys of an isolate share them.
    static TOKENS: RefCell<HashMap<String, (String, Timestamp)>> = RefCell::default();
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub host: &'a dyn Host,
    pub name: &'a str,
    pub upstream: &'a Upstream,
    /// Chooses among secrets that are named by tenant.
    pub tenant: Option<&'a str>,
    /// The most that is read of one response.
    pub max_bytes: usize,
}

pub(super) struct Door<'a> {
    pub target: Target<'a>,
    /// The secret, or for OAuth the access token that it bought.
    pub credential: String,
    derived: RefCell<Vec<String>>,
}

impl<'a> Door<'a> {
    pub async fn open(target: Target<'a>) -> Result<Self, Failure> {
        let Some(auth) = &target.upstream.auth else {
            return Ok(Self { target, credential: String::new(), derived: RefCell::default() });
        };
        let secret = auth.secret().of(target.tenant).and_then(|name| target.host.variable(name));
        let secret =
            secret.ok_or_else(|| Failure::Declined("has no credentials in the gateway for this key".into()))?;
        let credential =
            if let Auth::Oauth(client) = auth { access_token(target, client, &secret).await? } else { secret };
        Ok(Self { target, credential, derived: RefCell::default() })
    }

    /// Whether opening a door to `upstream` can take a request of its own.
    pub fn takes_time(upstream: &Upstream) -> bool {
        matches!(upstream.auth, Some(Auth::Oauth(_)))
    }

    /// The access token or the signatures that were sent. The policy names neither, so screening
    /// has to be told of them.
    pub fn take_derived(&self) -> Vec<String> {
        self.derived.take()
    }

    pub async fn send(&self, mut request: Request) -> Result<Box<dyn HttpResponse>, Failure> {
        let Target { host, upstream, .. } = self.target;
        let credentials = match &upstream.auth {
            None => Vec::new(),
            Some(Auth::Bearer(_) | Auth::Oauth(_)) => {
                vec![("authorization".into(), format!("Bearer {}", self.credential))]
            }
            Some(Auth::Header { name, .. }) => vec![(name.clone(), self.credential.clone())],
            Some(Auth::Hmac(hmac)) => {
                hmac.signing.headers(&self.credential, &request, host.now().0, &hex::encode(random::<16>(host)))
            }
        };
        match &upstream.auth {
            Some(Auth::Oauth(_)) => self.derived.borrow_mut().push(self.credential.clone()),
            Some(Auth::Hmac(_)) => {
                let words = credentials.iter().flat_map(|(_, value)| value.split([' ', ',', ';', ':', '=', '"']));
                self.derived.borrow_mut().extend(words.filter(|word| word.len() >= SIGNATURE_CHARS).map(str::to_owned));
            }
            _ => {}
        }
        override_headers(&mut request.headers, credentials);
        let Request { method, url, headers, body } = request;
        let response = host
            .fetch(HttpRequest { binding: upstream.binding().map(str::to_owned), method, url, headers, body })
            .await;
        let response =
            response.map_err(|why| Failure::Lost(format!("could not be reached, or closed the connection ({why})")))?;
        if response.status() == 401 {
            // The next call gets a new token. This one is not sent again.
            TOKENS.with_borrow_mut(|tokens| tokens.retain(|_, (token, _)| *token != self.credential));
        }
        Ok(response)
    }
}

/// A whole body of at most `limit` bytes.
pub async fn read_body(response: &mut dyn HttpResponse, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|_| Failure::Lost("closed the connection part way through its reply".into()))?
    {
        if body.len() + chunk.len() > limit {
            return Err(Failure::TooLarge { limit, answered: true });
        }
        if body.is_empty() { body = chunk } else { body.extend(chunk) }
    }
    Ok(body)
}

/// Adds `added`, in place of any header of the same name.
pub(super) fn override_headers(headers: &mut Vec<(String, String)>, added: Vec<(String, String)>) {
    headers.retain(|(name, _)| !added.iter().any(|(other, _)| name.eq_ignore_ascii_case(other)));
    headers.extend(added);
}

async fn access_token(target: Target<'_>, client: &ClientCredentials, secret: &str) -> Result<String, Failure> {
    let host = target.host;
    let wanted = [("scope", &client.scope), ("audience", &client.audience), ("resource", &client.resource)];
    let wanted = wanted.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .extend_pairs(wanted)
        .finish();
    let escaped = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let basic = format!("Basic {}", STANDARD.encode(format!("{}:{}", escaped(&client.client_id), escaped(secret))));
    let url = client.token_url.get_ref().trim().to_owned();
    let cache_key = json::write(&[&url, &form, &basic]);
    if let Some((token, _)) =
        TOKENS.with_borrow(|tokens| tokens.get(&cache_key).cloned()).filter(|(_, until)| host.now() < *until)
    {
        return Ok(token);
    }

    let headers = [
        ("authorization", basic.as_str()),
        ("content-type", "application/x-www-form-urlencoded"),
        ("accept", "application/json"),
    ];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let unavailable = |why: String| Failure::Declined(format!("needs an access token, and its token endpoint {why}"));
    let mut response = host
        .fetch(HttpRequest { binding: None, method: "POST", url, headers, body: Some(form) })
        .await
        .map_err(|_| unavailable("could not be reached".into()))?;
    let body =
        read_body(&mut *response, MAX_TOKEN_REPLY_BYTES).await.map_err(|failure| unavailable(failure.to_string()))?;
    let granted: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = granted.get("access_token").and_then(Value::as_str).filter(|_| response.status() == 200);
    let token = token.ok_or_else(|| unavailable(format!("gave none (HTTP {})", response.status())))?;
    let life = granted
        .get("expires_in")
        .and_then(|seconds| json::plain(seconds).parse().ok())
        .map_or(DEFAULT_TOKEN_LIFE, Span::seconds);
    // Renewed a little early, so that it does not expire on the way.
    let until = host.now() + life - Span(life.0 / 10).min(Span::MINUTE);
    TOKENS.with_borrow_mut(|tokens| tokens.insert(cache_key, (token.to_owned(), until)));
    Ok(token.to_owned())
}
