//! A REST tool's method and path, and where each of its arguments goes.
//!
//! Routes are stored with policy versions, so their JSON form may gain optional fields but never change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::path::PathTemplate;
use crate::style::Style;
use crate::{media, suggestion};

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub(crate) method: Method,
    pub(crate) path: PathTemplate,
    /// An argument that is neither here nor in the path takes [`Route::usual_place`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) args: BTreeMap<String, Place>,
    /// The media type of the body, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) body: Option<String>,
    /// The media type to ask for, if it is not JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) accept: Option<String>,
}

/// The `method`, `path` and `query` keys of a tool that is written out in a policy.
#[derive(Debug, PartialEq)]
pub struct Inline {
    pub method: &'static str,
    pub path: String,
    pub query: Vec<String>,
}

impl Route {
    /// A route written in a policy. `schema` must have a property for each placeholder and each name
    /// in `query`, bound arguments included.
    pub fn new(method: &str, path: &str, query: &[String], schema: &Value) -> Result<Self, String> {
        let method = Method::parse(method)?;
        let path = PathTemplate::try_from(path.trim().to_owned())?;
        let properties = schema.get("properties").and_then(Value::as_object);
        let declared = || properties.into_iter().flatten().map(|(name, _)| name.as_str());
        let in_path = path.placeholders().map(|name| ("the path", name));
        for (user, name) in in_path.chain(query.iter().map(|name| ("`query`", name.as_str()))) {
            if !declared().any(|property| property == name) {
                let hint = suggestion(name, declared());
                return Err(format!("{user} names `{name}`, which is not among the schema's properties{hint}"));
            }
        }
        if let Some(name) = path.placeholders().find(|name| query.iter().any(|q| q == name)) {
            return Err(format!("`{name}` is in both the path and `query`"));
        }
        let args = query.iter().map(|name| (name.clone(), Place::plain(Location::Query))).collect();
        let body = method.usually_has_body().then(|| media::JSON.to_owned());
        Ok(Self { method, path, args, body, accept: None }.compact())
    }

    pub fn method(&self) -> &'static str {
        self.method.as_str()
    }

    pub fn path(&self) -> &str {
        self.path.as_str()
    }

    pub fn is_delete(&self) -> bool {
        self.method == Method::Delete
    }

    pub fn is_safe(&self) -> bool {
        matches!(self.method, Method::Get | Method::Head)
    }

    /// What to give [`Route::new`] for a route that sends the same requests, or why nothing would.
    /// There is one difference: written out, a POST, PUT or PATCH that had no body sends `{}`.
    pub fn inline(&self, schema: &Value) -> Result<Inline, String> {
        if let Some(media_type) = self.body.iter().chain(&self.accept).find(|it| *it != media::JSON) {
            return Err(format!("it uses {media_type}"));
        }
        if self.body.is_some() && !self.method.usually_has_body() {
            return Err(format!("it is a {} with a body", self.method()));
        }
        for (name, place) in &self.args {
            let how = match place.location {
                Location::Header => "is a header",
                Location::Body => "is the whole body",
                _ if place.name.is_some() => "is sent under another name",
                _ if !place.style.is_default() => "has a style of its own",
                _ => continue,
            };
            return Err(format!("argument `{name}` {how}"));
        }
        let properties = schema.get("properties").and_then(Value::as_object);
        let query = (properties.into_iter().flatten().map(|(name, _)| name))
            .filter(|name| self.method.usually_has_body() && !self.is_in_path(name))
            .filter(|name| self.place(name).location == Location::Query);
        Ok(Inline { method: self.method(), path: self.path().into(), query: query.cloned().collect() })
    }

    pub(crate) fn is_in_path(&self, argument: &str) -> bool {
        self.path.placeholders().any(|name| name == argument)
    }

    pub(crate) fn place(&self, argument: &str) -> Place {
        self.args.get(argument).cloned().unwrap_or_else(|| self.usual_place())
    }

    /// Whether the body is an object with a field for each argument that goes nowhere else.
    pub(crate) fn has_fields(&self) -> bool {
        self.body.is_some() && self.args.values().all(|place| place.location != Location::Body)
    }

    /// Forgets the places that go without saying, unless a spread object must be kept off their names.
    pub(crate) fn compact(mut self) -> Self {
        let usual = self.usual_place();
        if self.args.values().all(|place| place.style != Style::Spread) {
            self.args.retain(|_, place| *place != usual);
        }
        self
    }

    fn usual_place(&self) -> Place {
        Place::plain(if self.has_fields() { Location::Field } else { Location::Query })
    }
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    const ALL: [Self; 6] = [Self::Get, Self::Head, Self::Post, Self::Put, Self::Patch, Self::Delete];

    pub fn parse(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("method `{text}` is not one of {}", Self::ALL.map(Self::as_str).join(", ")))
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Head => "HEAD",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }

    fn usually_has_body(self) -> bool {
        matches!(self, Self::Post | Self::Put | Self::Patch)
    }
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct Place {
    #[serde(rename = "in")]
    pub location: Location,
    /// The upstream's name for the argument, if it differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Style::is_default")]
    pub style: Style,
}

impl Place {
    fn plain(location: Location) -> Self {
        Self { location, name: None, style: Style::default() }
    }
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Location {
    Query,
    Header,
    /// One member of the body.
    Field,
    /// The whole body.
    Body,
}
