//! Following the audit. A row is dated when its call began and arrives after the call ends, so each
//! poll looks back over a window, and prints what it has not seen.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use sluice_core::time::{Span, Timestamp};

use super::Filter;
use crate::failure::{Exit, Result};
use crate::gateway::{Gateway, text};
use crate::terminal::{FAINT, PLAIN, Terminal, cell, style_of};

const PAUSE: Duration = Duration::from_secs(2);
/// Longer than a call takes with the default timeouts, and its row to arrive.
const WINDOW: Span = Span::seconds(90);

/// When a row's call began, and its place in its key's chain.
type Place = (Timestamp, String, String);

pub fn run(mut filter: Filter, earlier: usize, gateway: &Gateway, terminal: &Terminal) -> Result<()> {
    let recent = filter.newest(gateway, earlier.max(1))?;
    let mut seen: BTreeSet<_> = recent.iter().map(place).collect();
    // The window's other rows are older than those that were asked for, and so are not news.
    if let Some((oldest, ..)) = seen.first().cloned() {
        narrow(&mut filter, &mut seen);
        seen.extend(filter.newest(gateway, usize::MAX)?.iter().map(place).filter(|(at, ..)| *at <= oldest));
    }
    recent.iter().take(earlier).rev().try_for_each(|row| print(row, terminal))?;
    loop {
        thread::sleep(PAUSE);
        match filter.newest(gateway, usize::MAX) {
            Ok(rows) => {
                rows.iter().rev().filter(|row| seen.insert(place(row))).try_for_each(|row| print(row, terminal))?
            }
            Err(failure) if failure.exit == Exit::Unreachable => terminal.note(&failure.message()),
            Err(failure) => return Err(failure),
        }
        narrow(&mut filter, &mut seen);
    }
}

/// Moves the window up to the newest row, so that this machine's clock plays no part.
fn narrow(filter: &mut Filter, seen: &mut BTreeSet<Place>) {
    filter.since = filter.since.max(seen.last().map(|(at, ..)| *at - WINDOW));
    seen.retain(|(at, ..)| Some(*at) >= filter.since);
}

fn place(row: &Value) -> Place {
    (text(row, "at").parse().unwrap_or_default(), text(row, "key_id"), text(row, "seq"))
}

fn print(row: &Value, terminal: &Terminal) -> Result<()> {
    if terminal.json {
        return terminal.json_line(row);
    }
    let cells = |names: &[&str]| names.iter().map(|name| cell(row, name) + "  ").collect::<String>();
    let outcome = text(row, "outcome");
    terminal.line(&[
        (FAINT, &cells(&["at", "key_id"])),
        (style_of(&outcome), &format!("{outcome:9}")),
        (PLAIN, cells(&["tool", "action", "code", "labels"]).trim_end()),
    ])
}
