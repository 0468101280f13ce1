//! Patterns run in linear time here, so they cannot look around or refer back. Real schemas do
//! both: zod writes an e-mail address as `^(?!\.)(?!.*\.\.)…`. Lookaheads at the start say the same
//! as separate patterns, and are rewritten so. Any other such pattern is left to the upstream.

use serde_json::{Value, json};

/// Keywords whose values are data, which may well have a member named `pattern`.
const DATA: [&str; 5] = ["const", "default", "enum", "example", "examples"];
/// Keywords whose values map names of the user's choosing to schemas.
const NAMED: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/// Rewrites `schema` in place, and returns the patterns that had to be left out.
pub(super) fn linearise(schema: &mut Value) -> Vec<String> {
    let mut unchecked = Vec::new();
    let mut pending = vec![schema];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(schema) => {
                if let Some(pattern) = schema
                    .get("pattern")
                    .and_then(Value::as_str)
                    .filter(|pattern| backtracks(pattern))
                    .map(str::to_owned)
                {
                    schema.shift_remove("pattern");
                    match (split(&pattern), schema.entry("allOf").or_insert(json!([{}]))) {
                        (Some(parts), Value::Array(all)) => all.extend(parts),
                        _ => unchecked.push(pattern),
                    }
                }
                for (keyword, value) in schema.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
                    if NAMED.contains(&keyword.as_str()) {
                        pending.extend(value.as_object_mut().into_iter().flat_map(|named| named.values_mut()));
                    } else {
                        pending.push(value);
                    }
                }
            }
            _ => {}
        }
    }
    unchecked
}

fn backtracks(pattern: &str) -> bool {
    let looks = |at: usize| {
        ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|look| pattern.get(at..).is_some_and(|rest| rest.starts_with(look)))
    };
    let refers = |at: usize| pattern.as_bytes().get(at + 1).is_some_and(|next| matches!(next, b'1'..=b'9' | b'k'));
    syntax(pattern).any(|(at, symbol, _)| symbol == '(' && looks(at) || symbol == '\\' && refers(at))
}

/// `^(?!a)(?=b)c` as "not `^a`", `^b` and `^c`.
fn split(pattern: &str) -> Option<Vec<Value>> {
    if syntax(pattern).any(|(_, symbol, depth)| symbol == '|' && depth == 0) {
        return None;
    }
    let mut rest = pattern.strip_prefix('^')?;
    let mut parts = Vec::new();
    while rest.starts_with("(?=") || rest.starts_with("(?!") {
        let (end, ..) = syntax(rest).find(|(_, symbol, depth)| *symbol == ')' && *depth == 0)?;
        let ahead = format!("^(?:{})", rest.get(3..end).filter(|ahead| !backtracks(ahead))?);
        parts.push(if rest.starts_with("(?=") {
            json!({"pattern": ahead})
        } else {
            json!({"not": {"type": "string", "pattern": ahead}})
        });
        rest = rest.get(end + 1..)?;
    }
    parts.push(json!({"pattern": format!("^{rest}")}));
    (!backtracks(rest) && !rest.starts_with(['*', '+', '?', '{'])).then_some(parts)
}

/// The characters that are neither escaped nor in a class, each with its offset and the number of
/// groups around it.
fn syntax(pattern: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut escaped, mut in_class, mut depth) = (false, false, 0_usize);
    pattern.char_indices().filter_map(move |(at, symbol)| {
        if std::mem::take(&mut escaped) {
            return None;
        }
        escaped = symbol == '\\';
        if in_class {
            in_class = symbol != ']';
            return None;
        }
        in_class = symbol == '[';
        depth = depth.saturating_sub(usize::from(symbol == ')'));
        let around = depth;
        depth += usize::from(symbol == '(');
        Some((at, symbol, around))
    })
}
