//! A policy version with its pins: all that deciding a call needs to know of the configuration.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde_json::{Value, json};
use sluice_screen::Detectors;

use super::{Pin, Pins, Policy, Tier, Tool, Upstream};
use crate::builtin::REPEAT_OF;
use crate::json::Object;
use crate::protocol::Era;
use crate::protocol::header::{self, Mirror};
use crate::schema::Schema;

#[derive(Default)]
pub struct Rulebook {
    /// None until a policy has been pushed.
    pub version: Option<u32>,
    pub policy: Policy,
    /// The values of the secrets that the policy names, which screening redacts.
    pub secrets: Vec<String>,
    pins: Pins,
    compiled: HashMap<String, Compiled>,
    no_detectors: Detectors,
}

/// One tool of a rulebook.
#[derive(Clone, Copy)]
pub struct Guarded<'a> {
    pub name: &'a str,
    pub tool: &'a Tool,
    pub upstream: &'a Upstream,
    pub pin: &'a Pin,
    compiled: &'a Compiled,
}

/// What is worked out from a pin when a call first needs it.
#[derive(Default)]
struct Compiled {
    schema: OnceCell<Result<Schema, String>>,
    unbound_schema: OnceCell<Result<Schema, String>>,
    mirrors: OnceCell<Vec<Mirror>>,
    fields_read: OnceCell<Vec<(String, bool)>>,
    listing: OnceCell<String>,
}

impl Rulebook {
    pub fn new(version: u32, policy: Policy, pins: Pins, secret: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            version: Some(version),
            secrets: policy.secret_values(secret),
            compiled: pins.keys().map(|name| (name.clone(), Compiled::default())).collect(),
            no_detectors: Detectors::default(),
            policy,
            pins,
        }
    }

    pub fn tool(&self, name: &str) -> Option<Guarded<'_>> {
        let (name, compiled) = self.compiled.get_key_value(name)?;
        let tool = self.policy.tools.get(name.as_str())?;
        let upstream = self.policy.upstreams.get(tool.upstream.get_ref().as_str())?;
        Some(Guarded { name, tool, upstream, pin: self.pins.get(name)?, compiled })
    }

    pub fn tools(&self) -> impl Iterator<Item = Guarded<'_>> {
        self.pins.keys().filter_map(|name| self.tool(name))
    }

    /// The read tool that fetches `state` for `guarded`.
    pub fn inspector(&self, guarded: Guarded<'_>) -> Option<Guarded<'_>> {
        self.tool(guarded.tool.inspect.as_ref()?.tool.get_ref())
    }

    pub fn pins(&self) -> &Pins {
        &self.pins
    }

    /// The era that an upstream spoke when its tools were pinned.
    pub fn era(&self, upstream: &str) -> Option<Era> {
        self.pins.values().find(|pin| pin.upstream == upstream)?.era
    }

    pub fn detectors(&self) -> &Detectors {
        self.policy.screen.as_ref().map_or(&self.no_detectors, |screen| screen.get_ref())
    }
}

impl<'a> Guarded<'a> {
    /// The pinned schema, for the arguments as they will be sent.
    pub fn schema(self) -> Result<&'a Schema, &'a String> {
        self.compiled.schema.get_or_init(|| Schema::new(self.pin.definition.input_schema().clone())).as_ref()
    }

    /// The pinned schema without the bound arguments, for what the caller supplies.
    pub fn unbound_schema(self) -> Result<&'a Schema, &'a String> {
        self.compiled.unbound_schema.get_or_init(|| Schema::new(Value::Object(self.unbound()))).as_ref()
    }

    /// The arguments that travel in `Mcp-Param-*` headers as well as in the body.
    pub fn mirrors(self) -> &'a [Mirror] {
        self.compiled.mirrors.get_or_init(|| header::mirrored(self.pin.definition.input_schema()).unwrap_or_default())
    }

    pub fn fields_read(self) -> &'a [(String, bool)] {
        self.compiled.fields_read.get_or_init(|| self.tool.fields_read())
    }

    /// The tool as `tools/list` shows it, in JSON.
    pub fn listing(self) -> &'a str {
        self.compiled.listing.get_or_init(|| {
            let mut listed = self.pin.definition.tool.as_object().cloned().unwrap_or_default();
            // Sluice may answer with a proposal or a masked value, and clients throw when a result
            // breaks a listed output schema. It offers no task-based execution either.
            listed.retain(|name, _| name != "outputSchema" && name != "execution");
            listed.insert("name".into(), self.name.into());
            listed.insert("description".into(), self.description().into());
            listed.insert("inputSchema".into(), self.listed_schema().into());
            if let Some(hints) = listed.entry("annotations").or_insert(json!({})).as_object_mut() {
                hints.insert("readOnlyHint".into(), (!self.tool.writes()).into());
            }
            Value::Object(listed).to_string()
        })
    }

    fn description(self) -> String {
        let pinned = self.pin.definition.tool.get("description").and_then(Value::as_str);
        let next_step = match self.tool.tier() {
            Tier::Approve => {
                "This returns a proposal that a person must approve. Nothing is sent until then, and until you call confirm_change."
            }
            Tier::Confirm => "This returns a proposal with a preview. Nothing is sent until you call confirm_change.",
            _ if self.tool.can_be_proposed() => "This may return a proposal that a person must approve.",
            _ => "",
        };
        format!("{}\n\n{next_step}", self.tool.description.as_deref().or(pinned).unwrap_or(self.name)).trim().to_owned()
    }

    fn listed_schema(self) -> Object {
        let mut schema = self.unbound();
        if self.tool.writes()
            && !self.tool.idempotent
            && let Some(properties) = schema.entry("properties").or_insert(json!({})).as_object_mut()
        {
            let description =
                "Leave this out, unless a duplicate_write refusal gave you a value and you mean to repeat the write.";
            properties.insert(REPEAT_OF.into(), json!({"type": "string", "description": description}));
        }
        schema
    }

    fn unbound(self) -> Object {
        let mut schema = self.pin.definition.input_schema().as_object().cloned().unwrap_or_default();
        let bound = |name: &str| self.tool.bind.contains_key(name);
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|name, _| !bound(name));
        }
        // Sluice supplies the page size too, so callers need not.
        let paged = self.tool.page.as_ref().and_then(|page| page.arg.as_ref()).map(|name| name.get_ref().as_str());
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !name.as_str().is_some_and(|name| bound(name) || paged == Some(name)));
        }
        schema
    }
}
