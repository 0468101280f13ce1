//! Putting a policy in force, by a push or a rollback. Either is tried dry first, and what it would
//! change is shown before it is made.

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;
use sluice_core::policy::Problem;

use crate::failure::{Exit, Result};
use crate::file::Source;
use crate::gateway::{Gateway, text};
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG, Terminal, counted};

#[derive(Args)]
pub struct Release {
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Default, Deserialize)]
struct Version {
    version: u32,
    source: String,
}

/// What the gateway says of a release, dry or not.
#[derive(Serialize, Deserialize)]
struct Released {
    version: Option<u32>,
    changes: Vec<Value>,
    warnings: Vec<Problem>,
}

impl Release {
    pub fn push(&self, source: &Source, repin: bool, gateway: &Gateway, terminal: &Terminal) -> Result<Exit> {
        let send = |dry_run: &str| {
            let query = [("dry_run", dry_run), ("repin", if repin { "true" } else { "" })];
            gateway.admin("PUT", "policy", &query, Some(source.text.clone()))
        };
        self.release(&current(gateway)?, source, send, terminal)
    }

    pub fn roll_back(&self, version: Option<u32>, gateway: &Gateway, terminal: &Terminal) -> Result<Exit> {
        let current = current(gateway)?;
        let version = version.or(current.version.checked_sub(1).filter(|earlier| *earlier > 0));
        let version = version.ok_or_else(|| Exit::No.because("there is no earlier version"))?;
        let path = format!("policy/versions/{version}");
        let source = Source::new(format!("version {version}"), &text(&gateway.get(&path, &[])?, "source"));
        let send = |dry_run: &str| {
            gateway.admin("POST", &format!("{path}/restore"), &[("dry_run", dry_run)], Some("{}".into()))
        };
        self.release(&current, &source, send, terminal)
    }

    fn release(
        &self,
        current: &Version,
        source: &Source,
        send: impl Fn(&str) -> Result<Value>,
        terminal: &Terminal,
    ) -> Result<Exit> {
        let send = |dry_run: bool| {
            let _progress = terminal.progress("The gateway is checking the policy against its upstreams");
            understood::<Released>(send(&dry_run.to_string()).map_err(|failure| failure.within(source))?)
        };
        let (old, new) = (format!("version {}", current.version), source.path.to_string_lossy());
        let diff = TextDiff::from_lines(&current.source, &source.text).unified_diff().header(&old, &new).to_string();
        let planned = send(true)?;
        let changed = current.version == 0 || !diff.is_empty() || !planned.changes.is_empty();
        let report = |released: &Released, said: &str| {
            let Released { version, changes, warnings } = released;
            let report =
                json!({"version": version, "changed": changed, "diff": diff, "changes": changes, "warnings": warnings});
            terminal.result(&report, || terminal.say(said)).map(|()| Exit::Done)
        };

        if !terminal.json {
            // A first policy differs from nothing in every line, and its tools say more.
            terminal.result(&(), || show(if current.version == 0 { "" } else { &diff }, &planned.changes, terminal))?;
            planned.warnings.iter().for_each(|warning| terminal.warn(warning, Some(source)));
        }
        if !changed {
            let unchanged = Released { version: Some(current.version), ..planned };
            return report(&unchanged, &format!("Nothing differs from {old}, which stays in force."));
        }
        if self.dry_run {
            return report(&planned, "This was a dry run, and nothing was changed.");
        }
        if !terminal.agrees("Put this in force?", self.yes || current.version == 0)? {
            return Ok(Exit::No);
        }
        let released = send(false)?;
        let version = released.version.unwrap_or_default();
        if version != current.version + 1 || released.changes != planned.changes {
            terminal.warn(
                &Problem::new("another push, or an upstream's change, came after the difference was shown"),
                None,
            );
            if !terminal.json {
                terminal.result(&(), || show("", &released.changes, terminal))?;
            }
        }
        let next = if version == 1 {
            " Give an agent a key with `sluice keys create NAME`, or try `sluice call`."
        } else {
            ""
        };
        report(&released, &format!("Version {version} is in force.{next}"))
    }
}

/// Version 0, and empty, where there is no policy yet.
fn current(gateway: &Gateway) -> Result<Version> {
    gateway.find("policy")?.map(understood).transpose().map(Option::unwrap_or_default)
}

fn understood<T: serde::de::DeserializeOwned>(reply: Value) -> Result<T> {
    serde_json::from_value(reply)
        .map_err(|error| Exit::Unreachable.because(format!("the gateway's reply cannot be read: {error}")))
}

fn show(diff: &str, changes: &[Value], terminal: &Terminal) -> Result<()> {
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => FAINT,
            _ => PLAIN,
        };
        terminal.line(&[(style, &line.replace('\t', "    "))])?;
    }
    if !diff.is_empty() {
        terminal.say("")?;
    }
    if changes.is_empty() {
        return Ok(());
    }
    terminal.line(&[(STRONG, &format!("What agents see changes for {}:", counted(changes.len(), "tool")))])?;
    for change in changes {
        let how = text(change, "change");
        let style = match how.as_str() {
            "added" => GOOD,
            "removed" => BAD,
            _ => DOUBTFUL,
        };
        terminal.line(&[(style, &format!("  {how:9}")), (PLAIN, &text(change, "tool"))])?;
        for difference in change.get("differences").and_then(Value::as_array).into_iter().flatten() {
            terminal.say(&format!("    {}", text(difference, "path")))?;
            for (side, style, sign) in [("before", BAD, '-'), ("after", GOOD, '+')] {
                if let Some(value) = difference.get(side).filter(|value| !value.is_null()) {
                    terminal.line(&[(style, &format!("      {sign} {value}"))])?;
                }
            }
        }
    }
    terminal.say("")
}
