//! From the arguments that a caller sent to those that the policy allows: restored, bound, paged
//! and checked against the pinned schema.

use serde_json::Value;
use sluice_screen::Screen;

use super::Situation;
use crate::builtin::REPEAT_OF;
use crate::json::{self, Object};
use crate::policy::{Expr, Guarded};
use crate::refusal::{Code, Refusal};
use crate::schema::{self, Schema};

/// Arguments that have passed every check that needs no inspection.
pub struct Arguments {
    pub(super) value: Value,
    pub(super) repeat_of: Option<String>,
    /// What the caller sent for arguments that are bound to `state`, to compare once it is known.
    claimed: Object,
}

impl Arguments {
    pub fn value(&self) -> &Value {
        &self.value
    }
}

impl Situation<'_> {
    /// Takes a caller's arguments: masks are restored where the tool allows it, and refused elsewhere.
    pub fn arguments(
        &self,
        guarded: Guarded<'_>,
        screen: &mut Screen<'_>,
        mut sent: Value,
    ) -> Result<Arguments, Refusal> {
        let repeat_of = sent.as_object_mut().and_then(|sent| sent.shift_remove(REPEAT_OF));
        screen.arguments(&guarded.tool.rules, &mut sent).map_err(|why| {
            let why = why.to_string();
            Code::MaskedArgument.because(format!(
                "{}. Nothing was sent. Use the real value or an id instead, or leave that part unchanged.",
                why.trim_end_matches('.')
            ))
        })?;
        self.settle(guarded, sent, repeat_of.as_ref().and_then(Value::as_str).map(str::to_owned))
    }

    /// Binds, pages and checks arguments that hold no masks.
    pub fn settle(
        &self,
        guarded: Guarded<'_>,
        mut value: Value,
        repeat_of: Option<String>,
    ) -> Result<Arguments, Refusal> {
        let Value::Object(members) = &mut value else {
            return Err(invalid(guarded, "the arguments must be an object"));
        };
        let claimed = take_bound(guarded, members)?;
        self.page(guarded, members)?;
        check_spelling(guarded, &value)?;
        let mut arguments = Arguments { value, repeat_of, claimed };
        if binds_to_state(guarded) {
            check(guarded, guarded.unbound_schema(), &arguments.value)?;
        }
        self.bind(guarded, &mut arguments, None)?;
        if !binds_to_state(guarded) {
            check(guarded, guarded.schema(), &arguments.value)?;
        }
        Ok(arguments)
    }

    /// Sets the arguments that had to wait for inspection.
    pub(super) fn bind_to_state(
        &self,
        guarded: Guarded<'_>,
        arguments: &mut Arguments,
        state: Option<&Value>,
    ) -> Result<(), Refusal> {
        if !binds_to_state(guarded) {
            return Ok(());
        }
        self.bind(guarded, arguments, Some(state.unwrap_or(&Value::Null)))?;
        check(guarded, guarded.schema(), &arguments.value)
    }

    /// With `state`, sets the bound arguments that use it; without, those that do not.
    fn bind(&self, guarded: Guarded<'_>, arguments: &mut Arguments, state: Option<&Value>) -> Result<(), Refusal> {
        for (name, expr) in guarded.tool.bind.iter().filter(|(_, expr)| needs_state(guarded, expr) == state.is_some()) {
            let name = name.get_ref();
            let value = self.required(expr, &format!("the argument `{name}`"), &arguments.value, state)?;
            if arguments.claimed.get(name).is_some_and(|claimed| json::digest(claimed) != json::digest(&value)) {
                return Err(bound(name));
            }
            if let Some(members) = arguments.value.as_object_mut() {
                members.insert(name.clone(), value);
            }
        }
        Ok(())
    }

    /// Clamps the page size, or supplies it. Zero and below often mean "everything".
    fn page(&self, guarded: Guarded<'_>, members: &mut Object) -> Result<(), Refusal> {
        let Some(name) = guarded.tool.page.as_ref().and_then(|page| page.arg.as_ref()).map(|name| name.get_ref())
        else {
            return Ok(());
        };
        let declared = |keyword| guarded.pin.definition.input_schema().get("properties")?.get(name)?.get(keyword);
        let limit = (self.rulebook.policy.limits.page_items as u64)
            .min(declared("maximum").and_then(Value::as_u64).unwrap_or(u64::MAX));
        let asked = members.get(name).filter(|asked| !asked.is_null());
        let size = asked
            .map(|asked| {
                json::plain(asked)
                    .trim()
                    .parse::<f64>()
                    .map_err(|_| invalid(guarded, &format!("`{name}` must be a number")))
            })
            .transpose()?;
        if !size.is_some_and(|size| (1.0..=limit as f64).contains(&size)) {
            let as_text = declared("type").and_then(Value::as_str) == Some("string");
            members.insert(name.clone(), if as_text { limit.to_string().into() } else { limit.into() });
        }
        Ok(())
    }
}

fn take_bound(guarded: Guarded<'_>, members: &mut Object) -> Result<Object, Refusal> {
    let names = || guarded.tool.bind.keys().map(|name| name.get_ref());
    let claimed = names().filter_map(|name| members.shift_remove_entry(name)).collect();
    let declared = |name: &str| {
        guarded.pin.definition.input_schema().get("properties").and_then(|properties| properties.get(name)).is_some()
    };
    match members.keys().find(|sent| names().any(|name| schema::same_name(name, sent)) && !declared(sent)) {
        Some(second_spelling) => Err(bound(second_spelling)),
        None => Ok(claimed),
    }
}

fn check_spelling(guarded: Guarded<'_>, value: &Value) -> Result<(), Refusal> {
    let root = guarded.pin.definition.input_schema();
    match schema::respelled(root, value).or_else(|| schema::shadowing(root, guarded.fields_read(), value)) {
        Some((sent, declared)) => Err(invalid(guarded, &format!("`{sent}` must be spelled `{declared}`"))),
        None => Ok(()),
    }
}

fn check(guarded: Guarded<'_>, schema: Result<&Schema, &String>, value: &Value) -> Result<(), Refusal> {
    let schema = schema.map_err(|why| super::cannot_evaluate("the tool's schema", why))?;
    schema.validate(value).map_err(|faults| invalid(guarded, &faults))
}

fn binds_to_state(guarded: Guarded<'_>) -> bool {
    guarded.tool.bind.values().any(|expr| needs_state(guarded, expr))
}

fn needs_state(guarded: Guarded<'_>, expr: &Expr) -> bool {
    guarded.tool.inspect.is_some() && expr.uses("state")
}

pub(super) fn invalid(guarded: Guarded<'_>, faults: &str) -> Refusal {
    Code::InvalidArguments.because(format!(
        "{}. Nothing was sent. Correct the arguments and call `{}` again.",
        faults.trim_end_matches('.'),
        guarded.name
    ))
}

fn bound(name: &str) -> Refusal {
    Code::ArgumentBound
        .because(format!("The gateway sets `{name}` for this key, and it cannot be changed. Call again without it."))
}
