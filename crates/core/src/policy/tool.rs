//! A tool in a policy: which upstream tool it stands for, and its guards.

use std::mem::take;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_screen::{Parts, Path, Rules};
use toml::Spanned;

use super::upstream::Switches;
use super::{Expr, Table, Upstream, limits};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub upstream: Spanned<String>,
    /// The upstream's name for the tool, where it differs.
    pub name: Option<Spanned<String>>,
    pub description: Option<String>,
    pub effect: Effect,

    pub operation: Option<Spanned<String>>,
    pub method: Option<String>,
    pub path: Option<String>,
    #[serde(default)]
    pub query: Vec<String>,
    pub schema: Option<Value>,

    pub scope: Option<String>,
    pub enabled_by: Option<String>,
    #[serde(default)]
    pub allow_destructive: bool,
    #[serde(default)]
    pub idempotent: bool,
    #[serde(default, deserialize_with = "limits::optional_count")]
    pub loop_calls: Option<u64>,

    tier: Option<Tier>,
    pub approve_when: Option<Expr>,
    #[serde(default)]
    pub bind: Table<Expr>,
    pub page: Option<Page>,
    pub inspect: Option<Inspect>,
    pub watch: Option<Expr>,
    pub preview: Option<Expr>,
    #[serde(default)]
    pub require: Vec<Require>,
    #[serde(default)]
    pub spend: Table<Expr>,
    #[serde(default)]
    pub labels: Table<Expr>,

    #[serde(default)]
    drop: Vec<Path>,
    #[serde(default)]
    mask: Vec<Path>,
    #[serde(default)]
    keep: Vec<Path>,
    #[serde(default)]
    html: Vec<Path>,
    #[serde(default)]
    untrusted: Vec<Path>,
    #[serde(default)]
    reveal: Vec<Path>,
    #[serde(default)]
    restore: Vec<Path>,
    #[serde(default)]
    truncate: bool,
    #[serde(default)]
    screen: Switches,
    /// The screening keys above, together with the upstream's.
    #[serde(skip)]
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    /// A read whose audit row is durable before the upstream is called.
    SensitiveRead,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Auto,
    Notify,
    Confirm,
    Approve,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    pub arg: Option<Spanned<String>>,
    items: Option<Path>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inspect {
    pub tool: Spanned<String>,
    pub args: Option<Expr>,
    #[serde(default)]
    pub missing_ok: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Require {
    pub that: Expr,
    pub code: Option<Spanned<String>>,
    pub message: Option<String>,
}

impl Tool {
    /// The tier before `approve_when` has its say.
    pub fn tier(&self) -> Tier {
        self.tier.unwrap_or(if self.writes() { Tier::Confirm } else { Tier::Auto })
    }

    pub fn writes(&self) -> bool {
        self.effect == Effect::Write
    }

    pub fn can_be_proposed(&self) -> bool {
        self.tier().proposes() || self.approve_when.is_some()
    }

    /// Whether a label could hold a value that was restored, or that inspection found.
    pub fn can_label_hidden_values(&self) -> bool {
        self.labels
            .values()
            .any(|label| !self.rules.restore.is_empty() || self.inspect.is_some() && label.uses("state"))
    }

    /// Every name that an expression reads as a field, and whether it does so as `args.name`.
    pub fn fields_read(&self) -> Vec<(String, bool)> {
        let all = self.expressions().chain(self.inspect.iter().flat_map(|inspect| &inspect.args));
        all.flat_map(Expr::fields).collect()
    }

    /// Every expression that is evaluated after inspection, and so may use `state`.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let single = [&self.approve_when, &self.watch, &self.preview].into_iter().flatten();
        let tables = [&self.bind, &self.spend, &self.labels].into_iter().flat_map(Table::values);
        single.chain(tables).chain(self.require.iter().map(|rule| &rule.that))
    }

    pub(super) fn gather_rules(&mut self, upstream: Option<&Upstream>) {
        self.rules = Rules {
            drop: take(&mut self.drop),
            mask: take(&mut self.mask),
            keep: take(&mut self.keep),
            html: take(&mut self.html),
            untrusted: take(&mut self.untrusted),
            reveal: take(&mut self.reveal),
            restore: take(&mut self.restore),
            parts: self.screen.over(upstream.map_or_else(Parts::default, |upstream| upstream.rules().parts)),
            page_items: self.page.as_mut().and_then(|page| page.items.take()),
            truncate: self.truncate,
        };
    }
}

impl Tier {
    pub fn proposes(self) -> bool {
        self >= Self::Confirm
    }
}
