//! `sluice policy init`: a first policy, from what an upstream says of its tools.

mod draft;
mod names;
mod openapi;

use std::path::PathBuf;

use clap::Args;
use futures_executor::block_on;
use serde_json::json;
use sluice_core::policy::{Offer, Problem, trusted_url};
use sluice_gate::upstream;

use self::draft::{Draft, Origin, Routes};
use crate::failure::{Exit, Failure, Result};
use crate::file::{self, Source};
use crate::network::Network;
use crate::policy::{self, Catalog, DEFAULT_FILE, require_secrets};
use crate::settings::Settings;
use crate::terminal::{Column, Terminal};
use crate::visible;

const COLUMNS: [Column; 3] = [("TOOL", "tool"), ("TREATMENT", "treatment"), ("WHY", "why")];
const DOCUMENT_ENDINGS: [&str; 3] = [".json", ".yaml", ".yml"];

#[derive(Args)]
pub struct Init {
    /// The MCP server's URL. With --openapi, the API's base URL, if the document does not give it
    #[arg(required_unless_present = "openapi", value_name = "URL")]
    upstream: Option<String>,
    /// An OpenAPI 3 document: a URL or a file, JSON or YAML
    #[arg(long, value_name = "DOCUMENT")]
    openapi: Option<String>,
    /// The environment variable that holds the upstream's bearer token. The Worker's secret gets the same name
    #[arg(long, value_name = "VARIABLE")]
    bearer_env: Option<String>,
    /// As --bearer-env, for a credential in a header of its own, such as X-Api-Key=API_KEY
    #[arg(long, value_name = "HEADER=VARIABLE", conflicts_with = "bearer_env")]
    header_env: Option<String>,
    /// What to call the upstream in the policy [default: from its host]
    #[arg(long)]
    name: Option<String>,
    /// Only the tools whose name or path holds this text; repeat it for several
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The file to write, or `-` for standard output
    #[arg(long, short, default_value = DEFAULT_FILE, value_name = "FILE")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn run(self, settings: &Settings, terminal: &Terminal) -> Result<()> {
        let (path, to_file) = (&self.output, !file::is_standard(&self.output));
        if to_file && path.exists() && !self.force {
            return Err(
                Exit::Usage.because(format!("{} exists; choose another --output, or use --force", path.display()))
            );
        }
        let progress = terminal.progress("Reading the upstream's tools");
        let (origin, mut offer) = self.survey(&settings.network()?)?;
        drop(progress);
        offer.tools.retain(|name, definition| {
            let route = definition.as_ref().ok().and_then(|definition| definition.route.as_ref());
            let known_as = format!("{name} {}", route.map_or("", |route| route.path())).to_lowercase();
            self.only.is_empty() || self.only.iter().any(|text| known_as.contains(&text.to_lowercase()))
        });
        if offer.tools.is_empty() {
            return Err(Exit::No.because(if self.only.is_empty() {
                "the upstream has no tools"
            } else {
                "no tool matches --only"
            }));
        }
        let draft = Draft::new(&origin, &offer)?;

        let has_pins = to_file && origin.routes != Routes::WrittenOut;
        let pins = has_pins.then(|| Catalog::path(path));
        if to_file {
            file::write(path, &draft.text)?;
        }
        if has_pins {
            let mut catalog = Catalog::default();
            catalog.insert(&origin.name, offer);
            catalog.save(path)?;
        }
        let report = json!({"file": to_file.then_some(path), "pins": pins, "tools": draft.tools, "source": draft.text});
        terminal.result(&report, || {
            if !to_file {
                return terminal.document(&draft.text);
            }
            terminal.list(&draft.tools, &COLUMNS, "")?;
            terminal.text(&format!("\nWrote {}, for {}.", path.display(), origin.url))?;
            if let Some(secret) = self.secret() {
                terminal.say(&format!(
                    "The gateway needs the secret too: `wrangler secret put {secret}`, or a line in .dev.vars."
                ))?;
            }
            let file = if path.as_os_str() == DEFAULT_FILE { String::new() } else { format!(" {}", path.display()) };
            terminal.say(&format!("Read it, then put it in force with `sluice policy push{file}`."))
        })
    }

    fn survey(&self, network: &Network) -> Result<(Origin, Offer)> {
        let is_document = |text: &str| DOCUMENT_ENDINGS.iter().any(|ending| text.to_lowercase().ends_with(ending));
        match (self.upstream.as_deref().map(str::trim), self.openapi.as_deref().map(str::trim)) {
            (base, Some(document)) => openapi::survey(self, document, base, network),
            (Some(document), None) if is_document(document) => openapi::survey(self, document, None, network),
            (url, None) => self.survey_server(url.unwrap_or_default(), network),
        }
    }

    fn survey_server(&self, url: &str, network: &Network) -> Result<(Origin, Offer)> {
        if !url.contains("://") {
            return Err(Exit::Usage.because(
                "give the server's URL in full, like https://server.example.com/mcp; \
                 a stdio server needs a bridge to HTTP first, such as `npx mcp-proxy -- COMMAND`",
            ));
        }
        let origin = self.origin(url, Routes::None)?;
        // A problem is not shown in its line, where a token that was given for a name would be.
        let policy =
            policy::checked(&Source::new("", &origin.table())).map_err(|failure| unusable(&failure.problems))?;
        let upstream = policy.upstreams.values().next().ok_or_else(|| unusable(&[]))?;
        require_secrets(upstream, network).map_err(|why| Exit::Usage.because(format!("the server {why}")))?;
        let offer = block_on(upstream::offer(network, &origin.name, upstream, None)).map_err(|failure| {
            let said = failure.to_string().replace("the gateway's credentials", "the request");
            let (exit, hint) = match said.rsplit_once("(HTTP ") {
                Some((_, "401)" | "403)")) => {
                    (Exit::Unauthorized, "; give its token with --bearer-env or --header-env")
                }
                _ => (Exit::Unreachable, "; give its Streamable HTTP endpoint, which often ends in /mcp"),
            };
            exit.because(format!("the server {said}{hint}"))
        })?;
        Ok((origin, offer))
    }

    fn origin(&self, url: &str, routes: Routes) -> Result<Origin> {
        let parsed = trusted_url(url).map_err(|why| Exit::Usage.because(format!("the upstream's address: {why}")))?;
        let name = self.name.clone().unwrap_or_else(|| names::of_host(&parsed));
        let auth = self.credential()?.map(|(header, secret)| match header {
            Some(header) => {
                format!("{{ header = {{ name = {}, secret = {} }} }}", visible::toml(header), visible::toml(secret))
            }
            None => format!("{{ bearer = {} }}", visible::toml(secret)),
        });
        Ok(Origin { name, url: parsed.into(), auth, routes })
    }

    /// The header, unless it is a bearer token, and the name of the secret.
    fn credential(&self) -> Result<Option<(Option<&str>, &str)>> {
        let Some(given) = &self.header_env else { return Ok(self.bearer_env.as_deref().map(|secret| (None, secret))) };
        let (header, secret) =
            given.split_once('=').ok_or_else(|| Exit::Usage.because("write --header-env HEADER=VARIABLE"))?;
        Ok(Some((Some(header.trim()), secret.trim())))
    }

    fn secret(&self) -> Option<&str> {
        self.credential().ok()?.map(|(_, secret)| secret)
    }
}

fn unusable(problems: &[Problem]) -> Failure {
    let reasons: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    Exit::Usage.because(format!("these settings make no usable upstream: {}", reasons.join("; ")))
}
