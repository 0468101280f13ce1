//! Why a command stopped, and the exit code that says so.

use std::io;

use sluice_core::policy::Problem;

use crate::file::Source;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// The command worked, and the answer is no: a policy is wrong, a call was refused, a chain is broken.
    No = 1,
    /// As clap exits for arguments that it cannot parse.
    Usage = 2,
    Unreachable = 3,
    Unauthorized = 4,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub problems: Vec<Problem>,
    /// The file that the problems' lines are in.
    pub source: Option<Source>,
}

impl Exit {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { exit: self, problems: vec![Problem::new(message)], source: None }
    }

    pub fn unless(failed: bool) -> Self {
        if failed { Self::No } else { Self::Done }
    }
}

impl Failure {
    pub fn within(self, source: &Source) -> Self {
        source.rejected(self.exit, self.problems)
    }

    pub fn message(&self) -> String {
        self.problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    }
}

/// A failure to write output. A reader that has seen enough, as `head` has, is nobody's fault.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self { exit: Exit::Done, problems: Vec::new(), source: None },
            _ => Exit::Usage.because(format!("the output cannot be written: {error}")),
        }
    }
}
