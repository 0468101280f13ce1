//! Turns a tool call into an HTTP request, and the reply into a tool result.
//!
//! A [`Route`] is written in a policy or imported from an [`OpenApi`] document. It builds a
//! [`Request`], which [`Signing`] can sign. Nothing here does I/O or reads a clock.

mod form;
mod header;
mod media;
mod openapi;
mod path;
mod reply;
mod request;
mod route;
mod signing;
mod style;
mod template;

pub use openapi::{OpenApi, Operation};
pub use reply::tool_result;
pub use request::{BadArgument, Request};
pub use route::{Inline, Route};
pub use signing::Signing;

/// "; did you mean `x`?" for the closest of `known`, or nothing when none is close.
fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&wrong, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}
