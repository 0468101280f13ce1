//! One pass over an upstream's message: each part is screened as its role demands, measured, and
//! cut or withheld where it must be.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use crate::json::{self, Literal, Member, each_member, skip_space, value_end};
use crate::layout::{Kind, Part};
use crate::mark;
use crate::paths::{Marks, Paths};
use crate::render::Renderer;
use crate::screen::UNTRUSTED_NOTE;
use crate::text::Text;
use crate::walk::Names;

const WITHHELD: &str = "Sluice withheld content that this tool's screening rules cannot reach.";

/// Why a tool's result is being screened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// May be refused as too large.
    Read,
    /// Never refused, because the write has happened.
    Write,
    /// A write, with the tool's `reveal` paths in force.
    Confirmation,
}

/// A read's result is over a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge {
    pub size: usize,
    pub limit: usize,
    unit: &'static str,
}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the result has {} {}, and the limit is {}", self.size, self.unit, self.limit)
    }
}

impl std::error::Error for TooLarge {}

pub(crate) struct Reply<'s> {
    renderer: Renderer<'s>,
    paths: Paths<'s>,
    source: &'s str,
    /// Characters so far. Text and structured content usually say the same, so each has the whole
    /// limit to itself, and so do all the other fields together.
    text: usize,
    structured: usize,
    other: usize,
    /// Characters of other fields that were left out for their size.
    left_out: usize,
    items: usize,
    withheld: bool,
    /// The block or field being written turned out to be one that cannot be sent.
    rejected: bool,
    /// Where the last content block ends in the output.
    content_end: Option<usize>,
    is_error: bool,
    /// Most results hold the same JSON twice, as text and as structured content.
    last_document: Option<Rc<Document>>,
}

/// JSON that was screened under the tool's paths.
struct Document {
    source: String,
    screened: String,
    chars: usize,
}

pub(crate) struct Written {
    pub json: String,
    pub is_error: bool,
    /// The limit that made it be cut.
    pub excess: Option<TooLarge>,
}

impl<'s> Reply<'s> {
    pub fn write(renderer: Renderer<'s>, paths: Paths<'s>, source: &'s str, root: Part) -> Written {
        let mut reply = Self {
            renderer,
            paths,
            source,
            text: 0,
            structured: 0,
            other: 0,
            left_out: 0,
            items: 0,
            withheld: false,
            rejected: false,
            content_end: None,
            is_error: false,
            last_document: None,
        };
        reply.renderer.out.reserve(source.len() + source.len() / 4 + 256);
        match skip_space(source, 0) {
            open if source.byte(open) == b'{' => _ = reply.object(open, root),
            _ => reply.renderer.out.push_str("{}"),
        }
        let excess = reply.excess();
        if root == Part::ToolResult {
            reply.add_notices(excess);
        }
        Written { json: reply.renderer.out, is_error: reply.is_error, excess }
    }

    fn limit(&self) -> usize {
        self.renderer.context.result_chars
    }

    fn excess(&self) -> Option<TooLarge> {
        let size = self.text.max(self.structured).max(self.other + self.left_out);
        let chars = TooLarge { size, limit: self.limit(), unit: "characters" };
        let items = TooLarge { size: self.items, limit: self.paths.page_items, unit: "items" };
        [items, chars].into_iter().find(|measure| measure.size > measure.limit)
    }

    /// Writes the value at `at` and returns its end. The layout has no cycle, which bounds the depth.
    fn value(&mut self, at: usize, part: Part, name: &str) -> usize {
        match (self.source.byte(at), part) {
            (b'{', _) if part.is_container() => self.object(at, part),
            (b'[', _) if part.is_container() => self.array(at, part),
            (b'"', Part::Text | Part::Remark | Part::Opaque | Part::Word) => self.string(at, part),
            (b'-' | b'0'..=b'9', Part::Number | Part::Opaque) => self.verbatim(at),
            (first, Part::ErrorFlag) => {
                self.is_error = first == b't';
                self.renderer.out.push_str(if self.is_error { "true" } else { "false" });
                value_end(self.source, at)
            }
            (_, Part::Structured) => self.structured(at),
            _ => {
                let room = self.limit().saturating_sub(self.other);
                let has_paths = matches!(part, Part::Document | Part::Remark | Part::Text);
                let (end, chars) = self.data(at, name, has_paths, room);
                self.other += chars;
                self.rejected |= chars > room;
                end
            }
        }
    }

