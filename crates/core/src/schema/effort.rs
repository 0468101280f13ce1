//! A schema that refers to itself through `anyOf` is tried once for each alternative at each level,
//! so a few hundred bytes of nested arguments can take minutes to check. Counting the checks takes
//! linear time, and comes first.

use serde_json::Value;

const FREE_CHECKS: u64 = 20_000;
const CHECKS_PER_VALUE: u64 = 200;
/// Schemas that apply to a value through one of these keywords of another.
const IN_PLACE: [&str; 8] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"];
/// A reference that goes round this often without descending is a cycle, which validation reports.
const MAX_HOPS: usize = 16;

/// Schemas that apply to one value, each with how many times it does.
type Applied<'a> = Vec<(&'a Value, u64)>;

/// Whether checking `arguments` against `root` would take out of all proportion to their size.
pub fn is_excessive(root: &Value, arguments: &Value) -> bool {
    let (mut checks, mut allowed) = (0_u64, FREE_CHECKS);
    let mut pending = vec![(arguments, vec![(root, 1)])];
    while let Some((value, schemas)) = pending.pop() {
        let schemas = in_place(root, schemas);
        checks = schemas.iter().fold(checks, |checks, (_, times)| checks.saturating_add(*times));
        allowed += CHECKS_PER_VALUE;
        if checks > allowed {
            return true;
        }
        let items = under(&schemas, |schema| members_of(schema, &["items", "prefixItems", "contains"]).collect());
        pending.extend(
            value.as_array().into_iter().flatten().filter(|_| !items.is_empty()).map(|item| (item, items.clone())),
        );
        for (name, member) in value.as_object().into_iter().flatten() {
            let applying = under(&schemas, |schema| {
                let declared = schema.get("properties").and_then(|properties| properties.get(name));
                declared
                    .or(schema.get("additionalProperties"))
                    .into_iter()
                    .chain(members_of(schema, &["patternProperties"]))
                    .collect()
            });
            pending.push((member, applying));
        }
    }
    false
}

fn in_place<'a>(root: &'a Value, mut reached: Applied<'a>) -> Applied<'a> {
    let mut all = Vec::new();
    for _ in 0..MAX_HOPS {
        let next = under(&reached, |schema| {
            super::referent(root, schema).into_iter().chain(members_of(schema, &IN_PLACE)).collect()
        });
        all.append(&mut reached);
        if next.is_empty() {
            break;
        }
        reached = next;
    }
    all
}

/// The schemas that `inner` finds in each of `schemas`, with the times of those that repeat added up.
fn under<'a>(schemas: &Applied<'a>, inner: impl Fn(&'a Value) -> Vec<&'a Value>) -> Applied<'a> {
    let mut found = Applied::new();
    for (schema, times) in
        schemas.iter().flat_map(|(schema, times)| inner(schema).into_iter().map(|inner| (inner, *times)))
    {
        match found.iter_mut().find(|(seen, _)| std::ptr::eq(*seen, schema)) {
            Some((_, total)) => *total = total.saturating_add(times),
            None => found.push((schema, times)),
        }
    }
    found
}

/// The schemas under `keywords`, whether a keyword holds one, a list or a table of them.
fn members_of<'a>(schema: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    keywords.iter().filter_map(|keyword| Some((*keyword, schema.get(keyword)?))).flat_map(|held| match held {
        (_, Value::Array(list)) => list.iter().collect(),
        ("patternProperties" | "dependentSchemas", Value::Object(table)) => table.values().collect(),
        (_, one) => vec![one],
    })
}
