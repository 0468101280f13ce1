//! Having the gateway verify its chains. Only it holds the secret that they are keyed with.

use clap::Args;
use serde_json::{Value, json};

use crate::failure::{Exit, Result};
use crate::gateway::{Gateway, text};
use crate::terminal::{Column, Terminal, counted};

const COLUMNS: [Column; 5] =
    [("KEY", "key_id"), ("CHAIN", "chain"), ("STATUS", "status"), ("SOUND ROWS", "rows"), ("FAULT", "reason")];

#[derive(Args)]
pub struct Verify {
    /// One key's id or name, or `admin` [default: every key]
    #[arg(long)]
    key: Option<String>,
    /// Only the chains of consents
    #[arg(long)]
    consents: bool,
}

impl Verify {
    pub fn run(self, gateway: &Gateway, terminal: &Terminal) -> Result<Exit> {
        let progress = terminal.progress("Listing keys");
        let keys = super::chains(gateway, self.key.as_deref())?;
        let kinds: &[_] = if self.consents { &["consents"] } else { &["audit", "consents"] };
        let mut chains = Vec::new();
        for (done, key) in keys.iter().enumerate() {
            for kind in kinds {
                let tell =
                    |rows: &str| progress.now(&format!("Key {} of {}: {rows} {kind} rows", done + 1, keys.len()));
                chains.push(verify(gateway, kind, key, tell)?);
            }
        }
        drop(progress);

        chains.retain(|chain| is_broken(chain) || text(chain, "rows") != "0");
        let broken = chains.iter().filter(|chain| is_broken(chain)).count();
        let rows: u64 = chains.iter().filter_map(|chain| chain.get("rows")?.as_u64()).sum();
        terminal.result(&json!({"ok": broken == 0, "rows": rows, "chains": chains}), || {
            terminal.list(&chains, &COLUMNS, "There are no rows.")?;
            terminal.text(&format!("\n{}, {broken} broken.", counted(chains.len(), "chain")))
        })?;
        Ok(Exit::unless(broken > 0))
    }
}

/// A long chain takes several requests, each going on from the last.
fn verify(gateway: &Gateway, kind: &str, key: &str, tell: impl Fn(&str)) -> Result<Value> {
    let mut found = json!({"rows": 0});
    loop {
        tell(&text(&found, "rows"));
        found = gateway.get(&format!("{kind}/verify"), &[("key", key), ("cursor", &text(&found, "next_cursor"))])?;
        let sound = found.get("ok") == Some(&Value::Bool(true));
        if !sound || text(&found, "next_cursor").is_empty() {
            let status = if sound { "ok" } else { "broken" };
            let (rows, broken_at, reason) = (found.get("rows"), found.get("broken_at"), found.get("reason"));
            return Ok(json!({
                "key_id": key, "chain": kind, "status": status, "rows": rows, "broken_at": broken_at, "reason": reason,
            }));
        }
    }
}

fn is_broken(chain: &Value) -> bool {
    text(chain, "status") != "ok"
}
