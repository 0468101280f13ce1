//! MCP over Streamable HTTP, in both of its eras, as messages and headers.

mod answer;
pub mod event_stream;
pub mod header;
mod incoming;
pub mod upstream;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::answer::{Answer, Verdict};
pub use self::incoming::{Incoming, Method, Rejection, Request};

pub const STATELESS_VERSION: &str = "2026-07-28";
pub const HANDSHAKE_VERSION: &str = "2025-11-25";
pub const VERSIONS: [&str; 4] = [STATELESS_VERSION, HANDSHAKE_VERSION, "2025-06-18", "2025-03-26"];

/// Keys of `_meta`.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const PROGRESS_TOKEN: &str = "progressToken";
    pub const CALLER: &str = "sluice/caller";
    pub const REFUSAL: &str = "sluice/refusal";
}

/// JSON-RPC error codes.
pub mod error {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const TIMED_OUT: i64 = -32001;
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// Sluice's own, outside the range that JSON-RPC reserves.
    pub const REFUSED: i64 = -31000;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Era {
    /// 2026-07-28: every request stands alone.
    Stateless,
    /// The revisions that begin with `initialize`.
    Handshake,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// How Sluice names itself, to clients and to upstreams.
pub fn implementation() -> Value {
    json!({"name": "sluice", "version": env!("CARGO_PKG_VERSION")})
}
