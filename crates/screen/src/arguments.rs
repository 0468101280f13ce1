//! Keeps Sluice's marks out of what is sent upstream: at a `restore` path each is turned back into
//! what it stands for, and anywhere else it refuses the call.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::class::Class;
use crate::detect::invisible::is_hidden_character;
use crate::hidden::Known;
use crate::json;
use crate::mark::{self, Mark};
use crate::rules::{Path, address};
use crate::screen::Context;
use crate::seal::Form;
use crate::text::Text;

/// The JSON parser's own limit.
const DEEPEST: usize = 128;

/// An argument holds one of Sluice's marks where it cannot be restored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaskedArgument {
    /// From the innermost step outwards.
    steps: Vec<String>,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Mask,
    Redaction,
    Marker,
    Fence,
    BadHandle,
    MarkInKey,
    TooDeep,
}

impl fmt::Display for MaskedArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the argument $")?;
        self.steps.iter().rev().try_for_each(|step| f.write_str(step))?;
        f.write_str(match self.cause {
            Cause::Mask => " holds a mask, and this tool does not restore masks there",
            Cause::Redaction => " holds a redaction, which can never be restored",
            Cause::Marker => " holds the marker of a hidden character, which cannot be restored there",
            Cause::Fence => " holds a tag of the untrusted fence, which is not part of the data",
            Cause::BadHandle => " holds a mask that was altered or was not issued to this tenant",
            Cause::MarkInKey => " has a key that holds a mask, a redaction or the untrusted fence",
            Cause::TooDeep => " is nested too deeply to be checked",
        })
    }
}

impl std::error::Error for MaskedArgument {}

impl From<Cause> for MaskedArgument {
    fn from(cause: Cause) -> Self {
        Self { steps: Vec::new(), cause }
    }
}

impl MaskedArgument {
    fn under(mut self, step: String) -> Self {
        self.steps.push(step);
        self
    }
}

pub(crate) fn restore(
    context: &Context,
    known: &mut Known,
    paths: &[Path],
    args: &mut Value,
) -> Result<(), MaskedArgument> {
    let chosen = paths.iter().flat_map(|path| path.select(args)).map(address).collect();
    Restorer { context, known, chosen }.value(args, false, 0)
}

struct Restorer<'r> {
    context: &'r Context<'r>,
    known: &'r mut Known,
    chosen: BTreeSet<usize>,
}

impl Restorer<'_> {
    fn value(&mut self, value: &mut Value, inherited: bool, depth: usize) -> Result<(), MaskedArgument> {
        let restores = inherited || self.chosen.contains(&address(value));
        match value {
            _ if depth > DEEPEST => return Err(Cause::TooDeep.into()),
            Value::String(text) => {
                if let Some(restored) = self.text(text, restores)? {
                    *text = restored;
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, restores, depth + 1).map_err(|e| e.under(format!("[{index}]")))?;
                }
            }
            Value::Object(map) => {
                for (key, member) in map {
                    self.text(key, false).map_err(|_| Cause::MarkInKey)?;
                    let step = || format!(".{}", key.before(key.floor_char_boundary(64)));
                    self.value(member, restores, depth + 1).map_err(|e| e.under(step()))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The text with its marks restored, or `None` if it has none.
    fn text(&mut self, text: &str, restores: bool) -> Result<Option<String>, Cause> {
        let mut out = String::new();
        let mut copied = 0;
        for at in memchr::memchr2_iter(b'[', b'<', text.as_bytes()) {
            let Some((mark, end)) = mark::read(text, at, self.context.detectors) else {
                continue;
            };
            out.push_str(text.span(copied..at));
            copied = end;
            match mark {
                Mark::Fence { whole: true } if restores => {}
                Mark::Character(Some(c)) if restores && (is_hidden_character(c) || "<[".contains(c)) => {
                    out.push(c);
                }
                Mark::Mask { class, handle } if restores => {
                    let (spelling, value, form) = self.open(class, handle)?;
                    if form.bare {
                        copied += unquote(&mut out, text.after(end));
                    }
                    out.push_str(if end - at == text.len() { &value } else { &spelling });
                }
                Mark::Mask { class: Class::Invisible, .. } | Mark::Character(_) => return Err(Cause::Marker),
                Mark::Mask { .. } => return Err(Cause::Mask),
                Mark::Fence { .. } => return Err(Cause::Fence),
                Mark::Redaction => return Err(Cause::Redaction),
            }
        }
        Ok((copied > 0).then(|| out + text.after(copied)))
    }

    /// What a handle holds: as it was spelled, and without its JSON escapes.
    fn open(&mut self, class: Class, handle: &str) -> Result<(String, String, Form), Cause> {
        let Context { sealer, tenant, detectors, sees_personal, .. } = self.context;
        let (spelling, form) = sealer.open(tenant, detectors.name(class), handle).ok_or(Cause::BadHandle)?;
        let value = (0..form.quoting).fold(spelling.clone(), |text, _| json::unescape(&text));
        if !sees_personal && class.is_personal() {
            self.known.learn(&value, class);
        }
        Ok((spelling, value, form))
    }
}

/// Takes off the quotes that a number's mask was given: the one that ends `before`, and the one
/// that begins `after`, whose length is returned.
fn unquote(before: &mut String, after: &str) -> usize {
    let quote = json::leading_quote(after).filter(|quote| before.ends_with(quote));
    let length = quote.map_or(0, str::len);
    before.truncate(before.len() - length);
    length
}
