//! Comparing what a call came to with what its step expects.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use sluice_core::audit::Labels;
use sluice_core::json;
use sluice_core::policy::Tier;
use sluice_gate::HttpRequest;
use url::{Position, Url};

use super::format::{Decision, Members, Step};
use super::stage::mcp_message;
use crate::gateway::text;
use crate::reply::Reply;

const MAX_DIFFERENCES: usize = 5;
const QUOTED_CHARS: usize = 400;

static FENCE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("</?untrusted-[0-9a-f]{16}>").ok());
static HANDLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(\[[a-z][a-z0-9_]*(?::…[0-9]+)?)#[A-Za-z0-9_-]{8,}\]").ok());

pub struct Observed {
    pub reply: Reply,
    /// What the upstream was sent for the call itself, as opposed to its inspection.
    pub request: Option<HttpRequest>,
    /// The tool's own tier, which a proposal may have raised.
    pub tier: Option<Tier>,
    pub labels: Labels,
}

impl Observed {
    /// Each way in which the call went otherwise than `step` expects.
    pub fn surprises(&self, step: &Step) -> Vec<String> {
        if let Some(surprise) = self.other_decision(step) {
            return vec![surprise];
        }
        let members = |members: &Option<Members>| members.as_ref().map(|members| Value::from(members.0.clone()));
        let proposed =
            |name: &str| self.reply.proposal().and_then(|proposal| proposal.get(name)).cloned().unwrap_or_default();
        let headers = step.headers.keys().map(|name| (name.as_str(), self.header(name))).collect();
        let compared = [
            ("tier", step.tier.map(|tier| json!(tier)), json!(self.tier())),
            ("preview", step.preview.as_ref().map(|preview| preview.0.clone()), readable(&proposed("preview"))),
            ("spend", members(&step.spend), proposed("spend")),
            ("labels", members(&step.labels), readable(&json!(self.labels))),
            ("sent", members(&step.sent), self.sent().unwrap_or_default()),
            ("request", step.request.as_deref().map(Value::from), self.request_line().into()),
            ("headers", Some(json!(step.headers)), headers),
            ("result", step.result.as_ref().map(|result| result.0.clone()), readable(&self.result())),
        ];
        let differences =
            compared.iter().filter_map(|(name, expected, got)| Some(differences(name, expected.as_ref()?, got)));

        // All that the agent gets is searched, as text and as the JSON that may be inside that text.
        let whole = readable(self.reply.body()).to_string();
        let holds = |text: &String| {
            let once = escaped(text);
            whole.contains(&once) || whole.contains(&escaped(&once))
        };
        let missing = step
            .shows
            .iter()
            .filter(|text| !holds(text))
            .map(|text| format!("the reply does not show `{text}`: {}", self.quote()));
        let leaked = step.hides.iter().filter(|text| holds(text)).map(|text| format!("the reply shows `{text}`"));
        differences.flatten().chain(missing).chain(leaked).collect()
    }

    /// The structured content, else the text as JSON, else the text. Its masks still have their handles.
    pub fn result(&self) -> Value {
        let text = || {
            let text = replaced(&FENCE, &self.reply.text(), "");
            json::parse(&text).ok().filter(|value| value.is_object() || value.is_array()).unwrap_or(text.into())
        };
        self.reply.data().map_or_else(text, |data| rewritten(data, &|text| replaced(&FENCE, text, "")))
    }

    fn other_decision(&self, step: &Step) -> Option<String> {
        // An expired key is turned away before the call has a code of its own, but its message leads with one.
        let turned_away = || (self.reply.is_error() && self.request.is_none()).then(|| self.reply.text());
        let code =
            self.reply.refusal().map(str::to_owned).or_else(|| Some(turned_away()?.split(':').next()?.to_owned()));
        let (decision, got) = match (&code, self.reply.proposal()) {
            (Some(_), _) => (Decision::Refused, format!("it was refused with {}", self.quote())),
            (None, Some(_)) => {
                (Decision::Proposes, format!("it was proposed at tier {}", json::plain(&json!(self.tier()))))
            }
            (None, None) => (Decision::Runs, "it ran".into()),
        };
        let expected = match step.expect {
            Decision::Runs => "it to run",
            Decision::Proposes => "a proposal",
            Decision::Refused => step.code.as_deref().unwrap_or_default(),
        };
        (decision != step.expect || code != step.code).then(|| format!("expected {expected}, but {got}"))
    }

    fn tier(&self) -> Option<Tier> {
        match self.reply.proposal().map(|proposal| text(proposal, "status")).as_deref() {
            Some("proposed") => Some(Tier::Confirm),
            Some(_) => Some(Tier::Approve),
            None => self.tier,
        }
    }

    /// An MCP tool's arguments, or a REST request's JSON body.
    fn sent(&self) -> Option<Value> {
        let request = self.request.as_ref()?;
        match mcp_message(request) {
            Some(message) => message.pointer("/params/arguments").cloned(),
            None => json::parse(request.body.as_deref().unwrap_or("{}")).ok(),
        }
    }

    fn request_line(&self) -> Option<String> {
        let request = self.request.as_ref()?;
        let url = Url::parse(&request.url).ok()?;
        Some(format!("{} {}", request.method, &url[Position::BeforePath..]))
    }

    fn header(&self, wanted: &str) -> Value {
        let mut headers = self.request.iter().flat_map(|request| &request.headers);
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.as_str()).into()
    }

    fn quote(&self) -> String {
        abridged(json::plain(&readable(&self.reply.text().into())))
    }
}

fn differences(name: &str, expected: &Value, got: &Value) -> Vec<String> {
    let side = |value: Option<&Value>| value.map_or("nothing".into(), |value| abridged(value.to_string()));
    let found = json::differences(expected, got, usize::MAX).into_iter();
    // 2 and 2.0 are the same number.
    let found = found.filter(|found| found.before.map(json::digest) != found.after.map(json::digest));
    let described = found.map(|found| {
        format!("{}: expected {}, got {}", found.path.replacen('$', name, 1), side(found.before), side(found.after))
    });
    described.take(MAX_DIFFERENCES).collect()
}

/// Without what nobody could write down beforehand: fences, the note about them, and masks' handles.
fn readable(value: &Value) -> Value {
    rewritten(value, &|text| replaced(&HANDLE, &replaced(&FENCE, text, ""), "$1]"))
}

fn rewritten(value: &Value, rewrite: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => rewrite(text).into(),
        Value::Array(items) => items.iter().map(|item| rewritten(item, rewrite)).collect(),
        Value::Object(members) => {
            let members = members.iter().filter(|(name, _)| *name != "_untrusted");
            members.map(|(name, member)| (rewrite(name), rewritten(member, rewrite))).collect()
        }
        other => other.clone(),
    }
}

fn replaced(pattern: &Option<Regex>, text: &str, with: &str) -> String {
    pattern.as_ref().map_or_else(|| text.into(), |pattern| pattern.replace_all(text, with).into_owned())
}

/// `text` as it stands inside a JSON string.
fn escaped(text: &str) -> String {
    let quoted = json::write(text);
    quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned()
}

fn abridged(mut text: String) -> String {
    if json::shorten(&mut text, QUOTED_CHARS) {
        text.push('…');
    }
    text
}
