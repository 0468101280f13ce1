//! The cases file. An unknown key is an error, since a mistyped expectation would pass unchecked.

use std::collections::BTreeMap;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use sluice_core::json::{self, Object};
use sluice_core::key::KeyChange;
use sluice_core::policy::{Problem, Tier};
use sluice_core::time::{Span, Timestamp};
use toml::Spanned;

/// More than any limit that is worth a case, and few enough to end promptly.
const MAX_TIMES: u32 = 10_000;

pub type Variables = BTreeMap<String, Json<Value>>;

/// The settings here are where every case starts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    pub key: Option<Json<KeyChange>>,
    #[serde(default)]
    pub vars: Variables,
    pub now: Option<Json<Timestamp>>,
    #[serde(default, rename = "case")]
    pub cases: Vec<Spanned<Step>>,
}

/// One call and what should come of it. A case is its first step, with a name and the steps after.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: Option<String>,
    pub terms_accepted: Option<bool>,
    #[serde(default)]
    pub then: Vec<Spanned<Step>>,

    pub key: Option<Json<KeyChange>>,
    #[serde(default)]
    pub vars: Variables,
    pub now: Option<Json<Timestamp>>,
    pub wait: Option<Span>,
    pub operator: Option<Operator>,

    pub call: String,
    pub args: Option<Members>,
    pub times: Option<u32>,
    pub state: Option<Json<Value>>,
    pub state_error: Option<String>,
    pub reply: Option<Json<Value>>,
    pub reply_error: Option<String>,

    pub expect: Decision,
    pub tier: Option<Tier>,
    pub code: Option<String>,
    pub preview: Option<Json<Value>>,
    pub spend: Option<Members>,
    pub labels: Option<Members>,
    pub sent: Option<Members>,
    pub request: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub result: Option<Json<Value>>,
    #[serde(default)]
    pub shows: Vec<String>,
    #[serde(default)]
    pub hides: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Runs,
    Proposes,
    Refused,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Approves,
    Denies,
}

/// A TOML value read as the JSON that it stands for. A date is its text.
pub struct Json<T>(pub T);

/// A table, or a string of JSON for what TOML cannot say, such as null.
pub struct Members(pub Object);

impl Cases {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let cases: Self = toml::from_str(text).map_err(|error| Problem::from_toml(text, &error))?;
        for case in &cases.cases {
            for (index, step) in Step::all(case).enumerate() {
                if let Some(mistake) = step.get_ref().mistake(index == 0) {
                    return Err(Problem::at(text, step.span().start, mistake));
                }
            }
        }
        Ok(cases)
    }
}

impl Step {
    /// A case's steps, itself first.
    pub fn all(case: &Spanned<Self>) -> impl Iterator<Item = &Spanned<Self>> {
        [case].into_iter().chain(&case.get_ref().then)
    }

    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.call.clone())
    }

    /// An expectation that could never be met, or a setting that would be ignored.
    fn mistake(&self, first: bool) -> Option<String> {
        let only_for = |key: &str, given: bool, decision: Decision, word: &str| {
            (given && self.expect != decision).then(|| format!("`{key}` goes with expect = \"{word}\""))
        };
        let of_a_case = self.name.is_some() || self.terms_accepted.is_some() || !self.then.is_empty();
        let mistakes = [
            (!first && of_a_case).then(|| "`name`, `terms_accepted` and `then` belong to the [[case]]".into()),
            (first && self.operator.is_some()).then(|| "`operator` decides an earlier step's proposal".into()),
            (self.state.is_some() && self.state_error.is_some()).then(|| "give `state` or `state_error`".into()),
            (self.reply.is_some() && self.reply_error.is_some()).then(|| "give `reply` or `reply_error`".into()),
            self.times.filter(|times| !(1..=MAX_TIMES).contains(times)).map(|_| format!("`times` is 1 to {MAX_TIMES}")),
            (self.expect == Decision::Refused && self.code.is_none())
                .then(|| "say which `code` the refusal has, or a mistake in the case would pass for one".into()),
            only_for("code", self.code.is_some(), Decision::Refused, "refused"),
            only_for("preview", self.preview.is_some(), Decision::Proposes, "proposes"),
            only_for("spend", self.spend.is_some(), Decision::Proposes, "proposes"),
            only_for("sent", self.sent.is_some(), Decision::Runs, "runs"),
            only_for("request", self.request.is_some(), Decision::Runs, "runs"),
            only_for("headers", !self.headers.is_empty(), Decision::Runs, "runs"),
            only_for("result", self.result.is_some(), Decision::Runs, "runs"),
        ];
        mistakes.into_iter().flatten().next()
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = as_json(toml::Value::deserialize(deserializer)?).map_err(de::Error::custom)?;
        serde_json::from_value(value).map(Self).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = match Json::deserialize(deserializer)?.0 {
            Value::String(text) => {
                json::parse(&text).map_err(|error| de::Error::custom(format!("this is not JSON: {error}")))?
            }
            value => value,
        };
        let Value::Object(members) = value else { return Err(de::Error::custom("this must be a table")) };
        Ok(Self(members))
    }
}

/// The parser has bounded the depth.
fn as_json(value: toml::Value) -> Result<Value, &'static str> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => serde_json::Number::from_f64(number).ok_or("JSON has no such number")?.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect::<Result<_, _>>()?,
        toml::Value::Table(members) => {
            members.into_iter().map(|(name, member)| Ok((name, as_json(member)?))).collect::<Result<_, &str>>()?
        }
    })
}
