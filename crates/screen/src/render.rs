//! Writes screened JSON: the source's own bytes, with a mark in place of each finding.

use crate::class::Class;
use crate::json::{self, Literal};
use crate::mark;
use crate::paths::{Flags, Marks, Shaped};
use crate::scan::{Finding, Look, Scanner, key_names};
use crate::screen::Context;
use crate::seal::Form;
use crate::text::Text;
use crate::walk::{Leaf, Names, walk};

pub(crate) struct Renderer<'s> {
    pub context: &'s Context<'s>,
    pub scanner: Scanner<'s>,
    pub look: Look,
    pub out: String,
}

/// Where a value ended in its source, and how many characters it had there.
pub(crate) struct Extent {
    pub end: usize,
    pub chars: usize,
}

impl Renderer<'_> {
    /// Writes the JSON value at `start`. It stops writing at the first string or number that begins
    /// past `room` characters, and only searches the rest.
    pub fn value(&mut self, source: &str, start: usize, names: Names, marks: &Marks, room: usize) -> Extent {
        let counts = source.len() > room;
        // Escapes and multi-byte characters make the source longer than what it says.
        let mut surplus = 0;
        let mut copied = start;
        let mut stopped = None;
        let end = walk(source, start, names, |leaf, names| {
            if leaf.start() - start - surplus > room {
                stopped.get_or_insert(leaf.start());
            }
            let is_key = matches!(leaf, Leaf::Key(_));
            let flags = marks.at(leaf.start());
            self.scanner.found.clear();
            if counts && let Leaf::Key(literal) | Leaf::String(literal) = &leaf {
                surplus += literal.body.len() - literal.text.chars().count();
            }
            match leaf {
                Leaf::String(literal) if let Some(quoted) = marks.quoted_at(literal.body.start - 1) => {
                    let (mut text, _) = self.document(quoted, room);
                    if flags.has(Flags::UNTRUSTED) {
                        text = mark::fenced(self.context.nonce, &text);
                    }
                    if stopped.is_none() {
                        self.out.push_str(source.span(copied..literal.body.start - 1));
                        json::write_string(&text, &mut self.out);
                        copied = literal.end();
                    }
                }
                Leaf::Key(literal) | Leaf::String(literal) => {
                    let names = if is_key { key_names(names) } else { names };
                    self.scanner.search(&literal.text, &names, self.look_under(flags), 0);
                    if flags.has(Flags::MASK) {
                        self.mask_whole(&literal.text);
                    }

                    let fenced = flags.has(Flags::UNTRUSTED) && !literal.text.is_empty();
                    let changes = fenced || !self.scanner.found.is_empty();
                    if changes && stopped.is_none() {
                        self.out.push_str(source.span(copied..literal.body.start));
                        self.body(source, &literal, fenced, literal.text.len());
                        copied = literal.body.end;
                    }
                }
                Leaf::Bare(token, at) => {
                    self.scanner.search_bare(token, names, self.look_under(flags));
                    let found = self.scanner.found.first().map(|finding| finding.class);
                    let masked = (flags.has(Flags::MASK) && token != "null").then_some(Class::Masked);
                    if let Some(class) = found.or(masked).filter(|_| stopped.is_none()) {
                        self.out.push_str(source.span(copied..at));
                        self.out.push('"');
                        let form = Form { bare: true, quoting: 0 };
                        mark::write(self.context, class, token, form, &mut self.out);
                        self.out.push('"');
                        copied = at + token.len();
                    }
                }
            }
        });
        self.out.push_str(source.span(copied..stopped.unwrap_or(end)));
        Extent { end, chars: end - start - surplus }
    }

    /// A document with its marks applied, and its size in characters. `room` is as for [`Self::value`].
    pub fn document(&mut self, shaped: &Shaped, room: usize) -> (String, usize) {
        let Shaped { text, marks, .. } = shaped;
        let start = json::skip_space(text, text.len() - text.trim_start_matches('\u{feff}').len());
        let outer = std::mem::replace(&mut self.out, text.before(start).to_owned());
        let Extent { end, chars } = self.value(text, start, Names::default(), marks, room);
        (std::mem::replace(&mut self.out, outer) + text.after(end), chars)
    }

    /// Writes a string literal, cut after `length` bytes of its text. The whole text is searched
    /// first, so that the cut cannot leave half a value unrecognised.
    pub fn string(&mut self, source: &str, literal: &Literal, fenced: bool, length: usize) {
        self.scanner.found.clear();
        self.scanner.search(&literal.text, &Names::default(), self.look, 0);
        self.out.push('"');
        self.body(source, literal, fenced, length);
        self.out.push('"');
    }

    /// Screens a text that is not inside JSON.
    pub fn plain(&mut self, text: &str, names: Names) {
        self.scanner.search(text, &names, self.look, 0);
        let mut copied = 0;
        for finding in &self.scanner.found {
            self.out.push_str(text.span(copied..finding.range.start));
            write_finding(self.context, text, finding, 0, &mut self.out);
            copied = finding.range.end;
        }
        self.out.push_str(text.after(copied));
    }

    fn body(&mut self, source: &str, literal: &Literal, fenced: bool, length: usize) {
        if fenced {
            mark::write_fence(self.context.nonce, false, &mut self.out);
        }
        let mut copied = literal.body.start;
        for finding in self.scanner.found.iter().take_while(|f| f.range.start < length) {
            self.out.push_str(source.span(copied..literal.source_offset(finding.range.start)));
            write_finding(self.context, &literal.text, finding, 1, &mut self.out);
            copied = literal.source_offset(finding.range.end);
        }
        self.out.push_str(source.span(copied..literal.source_offset(length)));
        if length < literal.text.len() {
            self.out.push_str(mark::CUT);
        }
        if fenced {
            mark::write_fence(self.context.nonce, true, &mut self.out);
        }
    }

    fn look_under(&self, flags: Flags) -> Look {
        let detects = !flags.has(Flags::KEEP);
        Look {
            personal: self.look.personal && detects,
            known_numbers: self.look.known_numbers && detects,
            token_formats: self.look.token_formats && !flags.has(Flags::REVEAL),
            ..self.look
        }
    }

    fn mask_whole(&mut self, text: &str) {
        self.scanner.add(0..text.len(), Class::Masked);
        self.scanner.settle(0);
    }
}

/// Writes the mark for a finding in `text`, which itself stands inside `outer` string literals.
fn write_finding(context: &Context, text: &str, finding: &Finding, outer: u8, out: &mut String) {
    let Finding { range, class, form } = finding;
    let value = text.span(range.clone());
    let is_escaped = form.quoting > 0 && value.contains('\\');
    // The depth is sealed only where it matters, so that equal values give equal masks.
    let sealed = Form { bare: form.bare, quoting: if is_escaped { form.quoting } else { 0 } };
    let quote = |out: &mut String| {
        if form.bare {
            json::write_quote(form.quoting + outer, out);
        }
    };
    quote(out);
    // A marker would be restored as the character, not as its escape, so that takes a handle.
    let class = if *class == Class::Character && is_escaped { Class::Invisible } else { *class };
    mark::write(context, class, value, sealed, out);
    quote(out);
}
