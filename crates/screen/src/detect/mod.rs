//! The built-in detectors. Each is asked about one byte that the sieve stopped at,
//! and looks around it as far as a
//! value can reach. They are written out by hand so that nothing is compiled on first use.

mod checksum;
pub(crate) mod code;
pub(crate) mod email;
mod iban;
pub(crate) mod invisible;
pub(crate) mod label;
mod lexicon;
pub(crate) mod number;
mod phone;
mod run;
pub(crate) mod secret;
pub(crate) mod table;
mod words;

use std::ops::Range;

use crate::class::Class;

pub(crate) struct Hit {
    pub range: Range<usize>,
    pub class: Class,
    /// Only its label gave it away, so other copies have to be sought by their spelling.
    pub by_spelling: bool,
}

impl Hit {
    pub fn new(range: Range<usize>, class: Class) -> Self {
        Self { range, class, by_spelling: false }
    }

    fn labelled(range: Range<usize>, class: Class) -> Self {
        Self { range, class, by_spelling: true }
    }
}
