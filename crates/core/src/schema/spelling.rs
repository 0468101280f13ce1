//! Many servers match argument names loosely: `Amount` or `tenantId` may land in the field that
//! the policy checked as `amount` or `tenant_id`. A second spelling therefore never goes upstream.

use serde_json::Value;

/// Whether two names differ at most in case and separators.
pub fn same_name(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        // Upper case first, so that `ſ` and the Kelvin sign fold as they do in Go.
        name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    folded(a).eq(folded(b))
}

/// The first argument, at any depth, that is another spelling of a name that `root` declares,
/// together with the declared name.
pub fn respelled<'a>(root: &'a Value, arguments: &'a Value) -> Option<(&'a str, &'a str)> {
    within(root, &alternatives(root, [root]), arguments)
}

/// The same for names that the schema leaves open and the policy `reads`: an argument that is
/// another spelling of one that an expression takes from `args`, or that stands beside one that it
/// reads deeper down.
pub fn shadowing<'a>(root: &Value, reads: &'a [(String, bool)], arguments: &'a Value) -> Option<(&'a str, &'a str)> {
    let declared = |name: &str| root.get("properties").and_then(|properties| properties.get(name)).is_some();
    let mut pending = vec![(arguments, true)];
    while let Some((value, top)) = pending.pop().filter(|_| !reads.is_empty()) {
        pending.extend(value.as_array().into_iter().flatten().map(|item| (item, false)));
        for (sent, member) in value.as_object().into_iter().flatten() {
            let shadowed = |(name, of_args): &&(String, bool)| {
                (top && *of_args || value.get(name).is_some()) && name != sent && same_name(name, sent)
            };
            if let Some((name, _)) = reads.iter().find(shadowed).filter(|_| !(top && declared(sent))) {
                return Some((sent, name));
            }
            pending.push((member, false));
        }
    }
    None
}

fn within<'a>(root: &'a Value, schemas: &[&'a Value], value: &'a Value) -> Option<(&'a str, &'a str)> {
    let under = |keyword: &'static str| schemas.iter().filter_map(move |schema| schema.get(keyword));
    match value {
        _ if schemas.is_empty() => None,
        Value::Array(items) => {
            let schemas = alternatives(root, under("items"));
            items.iter().find_map(|item| within(root, &schemas, item))
        }
        Value::Object(members) => members.iter().find_map(|(name, member)| {
            let declared = || under("properties").filter_map(|properties| properties.get(name));
            if declared().next().is_none() {
                let mut names =
                    under("properties").filter_map(Value::as_object).flat_map(|properties| properties.keys());
                return names
                    .find(|declared| same_name(declared, name))
                    .map(|declared| (name.as_str(), declared.as_str()));
            }
            (member.is_object() || member.is_array()).then(|| within(root, &alternatives(root, declared()), member))?
        }),
        _ => None,
    }
}

/// `schemas`, and every schema that they refer to or are composed of.
fn alternatives<'a>(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    let mut found: Vec<_> = schemas.into_iter().collect();
    let mut next = 0;
    while let Some(schema) = found.get(next).copied() {
        let target = super::referent(root, schema);
        let parts =
            ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema.get(keyword)?.as_array()).flatten();
        for part in target.into_iter().chain(parts) {
            if !found.iter().any(|seen| std::ptr::eq(*seen, part)) {
                found.push(part);
            }
        }
        next += 1;
    }
    found
}
