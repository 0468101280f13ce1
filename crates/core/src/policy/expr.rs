//! CEL expressions over JSON. Each is compiled when it is first needed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, CelUInt,
};
use cel::common::value::Val;
use cel::objects::Key as CelKey;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, extensions};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};
use toml::Spanned;

use super::{loops, suggestion};
use crate::time::Timestamp;

pub const MAX_EXPRESSION_CHARS: usize = 4096;
/// Steps of `map`, `all` and the like in one evaluation.
pub const MAX_ITERATIONS: u64 = 100_000;

const KEY_FIELDS: [&str; 5] = ["id", "name", "tenant", "scopes", "attrs"];
/// Type names and function namespaces, which parse as variables.
const PREDECLARED: [&str; 13] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
    "lists",
    "optional",
    "strings",
];

thread_local! {
    static ENV: Arc<Env> = Arc::new(environment());
}

pub struct Expr {
    source: Spanned<String>,
    form: OnceCell<Result<Form, String>>,
}

/// The variables that an expression can see.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub now: Timestamp,
    pub variables: &'a [(&'a str, &'a Value)],
}

enum Form {
    /// Nothing but field access, as in `key.tenant`. Most expressions are, and need no interpreter.
    Fields(Vec<String>),
    Program {
        program: IdedExpr,
        variables: Vec<String>,
    },
}

/// The input numbers that became doubles, so that those which come out again keep their digits.
type Spellings<'a> = HashMap<u64, Option<&'a Number>>;

impl Expr {
    pub fn source(&self) -> &Spanned<String> {
        &self.source
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.form().is_ok_and(|form| form.variables().iter().any(|name| name == variable))
    }

    /// The names that follow a dot or open a bracket, if `args` is used at all, each with whether
    /// it belongs to `args` itself.
    pub(super) fn fields(&self) -> Vec<(String, bool)> {
        let source = self.source.get_ref().replace("['", ".").replace("[\"", ".").replace(".?", ".");
        let parts: Vec<_> = source.split('.').filter(|_| source.contains("args")).collect();
        let name = |part: &str| part.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
        parts.array_windows().map(|[before, part]| (name(part), before.ends_with("args"))).collect()
    }

    /// Compiles the expression, and checks that it uses only `variables` and known functions.
    pub fn check(&self, variables: &[&str]) -> Result<(), String> {
        let form = self.form()?;
        let known = |name: &&String| variables.contains(&name.as_str()) || PREDECLARED.contains(&name.as_str());
        if let Some(name) = form.variables().iter().find(|name| !known(name)) {
            let hint = if name == "state" {
                "; only a tool with `inspect` has it, after inspection".into()
            } else {
                suggestion(name, variables.iter().copied())
            };
            return Err(format!("unknown variable `{name}` (there are {}){hint}", variables.join(", ")));
        }
        match form {
            Form::Fields(fields) => match fields.as_slice() {
                [key, field, ..] if key == "key" && !KEY_FIELDS.contains(&field.as_str()) => {
                    Err(format!("a key has no `{field}`{}", suggestion(field, KEY_FIELDS)))
                }
                _ => Ok(()),
            },
            Form::Program { program, .. } => {
                match program.references().functions().into_iter().find(|name| !is_function(name)) {
                    Some(name) => Err(format!("unknown function `{name}`")),
                    None => Ok(()),
                }
            }
        }
    }

    /// The error says what kind of thing went wrong and never quotes a value, which might be one
    /// that the caller may not see.
    pub fn eval(&self, scope: Scope<'_>) -> Result<Value, String> {
        match self.form()? {
            Form::Fields(fields) => {
                let (variable, fields) = fields.split_first().ok_or("it is empty")?;
                let missing = |name: &String| format!("`{name}` is missing");
                let root = scope.get(variable).ok_or_else(|| missing(variable))?;
                fields.iter().try_fold(root, |value, field| value.get(field).ok_or_else(|| missing(field))).cloned()
            }
            Form::Program { program, variables } => {
                let mut spellings = Spellings::new();
                let mut context = Context::with_env(ENV.with(Arc::clone));
                context.add_variable_as_val("now", Box::new(CelTimestamp::from(scope.now.date_time().fixed_offset())));
                for (name, value) in variables.iter().filter_map(|name| Some((name, scope.get(name)?))) {
                    context.add_variable_as_val(name.as_str(), to_cel(value, &mut spellings));
                }
                loops::begin_evaluation();
                let result = cel::Value::resolve(program, &context).map_err(|error| self.describe(&error))?;
                self.to_json(&result, &spellings)
            }
        }
    }

    pub fn holds(&self, scope: Scope<'_>) -> Result<bool, String> {
        self.eval(scope)?.as_bool().ok_or_else(|| "it is neither true nor false".into())
    }

    fn form(&self) -> Result<&Form, String> {
        self.form.get_or_init(|| Form::compile(self.source.get_ref().trim())).as_ref().map_err(Clone::clone)
    }

