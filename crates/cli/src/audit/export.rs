//! Exporting rows: exactly, as JSON Lines, or as CSV in which no cell can become a formula.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};
use sluice_core::audit::{Consent, Row};

use super::Filter;
use crate::failure::{Exit, Result};
use crate::gateway::{Gateway, text};
use crate::terminal::{Terminal, counted};
use crate::{file, visible};

#[derive(Args)]
pub struct Export {
    /// [default: csv if the output's name ends in .csv, else jsonl]
    #[arg(long)]
    format: Option<Format>,
    /// A file to write, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Consents, in place of audit rows
    #[arg(long)]
    consents: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Jsonl,
    Csv,
}

impl Export {
    pub fn run(self, gateway: &Gateway, terminal: &Terminal) -> Result<()> {
        let filter = self.filter.resolved(gateway)?;
        let searches = !filter.conditions().is_empty();
        if self.consents && searches {
            return Err(Exit::Usage.because("consents are filtered by --key alone"));
        }
        let path = self.output.as_deref().filter(|path| !file::is_standard(path));
        let named_csv = path.and_then(|path| path.extension()).is_some_and(|end| end.eq_ignore_ascii_case("csv"));
        let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match path {
            Some(path) => Box::new(File::create(path).map_err(|error| file::unwritable(path, &error))?),
            None => Box::new(io::stdout()),
        });
        let columns = self
            .format
            .map_or(named_csv, |format| format == Format::Csv)
            .then(|| if self.consents { columns(Consent::default()) } else { columns(Row::default()) });
        columns.iter().try_for_each(|columns| write_record(&mut out, columns.iter().cloned()))?;

        let to_screen = path.is_none() && io::stdout().is_terminal();
        let (progress, mut count) = ((!to_screen).then(|| terminal.progress("Exporting")), 0);
        let mut write = |row: Value| {
            count += 1;
            progress.iter().for_each(|progress| progress.now(&format!("Exported {count} rows")));
            match &columns {
                Some(columns) => write_record(&mut out, columns.iter().map(|name| text(&row, name))),
                None => Ok(writeln!(out, "{}", visible::json(&row.to_string()))?),
            }
        };
        if self.consents {
            let query = [("key", filter.key.as_deref().unwrap_or_default())];
            gateway.items("consents", &query).try_for_each(|row| write(row?))?;
        } else if searches {
            filter.each(gateway, usize::MAX, write)?;
        } else {
            for key in super::chains(gateway, filter.key.as_deref())? {
                gateway.items("audit/export", &[("key", &key)]).try_for_each(|row| write(row?))?;
            }
        }
        out.flush()?;
        drop(progress);
        let scope =
            if searches { ", newest first. A filter does not reach rows that are only in the archive" } else { "" };
        terminal.note(&format!("Exported {}{scope}.", counted(count, "row")));
        Ok(())
    }
}

/// A row's fields. An unsealed row has no `hash` yet.
fn columns(row: impl Serialize) -> Vec<String> {
    let names = json!(row).as_object().map(|row| row.keys().cloned().collect::<Vec<_>>());
    names.into_iter().flatten().chain(["hash".into()]).collect()
}

fn write_record(out: &mut impl Write, cells: impl Iterator<Item = String>) -> Result<()> {
    let mut line = csv::Writer::from_writer(Vec::new());
    line.write_record(cells.map(|cell| inert(&cell))).map_err(io::Error::from)?;
    Ok(out.write_all(&line.into_inner().map_err(csv::IntoInnerError::into_error)?)?)
}

/// Puts `'` before what a spreadsheet would take for a formula: at the start of the cell, and after
/// a semicolon, where spreadsheets in much of the world start a new one.
fn inert(cell: &str) -> String {
    let part = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        format!("{}{part}", if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) { "'" } else { "" })
    };
    visible::line(cell).split(';').map(part).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_cell_can_become_a_formula() {
        let cells = [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("\t=1", r"\t=1"),
            ("a\r\n-2", r"a\r\n-2"),
            ("a;+1", "a;'+1"),
            ("a;\"=1", "a;'\"=1"),
            ("＝1", "'＝1"),
            ("2027-01-02T09:00:00Z", "2027-01-02T09:00:00Z"),
        ];
        for (cell, written) in cells {
            assert_eq!(inert(cell), written);
        }
    }
}
