//! A client for a running gateway.

use serde::Deserialize;
use serde_json::{Value, json};
use sluice_core::json;
use sluice_core::policy::{Problem, suggestion};
use sluice_gate::HttpRequest;
use url::Url;

use crate::failure::{Exit, Failure, Result};
use crate::network::Network;

const MAX_REPLY_BYTES: u64 = 256 << 20;

/// A query string's parameters. One with an empty value is left out.
pub type Query<'a> = [(&'a str, &'a str)];

pub struct Gateway {
    url: Url,
    token: Option<String>,
    network: Network,
}

pub struct Answer {
    pub status: u16,
    /// Null where it is not JSON.
    pub body: Value,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Value>,
    next_cursor: Option<String>,
}

impl Gateway {
    pub fn new(url: Url, token: Option<&str>) -> Self {
        Self { url, token: token.map(str::to_owned), network: Network::new([].into()) }
    }

    pub fn address(&self, path: &str) -> String {
        format!("{}/{path}", self.url.as_str().trim_end_matches('/'))
    }

    pub fn get(&self, path: &str, query: &Query<'_>) -> Result<Value> {
        self.admin("GET", path, query, None)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.admin("POST", path, &[], Some(body.to_string()))
    }

    /// The items of a list. Each page is fetched when its first item is wanted.
    pub fn items<'a>(&'a self, path: &'a str, query: &'a Query<'a>) -> impl Iterator<Item = Result<Value>> + 'a {
        let mut cursor = Some(String::new());
        let pages = std::iter::from_fn(move || {
            let page = self.get(path, &[query, &[("cursor", &cursor.take()?)]].concat());
            Some(match page.and_then(|page| serde_json::from_value::<Page>(page).map_err(|_| self.foreign(200))) {
                Ok(page) => {
                    cursor = page.next_cursor;
                    page.items.into_iter().map(Ok).collect()
                }
                Err(failure) => vec![Err(failure)],
            })
        });
        pages.flatten()
    }

    pub fn all(&self, path: &str, query: &Query<'_>) -> Result<Vec<Value>> {
        self.items(path, query).collect()
    }

    pub fn admin(&self, method: &'static str, path: &str, query: &Query<'_>, body: Option<String>) -> Result<Value> {
        self.accepted(self.ask(method, path, query, body)?)
    }

    /// As [`Self::get`], for what may not exist.
    pub fn find(&self, path: &str) -> Result<Option<Value>> {
        let answer = self.ask("GET", path, &[], None)?;
        if answer.status == 404 && answer.body.get("errors").is_some() {
            Ok(None)
        } else {
            self.accepted(answer).map(Some)
        }
    }

    /// Any request, and whatever it is answered with.
    pub fn exchange(&self, method: &'static str, path: &str, body: Option<String>) -> Result<Answer> {
        let kind = if method == "PUT" { "application/toml" } else { "application/json" };
        let mut headers = vec![("accept".to_owned(), "application/json".to_owned())];
        headers.extend(body.is_some().then(|| ("content-type".into(), kind.into())));
        headers.extend(self.token.as_ref().map(|token| ("authorization".into(), format!("Bearer {token}"))));
        let unreachable = |why: String| {
            let origin = self.url.origin().ascii_serialization();
            Exit::Unreachable
                .because(format!("no answer from {origin}: {why}. Is the gateway running, and SLUICE_URL right?"))
        };
        let request = HttpRequest { binding: None, method, url: self.address(path), headers, body };
        let mut response = self.network.send(request).map_err(unreachable)?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let body = body.map_err(|error| unreachable(error.to_string()))?;
        Ok(Answer { status: response.status().as_u16(), body: serde_json::from_slice(&body).unwrap_or_default() })
    }

    /// The body of a success, or the gateway's own account of a failure.
    pub fn accepted(&self, Answer { status, body }: Answer) -> Result<Value> {
        if (200..300).contains(&status) && body.is_object() {
            return Ok(body);
        }
        let listed = body.get("errors").cloned().or_else(|| Some(json!([body.get("error")?])));
        let problems = listed.and_then(|listed| serde_json::from_value::<Vec<Problem>>(listed).ok());
        let problems = problems.filter(|problems| !problems.is_empty()).ok_or_else(|| self.foreign(status))?;
        let exit = match status {
            401 | 403 => Exit::Unauthorized,
            400..500 => Exit::No,
            _ => Exit::Unreachable,
        };
        Err(Failure { exit, problems, source: None })
    }

    fn ask(&self, method: &'static str, path: &str, query: &Query<'_>, body: Option<String>) -> Result<Answer> {
        let given = query.iter().filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        self.exchange(method, format!("admin/{path}?{query}").trim_end_matches('?'), body)
    }

    fn foreign(&self, status: u16) -> Failure {
        let how = if (300..400).contains(&status) {
            "a redirect, which is not followed"
        } else {
            "a reply that is not Sluice's"
        };
        Exit::Unreachable.because(format!("{} answered HTTP {status} with {how}; check SLUICE_URL", self.address("")))
    }
}

/// A member of one of the gateway's objects, as text. An absent one is empty.
pub fn text(item: &Value, name: &str) -> String {
    item.get(name).filter(|value| !value.is_null()).map(json::plain).unwrap_or_default()
}

/// The id of the one of `candidates` that has this id or name.
pub fn identify(candidates: &[Value], what: &str, wanted: &str) -> Result<String> {
    let named: Vec<_> = candidates.iter().filter(|it| text(it, "name") == wanted || text(it, "id") == wanted).collect();
    let current: Vec<_> = named.iter().copied().filter(|it| text(it, "revoked_at").is_empty()).collect();
    match if current.is_empty() { named } else { current }.as_slice() {
        [one] => Ok(text(one, "id")),
        [] => {
            let names = candidates.iter().filter_map(|it| it.get("name")?.as_str());
            Err(Exit::No.because(format!("there is no {what} `{wanted}`{}", suggestion(wanted, names))))
        }
        several => {
            let ids: Vec<_> = several.iter().map(|it| text(it, "id")).collect();
            Err(Exit::Usage.because(format!("several {what}s are named `{wanted}`; give one id: {}", ids.join(", "))))
        }
    }
}