    fn describe(&self, error: &ExecutionError) -> String {
        match error {
            ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name)
                if self.source.get_ref().contains(name.as_str()) =>
            {
                format!("`{name}` is missing")
            }
            ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_) => {
                "something that it looks up is missing".into()
            }
            ExecutionError::NoSuchOverload(overload) => overload.to_string(),
            ExecutionError::FunctionError { function, .. } if function == loops::WEIGHED => {
                format!("its lists come to more than {} bytes", loops::MAX_LIST_BYTES)
            }
            ExecutionError::FunctionError { function, .. } => format!("`{function}` could not use its argument"),
            ExecutionError::IterationBudgetExceeded { limit } => format!("it takes more than {limit} steps"),
            _ => "a value is of the wrong type or out of range".into(),
        }
    }

    fn to_json(&self, value: &cel::Value, spellings: &Spellings<'_>) -> Result<Value, String> {
        Ok(match value {
            cel::Value::Null => Value::Null,
            cel::Value::Bool(flag) => Value::from(*flag),
            cel::Value::Int(number) => Value::from(*number),
            cel::Value::UInt(number) => Value::from(*number),
            cel::Value::Float(number) => {
                let spelled = spellings.get(&number.to_bits()).copied().flatten().cloned();
                Value::Number(spelled.or_else(|| Number::from_f64(*number)).ok_or("a number is not finite")?)
            }
            cel::Value::String(text) => Value::from(text.as_str()),
            cel::Value::Timestamp(time) => Value::from(time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)),
            cel::Value::Duration(span) => Value::from(format!("{}s", span.as_seconds_f64())),
            cel::Value::List(items) => {
                items.iter().map(|item| self.to_json(item, spellings)).collect::<Result<_, _>>()?
            }
            cel::Value::Map(map) => {
                let name = |key: &CelKey| key.to_string();
                let mut members: Vec<_> = map.map.iter().map(|(key, member)| (name(key), member)).collect();
                // CEL maps have no order. People read previews, so keep the order that the policy wrote.
                let written = |name: &str| {
                    ['\'', '"']
                        .iter()
                        .filter_map(|quote| self.source.get_ref().find(&format!("{quote}{name}{quote}")))
                        .min()
                };
                members.sort_by_cached_key(|(name, _)| (written(name), name.clone()));
                let members = members.into_iter().map(|(name, member)| Ok((name, self.to_json(member, spellings)?)));
                Value::Object(members.collect::<Result<_, String>>()?)
            }
            _ => return Err("its value cannot be written as JSON".into()),
        })
    }
}

impl<'a> Scope<'a> {
    fn get(&self, variable: &str) -> Option<&'a Value> {
        self.variables.iter().find(|(name, _)| *name == variable).map(|(_, value)| *value)
    }
}

impl Form {
    fn compile(source: &str) -> Result<Self, String> {
        if source.chars().count() > MAX_EXPRESSION_CHARS {
            return Err(format!("an expression is limited to {MAX_EXPRESSION_CHARS} characters"));
        }
        let identifier = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if source.contains('.') && source.split('.').all(identifier) {
            return Ok(Self::Fields(source.split('.').map(str::to_owned).collect()));
        }
        let mut program = PrattParser::new().enable_optional_syntax(true).parse(source).map_err(|errors| {
            let first = errors
                .errors
                .first()
                .map(|error| format!(": {} (at character {} of its line {})", error.msg, error.pos.1, error.pos.0));
            format!("this expression does not compile{}", first.unwrap_or_default())
        })?;
        loops::rewrite(&mut program)?;
        let mut variables: Vec<_> = program.references().variables().into_iter().map(str::to_owned).collect();
        variables.sort_unstable();
        Ok(Self::Program { program, variables })
    }

    fn variables(&self) -> &[String] {
        match self {
            Self::Fields(fields) => fields.get(..1).unwrap_or_default(),
            Self::Program { variables, .. } => variables,
        }
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { source: Spanned::deserialize(deserializer)?, form: OnceCell::new() })
    }
}

fn environment() -> Env {
    let mut env = Env::stdlib().with_optional_support(true);
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    // Each is added once to a fresh environment, so none can clash. Tests use all three.
    let _ = env.add_extension(extensions::strings);
    let _ = env.add_extension(extensions::lists);
    let _ = env.add_extension(loops::extension);
    env
}

fn is_function(name: &str) -> bool {
    let operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
    let declared = |name: &str| ENV.with(|env| env.function(name).is_some());
    operator || declared(name) || PREDECLARED.iter().any(|namespace| declared(&format!("{namespace}.{name}")))
}

fn to_cel<'a>(value: &'a Value, spellings: &mut Spellings<'a>) -> Box<dyn Val + 'a> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (_, Some(uint)) => Box::new(CelUInt::from(uint)),
            _ => {
                let double = number.as_f64().unwrap_or(f64::NAN);
                let spelling = spellings.entry(double.to_bits()).or_insert(Some(number));
                *spelling = spelling.filter(|first| *first == number);
                Box::new(CelDouble::from(double))
            }
        },
        Value::Array(items) => {
            Box::new(CelList::from(items.iter().map(|item| to_cel(item, spellings)).collect::<Vec<_>>()))
        }
        Value::Object(members) => {
            let members =
                members.iter().map(|(name, member)| (CelMapKey::from(name.as_str()), to_cel(member, spellings)));
            Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
        }
    }
}
