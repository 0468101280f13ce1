//! Why an operator's request failed. The operator's own mistakes are explained. A fault of the
//! gateway's is logged, and reported without its detail.

use sluice_core::account::Denial;
use sluice_core::policy::Problem;
use sluice_gate::{Host, LogLine};

use crate::app::App;
use crate::platform::Reply;

#[derive(Debug)]
pub struct Error {
    pub status: u16,
    pub problems: Vec<Problem>,
    fault: Option<String>,
}

impl Error {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, problems: vec![Problem::new(message)], fault: None }
    }

    pub fn logged(mut self, app: &App) -> Self {
        if let Some(fault) = self.fault.take() {
            app.platform.log(&LogLine::fault("/admin", None, fault));
        }
        self
    }

    pub fn reply(self) -> Reply {
        let reply = Reply::problems(self.status, &self.problems);
        if self.status == 401 { reply.challenge() } else { reply }
    }
}

/// A fault of the database or of an object.
impl From<String> for Error {
    fn from(fault: String) -> Self {
        Self {
            fault: Some(fault),
            ..Self::new(
                503,
                "storage failed, and the Worker's log has the cause; check whether the change was made, and try again",
            )
        }
    }
}

impl From<Vec<Problem>> for Error {
    fn from(problems: Vec<Problem>) -> Self {
        Self { status: 422, problems, fault: None }
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::NotFound(message) => Self::new(404, message),
            Denial::Conflict(message) => Self::new(409, message),
            Denial::Invalid(message) => Self::new(422, message),
            Denial::Storage(fault) => fault.into(),
        }
    }
}
