//! The user's files: reading them as text, and pointing at a place in one.

use std::path::{Path, PathBuf};
use std::{fs, io};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sluice_core::json;
use sluice_core::policy::Problem;

use crate::failure::{Exit, Failure, Result};
use crate::visible;

/// A file's text, with plain line ends and no byte-order mark.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let text = if is_standard(path) { io::read_to_string(io::stdin()) } else { fs::read_to_string(path) };
        let text = text.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => format!("{} is not UTF-8 text; save it as UTF-8", path.display()),
            _ => format!("{} cannot be read: {error}", path.display()),
        });
        Ok(Self::new(path, &text.map_err(|why| Exit::Usage.because(why))?))
    }

    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        Self { path: path.into(), text: json::without_bom(text).replace("\r\n", "\n") }
    }

    pub fn rejected(&self, exit: Exit, problems: Vec<Problem>) -> Failure {
        let explained = |problem: Problem| match self.line_of(&problem).and_then(pasted) {
            Some(cause) => Problem { message: format!("{} ({cause})", problem.message), ..problem },
            None => problem,
        };
        Failure { exit, problems: problems.into_iter().map(explained).collect(), source: Some(self.clone()) }
    }

    /// `problem` over its line of the file and a caret, or None if it has no place.
    pub fn excerpt(&self, level: Level<'_>, problem: &Problem) -> Option<String> {
        let (number, column) = problem.line.zip(problem.column)?;
        let line = self.line_of(problem)?;
        let before: String = line.chars().take(column.saturating_sub(1)).collect();
        let (line, start) = (visible::text(line), visible::text(&before).len());
        let (path, message) = (visible::line(&self.path.to_string_lossy()), visible::text(&problem.message));
        let caret = AnnotationKind::Primary.span(start..start);
        let snippet = Snippet::source(&line).line_start(number).path(&path).annotation(caret);
        Some(Renderer::styled().render(&[level.primary_title(&message).element(snippet)]))
    }

    fn line_of(&self, problem: &Problem) -> Option<&str> {
        self.text.split('\n').nth(problem.line?.checked_sub(1)?)
    }
}

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(|error| unwritable(path, &error))
}

pub fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Exit::Usage.because(format!("{} cannot be written: {error}", path.display()))
}

/// What copying from a page or a chat has left in a line, which a parser's message does not name
/// and the eye does not see.
fn pasted(line: &str) -> Option<String> {
    if line.trim_start().starts_with("```") {
        return Some("this line is a Markdown fence".into());
    }
    line.chars().zip(1..).find_map(|(c, column)| {
        let what = match c {
            '‘' | '’' | '“' | '”' => "a curly quote",
            '\u{ff01}'..='\u{ff5e}' => "a full-width character",
            '\u{200b}' | '\u{feff}' => "a zero-width space",
            _ if c.is_whitespace() && !c.is_ascii() => "not a plain space",
            _ => return None,
        };
        Some(format!("column {column} of this line is U+{:04X}, {what}", u32::from(c)))
    })
}
