//! Turns a request body into arguments: one for each field where that loses nothing, else `body`.

use serde_json::{Value, json};

use super::arguments::{Argument, Arguments, portable};
use super::document::{Document, entries, flag, text};
use super::shape::Shape;
use super::{is_plain_json, parameter};
use crate::header;
use crate::media::{self, Media};
use crate::route::{Location, Method};
use crate::style::Style;

/// Declares the body's arguments, and returns its media type if one will be sent.
pub fn import(
    document: &Document,
    method: Method,
    body: &Value,
    arguments: &mut Arguments,
) -> Result<Option<String>, String> {
    let body = document.follow(body)?;
    let required = flag(&body, "required");
    if matches!(method, Method::Get | Method::Head) {
        return if required {
            Err("it needs a body on a GET or HEAD, which a Worker cannot send".into())
        } else {
            Ok(None)
        };
    }
    let Some((media_type, content)) = choose(&body)? else {
        return Ok(None);
    };
    let media = Media::of(media_type);
    let any_text = json!({ "type": "string" });
    let schema = if media == Media::Text { &any_text } else { content.get("schema").unwrap_or(&Value::Null) };
    let shape = Shape::of(document, schema)?;
    if shape.is_only_fields() && !shape.fields.keys().any(|name| arguments.has(&portable(name))) {
        for (name, schema) in &shape.fields {
            let style = match media {
                Media::Form => field_style(name, content, Shape::of(document, schema)?.is_object)?,
                _ => Style::default(),
            };
            let field = Argument { name, schema, description: None, required: shape.required.contains(name) };
            arguments.place(&field, Location::Field, style)?;
        }
    } else {
        let is_deep = entries(content, "encoding").any(|(_, it)| text(it, "style") == Some("deepObject"));
        let whole = Argument { name: "body", schema, description: text(&body, "description"), required };
        arguments.place(&whole, Location::Body, if is_deep { Style::Deep } else { Style::default() })?;
    }
    Ok(Some(media_type.into()))
}

fn choose(body: &Value) -> Result<Option<(&str, &Value)>, String> {
    let offers = entries(body, "content").map(|(offer, content)| match offer.as_str() {
        "*/*" | "application/*" | "application/*+json" => (media::JSON, content),
        offer if is_plain_json(offer) => (media::JSON, content),
        offer => (offer, content),
    });
    match offers.min_by_key(|(offer, _)| (*offer != media::JSON, Media::of(offer))) {
        Some((offer, _)) if Media::of(offer) == Media::Binary || !header::is_value(offer) => {
            Err(format!("its body is {offer}; Sluice sends JSON, forms and text"))
        }
        best => Ok(best),
    }
}

fn field_style(name: &str, content: &Value, is_object: bool) -> Result<Style, String> {
    let encoding = content.get("encoding").and_then(|all| all.get(name)).unwrap_or(&Value::Null);
    if encoding.get("style").or(encoding.get("explode")).is_some() {
        return parameter::style(name, encoding, is_object);
    }
    // With no style, OpenAPI sends an object in a form as JSON.
    let is_json = text(encoding, "contentType").map_or(is_object, |it| Media::of(it) == Media::Json);
    Ok(if is_json { Style::Json } else { Style::default() })
}
