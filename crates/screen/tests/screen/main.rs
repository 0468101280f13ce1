//! Screening through its public API, a file a topic.

// Clippy allows these in test functions, but not in the functions that they share.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::string_slice, clippy::panic)]

mod call;
mod detection;
mod fence;
mod masks;
mod messages;
mod paths;
mod properties;
mod secrets;
mod size;
