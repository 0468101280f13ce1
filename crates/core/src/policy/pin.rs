//! Pins: each tool's definition as it stood when an operator accepted it. Agents are shown the
//! pin, and their arguments are checked against it, whatever the upstream says later.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluice_rest::{Operation, Route};
use sluice_screen::is_hidden_character;

use super::{Kind, Policy, Problem, Tool, suggestion};
use crate::json;
use crate::protocol::{Era, header};
use crate::schema::Schema;

/// Anything shorter would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;
const MAX_DEFINITION_BYTES: usize = 512 * 1024;

/// By the tool's name in the policy.
pub type Pins = BTreeMap<String, Pin>;

/// What an upstream says of one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// An MCP `Tool`, with every field that the upstream gave it.
    pub tool: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    pub upstream: String,
    /// The upstream's name for the tool, or its operation id. None for a route in the policy.
    pub origin: Option<String>,
    /// The era that the upstream spoke when it was last asked.
    pub era: Option<Era>,
    pub definition: Definition,
    /// Digests of the tool's and the upstream's settings. A proposal is stale once either changes.
    pub tool_settings: String,
    pub upstream_settings: String,
}

/// What one upstream offers now: for each name, its definition or why it cannot be used.
#[derive(Debug, Default)]
pub struct Offer {
    pub era: Option<Era>,
    pub tools: BTreeMap<String, Result<Definition, String>>,
}

/// The pins for a new version, and what the operator should know about them.
#[derive(Debug, Default)]
pub struct Pinned {
    pub pins: Pins,
    pub warnings: Vec<Problem>,
}

/// How one tool's pin differs between two sets of pins.
#[derive(Debug, Serialize)]
pub struct PinChange {
    pub tool: String,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// For a changed pin: a `path`, `before` and `after` for each place that differs.
    pub differences: Value,
}

pub fn pin_changes(before: &Pins, after: &Pins) -> Vec<PinChange> {
    let change = |tool: &String| {
        let (change, differences) = match (before.get(tool), after.get(tool)) {
            (Some(old), Some(new)) => ("changed", old.definition.differences(&new.definition)?),
            (Some(_), None) => ("removed", json!([])),
            (None, _) => ("added", json!([])),
        };
        Some(PinChange { tool: tool.clone(), change, differences })
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}

impl Policy {
    /// For each upstream, the names to ask it about: those that `kept` has no pin for.
    pub fn unpinned(&self, kept: &Pins) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, tool) in &self.tools {
            if let Some(origin) = self.origin(name.get_ref(), tool).filter(|origin| find(kept, tool, origin).is_none())
            {
                wanted.entry(tool.upstream.get_ref().as_str()).or_default().insert(origin);
            }
        }
        wanted
    }

    /// Pins every tool: to its pin in `kept` where it has one, and otherwise to what its upstream
    /// offers.
    pub fn pin(&self, kept: &Pins, offers: &BTreeMap<String, Offer>) -> Result<Pinned, Vec<Problem>> {
        let settings: Value =
            toml::from_str(self.source()).map_err(|error| vec![Problem::from_toml(self.source(), &error)])?;
        let settings = |table: &str, name: &str| settings.get(table).and_then(|table| table.get(name));
        let (mut pinned, mut problems) = (Pinned::default(), Vec::new());
        for (place, tool) in &self.tools {
            let (name, upstream) = (place.get_ref().as_str(), tool.upstream.get_ref().as_str());
            let origin = self.origin(name, tool);
            let old = origin.and_then(|origin| find(kept, tool, origin));
            let offer = offers.get(upstream);
            let definition = match (origin, old) {
                (None, _) => tool.written_definition(name),
                (_, Some(old)) => Ok(old.definition.clone()),
                (Some(origin), None) => offered(offer, upstream, origin),
            };
            match definition.and_then(|definition| Ok((definition.check(tool)?, definition))) {
                Ok((warnings, definition)) => {
                    pinned.warnings.extend(
                        warnings.into_iter().map(|warning| self.problem(place, format!("tool `{name}`: {warning}"))),
                    );
                    let pin = Pin {
                        upstream: upstream.to_owned(),
                        origin: origin.map(str::to_owned),
                        era: offer.and_then(|offer| offer.era).or(old.and_then(|old| old.era)),
                        tool_settings: json::digest(&json!([settings("tools", name), definition])),
                        upstream_settings: json::digest(&json!(settings("upstreams", upstream))),
                        definition,
                    };
                    pinned.pins.insert(name.to_owned(), pin);
                }
                Err(why) => problems.push(self.problem(place, format!("tool `{name}`: {why}"))),
            }
        }
        if problems.is_empty() { Ok(pinned) } else { Err(problems) }
    }

    fn origin<'a>(&self, name: &'a str, tool: &'a Tool) -> Option<&'a str> {
        match self.upstreams.get(tool.upstream.get_ref().as_str())?.kind {
            Kind::Mcp => Some(tool.name.as_ref().map_or(name, |name| name.get_ref())),
            Kind::Rest => tool.operation.as_ref().map(|operation| operation.get_ref().as_str()),
        }
    }
}

impl Offer {
    /// How this offer of `upstream` differs from the pins that were taken from it.
    pub fn drift(&self, upstream: &str, pins: &Pins) -> Vec<PinChange> {
        let pinned: Pins = pins
            .iter()
            .filter(|(_, pin)| pin.upstream == upstream && pin.origin.is_some())
            .map(|(name, pin)| (name.clone(), pin.clone()))
            .collect();
        let offered = |(name, pin): (&String, &Pin)| {
            let definition = self.tools.get(pin.origin.as_ref()?)?.clone().ok()?;
            Some((name.clone(), Pin { definition, ..pin.clone() }))
        };
        pin_changes(&pinned, &pinned.iter().filter_map(offered).collect())
    }
}

