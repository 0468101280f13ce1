//! The lines that differ between two texts, with a few lines around each change.

use maud::{Markup, html};
use similar::algorithms::{Capture, Replace, myers};
use similar::{ChangeTag, DiffOp, group_diff_ops};

use super::sheet::Sheet;
use super::text::count;

const CONTEXT_LINES: usize = 3;
const MAX_LINES: usize = 200_000;
/// Finding the least change takes time by the square of the lines between the first change and the
/// last. Past this many, they are shown as replaced whole.
const MAX_COMPARED_LINES: usize = 8000;

pub struct Diff<'a> {
    before: Vec<&'a str>,
    after: Vec<&'a str>,
    hunks: Vec<Vec<DiffOp>>,
}

impl<'a> Diff<'a> {
    /// None for texts with too many lines to hold in memory.
    pub fn new(before: &'a str, after: &'a str) -> Option<Self> {
        let lines = |text: &'a str| {
            Some(text.split_inclusive('\n').take(MAX_LINES).collect::<Vec<_>>()).filter(|lines| lines.len() < MAX_LINES)
        };
        let (before, after) = (lines(before)?, lines(after)?);
        Some(Self { hunks: group_diff_ops(operations(&before, &after)?, CONTEXT_LINES), before, after })
    }

    pub fn draw(&self, sheet: &mut Sheet) -> Markup {
        let lines = || {
            self.hunks.iter().flat_map(|hunk| {
                hunk.iter().flat_map(|operation| operation.iter_changes(&self.before, &self.after)).enumerate()
            })
        };
        let total = |tag| lines().filter(|(_, line)| line.tag() == tag).count();
        let usual_ending =
            self.before.iter().chain(&self.after).find(|line| line.ends_with('\n')).map(|line| ending(line));
        let (rows, rest) = sheet.each(lines(), |sheet, (place, line)| {
            let (class, sign) = match line.tag() {
                ChangeTag::Equal => ("same", ""),
                ChangeTag::Delete => ("removed", "−"),
                ChangeTag::Insert => ("added", "+"),
            };
            let text: &str = line.value();
            html! {
                tr.(class).hunk[place == 0] {
                    @for index in [line.old_index(), line.new_index()] {
                        td.place { @if let Some(index) = index { (index + 1) } }
                    }
                    td.sign { (sign) }
                    td {
                        (sheet.text(text.lines().next().unwrap_or_default()))
                        @if line.tag() != ChangeTag::Equal && usual_ending.is_some_and(|usual| usual != ending(text)) { " " i.none { (ending(text)) } }
                    }
                }
            }
        });
        html! {
            @if self.hunks.is_empty() {
                i.none { "No change" }
            } @else {
                p.hint { (count(total(ChangeTag::Delete), "line")) " removed, " (count(total(ChangeTag::Insert), "line")) " added" }
                table.lines { (rows) }
                (sheet.left_out(rest, "more line"))
            }
        }
    }
}

/// Two lines can differ in this alone.
fn ending(line: &str) -> &'static str {
    match line.as_bytes() {
        [.., b'\r', b'\n'] => "ends in CRLF",
        [.., b'\n'] => "ends in LF",
        _ => "no line break",
    }
}

fn operations(before: &[&str], after: &[&str]) -> Option<Vec<DiffOp>> {
    let head = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    let rests = before.iter().skip(head).rev().zip(after.iter().skip(head).rev());
    let tail = rests.take_while(|(old, new)| old == new).count();
    let (old_len, new_len) = (before.len() - head - tail, after.len() - head - tail);
    if old_len + new_len > MAX_COMPARED_LINES {
        return Some(vec![
            DiffOp::Equal { old_index: 0, new_index: 0, len: head },
            DiffOp::Replace { old_index: head, old_len, new_index: head, new_len },
            DiffOp::Equal { old_index: head + old_len, new_index: head + new_len, len: tail },
        ]);
    }
    let mut found = Replace::new(Capture::new());
    myers::diff_deadline_raw(&mut found, before, 0..before.len(), after, 0..after.len(), None).ok()?;
    Some(found.into_inner().into_ops())
}
