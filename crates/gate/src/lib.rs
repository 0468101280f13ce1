//! The path of a call: `sluice-core` decides, and this crate does what it decided, in order.
//!
//! It has no I/O of its own. A [`Host`] and a [`Database`] supply that, so the Worker, the
//! command's offline policy tests and the simulation all run this same code. Start at
//! `call/tool.rs`, where a tool call reads from top to bottom.

mod alarm;
mod call;
mod client;
mod command;
mod endpoint;
mod gate;
mod host;
mod line;
mod log;
pub mod upstream;
mod webhook;

pub use self::command::{Command, ProposalView};
pub use self::endpoint::{Arrival, Response};
pub use self::gate::Gate;
pub use self::host::{Database, Host, HttpRequest, HttpResponse, Snapshot, Task, random, request_id, within};
pub use self::log::LogLine;
pub use self::webhook::{Delivery, DeliveryStatus};
