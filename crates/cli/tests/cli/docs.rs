//! Every policy that the project ships or shows goes through the command.
//!
//! In the manual, the word after `toml` on a fence says what a block is: nothing for a whole policy,
//! `fragment` for part of one, `cases` for a cases file, and `other` for any other TOML.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::folder::Folder;

#[test]
fn every_shipped_policy_passes_the_checker_and_its_own_cases() {
    let examples =
        entries("examples").into_iter().map(|example| example.join("policy.toml")).filter(|path| path.exists());
    let is_policy =
        |path: &PathBuf| path.extension().unwrap() == "toml" && !path.to_string_lossy().ends_with(".cases.toml");
    let (examples, public): (Vec<_>, Vec<_>) =
        (examples.collect(), entries("policies").into_iter().filter(is_policy).collect());
    assert!(!examples.is_empty() && !public.is_empty());
    for path in examples.iter().chain(&public) {
        let tested = public.contains(path) || path.with_extension("cases.toml").exists();
        Folder::with(&[]).sluice(&["policy", if tested { "test" } else { "check" }, path.to_str().unwrap()]).exits(0);
    }
}

#[test]
fn every_toml_block_in_the_manual_is_what_its_fence_says() {
    let pages =
        entries("").into_iter().chain(entries("docs")).filter(|path| path.extension().is_some_and(|end| end == "md"));
    let (mut count, mut faults) = (0, Vec::new());
    for page in pages {
        for (line, kind, block) in blocks(&fs::read_to_string(&page).unwrap()) {
            count += 1;
            faults.extend(fault(&kind, &block).map(|fault| format!("{}:{line}: {fault}", page.display())));
        }
    }
    assert!(count > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_fragment_is_spared_only_what_it_leaves_out() {
    let fragment = "[tools.pay]\ninspect = { tool = \"get\" }\nwatch = \"state\"\nspend = { cents = \"args.cents\" }\n";
    assert_eq!(fault("fragment", fragment), None);
    assert!(fault("", fragment).is_some());
    for (right, wrong) in [("watch", "wacth"), ("args.cents", "args.cents +"), ("watch = \"state\"", "")] {
        assert!(fault("fragment", &fragment.replace(right, wrong)).is_some(), "{wrong}");
    }
    assert!(fault("cases", "[[case]]\ncall = \"pay\"\nexpect = \"works\"").is_some());
}

fn entries(directory: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    fs::read_dir(root.join(directory)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Each block's line, the word after `toml`, and its text.
fn blocks(page: &str) -> Vec<(usize, String, String)> {
    let (mut lines, mut blocks) = (page.lines().zip(1..), Vec::new());
    while let Some((line, number)) = lines.next() {
        if let Some(kind) = line.trim().strip_prefix("```toml") {
            let block =
                lines.by_ref().take_while(|(line, _)| line.trim() != "```").map(|(line, _)| format!("{line}\n"));
            blocks.push((number, kind.trim().to_owned(), block.collect()));
        }
    }
    blocks
}

fn fault(kind: &str, block: &str) -> Option<String> {
    let verdict = |policy: &str, command, sound: &[i32]| {
        let run = Folder::with(&[("policy.toml", policy), ("policy.cases.toml", block)]).sluice(&["policy", command]);
        (!sound.contains(&run.code)).then_some(run.stderr)
    };
    match (kind, toml::from_str::<Value>(block)) {
        (_, Err(error)) => Some(error.to_string()),
        ("", _) => verdict(block, "check", &[0]),
        // Bare keys are the policy's own, a tool's or an upstream's.
        ("fragment", _) => {
            let readings = ["", "[tools.some_tool]\n", "[upstreams.some_upstream]\n"].into_iter();
            readings.map(|header| verdict(&completed(&format!("{header}{block}")), "check", &[0])).collect()
        }
        // With no tools in the policy the cases fail, which they do only after they were understood.
        ("cases", _) => verdict("", "test", &[0, 1]),
        ("other", _) => None,
        _ => Some(format!("`{kind}` is not fragment, cases or other")),
    }
}

/// A fragment, with a stand-in for each setting that it needs and leaves out.
fn completed(fragment: &str) -> String {
    let mut text = fragment.to_owned();
    // A stand-in can need another, as an inspected tool needs an upstream.
    while let Some((table, setting)) = toml::from_str(&text).ok().and_then(|policy| lacking(&policy)) {
        let mut lines: Vec<_> = text.lines().collect();
        let header = format!("[{table}]");
        match lines.iter().position(|line| line.trim().starts_with(&header)) {
            Some(index) => lines.insert(index + 1, setting),
            None => lines.extend([header.as_str(), setting]),
        }
        text = lines.join("\n");
    }
    text
}

/// The first table that lacks a setting, and the setting.
fn lacking(policy: &Value) -> Option<(String, &'static str)> {
    const MCP: &str = "url = \"https://example.com/mcp\"";
    const REST: &str = "kind = \"rest\"\nurl = \"https://example.com\"\nopenapi = \"/openapi.json\"";
    let mut needs = Vec::new();
    let mut need = |table: &str, name: &str, any_of: &[&str], setting| {
        if any_of.iter().all(|key| policy[table][name].get(key).is_none()) {
            needs.push((format!("{table}.{name}"), setting));
        }
    };
    for (name, tool) in policy["tools"].as_object().into_iter().flatten() {
        let is_rest = tool.get("operation").or(tool.get("method")).is_some();
        need(
            "tools",
            name,
            &["upstream"],
            if is_rest { "upstream = \"some_api\"" } else { "upstream = \"some_server\"" },
        );
        need("tools", name, &["effect"], "effect = \"write\"");
        if let Some(upstream) = tool["upstream"].as_str().filter(|name| policy["upstreams"].get(name).is_none()) {
            need("upstreams", upstream, &[], if is_rest { REST } else { MCP });
        }
        if let Some(read) = tool["inspect"]["tool"].as_str() {
            need("tools", read, &["effect"], "effect = \"read\"");
        }
        for (budget, _) in tool["spend"].as_object().into_iter().flatten() {
            need("budgets", budget, &["per_call", "per_day"], "per_day = 1");
        }
    }
    for (name, _) in policy["upstreams"].as_object().into_iter().flatten() {
        need("upstreams", name, &["url", "binding"], MCP);
    }
    needs.into_iter().next()
}
