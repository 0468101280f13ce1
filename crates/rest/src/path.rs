//! Path templates. Whatever the arguments are, a filled path has the template's segments and no others.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::request::BadArgument;
use crate::style::{Style, escape};
use crate::template::{self, Piece};

/// How many times a chain of proxies and frameworks is assumed able to decode a path.
const DECODINGS: usize = 4;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(try_from = "String", into = "String")]
pub struct PathTemplate {
    source: String,
    segments: Vec<Vec<Piece<String>>>,
}

impl PathTemplate {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// The fixed query that follows the path, or nothing.
    pub fn query(&self) -> &str {
        self.source.split_once('?').unwrap_or_default().1
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flatten().filter_map(|piece| match piece {
            Piece::Slot(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub fn fill(&self, args: &Map<String, Value>) -> Result<String, BadArgument> {
        let mut path = String::new();
        for pieces in &self.segments {
            let mut segment = String::new();
            let mut last_argument = None;
            for piece in pieces {
                match piece {
                    Piece::Text(text) => segment.push_str(text),
                    Piece::Slot(name) => {
                        segment += &encoded(args.get(name)).map_err(BadArgument::of(name))?;
                        last_argument = Some(name);
                    }
                }
            }
            // Harmless parts can add up to an escape, as `%2` and `f` do.
            if let Some(name) = last_argument {
                check_segment(&segment).map_err(BadArgument::of(name))?;
            }
            path.push('/');
            path.push_str(&segment);
        }
        Ok(path)
    }
}

impl TryFrom<String> for PathTemplate {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let segments = segments(&source).map_err(|why| format!("path `{source}`: {why}"))?;
        Ok(Self { source, segments })
    }
}

impl From<PathTemplate> for String {
    fn from(template: PathTemplate) -> Self {
        template.source
    }
}

fn segments(source: &str) -> Result<Vec<Vec<Piece<String>>>, String> {
    let (path, query) = source.split_once('?').unwrap_or((source, ""));
    let path = path.strip_prefix('/').ok_or("it must start with `/`")?;
    if source.contains(['#', '\\']) || source.contains(char::is_control) {
        return Err("it cannot hold `#`, `\\` or a control character".into());
    }
    if query.contains(['{', '}']) {
        return Err("a placeholder cannot follow `?`; name the argument in `query`".into());
    }
    path.split('/')
        .map(|segment| match percent_decode_str(segment).decode_utf8_lossy().as_ref() {
            "." | ".." => Err("it cannot have a `.` or `..` segment".into()),
            _ => template::parse(segment, |name| Ok(name.into())),
        })
        .collect()
}

fn encoded(value: Option<&Value>) -> Result<String, &'static str> {
    let value = value.filter(|value| !value.is_null()).ok_or("is required: it is part of the path")?;
    let text = escape(&Style::Comma.join(value)?).to_string();
    check_segment(&text)?;
    // Only a list's commas are separators.
    Ok(if value.is_array() { text.replace("%2C", ",") } else { text })
}

/// Escaping is not enough: many servers decode a path before they route it, some more than once,
/// and some trim spaces or drop what follows `;`.
fn check_segment(encoded: &str) -> Result<(), &'static str> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let plain = (0..DECODINGS).fold(encoded.to_owned(), |text, _| decode(&text));
    let stem = plain.split([';', '?', '#']).next().unwrap_or_default().trim();
    if plain.contains(['/', '\\']) || plain.contains(char::is_control) || decode(&plain) != plain {
        Err("must be one path segment, with no slash, backslash or control character, escaped or not")
    } else if matches!(stem, "." | "..") || plain.split(';').next().is_some_and(|s| s.trim().is_empty()) {
        Err("must be one path segment, and not empty, `.` or `..`")
    } else {
        Ok(())
    }
}
