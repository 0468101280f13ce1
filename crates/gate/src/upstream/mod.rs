//! Talking to upstreams: MCP servers of either era, and REST services. Nothing here retries a
//! request that an upstream may have acted on.

mod catalog;
mod door;
mod failure;
mod link;
mod mcp;

pub use self::catalog::{drift, offer, pin};
pub use self::door::{Target, read_body};
pub use self::failure::Failure;
pub(crate) use self::link::{Link, Links};
pub(crate) use self::mcp::Outgoing;
