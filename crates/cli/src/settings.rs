//! Which gateway to talk to, and with what token. On a development machine neither need be given.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use sluice_core::policy::trusted_url;
use url::Url;

use crate::failure::{Exit, Result};
use crate::file::Source;
use crate::gateway::Gateway;
use crate::network::Network;

pub const HEADING: &str = "Global options";
const ADMIN_TOKEN: &str = "ADMIN_TOKEN";
const DEVELOPMENT_SECRETS: &str = ".dev.vars";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Settings {
    /// The gateway
    #[arg(long, global = true, env = "SLUICE_URL", default_value = "http://127.0.0.1:8787")]
    url: String,
    /// ADMIN_TOKEN, or an operator's own token
    #[arg(long, global = true, env = "SLUICE_ADMIN_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    admin_token: Option<String>,
    /// A dotenv file that holds ADMIN_TOKEN and upstreams' secrets [default: .dev.vars, for a local gateway]
    #[arg(long, global = true, env = "SLUICE_VARS", value_name = "FILE")]
    vars: Option<PathBuf>,
}

impl Settings {
    /// The gateway's address, though one of its endpoints was given.
    pub fn url(&self) -> Result<Url> {
        let text = self.url.trim().trim_end_matches('/');
        let text = ["/mcp", "/console", "/admin"].iter().find_map(|path| text.strip_suffix(path)).unwrap_or(text);
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| Exit::Usage.because("give the gateway's URL in full, like https://sluice.example.com"))
    }

    /// The gateway, as the holder of `token`.
    pub fn gateway(&self, token: &str) -> Result<Gateway> {
        let url = trusted_url(self.url()?.as_str());
        let url = url.map_err(|why| Exit::Usage.because(format!("no token was sent to the gateway: {why}")))?;
        Ok(Gateway::new(url, Some(token.trim())))
    }

    /// The gateway, as an operator.
    pub fn connect(&self) -> Result<Gateway> {
        if let Some(token) = self.admin_token()? {
            return self.gateway(&token);
        }
        // A development token stays on this machine. Each example has its own, and the gateway knows which.
        let tokens = if is_local(&self.url()?) { development_tokens() } else { Vec::new() };
        let mut gateways = tokens.iter().map(|token| self.gateway(token)).collect::<Result<Vec<_>>>()?;
        let last = gateways.pop();
        let accepted = gateways.into_iter().find(|gateway| gateway.get("policy/versions", &[]).is_ok());
        accepted.or(last).ok_or_else(|| {
            Exit::Unauthorized.because("there is no admin token: set SLUICE_ADMIN_TOKEN, or name a file with --vars")
        })
    }

    /// The token that was given, as opposed to one that is picked up.
    pub fn admin_token(&self) -> Result<Option<String>> {
        match (self.admin_token.as_deref().map(str::trim).filter(|token| !token.is_empty()), &self.vars) {
            (Some(token), _) => Ok(Some(token.to_owned())),
            (None, Some(path)) => dotenv(path)?
                .remove(ADMIN_TOKEN)
                .map(Some)
                .ok_or_else(|| Exit::Unauthorized.because(format!("{} does not set {ADMIN_TOKEN}", path.display()))),
            (None, None) => Ok(None),
        }
    }

    /// The network, with the secrets for upstreams that the environment and the dotenv file hold.
    pub fn network(&self) -> Result<Network> {
        Ok(Network::new(match &self.vars {
            Some(path) => dotenv(path)?,
            None => dotenv(Path::new(DEVELOPMENT_SECRETS)).unwrap_or_default(),
        }))
    }
}

/// Whether `url` is on this machine, which is where plain http is trusted.
pub fn is_local(url: &Url) -> bool {
    trusted_url(&format!("http://{}", url.host_str().unwrap_or_default())).is_ok()
}

/// The admin tokens that `make serve` and `make dev` use in this directory.
pub fn development_tokens() -> Vec<String> {
    let examples = fs::read_dir(".state/dev").into_iter().flatten().flatten().map(|entry| entry.path().join("gateway"));
    let files = [PathBuf::new()].into_iter().chain(examples).map(|directory| directory.join(DEVELOPMENT_SECRETS));
    files.filter_map(|path| dotenv(&path).ok()?.remove(ADMIN_TOKEN)).collect()
}

/// A line that cannot be parsed is skipped, as wrangler skips it.
fn dotenv(path: &Path) -> Result<BTreeMap<String, String>> {
    Ok(dotenvy::from_read_iter(Source::read(path)?.text.as_bytes()).flatten().collect())
}
