//! `sluice policy check`: what a push would say, with no gateway.

use std::collections::BTreeSet;

use clap::Args;
use serde_json::json;
use sluice_core::policy::Problem;

use super::{Catalog, File, checked};
use crate::failure::{Exit, Result};
use crate::file;
use crate::settings::Settings;
use crate::terminal::{GOOD, PLAIN, Terminal, counted};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    file: File,
    /// Ask the upstreams for their tools, with secrets from the environment or the dotenv file
    #[arg(long)]
    live: bool,
    /// As --live, and save the definitions beside the policy, for offline checks and tests
    #[arg(long)]
    save_pins: bool,
}

impl Check {
    pub fn run(self, settings: &Settings, terminal: &Terminal) -> Result<()> {
        if self.save_pins && file::is_standard(&self.file.path) {
            return Err(Exit::Usage.because("pins are saved beside a policy, so --save-pins needs a file"));
        }
        let source = self.file.read()?;
        let (policy, mut catalog) = (checked(&source)?, Catalog::beside(&source.path)?);
        let live = self.live || self.save_pins;
        if live {
            let _progress = terminal.progress("Asking the upstreams for their tools");
            catalog.refresh(&policy, &settings.network()?).map_err(|why| source.rejected(Exit::Unreachable, why))?;
        }
        let pins = Catalog::path(&source.path);
        if self.save_pins {
            catalog.save(&source.path)?;
            terminal.note(&format!("Saved {}.", pins.display()));
        }
        let pinned = catalog.pin(&policy).map_err(|mut problems| {
            let hint = format!("that is according to {}; if it is out of date, use --save-pins", pins.display());
            problems.extend((!live).then(|| Problem::new(hint)));
            source.rejected(Exit::No, problems)
        })?;

        let (unchecked, writes) =
            (catalog.unknown(&policy), policy.tools.values().filter(|tool| tool.writes()).count());
        let secrets: BTreeSet<_> = policy.secret_names().iter().map(|name| *name.get_ref()).collect();
        let report = json!({
            "ok": true,
            "tools": policy.tools.len(),
            "secrets": secrets,
            "unchecked_upstreams": unchecked,
            "warnings": pinned.warnings,
        });
        terminal.result(&report, || {
            pinned.warnings.iter().for_each(|warning| terminal.warn(warning, Some(&source)));
            if !unchecked.is_empty() {
                let remedy = if live { "only a push reaches a service binding" } else { "--live asks the upstreams" };
                terminal
                    .note(&format!("Tool names and schemas were not checked for {}: {remedy}.", unchecked.join(", ")));
            }
            let tools = format!("{}, {}", counted(policy.tools.len() - writes, "read"), counted(writes, "write"));
            terminal.line(&[(GOOD, "ok"), (PLAIN, &format!("  {}: {tools}", source.path.display()))])
        })
    }
}
