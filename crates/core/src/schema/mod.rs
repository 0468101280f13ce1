//! Checking arguments against a tool's JSON Schema.

mod effort;
mod pattern;
mod spelling;

use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

pub use self::spelling::{respelled, same_name, shadowing};
use crate::json;

const MAX_FAULTS: usize = 5;
const MAX_FAULT_CHARS: usize = 300;

/// boon takes a schema under this host as valid. Validating one costs tens of milliseconds in a
/// fresh isolate, and [`Schema::check`] did that when the schema was pinned.
const ACCEPTED: &str = "https://json-schema.org/sluice/arguments";
const UNSEEN: &str = "https://sluice.invalid/arguments";

pub struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
    /// The schema itself, where it has references and so may be recursive.
    referring: Option<Value>,
}

impl Schema {
    /// Compiles a schema that [`Schema::check`] has accepted.
    pub fn new(mut schema: Value) -> Result<Self, String> {
        pattern::linearise(&mut schema);
        Self::compile(ACCEPTED, schema)
    }

    /// Whether `schema` is a valid input schema. Returns the patterns that cannot be enforced.
    pub fn check(schema: &Value) -> Result<Vec<String>, String> {
        if schema.get("type").and_then(Value::as_str) != Some("object") {
            return Err("it must have `\"type\": \"object\"`".into());
        }
        let mut schema = schema.clone();
        let unchecked = pattern::linearise(&mut schema);
        Self::compile(UNSEEN, schema).map(|_| unchecked)
    }

    /// The error names arguments and never quotes a value, which may have been restored or bound.
    pub fn validate(&self, arguments: &Value) -> Result<(), String> {
        if self.referring.as_ref().is_some_and(|schema| effort::is_excessive(schema, arguments)) {
            return Err("the arguments are nested too deeply to be checked against this schema".into());
        }
        self.schemas.validate(arguments, self.root).map_err(|error| {
            let mut faults = Vec::new();
            collect(&error, &mut faults);
            faults.join("; ")
        })
    }

    fn compile(location: &str, schema: Value) -> Result<Self, String> {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // A reference never leaves the schema: not for the network, and not for a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let explain = |error: CompileError| {
            format!("{error:#}").replace(location, "schema").split_whitespace().collect::<Vec<_>>().join(" ")
        };
        let referring = schema.to_string().contains("$ref").then(|| schema.clone());
        compiler.add_resource(location, schema).map_err(explain)?;
        let root = compiler.compile(location, &mut schemas).map_err(explain)?;
        Ok(Self { schemas, root, referring })
    }
}

/// The part of `root` that a schema's `$ref` points to.
fn referent<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

fn collect(error: &ValidationError<'_, '_>, faults: &mut Vec<String>) {
    if !error.causes.is_empty() {
        return error.causes.iter().for_each(|cause| collect(cause, faults));
    }
    let what = match &error.kind {
        ErrorKind::Pattern { want, .. } => format!("must match the pattern {want}"),
        ErrorKind::Format { want, .. } => format!("must be a valid {want}"),
        ErrorKind::Minimum { want, .. } => format!("must be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be above {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be below {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        ErrorKind::Not => "has a form that the schema rules out".into(),
        other => other.to_string(),
    };
    let mut fault = match error.instance_location.to_string().trim_start_matches('/') {
        "" => what,
        place => format!("`{place}`: {what}"),
    };
    json::shorten(&mut fault, MAX_FAULT_CHARS);
    if faults.len() < MAX_FAULTS && !faults.contains(&fault) {
        faults.push(fault);
    }
}
