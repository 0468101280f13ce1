//! Turns HTML into readable text that holds no markup and no URL.

use std::convert::Infallible;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

use crate::text::{Text, is_cjk, is_zero_width};

const LINK: &str = "[link removed]";

pub(crate) fn to_text(html: &str) -> String {
    let mut page = Page::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        page.take(event);
        None::<Infallible>
    });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(html, emitter).finish();
    without_links(page.text.trim())
}

#[derive(Default)]
struct Page {
    text: String,
    /// The start tag being read, and its attribute.
    tag: Vec<u8>,
    attribute: Vec<u8>,
    hides: bool,
    /// The element whose content no reader would see, and how many of its name are open.
    unseen: Option<(Vec<u8>, usize)>,
    /// Until a tag is met, this may be plain text, whose line breaks matter.
    has_markup: bool,
    preformatted: bool,
}

impl Page {
    fn take(&mut self, event: CallbackEvent<'_>) {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                name.clone_into(&mut self.tag);
                self.hides = is_never_shown(name);
                self.has_markup = true;
            }
            CallbackEvent::AttributeName { name } => {
                name.clone_into(&mut self.attribute);
                self.hides |= name == b"hidden";
            }
            CallbackEvent::AttributeValue { value } if self.attribute == b"style" => {
                let style = String::from_utf8_lossy(value).to_ascii_lowercase().replace(' ', "");
                self.hides |= style.contains("display:none") || style.contains("visibility:hidden");
            }
            CallbackEvent::CloseStartTag { self_closing } => self.open(self_closing),
            CallbackEvent::EndTag { name } => self.close(name),
            CallbackEvent::String { value } if self.unseen.is_none() => {
                self.write(&String::from_utf8_lossy(value));
            }
            _ => {}
        }
    }

    fn open(&mut self, self_closing: bool) {
        let tag = std::mem::take(&mut self.tag);
        match &mut self.unseen {
            Some((name, open)) => *open += usize::from(*name == tag && !self_closing),
            None if self.hides && !self_closing && has_end_tag(&tag) => self.unseen = Some((tag, 1)),
            None => {
                self.separate(&tag);
                match tag.as_slice() {
                    b"br" => self.text.push('\n'),
                    b"li" => self.text.push_str("- "),
                    b"td" | b"th" if !self.at_line_start() => self.text.push_str(" | "),
                    b"pre" => self.preformatted = true,
                    _ => {}
                }
            }
        }
    }

    fn close(&mut self, tag: &[u8]) {
        if let Some((name, open)) = &mut self.unseen {
            *open -= usize::from(name == tag);
            self.unseen.take_if(|(_, open)| *open == 0);
        } else {
            self.preformatted &= tag != b"pre";
            self.separate(tag);
        }
    }

    fn separate(&mut self, tag: &[u8]) {
        let breaks = match tag {
            b"p" | b"blockquote" | b"pre" | b"table" | b"hr" | [b'h', b'1'..=b'6'] => "\n\n",
            b"div" | b"tr" | b"li" | b"ul" | b"ol" | b"dt" | b"dd" | b"section" | b"article" | b"header"
            | b"footer" | b"address" | b"center" | b"caption" | b"option" => "\n",
            _ => return,
        };
        self.text.truncate(self.text.trim_end_matches(' ').len());
        while !self.text.is_empty() && !self.text.ends_with(breaks) {
            self.text.push('\n');
        }
    }

    fn write(&mut self, text: &str) {
        for c in text.chars() {
            let collapses = self.has_markup && !self.preformatted;
            if !(collapses && (c.is_ascii_whitespace() || c == '\u{a0}')) {
                self.text.push(c);
            } else if !self.at_line_start() && !self.text.ends_with(' ') {
                self.text.push(' ');
            }
        }
    }

    fn at_line_start(&self) -> bool {
        self.text.is_empty() || self.text.ends_with('\n')
    }
}

/// Scripts and the like, and the elements whose content the tokenizer hands over as raw markup.
fn is_never_shown(tag: &[u8]) -> bool {
    matches!(
        tag,
        b"script"
            | b"style"
            | b"title"
            | b"template"
            | b"svg"
            | b"object"
            | b"iframe"
            | b"noscript"
            | b"noembed"
            | b"noframes"
            | b"textarea"
            | b"xmp"
            | b"plaintext"
    )
}

fn has_end_tag(tag: &[u8]) -> bool {
    !matches!(
        tag,
        b"img"
            | b"br"
            | b"hr"
            | b"input"
            | b"meta"
            | b"link"
            | b"source"
            | b"col"
            | b"area"
            | b"wbr"
            | b"embed"
            | b"base"
    )
}

/// Removes the URLs that stand in the text itself, and tags that were written with entities.
fn without_links(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let ends_word = |c: char| c.is_whitespace() || is_cjk(c) || "<>\"'()[]，。；（）".contains(c);
    let mut at = 0;
    while at < text.len() {
        let rest = text.after(at);
        let word = rest.before(rest.find(ends_word).unwrap_or(rest.len()));
        if let Some(length) = tag_length(rest) {
            at += length;
        } else if let Some(start) = link_start(word) {
            // A path may hold any script, so only a space or a quote ends it.
            let length = rest.find(|c: char| c.is_whitespace() || "<>\"，。；".contains(c));
            let link = rest.before(length.unwrap_or(rest.len()));
            out.push_str(word.before(start));
            out.push_str(LINK);
            at += link.trim_end_matches(['.', ',', ';', '!', '?', ')', ']', '\'']).len().max(1);
        } else {
            let length = word.len().max(rest.char_at(0).len_utf8());
            out.push_str(rest.before(length));
            at += length;
        }
    }
    out
}

/// The length of a tag with attributes at the start of `text`.
fn tag_length(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('<').filter(|tag| tag.byte(0).is_ascii_alphabetic())?;
    let end = inside.find(['<', '>'])?;
    let has_attributes = inside.before(end).contains(' ') && inside.before(end).contains('=');
    (inside.byte(end) == b'>' && has_attributes).then_some(end + 2)
}

/// Where a URL begins in a word, with or without a scheme.
fn link_start(word: &str) -> Option<usize> {
    if !word.contains([':', '.', '/']) {
        return None;
    }
    let seen: String = word.chars().filter(|c| !is_zero_width(*c)).collect();
    if seen.len() < word.len() {
        return link_start(&seen).map(|_| 0);
    }
    if let Some(colon) = word.find("://") {
        return Some(word.skip_back(colon, |b| b.is_ascii_alphanumeric()));
    }
    let openings = ["www.", "//", "cid:", "data:", "mailto:", "blob:", "javascript:", "tel:+"];
    let has_opening = |opening: &&str| word.has_at(0, opening) && word.len() > opening.len() + 2;
    let names_host = word
        .split_once('/')
        .and_then(|(host, _)| host.rsplit_once('.'))
        .is_some_and(|(name, top)| name.len() > 1 && top.len() > 1 && top.bytes().all(|b| b.is_ascii_lowercase()));
    let is_date_label = word.has_at(0, "data:") && !word.contains(',');
    ((openings.iter().any(has_opening) && !is_date_label) || names_host).then_some(0)
}
