//! `sluice policy test`: a user's own cases, played through the gateway's own [`sluice_gate::Gate`].
//! Only what surrounds it is scripted: the clock, the variables and the upstreams' answers.

mod expect;
mod format;
mod play;
mod stage;

use std::path::PathBuf;
use std::rc::Rc;

use clap::Args;
use serde_json::json;
use sluice_core::policy::{Problem, Rulebook};

use self::format::Cases;
use crate::failure::{Exit, Result};
use crate::file::Source;
use crate::policy::{self, Catalog};
use crate::terminal::{BAD, FAINT, GOOD, PLAIN, Terminal};

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    policy: policy::File,
    /// The cases [default: beside the policy, as policy.cases.toml]
    #[arg(value_name = "CASES")]
    cases: Option<PathBuf>,
    /// Only the cases whose name holds this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

impl Test {
    pub fn run(self, terminal: &Terminal) -> Result<Exit> {
        let source = self.policy.read()?;
        let policy = policy::checked(&source)?;
        let file = Source::read(&self.cases.unwrap_or_else(|| source.path.with_extension("cases.toml")))?;
        let cases = Cases::parse(&file.text).map_err(|problem| file.rejected(Exit::Usage, vec![problem]))?;
        let catalog = Catalog::beside(&source.path)?;
        let pins = catalog.pin(&policy).map_err(|problems| source.rejected(Exit::No, problems))?.pins;
        let open: Vec<_> = catalog.unknown(&policy).into_iter().map(str::to_owned).collect();
        let rulebook = Rc::new(Rulebook::new(1, policy, pins, |name| Some(stage::secret(&cases.vars, name))));

        let wanted =
            cases.cases.iter().filter(|case| case.get_ref().title().contains(self.only.as_deref().unwrap_or_default()));
        let outcomes: Vec<(String, Vec<Problem>)> =
            wanted.map(|case| (case.get_ref().title(), play::run(&rulebook, &cases, case, &file.text))).collect();
        if outcomes.is_empty() {
            return Err(Exit::Usage.because(format!("{} has no [[case]] to run", file.path.display())));
        }
        let failed = outcomes.iter().filter(|(_, problems)| !problems.is_empty()).count();
        let passed = outcomes.len() - failed;
        let listed: Vec<_> = outcomes
            .iter()
            .map(|(name, problems)| json!({"name": name, "ok": problems.is_empty(), "errors": problems}))
            .collect();
        let report =
            json!({"ok": failed == 0, "passed": passed, "failed": failed, "open_schemas": open, "cases": listed});
        terminal.result(&report, || {
            for (name, problems) in &outcomes {
                terminal.line(&[if problems.is_empty() { (GOOD, "ok    ") } else { (BAD, "FAIL  ") }, (PLAIN, name)])?;
                for Problem { message, line, .. } in problems {
                    let place = format!("      {}:{}: ", file.path.display(), line.unwrap_or_default());
                    terminal.line(&[(FAINT, &place), (PLAIN, message)])?;
                }
            }
            terminal.text(&format!("\n{passed} passed, {failed} failed."))?;
            if !open.is_empty() {
                terminal.note(&format!(
                    "No pins are saved for {}, so any arguments passed the schema. `sluice policy check --save-pins` saves them.",
                    open.join(", ")
                ));
            }
            Ok(())
        })?;
        Ok(Exit::unless(failed > 0))
    }
}
