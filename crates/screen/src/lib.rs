//! Screens what an upstream sends before an agent reads it: masks personal data, redacts secrets
//! and fences untrusted text. A [`Screen`] serves one call, and only it makes a [`Screened`].
//!
//! A reply is taken apart by `reply`, reshaped by the tool's JSONPath rules in `paths`, searched
//! by `scan` with the detectors of `detect`, and written out by `render`.

mod arguments;
mod class;
mod detect;
mod detectors;
mod hidden;
mod html;
mod json;
mod layout;
mod mark;
mod paths;
mod render;
mod reply;
mod rules;
mod scan;
mod screen;
mod seal;
mod sieve;
mod text;
mod walk;

pub use arguments::MaskedArgument;
pub use detect::invisible::is_hidden_character;
pub use detectors::Detectors;
pub use hidden::Hidden;
pub use layout::Kind;
pub use reply::{Occasion, TooLarge};
pub use rules::{Parts, Path, Rules};
pub use screen::{Context, INSTRUCTIONS, Screen, Screened};
pub use seal::Sealer;
