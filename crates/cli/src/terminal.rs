//! All that the command prints. Results go to standard output, and remarks, questions and progress
//! to standard error. Text and its colour are given apart, so no text reaches the terminal raw.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use annotate_snippets::Level;
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use serde_json::{Value, json};
use sluice_core::json;
use sluice_core::policy::Problem;
use unicode_width::UnicodeWidthStr;

use crate::failure::{Exit, Failure, Result};
use crate::file::Source;
use crate::visible;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = PLAIN.bold();
pub const FAINT: Style = PLAIN.dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// A heading, and the member of each item that goes under it.
pub type Column = (&'static str, &'static str);

pub struct Terminal {
    pub json: bool,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints a command's result: `value` under `--json`, and otherwise what `for_people` prints.
    /// A closed pipe does not change the exit code that follows from the result.
    pub fn result(&self, value: &impl Serialize, for_people: impl FnOnce() -> Result<()>) -> Result<()> {
        let printed = if self.json { self.value(value) } else { for_people() };
        printed.or_else(|failure| if failure.exit == Exit::Done { Ok(()) } else { Err(failure) })
    }

    pub fn value(&self, value: &impl Serialize) -> Result<()> {
        print(&visible::json(&format!("{:#}", json!(value))))
    }

    pub fn json_line(&self, value: &Value) -> Result<()> {
        print(&visible::json(&value.to_string()))
    }

    /// Text of any number of lines.
    pub fn text(&self, text: &str) -> Result<()> {
        print(&visible::text(text))
    }

    /// A file's text. Unless a terminal shows it, it is exact, so that it can be saved.
    pub fn document(&self, text: &str) -> Result<()> {
        if io::stdout().is_terminal() {
            return self.text(text.trim_end());
        }
        Ok(io::stdout().write_all(text.as_bytes())?)
    }

    /// One line, of parts in their own styles.
    pub fn line(&self, parts: &[(Style, &str)]) -> Result<()> {
        print(&parts.iter().map(|(style, text)| painted(*style, &visible::line(text))).collect::<String>())
    }

    pub fn say(&self, text: &str) -> Result<()> {
        self.line(&[(PLAIN, text)])
    }

    /// Items as a table, or as a JSON array.
    pub fn list(&self, items: &[Value], columns: &[Column], if_empty: &str) -> Result<()> {
        if items.is_empty() && !self.json {
            self.note(if_empty);
            return Ok(());
        }
        self.result(&items, || {
            let headings = columns.iter().map(|(heading, _)| (STRONG, (*heading).to_owned())).collect();
            let row = |item: &Value| {
                let cells = columns.iter().map(|(_, name)| (*name, cell(item, name)));
                cells.map(|(name, text)| (if is_verdict(name) { style_of(&text) } else { PLAIN }, text)).collect()
            };
            aligned(&[headings].into_iter().chain(items.iter().map(row)).collect::<Vec<_>>())
        })
    }

    /// The named members of one item, a line each, without those that are empty.
    pub fn fields(&self, item: &Value, names: &[&str]) -> Result<()> {
        let cells = names.iter().map(|name| (name.replace('_', " "), cell(item, name)));
        let rows = cells.filter(|(_, text)| text != EMPTY).map(|(name, text)| vec![(FAINT, name), (PLAIN, text)]);
        aligned(&rows.collect::<Vec<_>>())
    }

    pub fn note(&self, text: &str) {
        remark(&visible::line(text));
    }

    pub fn warn(&self, problem: &Problem, source: Option<&Source>) {
        let excerpt = source.and_then(|source| source.excerpt(Level::WARNING, problem));
        remark(&excerpt.unwrap_or_else(|| tagged(DOUBTFUL, "warning", problem)));
    }

    pub fn report(&self, failure: &Failure) -> Exit {
        if self.json && !failure.problems.is_empty() {
            self.value(&json!({"ok": false, "errors": failure.problems})).ok();
            return failure.exit;
        }
        for problem in &failure.problems {
            let excerpt = failure.source.as_ref().and_then(|source| source.excerpt(Level::ERROR, problem));
            remark(&excerpt.map_or_else(|| tagged(BAD, "error", problem), |excerpt| excerpt + "\n"));
        }
        failure.exit
    }

    /// Whether to go on. Only a person at a terminal is asked: a script has said what it wants.
    pub fn agrees(&self, question: &str, already: bool) -> Result<bool> {
        if already || self.json || !io::stdin().is_terminal() {
            return Ok(true);
        }
        write!(anstream::stderr(), "{} [y/N] ", visible::line(question))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        if !agreed {
            self.note("Nothing was changed.");
        }
        Ok(agreed)
    }

    /// A spinner that lasts until it is dropped, and shows only on a terminal.
    pub fn progress(&self, doing: &str) -> Progress {
        let spinner = if self.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        spinner.enable_steady_tick(Duration::from_millis(120));
        let progress = Progress(spinner.with_finish(ProgressFinish::AndClear));
        progress.now(doing);
        progress
    }
}

pub struct Progress(ProgressBar);

impl Progress {
    pub fn now(&self, doing: &str) {
        self.0.set_message(visible::line(doing));
    }
}

/// "1 tool", "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A member of an item, as it reads in a table.
pub fn cell(item: &Value, name: &str) -> String {
    let text = match item.get(name).unwrap_or(&Value::Null) {
        Value::Null | Value::Bool(false) => String::new(),
        Value::Bool(true) => "yes".into(),
        Value::Array(items) => items.iter().map(json::plain).collect::<Vec<_>>().join(" "),
        Value::Object(members) => {
            members.iter().map(|(name, value)| format!("{name}={}", json::plain(value))).collect::<Vec<_>>().join(" ")
        }
        value => json::plain(value),
    };
    if text.is_empty() { EMPTY.into() } else { text }
}

/// The colour of a status or an outcome.
pub fn style_of(verdict: &str) -> Style {
    match verdict {
        "ok" | "active" | "approved" | "succeeded" => GOOD,
        "warn" | "refused" | "awaiting_approval" => DOUBTFUL,
        "fail" | "error" | "unknown" | "failed" | "broken" | "denied" => BAD,
        _ => PLAIN,
    }
}

const EMPTY: &str = "-";

fn is_verdict(name: &str) -> bool {
    matches!(name, "status" | "outcome")
}

fn aligned(rows: &[Vec<(Style, String)>]) -> Result<()> {
    let width = |text: &str| visible::line(text).width();
    let column_width =
        |index| rows.iter().filter_map(|row| row.get(index)).map(|(_, text): &(_, String)| width(text)).max();
    let widths: Vec<_> = (0..).map_while(column_width).collect();
    rows.iter().try_for_each(|row| {
        let padded = row.iter().zip(&widths).map(|((style, text), widest)| {
            painted(*style, &visible::line(text)) + &" ".repeat(widest - width(text) + 2)
        });
        print(padded.collect::<String>().trim_end())
    })
}

fn tagged(style: Style, tag: &str, problem: &Problem) -> String {
    format!("{}: {}", painted(style.bold(), tag), visible::line(&problem.to_string()))
}

fn painted(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

fn print(line: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{line}")?)
}

fn remark(line: &str) {
    writeln!(anstream::stderr(), "{line}").ok();
}
