//! The plan for a call: exactly what would be sent, at which tier and for what spend.

use std::collections::BTreeMap;

use serde_json::Value;
use url::Url;

use super::arguments::invalid;
use super::{Arguments, Situation, cannot_evaluate};
use crate::amount::Amount;
use crate::json::Object;
use crate::policy::{Expr, Guarded, Tier};
use crate::refusal::{Code, Refusal};

/// By budget.
pub type Spend = BTreeMap<String, Amount>;

/// Only [`Situation::plan`] makes one, so holding a plan means that the policy's rules passed.
pub struct Plan<'a> {
    pub guarded: Guarded<'a>,
    pub tier: Tier,
    pub arguments: Value,
    pub headers: Vec<(String, String)>,
    /// The HTTP request, where the upstream is a REST service.
    pub rest: Option<sluice_rest::Request>,
    pub spend: Spend,
    pub watched: Option<Value>,
    pub repeat_of: Option<String>,
    pub(crate) preview: Option<Value>,
}

impl Plan<'_> {
    /// The policy's preview, or else the arguments as they will be sent. Not yet screened.
    pub fn preview(&self) -> &Value {
        self.preview.as_ref().unwrap_or(&self.arguments)
    }
}

impl<'a> Situation<'a> {
    /// The read that fetches `state` for this call, with no more authority than the key has.
    pub fn inspection(&self, guarded: Guarded<'_>, arguments: &Arguments) -> Result<Option<Plan<'a>>, Refusal> {
        let Some(inspect) = &guarded.tool.inspect else { return Ok(None) };
        let inspector =
            self.rulebook.inspector(guarded).ok_or_else(|| cannot_evaluate("the inspection", "its tool is missing"))?;
        let args = inspect
            .args
            .as_ref()
            .map(|args| self.eval(args, "the arguments of the inspection", &arguments.value, None));
        let args = args.transpose()?.unwrap_or_else(|| Value::Object(Object::new()));
        self.plan(inspector, self.settle(inspector, args, None)?, None).map(Some)
    }

    /// Applies every rule of the tool. `state` is what its inspection returned.
    pub fn plan(
        &self,
        guarded: Guarded<'a>,
        mut arguments: Arguments,
        state: Option<&Value>,
    ) -> Result<Plan<'a>, Refusal> {
        let tool = guarded.tool;
        self.access(guarded)?;
        // A rule may be what explains that the state lacks a value to bind, so it speaks first.
        let bound = self.bind_to_state(guarded, &mut arguments, state);
        let args = &arguments.value;
        let eval = |expr: &Expr, what: &str| self.eval(expr, what, args, state);
        let holds = |expr: &Expr, what: &str| {
            eval(expr, what)?.as_bool().ok_or_else(|| cannot_evaluate(what, "it is neither true nor false"))
        };
        for rule in &tool.require {
            if !holds(&rule.that, "one of its rules")? {
                let code = rule.code.as_ref().map_or(Code::RuleFailed, |code| Code::Rule(code.get_ref().clone()));
                let message = rule
                    .message
                    .clone()
                    .unwrap_or_else(|| format!("The policy requires that {}.", rule.that.source().get_ref().trim()));
                return Err(code.because(format!(
                    "{} Nothing was sent. Change the call so that this is met, or tell the user.",
                    message.trim()
                )));
            }
        }
        bound?;

        let escalates = tool.approve_when.as_ref().map(|when| holds(when, "whether approval is needed")).transpose()?;
        let tier = if escalates == Some(true) { Tier::Approve } else { tool.tier() };
        let amount = |(budget, expr): (&toml::Spanned<String>, _)| {
            let what = format!("the spend on `{}`", budget.get_ref());
            let amount = eval(expr, &what)?.as_number().and_then(Amount::from_number);
            Ok((
                budget.get_ref().clone(),
                amount.ok_or_else(|| cannot_evaluate(&what, "it must be a number, and not negative"))?,
            ))
        };
        Ok(Plan {
            guarded,
            tier,
            spend: tool.spend.iter().map(amount).collect::<Result<_, Refusal>>()?,
            watched: tool
                .watch
                .as_ref()
                .filter(|_| tier.proposes())
                .map(|watch| eval(watch, "the watched state"))
                .transpose()?,
            preview: tool
                .preview
                .as_ref()
                .filter(|_| tier != Tier::Auto)
                .map(|preview| eval(preview, "the preview"))
                .transpose()?,
            headers: self.headers(guarded.upstream, args)?,
            rest: rest_request(guarded, args)?,
            repeat_of: arguments.repeat_of,
            arguments: arguments.value,
        })
    }
}

fn rest_request(guarded: Guarded<'_>, args: &Value) -> Result<Option<sluice_rest::Request>, Refusal> {
    let (Some(route), Some(args)) = (&guarded.pin.definition.route, args.as_object()) else { return Ok(None) };
    let base = Url::parse(guarded.upstream.address())
        .map_err(|error| cannot_evaluate("the upstream's address", &error.to_string()))?;
    route.request(&base, args).map(Some).map_err(|why| invalid(guarded, &why.to_string()))
}
