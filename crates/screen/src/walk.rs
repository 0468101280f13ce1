//! Visits the strings and numbers of a JSON value, each with the field names that describe it.
//! The walk goes as far as the text reads like JSON and never backs up, so it serves whole
//! documents, cut ones and fragments in prose alike, in linear time.

use crate::json::{Literal, skip_space};
use crate::text::Text;

/// Below this depth values are still visited, under the names of the last level that was kept.
const DEEPEST: usize = 128;
const LONGEST_NAME: usize = 256;

/// The field that holds a value, then the fields around that, as they are spelled in the source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names<'t>(pub [&'t str; 3]);

pub(crate) enum Leaf<'t> {
    Key(Literal<'t>),
    String(Literal<'t>),
    /// A number, `true`, `false` or `null`, and where it begins.
    Bare(&'t str, usize),
}

impl Leaf<'_> {
    /// Where it begins, with its quote.
    pub fn start(&self) -> usize {
        match self {
            Self::Key(literal) | Self::String(literal) => literal.body.start - 1,
            Self::Bare(_, start) => *start,
        }
    }
}

impl<'t> Names<'t> {
    pub fn within(self, name: &'t str) -> Self {
        let [field, parent, _] = self.0;
        // Names are read again for each value, so their length must be bounded.
        Self([if name.len() > LONGEST_NAME { "unknown" } else { name }, field, parent])
    }
}

/// Walks the value at `start`, and returns the offset up to which everything was visited.
pub(crate) fn walk<'t>(
    source: &'t str,
    start: usize,
    names: Names<'t>,
    mut visit: impl FnMut(Leaf<'t>, Names<'t>),
) -> usize {
    let mut place = Place { level: Level { names, ..Level::default() }, ..Place::default() };
    let mut at = start;
    loop {
        match source.byte(at) {
            b'"' => {
                let Some(literal) = Literal::read(source, at) else {
                    return at;
                };
                let spelling = source.span(literal.body.clone());
                at = literal.end();
                let next = skip_space(source, at);
                if place.depth > 0 && source.byte(next) == b':' {
                    at = next + 1;
                    place.key(spelling, source.after(at));
                    visit(Leaf::Key(literal), place.level.names);
                } else {
                    visit(Leaf::String(literal), place.names());
                    place.string(spelling);
                }
            }
            open @ (b'{' | b'[') => {
                place.open(open == b'[');
                at += 1;
            }
            b'}' | b']' => {
                place.close();
                at += 1;
            }
            b',' => {
                place.level.index += 1;
                at += 1;
            }
            b' ' | b'\n' | b'\r' | b'\t' => at = skip_space(source, at),
            _ => {
                let end = bare_end(source, at);
                let next = skip_space(source, end);
                let delimited =
                    matches!(source.byte(next), b',' | b'}' | b']') || (place.depth == 0 && next == source.len());
                if end == at || !delimited {
                    return at;
                }
                visit(Leaf::Bare(source.span(at..end), at), place.names());
                at = end;
            }
        }
        if place.depth == 0 {
            return at;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Level<'t> {
    /// The names of the container itself.
    names: Names<'t>,
    key: &'t str,
    /// What a sibling says the `value` is, as in `{"type": "phone", "value": …}`.
    tag: &'t str,
    index: usize,
    is_array: bool,
    /// An array within an array, whose cells the headings name.
    is_row: bool,
    is_heading: bool,
}

#[derive(Default)]
struct Place<'t> {
    level: Level<'t>,
    outer: Vec<Level<'t>>,
    depth: usize,
    headings: Vec<&'t str>,
    /// Whether the headings came from a field of their own rather than from a first row.
    declared: bool,
}

impl<'t> Place<'t> {
    #[inline]
    fn names(&self) -> Names<'t> {
        let level = &self.level;
        if level.is_row
            && !level.is_heading
            && let Some(heading) = self.headings.get(level.index)
        {
            level.names.within(heading)
        } else if level.key.is_empty() {
            level.names
        } else if !level.tag.is_empty() && is_value_key(level.key) {
            level.names.within(level.tag).within(level.key)
        } else {
            level.names.within(level.key)
        }
    }

    fn open(&mut self, is_array: bool) {
        self.depth += 1;
        if self.depth > DEEPEST {
            return;
        }
        let is_row = is_array && self.level.is_array;
        let declares = is_array && matches!(self.level.key, "columns" | "headers" | "header" | "fields");
        let is_heading = declares || (is_row && self.level.index == 0 && !self.declared);
        let inner = Level { names: self.names(), is_array, is_row, is_heading, ..Level::default() };
        if is_heading {
            self.headings.clear();
            self.declared = declares;
        }
        self.outer.push(std::mem::replace(&mut self.level, inner));
    }

    fn close(&mut self) {
        if self.depth <= DEEPEST {
            self.level = self.outer.pop().unwrap_or_default();
        }
        self.depth = self.depth.saturating_sub(1);
    }

    #[inline]
    fn key(&mut self, key: &'t str, rest: &'t str) {
        self.level.key = key;
        if key == "value" && self.level.tag.is_empty() {
            self.level.tag = tag_ahead(rest).unwrap_or("");
        }
    }

    #[inline]
    fn string(&mut self, spelling: &'t str) {
        let names_column = || self.level.key == "name" && self.outer.last().is_some_and(|o| o.is_heading);
        if self.level.is_heading || names_column() {
            self.headings.push(spelling);
        }
        if is_tag_key(self.level.key) {
            self.level.tag = spelling;
        }
    }
}

fn is_value_key(key: &str) -> bool {
    matches!(key, "value" | "number" | "address" | "valor" | "numero" | "Value")
}

fn is_tag_key(key: &str) -> bool {
    matches!(key, "type" | "kind" | "name" | "label" | "field" | "key" | "system" | "channel" | "tipo" | "Name")
}

/// The tag in `"…", "type": "phone"`, for a value that comes before it.
fn tag_ahead(rest: &str) -> Option<&str> {
    let near = rest.before(rest.floor_char_boundary(96));
    let (_, next) = near.split(['{', '[', '}']).next()?.split_once(',')?;
    let mut quoted = next.split('"').skip(1).step_by(2);
    quoted.next().filter(|key| is_tag_key(key)).and(quoted.next())
}

fn bare_end(source: &str, at: usize) -> usize {
    let digits = |at| source.skip(at, |b| b.is_ascii_digit());
    let first = at + usize::from(source.byte(at) == b'-');
    let mut end = digits(first);
    if end == first {
        let word = ["true", "false", "null"].into_iter().find(|word| source.after(at).starts_with(word));
        return at + word.map_or(0, str::len);
    }
    if source.byte(end) == b'.' {
        end = digits(end + 1);
    }
    if matches!(source.byte(end), b'e' | b'E') {
        end = digits(end + 1 + usize::from(matches!(source.byte(end + 1), b'+' | b'-')));
    }
    end
}