    fn object(&mut self, open: usize, part: Part) -> usize {
        let is_root = matches!(part, Part::ToolResult | Part::Message(_));
        self.renderer.out.push('{');
        let end = each_member(self.source, open, |Member { key, value }| {
            let Some(key) = key else {
                return value_end(self.source, value);
            };
            let role = part.member(&key.text);
            let is_content = part == Part::ToolResult && role == Some(Part::Block);
            let is_misshapen = is_content && (self.source.byte(value) != b'[' || self.content_end.is_some());
            if role == Some(Part::Omitted) || is_misshapen {
                return value_end(self.source, value);
            }
            let end = self.entry(is_root, |reply| {
                if role.is_some() {
                    reply.renderer.out.push_str(reply.source.span(key.body.start - 1..key.end()));
                } else {
                    reply.value(key.body.start - 1, Part::Data, "");
                }
                reply.renderer.out.push(':');
                let unlisted = if is_root || part == Part::Meta { Part::Document } else { Part::Data };
                reply.value(value, role.unwrap_or(unlisted), &key.text)
            });
            if is_content {
                self.content_end = Some(self.renderer.out.len() - 1);
            }
            end
        });
        self.renderer.out.push('}');
        end
    }

    fn array(&mut self, open: usize, part: Part) -> usize {
        self.renderer.out.push('[');
        let end = each_member(self.source, open, |Member { value, .. }| {
            if part == Part::Block && self.paths.guard() && !self.is_text_block(value) {
                self.withheld = true;
                return value_end(self.source, value);
            }
            let is_object = self.source.byte(value) == b'{';
            self.entry(true, |reply| reply.value(value, if is_object { part } else { Part::Data }, ""))
        });
        self.renderer.out.push(']');
        end
    }

    /// Writes one member or element. If it is `optional` and gets rejected, it is taken out again.
    fn entry(&mut self, optional: bool, write: impl FnOnce(&mut Self) -> usize) -> usize {
        let (length, other, rejected) = (self.renderer.out.len(), self.other, self.rejected);
        if !self.renderer.out.ends_with(['{', '[']) {
            self.renderer.out.push(',');
        }
        let end = write(self);
        if optional && self.rejected {
            self.renderer.out.truncate(length);
            if self.other > self.limit() {
                self.left_out += self.other - other;
            }
            (self.other, self.rejected) = (other, rejected);
        }
        end
    }

    fn is_text_block(&self, at: usize) -> bool {
        let mut is_text = self.source.byte(at) == b'{';
        if is_text {
            each_member(self.source, at, |Member { key, value }| {
                let end = value_end(self.source, value);
                is_text &= match key.as_ref().map(|key| &*key.text) {
                    Some("type") => self.source.span(value..end) == "\"text\"",
                    Some("text" | "annotations" | "_meta") => true,
                    _ => false,
                };
                end
            });
        }
        is_text
    }

    fn verbatim(&mut self, at: usize) -> usize {
        let end = value_end(self.source, at);
        self.renderer.out.push_str(self.source.span(at..end));
        end
    }

    fn string(&mut self, at: usize, part: Part) -> usize {
        let Some(literal) = Literal::read(self.source, at) else {
            self.rejected = true;
            return self.source.len();
        };
        if matches!(part, Part::Text | Part::Remark) {
            self.text(&literal, part);
        } else if part.admits(&literal.text) && !self.renderer.scanner.holds_secret(&literal.text) {
            self.renderer.out.push_str(self.source.span(at..literal.end()));
        } else {
            self.value(at, Part::Data, "");
        }
        literal.end()
    }

    fn text(&mut self, literal: &Literal, part: Part) {
        let room = self.limit().saturating_sub(self.text);
        let fenced = part == Part::Text && self.paths.fences;
        if let Some(document) = self.document(&literal.text) {
            self.document_text(&document, fenced, room);
        } else if self.paths.guard() && !literal.text.trim().is_empty() {
            self.withheld = true;
            self.rejected |= part == Part::Text;
            json::write_string(WITHHELD, &mut self.renderer.out);
        } else {
            let length = self.spend(&literal.text, room);
            self.renderer.string(self.source, literal, fenced, length);
        }
        // A block with no room left would say nothing but that it was cut.
        self.rejected |= room == 0 && part == Part::Text && !literal.text.is_empty();
    }

    /// Counts `text` against the limit, and returns how many of its bytes fit.
    fn spend(&mut self, text: &str, room: usize) -> usize {
        if self.source.len() <= self.limit() {
            return text.len();
        }
        let chars = text.chars().count();
        self.text += chars;
        let cut = (chars > room).then(|| text.char_indices().nth(room)).flatten();
        cut.map_or(text.len(), |(at, _)| at)
    }