impl Tool {
    /// The definition of a REST tool that the policy writes out.
    pub(super) fn written_definition(&self, name: &str) -> Result<Definition, String> {
        let (Some(method), Some(path)) = (&self.method, &self.path) else {
            return Err("a REST tool needs `method` and `path`, or an `operation`".into());
        };
        let mut schema = match &self.schema {
            Some(Value::String(text)) => json::parse(text).map_err(|error| format!("`schema` is not JSON: {error}"))?,
            Some(schema) => schema.clone(),
            None => json!({"type": "object", "properties": {}, "additionalProperties": false}),
        };
        // Agents never see a bound argument, so the schema need not declare it.
        if let Some(Value::Object(declared)) =
            schema.as_object_mut().map(|schema| schema.entry("properties").or_insert(json!({})))
        {
            for bound in self.bind.keys() {
                declared.entry(bound.get_ref()).or_insert(json!({}));
            }
        }
        let route = Route::new(method, path, &self.query, &schema)?;
        Ok(Definition { tool: json!({"name": name, "inputSchema": schema}), route: Some(route) })
    }
}

impl Definition {
    pub fn from_operation(id: &str, operation: Operation) -> Self {
        let mut tool = json!({"name": id, "description": operation.description, "inputSchema": operation.input_schema});
        if let (Some(title), Some(tool)) = (operation.title, tool.as_object_mut()) {
            tool.insert("title".into(), title.into());
        }
        Self { tool, route: Some(operation.route) }
    }

    /// The first places where `other` differs from this, or None if it does not.
    pub fn differences(&self, other: &Self) -> Option<Value> {
        let flat = |definition: &Self| {
            let mut tool = definition.tool.as_object().cloned().unwrap_or_default();
            tool.extend(definition.route.as_ref().map(|route| ("route".into(), json!(route))));
            Value::Object(tool)
        };
        (self != other).then(|| json!(json::differences(&flat(self), &flat(other), 20)))
    }

    /// Agents read a definition as it is pinned. This spells out the characters in it that a person
    /// reviewing it would not see, and takes out the upstream's own `secret`.
    pub fn cleaned(mut self, secret: &str) -> Self {
        let mut pending = vec![&mut self.tool];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => {
                    if secret.len() >= MIN_SECRET_BYTES {
                        *text = text.replace(secret, "[redacted]");
                    }
                    if text.contains(is_hidden_character) {
                        *text = text
                            .chars()
                            .map(|c| if is_hidden_character(c) { c.escape_unicode().to_string() } else { c.into() })
                            .collect();
                    }
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values_mut()),
                _ => {}
            }
        }
        self
    }

    pub fn input_schema(&self) -> &Value {
        self.tool.get("inputSchema").unwrap_or(&Value::Null)
    }

    pub fn is_destructive(&self) -> bool {
        self.hint("destructiveHint") == Some(true) || self.route.as_ref().is_some_and(Route::is_delete)
    }

    pub fn hint(&self, name: &str) -> Option<bool> {
        self.tool.get("annotations")?.get(name)?.as_bool()
    }

    /// Whether `tool` can stand on this definition. What is returned on success are warnings.
    pub(super) fn check(&self, tool: &Tool) -> Result<Vec<String>, String> {
        if json::write(self).len() > MAX_DEFINITION_BYTES {
            return Err(format!("its definition is larger than {MAX_DEFINITION_BYTES} bytes"));
        }
        let schema = self.input_schema();
        let unchecked = Schema::check(schema).and_then(|unchecked| header::mirrored(schema).map(|_| unchecked));
        let unchecked = unchecked.map_err(|why| format!("its input schema is invalid: {why}"))?;
        if self.is_destructive() && !tool.allow_destructive {
            return Err("the upstream marks it as destructive; set `allow_destructive = true` to offer it".into());
        }
        if self.route.as_ref().is_some_and(Route::is_delete) && !tool.writes() {
            return Err("a DELETE has `effect = \"write\"`".into());
        }
        let mut warnings: Vec<_> = unchecked
            .iter()
            .map(|pattern| format!("the pattern `{pattern}` needs backtracking, so only the upstream checks it"))
            .collect();
        if !tool.writes() && self.hint("readOnlyHint") == Some(false) {
            warnings.push("it is a read here, but the upstream says that it is not read-only".into());
        }
        // Binding a name that the upstream ignores would look like a guard and guard nothing.
        let declared = schema.get("properties").and_then(Value::as_object).filter(|declared| !declared.is_empty());
        for argument in tool.bind.keys().chain(tool.page.iter().flat_map(|page| &page.arg)).map(|name| name.get_ref()) {
            if let Some(declared) = declared.filter(|declared| !declared.contains_key(argument)) {
                let message = format!(
                    "its schema has no argument `{argument}`{}",
                    suggestion(argument, declared.keys().map(String::as_str))
                );
                if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
                    return Err(message);
                }
                warnings.push(message);
            }
        }
        Ok(warnings)
    }
}

fn find<'a>(pins: &'a Pins, tool: &Tool, origin: &str) -> Option<&'a Pin> {
    pins.values().find(|pin| pin.origin.as_deref() == Some(origin) && pin.upstream == *tool.upstream.get_ref())
}

fn offered(offer: Option<&Offer>, upstream: &str, origin: &str) -> Result<Definition, String> {
    offer.and_then(|offer| offer.tools.get(origin)).cloned().unwrap_or_else(|| {
        let names = offer.into_iter().flat_map(|offer| offer.tools.keys().map(String::as_str));
        Err(format!("upstream `{upstream}` has no tool `{origin}`{}", suggestion(origin, names)))
    })
}
