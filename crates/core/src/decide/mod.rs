//! Deciding a call from the policy alone: may this key use the tool, what exactly would be sent,
//! and what does it take to send it. What depends on the key's past is the account's to decide.

mod arguments;
mod plan;

use serde_json::{Value, json};
use sluice_screen::{Context, Rules, Screen};

pub use self::arguments::Arguments;
pub use self::plan::{Plan, Spend};
use crate::audit::Labels;
use crate::json;
use crate::key::Key;
use crate::keyring::Keyring;
use crate::policy::{Expr, Guarded, Rulebook, Scope, Upstream};
use crate::protocol::header;
use crate::refusal::{Code, Refusal};
use crate::time::Timestamp;

const MAX_LABEL_CHARS: usize = 200;
const MAX_ARGUMENT_NAMES: usize = 50;
/// Text is cut to this before screening too, so that a huge value costs no more than a long one.
/// What that cut splits lies far beyond the part that is kept.
const MAX_SCREENED_CHARS: usize = 8192;

/// A key that has been authenticated.
#[derive(Debug)]
pub struct Caller {
    pub key: Key,
    /// The key as expressions see it.
    view: Value,
}

/// Everything outside a call that bears on its decision.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub rulebook: &'a Rulebook,
    pub caller: &'a Caller,
    pub now: Timestamp,
    /// Looks up a Worker variable.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Caller {
    pub fn new(key: Key) -> Self {
        let view =
            json!({"id": key.id, "name": key.name, "tenant": key.tenant, "scopes": key.scopes, "attrs": key.attrs});
        Self { key, view }
    }

    /// Whether every expression and every mask comes out the same for both.
    pub fn is_like(&self, other: &Self) -> bool {
        self.view == other.view
    }
}

impl Rulebook {
    /// The screening of one call by `key`.
    pub fn screen<'a>(
        &'a self,
        keyring: &'a Keyring,
        tenant: Option<&'a str>,
        sees_personal: bool,
        nonce: [u8; 8],
    ) -> Screen<'a> {
        Screen::new(Context {
            sealer: keyring.sealer(),
            detectors: self.detectors(),
            secrets: &self.secrets,
            tenant: tenant.unwrap_or_default(),
            sees_personal,
            nonce,
            result_chars: self.policy.limits.result_chars,
            page_items: self.policy.limits.page_items,
        })
    }
}