    fn document_text(&mut self, document: &Document, fenced: bool, room: usize) {
        self.text += document.chars;
        let is_cut = document.chars > room;
        let mut text = Cow::from(&document.screened);
        if is_cut {
            text = text.chars().take(room).chain(mark::CUT.chars()).collect();
        }
        if fenced && (is_cut || self.paths.rules.untrusted.is_empty()) {
            text = mark::fenced(self.renderer.context.nonce, &text).into();
        }
        json::write_string(&text, &mut self.renderer.out);
    }

    /// Screens `json` under the tool's paths, if there are any and they can reach into it.
    fn document(&mut self, json: &str) -> Option<Rc<Document>> {
        if !self.paths.rules.has_reply_paths() {
            return None;
        }
        if let Some(same) = self.last_document.as_ref().filter(|last| last.source == json) {
            return Some(Rc::clone(same));
        }
        let shaped = self.paths.apply(json, self.renderer.scanner.known)?;
        self.items = self.items.max(shaped.items);
        let (screened, chars) = self.renderer.document(&shaped, self.limit());
        let document = Document { source: json.to_owned(), screened, chars };
        Some(Rc::clone(self.last_document.insert(Rc::new(document))))
    }

    /// Writes any JSON value, and returns its end and its size in characters.
    fn data(&mut self, at: usize, name: &str, has_paths: bool, room: usize) -> (usize, usize) {
        let names = Names::default().within(name);
        if has_paths && self.paths.rules.has_reply_paths() {
            let end = value_end(self.source, at);
            if let Some(document) = self.document(self.source.span(at..end)) {
                self.renderer.out.push_str(&document.screened);
                return (end, document.chars);
            }
            if self.paths.guard() && matches!(self.source.byte(at), b'{' | b'[' | b'"') {
                (self.withheld, self.rejected) = (true, true);
                return (end, 0);
            }
        }
        let extent = self.renderer.value(self.source, at, names, &Marks::default(), room);
        (extent.end, extent.chars)
    }

    fn structured(&mut self, at: usize) -> usize {
        let start = self.renderer.out.len();
        let (end, chars) = self.data(at, "", true, self.limit());
        self.structured = self.structured.max(chars);
        self.rejected |= chars > self.limit();
        if self.paths.fences && !self.rejected && self.source.byte(at) == b'{' {
            add_note(&mut self.renderer.out, start);
        }
        end
    }

    fn add_notices(&mut self, excess: Option<TooLarge>) {
        let outcome = if self.is_error { "The tool reported an error." } else { "The call succeeded." };
        let withheld = self.withheld.then(|| format!("{WITHHELD} {outcome}"));
        let cut = excess.map(|excess| format!("Sluice cut this result, so it is incomplete: {excess}. {outcome}"));
        let out = &mut self.renderer.out;
        let end = self.content_end.unwrap_or_else(|| {
            let is_empty = out.len() == 2;
            out.insert_str(1, if is_empty { r#""content":[]"# } else { r#""content":[],"# });
            r#"{"content":["#.len()
        });
        let blocks: Vec<String> =
            (withheld.into_iter().chain(cut)).map(|notice| format!(r#"{{"type":"text","text":"{notice}"}}"#)).collect();
        if !blocks.is_empty() {
            let comma = if out.behind(end, 1) == b'[' { "" } else { "," };
            out.insert_str(end, &format!("{comma}{}", blocks.join(",")));
        }
    }
}

impl Kind {
    /// Whether a message of this kind is still of use when it is cut.
    pub(crate) fn may_be_cut(self, truncate: bool) -> bool {
        self == Self::Error || (truncate && matches!(self, Self::Resource | Self::Prompt))
    }
}

/// Ends the object that `out` holds from `start` with Sluice's note, in place of any other.
fn add_note(out: &mut String, start: usize) {
    const KEY: &str = "\"_untrusted\"";
    if memchr::memmem::find(out.after(start).as_bytes(), KEY.as_bytes()).is_some() {
        let object = out.split_off(start);
        let mut kept = Vec::new();
        each_member(&object, 0, |Member { key, value }| {
            let end = value_end(&object, value);
            let key = key.filter(|key| key.text != "_untrusted");
            kept.extend(key.map(|key| object.span(key.body.start - 1..end)));
            end
        });
        out.extend(["{", &kept.join(","), "}"]);
    }
    out.pop();
    if !out.trim_end().ends_with('{') {
        out.push(',');
    }
    out.extend([KEY, ":\"", UNTRUSTED_NOTE, "\"}"]);
}
