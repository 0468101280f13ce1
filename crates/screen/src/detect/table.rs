//! Finds the column heading above a place in CSV, TSV, Markdown or space-aligned text. It only
//! moves forwards, and only as far as it is asked to.

use std::ops::Range;

use crate::text::Text;

const LONGEST_HEADING: usize = 64;
/// Stands for two or more spaces.
const ALIGNED: u8 = b' ';
const DELIMITERS: [u8; 5] = [b'\t', b'|', b';', b',', ALIGNED];

pub(crate) struct Table<'t> {
    text: &'t str,
    /// Where the next line starts.
    next_line: usize,
    delimiter: u8,
    headings: Vec<&'t str>,
    /// No space follows the delimiter, so this is no sentence, and a row may be short or long.
    is_tight: bool,
    /// The current line's cells, if it is a row under the headings.
    cells: Vec<Range<usize>>,
}

impl<'t> Table<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, next_line: 0, delimiter: 0, headings: Vec::new(), is_tight: false, cells: Vec::new() }
    }

    /// The heading of the cell that holds `at`, and where that cell starts.
    pub fn cell(&mut self, at: usize) -> Option<(&'t str, usize)> {
        while self.next_line <= at {
            self.advance();
        }
        let column = self.cells.partition_point(|cell| cell.end <= at);
        Some((self.headings.get(column)?, self.cells.get(column)?.start))
    }

    /// Visits each cell's content, with its heading.
    pub fn each_cell(text: &'t str, mut visit: impl FnMut(&str, Range<usize>)) {
        let mut table = Self::new(text);
        while table.next_line < text.len() {
            table.advance();
            for (heading, cell) in table.headings.iter().zip(&table.cells) {
                let content = content(text, cell.clone());
                if text.span(content.clone()).contains(char::is_alphanumeric) {
                    visit(heading, content);
                }
            }
        }
    }

    fn advance(&mut self) {
        let start = self.next_line;
        let rest = self.text.after(start);
        let line = start..start + memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len());
        self.next_line = line.end + 1;
        self.cells.clear();
        if !self.headings.is_empty() {
            if self.read_row(line.clone()) {
                return;
            }
            self.cells.clear();
            if self.text.span(line.clone()).trim().is_empty() {
                self.headings.clear();
            }
        }
        if self.next_line < self.text.len() && could_be_headings(self.text.span(line.clone())) {
            DELIMITERS.into_iter().any(|delimiter| self.read_headings(line.clone(), delimiter));
        }
    }

    fn read_row(&mut self, line: Range<usize>) -> bool {
        let columns = self.headings.len();
        let mut cells = Cells::new(self.text, line.clone(), self.delimiter);
        self.cells.extend(cells.by_ref().take(columns + 1));
        // A quoted cell may hold line breaks.
        self.next_line = cells.line.end + 1;
        let is_ragged = || self.is_tight && self.cells.len() > 1 && !could_be_headings(self.text.span(line));
        self.cells.len() == columns || is_ragged()
    }

    fn read_headings(&mut self, line: Range<usize>, delimiter: u8) -> bool {
        let text = self.text;
        let headings = || Cells::new(text, line.clone(), delimiter).map(|cell| text.span(content(text, cell)));
        let is_heading = |heading: &str| {
            heading.len() <= LONGEST_HEADING && heading.split(' ').count() <= 5 && !heading.ends_with(['!', '。'])
        };
        let found = text.span(line.clone()).as_bytes().contains(&delimiter)
            && headings().all(is_heading)
            && headings().filter(|heading| heading.contains(char::is_alphabetic)).nth(1).is_some();
        if found {
            self.delimiter = delimiter;
            self.is_tight = !text.span(line.clone()).as_bytes().windows(2).any(|two| two == [delimiter, b' ']);
            self.headings = headings().collect();
        }
        found
    }
}

/// Headings hold no values and no code.
fn could_be_headings(line: &str) -> bool {
    let mut digits = 0;
    memchr::memchr3(b'@', b'=', b'{', line.as_bytes()).is_none()
        && line.bytes().all(|byte| {
            digits = if byte.is_ascii_digit() { digits + 1 } else { 0 };
            digits < 5
        })
}

fn content(text: &str, cell: Range<usize>) -> Range<usize> {
    let padding = [' ', '"', '\r', '\u{feff}'];
    let rest = text.span(cell.clone()).trim_start_matches(padding);
    let start = cell.end - rest.len();
    start..start + rest.trim_end_matches(padding).len()
}

struct Cells<'t> {
    text: &'t str,
    line: Range<usize>,
    delimiter: u8,
}

impl<'t> Cells<'t> {
    fn new(text: &'t str, line: Range<usize>, delimiter: u8) -> Self {
        Self { text, line, delimiter }
    }

    /// Moves past a quoted cell. If it closes on a later line, that is where the row ends.
    fn skip_quoted(&mut self, mut at: usize) -> usize {
        let start = at;
        while self.text.byte(at) == b'"' {
            at = self.text.skip(at + 1, |b| b != b'"') + 1;
        }
        let next = self.text.byte(at);
        if at > self.text.len() || !(next == self.delimiter || matches!(next, b'\r' | b'\n' | 0)) {
            return start;
        }
        if at > self.line.end {
            self.line.end = self.text.skip(at, |b| b != b'\n');
        }
        at
    }
}

impl Iterator for Cells<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let (text, delimiter) = (self.text, self.delimiter);
        let start = text.skip(self.line.start, |b| b == b' ');
        if start > self.line.end || (delimiter == ALIGNED && matches!(text.byte(start), b'\r' | b'\n' | 0)) {
            return None;
        }
        let mut end = if text.byte(start) == b'"' { self.skip_quoted(start) } else { start };
        loop {
            end = text.skip(end, |b| b != delimiter && b != b'\n');
            if delimiter != ALIGNED || text.byte(end) != b' ' || text.byte(end + 1) == b' ' {
                break;
            }
            end += 1;
        }
        self.line.start = end + 1;
        Some(start..end)
    }
}