impl Situation<'_> {
    /// Whether the key may use the tool at all, whatever the arguments.
    pub fn access(&self, guarded: Guarded<'_>) -> Result<(), Refusal> {
        let Guarded { name, tool, .. } = guarded;
        self.scope(tool.scope.as_deref(), name)?;
        if tool.writes() {
            self.may_write()?;
        }
        if let Some(switch) =
            tool.enabled_by.as_deref().filter(|switch| (self.variable)(switch).as_deref() != Some("true"))
        {
            return Err(Code::ToolDisabled.because(format!("`{name}` is switched off until an operator sets {switch} to \"true\". Tell the user; calling again will not help.")));
        }
        self.rulebook.inspector(guarded).map_or(Ok(()), |inspector| self.access(inspector))
    }

    pub fn scope(&self, scope: Option<&str>, what: &str) -> Result<(), Refusal> {
        match scope.filter(|scope| !self.caller.key.has_scope(scope)) {
            Some(scope) => Err(Code::ScopeMissing.because(format!(
                "`{what}` needs the scope `{scope}`, which this key lacks. Ask an operator to add it."
            ))),
            None => Ok(()),
        }
    }

    pub fn may_write(&self) -> Result<(), Refusal> {
        let key = &self.caller.key;
        let tenant = key.tenant.as_deref().and_then(|tenant| self.rulebook.policy.tenants.get(tenant));
        let what = match (key.read_only, tenant.is_some_and(|tenant| tenant.read_only)) {
            (true, _) => "key",
            (_, true) => "key's tenant",
            _ => return Ok(()),
        };
        Err(Code::ReadOnly.because(format!(
            "This {what} is read-only, so nothing can be changed. Reads still work; ask an operator for write access."
        )))
    }

    /// Whether `allow` lets this key have the resource or prompt called `subject`.
    pub fn allows(&self, allow: &Expr, variable: &str, subject: &str) -> bool {
        let variables = [(variable, &Value::from(subject)), ("key", &self.caller.view)];
        allow.holds(Scope { now: self.now, variables: &variables }) == Ok(true)
    }

    /// The policy's headers for a request to `upstream`.
    pub fn headers(&self, upstream: &Upstream, args: &Value) -> Result<Vec<(String, String)>, Refusal> {
        self.each_header(upstream, args).collect()
    }

    pub fn each_header(
        &self,
        upstream: &Upstream,
        args: &Value,
    ) -> impl Iterator<Item = Result<(String, String), Refusal>> {
        let header = move |(name, expr): (&toml::Spanned<String>, _)| {
            let what = format!("the header `{}`", name.get_ref());
            let value = self.required(expr, &what, args, None)?;
            Ok((name.get_ref().clone(), header::encode(&json::plain(&value))))
        };
        upstream.headers.iter().map(header)
    }

    /// The tool's labels, screened as for a key that sees no personal data. One that cannot be worked
    /// out is left off the row, since the row of a refused call must still be written.
    pub fn labels(&self, guarded: Guarded<'_>, screen: &mut Screen<'_>, args: &Value, state: Option<&Value>) -> Labels {
        let label = |(name, expr): (&toml::Spanned<String>, _)| {
            let value = self.eval(expr, "a label", args, state).ok().filter(|value| !value.is_null())?;
            let mut text = json::plain(&value);
            if guarded.tool.can_label_hidden_values() {
                // Only the call's own memory can tell that such a value is personal.
                json::shorten(&mut text, MAX_SCREENED_CHARS);
                text = serde_json::from_str(screen.preview(&Rules::default(), &text.into()).json()).ok()?;
            }
            Some((name.get_ref().clone(), label_value(screen, name.get_ref(), &text)))
        };
        guarded.tool.labels.iter().filter_map(label).collect()
    }

    fn eval(&self, expr: &Expr, what: &str, args: &Value, state: Option<&Value>) -> Result<Value, Refusal> {
        let all = [("args", args), ("key", &self.caller.view), ("state", state.unwrap_or(&Value::Null))];
        let variables = all.get(..2 + usize::from(state.is_some())).unwrap_or_default();
        expr.eval(Scope { now: self.now, variables }).map_err(|why| cannot_evaluate(what, &why))
    }

    /// A value that narrows what an upstream does. Upstream, null may mean everyone.
    fn required(&self, expr: &Expr, what: &str, args: &Value, state: Option<&Value>) -> Result<Value, Refusal> {
        Some(self.eval(expr, what, args, state)?)
            .filter(|value| !value.is_null())
            .ok_or_else(|| cannot_evaluate(what, "it is null for this key"))
    }
}

/// Text that a caller chose, made fit for an audit row or a log line.
pub fn for_the_record(screen: &Screen<'_>, text: &str) -> String {
    label_value(screen, "", text)
}

/// The same for a label's value, whose name may be what shows that it is personal.
pub fn label_value(screen: &Screen<'_>, name: &str, text: &str) -> String {
    let end = text.char_indices().nth(MAX_SCREENED_CHARS).map_or(text.len(), |(end, _)| end);
    let mut screened = screen.named_label(name, text.get(..end).unwrap_or(text));
    if json::shorten(&mut screened, MAX_LABEL_CHARS) {
        screened.push('…');
    }
    screened
}

pub fn argument_names(screen: &Screen<'_>, arguments: &Value) -> Vec<String> {
    let names = arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
    names.take(MAX_ARGUMENT_NAMES).map(|name| for_the_record(screen, name)).collect()
}

fn cannot_evaluate(what: &str, why: &str) -> Refusal {
    Code::RuleFailed.because(format!("The policy could not work out {what}: {why}. Nothing was sent. Check the arguments; if they are right, tell an operator."))
}
