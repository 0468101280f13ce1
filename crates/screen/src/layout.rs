//! Where things are in MCP messages: which fields are text for the model, which are protocol and
//! must stay as they are, and which are data. A field that is not listed here is data.

/// The messages other than tool results that an upstream sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The result of `resources/read`.
    Resource,
    /// The result of `prompts/get`.
    Prompt,
    /// A list of resources, resource templates or prompts.
    Listing,
    Completion,
    /// The params of a progress or log notification.
    Notification,
    /// The params of an elicitation, sampling or roots request.
    InputRequest,
    /// A JSON-RPC error object.
    Error,
}

/// The role of one value in a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    ToolResult,
    Message(Kind),
    Meta,
    /// A content block, or an array of them.
    Block,
    /// A prompt or sampling message, or an array of them.
    Turn,
    /// The contents of a resource, or an array of them.
    Contents,
    /// Protocol around data, such as a listed resource; or an array of them.
    Entry,
    /// Text for the model, which is fenced.
    Text,
    /// Text about the call, which is not.
    Remark,
    Structured,
    /// Data to which the tool's paths apply.
    Document,
    Data,
    /// Base64, or a token that the upstream expects back.
    Opaque,
    /// One of the protocol's own words, or a media type.
    Word,
    Number,
    ErrorFlag,
    /// Sluice sets this itself.
    Omitted,
}

impl Part {
    pub fn is_container(self) -> bool {
        use Part::{Block, Contents, Entry, Message, Meta, ToolResult, Turn};
        matches!(self, ToolResult | Message(_) | Meta | Block | Turn | Contents | Entry)
    }

    /// The role of this object's member, if MCP defines one of that name.
    pub fn member(self, key: &str) -> Option<Self> {
        use Kind::{Completion, Error, InputRequest, Listing, Notification, Prompt, Resource};
        use Part::{Block, Contents, Entry, Message, Meta, ToolResult, Turn};
        Some(match (self, key) {
            (ToolResult | Message(_), "resultType" | "ttlMs" | "cacheScope") => Self::Omitted,
            (ToolResult | Message(_), "_meta") => Meta,
            (Meta, _) if key.starts_with("sluice/") || key.starts_with("io.modelcontextprotocol/") => Self::Omitted,
            (ToolResult | Turn, "content") => Block,
            (ToolResult, "structuredContent") => Self::Structured,
            (ToolResult, "isError") => Self::ErrorFlag,
            (Message(Resource), "contents") | (Block, "resource") => Contents,
            (Message(Prompt | InputRequest), "messages") => Turn,
            (Message(Listing), "resources" | "resourceTemplates" | "prompts")
            | (Message(Completion), "completion")
            | (Block | Contents | Entry, "annotations" | "icons") => Entry,
            (Message(Error | Notification), "message") | (Message(Notification), "data") => Self::Remark,
            (Message(Error), "data") => Self::Document,
            (Block | Contents, "text") => Self::Text,
            (Block, "data") | (Contents, "blob") => Self::Opaque,
            (ToolResult | Message(_), "nextCursor" | "requestState" | "progressToken" | "elicitationId") => {
                Self::Opaque
            }
            (Block | Contents | Entry, "type" | "mimeType")
            | (Turn, "role")
            | (Message(_), "level" | "mode" | "includeContext") => Self::Word,
            (Message(_), "code" | "progress" | "total" | "maxTokens" | "temperature")
            | (Block | Entry, "size" | "total" | "priority") => Self::Number,
            (Block | Contents | Entry, "uri" | "uriTemplate" | "name" | "values")
            | (Message(InputRequest), "message" | "requestedSchema" | "url") => Self::Data,
            _ => return None,
        })
    }

    /// Whether `spelling` is what the protocol puts here, and so holds nothing to screen.
    pub fn admits(self, spelling: &str) -> bool {
        let only = |others: &[u8]| spelling.bytes().all(|b| b.is_ascii_alphanumeric() || others.contains(&b));
        // Short, and all capitals and digits, it is more likely an IBAN or a number than base64.
        let looks_encoded = || spelling.len() > 34 || spelling.bytes().any(|b| b.is_ascii_lowercase());
        match self {
            Self::Opaque => only(b"+/=-_.\r\n") && looks_encoded(),
            Self::Word => {
                let is_wordy = spelling.bytes().filter(u8::is_ascii_digit).count() < 7;
                spelling.len() <= 100 && is_wordy && only(b"+/=-_.; ")
            }
            _ => false,
        }
    }
}
