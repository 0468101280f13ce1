//! Builds the HTTP request for one call of a route.

use std::fmt;

use serde_json::{Map, Value};
use url::Url;

use crate::form::{Form, overrides_method};
use crate::header;
use crate::media::{self, Media};
use crate::route::{Location, Route};
use crate::style::{Style, scalar};

/// Cloudflare's limit. Past it the call would fail after being recorded as sent.
const MAX_URL_BYTES: usize = 16 * 1024;
const MAX_HEADER_BYTES: usize = 8 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: &'static str,
    /// Already normalised, so `fetch` sends the bytes that were signed.
    pub url: String,
    /// Names are in lower case. Credentials and the policy's headers must replace these, not join them.
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

/// An argument that cannot be sent faithfully. The message never holds its value.
#[derive(Clone, Debug, PartialEq)]
pub struct BadArgument {
    argument: Option<String>,
    problem: &'static str,
}

impl Route {
    /// `base` is the upstream's URL, whose path prefix and query are kept.
    pub fn request(&self, base: &Url, args: &Map<String, Value>) -> Result<Request, BadArgument> {
        let mut query = self.form(args);
        query.fix(base.query().unwrap_or_default());
        query.fix(self.path.query());
        let mut headers = vec![
            ("accept".into(), self.accept.as_deref().unwrap_or(media::JSON).into()),
            ("user-agent".into(), "sluice".into()),
        ];
        let mut fields = Vec::new();
        let mut whole = None;
        for (argument, value) in args.iter().filter(|(name, _)| !self.is_in_path(name)) {
            let place = self.place(argument);
            let name = place.name.unwrap_or_else(|| argument.clone());
            match place.location {
                Location::Query => query.add(argument, &name, place.style, value)?,
                Location::Header if value.is_null() => {}
                Location::Header => {
                    headers.push(header_line(&name, place.style, value).map_err(BadArgument::of(argument))?);
                }
                Location::Field => fields.push(Field { argument, name, style: place.style, value }),
                Location::Body => whole = Some(Field { argument, name, style: place.style, value }),
            }
        }
        let body = match (&self.body, whole) {
            (Some(media_type), Some(whole)) => Some(whole_body(Media::of(media_type), &whole)?),
            (Some(media_type), None) if self.has_fields() => Some(match Media::of(media_type) {
                Media::Form => form_body(self.form(args), &fields)?,
                _ => json_body(fields)?,
            }),
            _ => None,
        };
        if let (Some(media_type), Some(_)) = (&self.body, &body) {
            headers.push(("content-type".into(), media_type.clone()));
        }
        let url = url(base, &self.path.fill(args)?, &query.finish())?;
        Ok(Request { method: self.method(), url, headers, body })
    }

    /// Frameworks merge path, query and body into one map, so every name is reserved in each form.
    fn form<'a>(&'a self, args: &'a Map<String, Value>) -> Form<'a> {
        let mut form = Form::default();
        if self.args.values().any(|place| place.style == Style::Spread) {
            for argument in self.args.keys().chain(args.keys()) {
                form.reserve(argument, self.place(argument).name.as_ref().unwrap_or(argument));
            }
        }
        form
    }
}

impl BadArgument {
    pub(crate) fn of(argument: &str) -> impl Fn(&'static str) -> Self {
        move |problem| Self { argument: Some(argument.chars().take(64).collect()), problem }
    }
}

impl fmt::Display for BadArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.argument {
            Some(name) => write!(f, "argument `{name}` {}", self.problem),
            None => f.write_str(self.problem),
        }
    }
}

impl std::error::Error for BadArgument {}

struct Field<'a> {
    argument: &'a str,
    name: String,
    style: Style,
    value: &'a Value,
}

fn url(base: &Url, path: &str, query: &str) -> Result<String, BadArgument> {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url.set_query(Some(query).filter(|query| !query.is_empty()));
    url.set_fragment(None);
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(BadArgument { argument: None, problem: "the arguments make a URL of over 16 KB" });
    }
    Ok(url.into())
}

fn header_line(name: &str, style: Style, value: &Value) -> Result<(String, String), &'static str> {
    let text = style.join(value)?;
    if !header::is_open_to_arguments(name) {
        Err("would set a header that arguments may not set")
    } else if !header::is_value(&text) || text.trim() != text || text.len() > MAX_HEADER_BYTES {
        Err("is a header, so it must be printable ASCII, up to 8 KB, with no space at either end")
    } else {
        Ok((name.to_ascii_lowercase(), text.into()))
    }
}

fn whole_body(media: Media, body: &Field) -> Result<String, BadArgument> {
    let bad = BadArgument::of(body.argument);
    match media {
        Media::Json => {
            if body.value.as_object().is_some_and(|it| it.keys().any(|key| overrides_method(key))) {
                return Err(bad("would override the method"));
            }
            Ok(body.value.to_string())
        }
        Media::Form => {
            let members = body.value.as_object().ok_or_else(|| bad("must be an object"))?;
            let field = |(name, value)| Field { argument: name, name: name.into(), style: body.style, value };
            let fields: Vec<_> = members.iter().map(|(name, value)| field((name.as_str(), value))).collect();
            form_body(Form::default(), &fields)
        }
        Media::Text | Media::Binary => scalar(body.value).map(String::from).map_err(bad),
    }
}

fn form_body<'a>(mut form: Form<'a>, fields: &[Field<'a>]) -> Result<String, BadArgument> {
    for field in fields {
        form.add(field.argument, &field.name, field.style, field.value)?;
    }
    Ok(form.finish())
}

fn json_body(fields: Vec<Field>) -> Result<String, BadArgument> {
    let mut members = Map::new();
    for Field { argument, name, value, .. } in fields {
        if overrides_method(&name) || members.insert(name, value.clone()).is_some() {
            return Err(BadArgument::of(argument)("would set a parameter that is not its own"));
        }
    }
    Ok(Value::Object(members).to_string())
}
