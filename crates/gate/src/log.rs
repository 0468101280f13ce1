//! The one log line of each request. It holds names, ids and codes, and never content.

use serde::Serialize;
use sluice_core::audit::{Action, Labels, Outcome, Row};
use sluice_core::json;

#[derive(Debug, Default, Serialize)]
pub struct LogLine {
    /// `call` for what has an audit row, `request` for any other request, `fault` for a failure
    /// of the gateway's own.
    pub message: &'static str,
    pub request_id: String,
    pub trace_id: Option<String>,
    pub key_id: Option<String>,
    pub tenant: Option<String>,
    /// The MCP method, or the route.
    pub method: &'static str,
    pub tool: Option<String>,
    pub status: u16,
    pub outcome: Option<Outcome>,
    pub code: Option<String>,
    pub duration_ms: u64,
    pub labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl LogLine {
    pub fn call(row: Row, method: &'static str, status: u16) -> Self {
        Self {
            message: "call",
            request_id: row.request_id,
            trace_id: row.trace_id,
            key_id: Some(row.key_id),
            tenant: row.tenant,
            method,
            tool: Some(row.tool),
            status,
            outcome: Some(row.outcome),
            code: row.code,
            duration_ms: row.duration_ms,
            labels: row.labels,
            action: Some(row.action),
            fault: None,
        }
    }

    pub fn fault(during: &'static str, key_id: Option<&str>, mut fault: String) -> Self {
        json::shorten(&mut fault, 300);
        Self {
            message: "fault",
            method: during,
            key_id: key_id.map(str::to_owned),
            fault: Some(fault),
            ..Self::default()
        }
    }
}
