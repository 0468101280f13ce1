//! A tool call as a client makes it, and what the gateway's reply to one comes to.

use serde_json::{Value, json};
use sluice_core::builtin::Builtin;
use sluice_core::protocol::{Method, meta};

use crate::gateway::text;

/// A JSON-RPC response to a tool call.
pub struct Reply {
    tool: String,
    message: Value,
}

/// A request in the older revisions' form, which the gateway takes with no handshake and no headers.
pub fn request(method: Method, params: &Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method.name(), "params": params}).to_string()
}

pub fn tool_call(tool: &str, arguments: &Value) -> String {
    request(Method::CallTool, &json!({"name": tool, "arguments": arguments}))
}

impl Reply {
    pub fn new(tool: &str, message: Value) -> Self {
        Self { tool: tool.to_owned(), message }
    }

    /// The result, or else the error.
    pub fn body(&self) -> &Value {
        self.message.get("result").or(self.message.get("error")).unwrap_or(&Value::Null)
    }

    pub fn data(&self) -> Option<&Value> {
        self.body().get("structuredContent")
    }

    pub fn is_error(&self) -> bool {
        self.message.get("result").is_none() || self.body().get("isError") == Some(&Value::Bool(true))
    }

    /// The code, if Sluice refused the call.
    pub fn refusal(&self) -> Option<&str> {
        self.body().get("_meta").or(self.body().get("data"))?.get(meta::REFUSAL)?.get("code")?.as_str()
    }

    /// The proposal, if the call made one.
    pub fn proposal(&self) -> Option<&Value> {
        let proposes = Builtin::named(&self.tool).is_none();
        self.data().filter(|data| proposes && text(data, "tool") == self.tool && data.get("proposal_id").is_some())
    }

    /// All of its text. Content of another kind is only named.
    pub fn text(&self) -> String {
        let Some(blocks) = self.body().get("content").and_then(Value::as_array) else {
            return text(self.body(), "message");
        };
        let block = |block: &Value| match block.get("text").or_else(|| block.pointer("/resource/text")) {
            Some(Value::String(text)) => text.clone(),
            _ => format!("[{} content]", text(block, "type")),
        };
        blocks.iter().map(block).collect::<Vec<_>>().join("\n")
    }
}
