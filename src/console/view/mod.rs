//! Things as HTML. Nothing here reads or changes anything.

pub mod change;
pub mod diff;
pub mod parts;
pub mod plot;
pub mod sheet;
pub mod text;
