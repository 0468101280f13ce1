//! Alerts for people, and the webhook requests that carry them: Standard Webhooks JSON, or a
//! Slack message.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::Mac;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{self, Object};
use crate::keyring;
use crate::policy::{Format, Webhook};
use crate::time::Timestamp;

/// Slack's limit for the text of one section is 3,000 characters.
const SLACK_SECTION_CHARS: usize = 2800;
const SLACK_FIELDS: [&str; 10] =
    ["tool", "upstream", "key_name", "key_id", "tenant", "outcome", "budget", "spend", "rows", "expires_at"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[serde(rename = "call.notified")]
    CallNotified,
    #[serde(rename = "approval.requested")]
    ApprovalRequested,
    #[serde(rename = "loop.detected")]
    LoopDetected,
    #[serde(rename = "budget.exhausted")]
    BudgetExhausted,
    #[serde(rename = "outcome.unknown")]
    OutcomeUnknown,
    #[serde(rename = "tool.drifted")]
    ToolDrifted,
    #[serde(rename = "audit.delayed")]
    AuditDelayed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub kind: Kind,
    /// Sent to every receiver. An alert about a call gains the fields of its audit row.
    pub data: Object,
    /// The screened preview, for the receivers that ask for it.
    pub preview: Option<Value>,
}

impl Alert {
    pub fn new<const N: usize>(kind: Kind, data: [(&str, Value); N]) -> Self {
        Self { kind, data: data.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(), preview: None }
    }

    pub fn body(&self, webhook: &Webhook, raised_at: Timestamp) -> String {
        let preview = self.preview.as_ref().filter(|_| webhook.preview);
        match webhook.format {
            Format::Json => {
                let mut data = self.data.clone();
                data.extend(preview.map(|preview| ("preview".to_owned(), preview.clone())));
                json!({"type": self.kind, "timestamp": raised_at, "data": data}).to_string()
            }
            Format::Slack => self.slack(preview).to_string(),
        }
    }

    /// Everything that a caller or an upstream chose goes in `plain_text`, which Slack does not
    /// read as markup, a mention or a link.
    fn slack(&self, preview: Option<&Value>) -> Value {
        let section = |mut text: String| {
            if json::shorten(&mut text, SLACK_SECTION_CHARS) {
                text.push('…');
            }
            json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}})
        };
        let facts =
            SLACK_FIELDS.iter().filter_map(|name| Some((name, self.data.get(*name).filter(|value| !value.is_null())?)));
        let facts: Vec<_> = facts.map(|(name, value)| format!("{name}: {}", json::plain(value))).collect();
        let mut text = format!("Sluice: {}", self.kind.headline());
        let mut blocks = vec![
            json!({"type": "header", "text": {"type": "plain_text", "text": text}}),
            section(slack_escape(&facts.join("\n"))),
        ];
        blocks.extend(preview.map(|preview| section(slack_escape(&format!("{preview:#}")))));
        if let Some(tool) = self.data.get("tool") {
            text = format!("{text} ({})", slack_escape(&json::plain(tool)));
        }
        if let Some(url) = self.data.get("approval_url").and_then(Value::as_str) {
            let link = format!("<{}|Review this request>", slack_escape(url));
            blocks.push(json!({"type": "section", "text": {"type": "mrkdwn", "text": link}}));
            text = format!("{text} {link}");
        }
        json!({"text": text, "blocks": blocks, "unfurl_links": false})
    }
}

impl Kind {
    fn headline(self) -> &'static str {
        match self {
            Self::CallNotified => "an agent made a change",
            Self::ApprovalRequested => "a change is waiting for approval",
            Self::LoopDetected => "an agent is looping and was blocked",
            Self::BudgetExhausted => "a key has used up its budget",
            Self::OutcomeUnknown => "a write's outcome is unknown",
            Self::ToolDrifted => "an upstream changed a pinned tool",
            Self::AuditDelayed => "audit rows are not reaching the database",
        }
    }
}

/// The key in a Standard Webhooks secret: base64, usually after `whsec_`.
pub fn signing_key(secret: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok().filter(|key| !key.is_empty())
}

/// The Standard Webhooks headers for one attempt.
pub fn signed_headers(key: &[u8], id: &str, now: Timestamp, body: &str) -> [(String, String); 3] {
    let timestamp = now.seconds().to_string();
    let mac = keyring::keyed(key).chain_update(format!("{id}.{timestamp}.")).chain_update(body);
    [
        ("webhook-id".into(), id.into()),
        ("webhook-timestamp".into(), timestamp),
        ("webhook-signature".into(), format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))),
    ]
}

fn slack_escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
