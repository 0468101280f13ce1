//! The pins file beside a policy: upstreams' tool definitions, saved so that offline checks and
//! tests meet the schemas that a push would pin. The gateway never reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use futures_executor::block_on;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sluice_core::policy::{Definition, Kind, Offer, Pinned, Pins, Policy, Problem, Upstream};
use sluice_core::protocol::Era;
use sluice_gate::{Host, upstream};
use sluice_rest::Route;

use crate::failure::{Exit, Result};
use crate::file::{self, Source};
use crate::network::Network;
use crate::visible;

/// By upstream, and then by the upstream's own name for the tool.
#[derive(Default, Serialize, Deserialize)]
pub struct Catalog(BTreeMap<String, BTreeMap<String, Definition>>);

impl Catalog {
    pub fn path(policy: &Path) -> PathBuf {
        policy.with_extension("pins.json")
    }

    /// Empty if nothing was saved.
    pub fn beside(policy: &Path) -> Result<Self> {
        let path = Self::path(policy);
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&Source::read(&path)?.text).map_err(|error| {
            Exit::Usage.because(format!("{} is damaged ({error}); delete it, and save the pins again", path.display()))
        })
    }

    pub fn save(&self, policy: &Path) -> Result<()> {
        file::write(&Self::path(policy), &visible::json(&format!("{:#}\n", json!(self))))
    }

    pub fn insert(&mut self, upstream: &str, offer: Offer) {
        let usable = offer.tools.into_iter().filter_map(|(name, definition)| Some((name, definition.ok()?)));
        self.0.insert(upstream.to_owned(), usable.collect());
    }

    /// Asks every upstream that can be reached from here, which one behind a service binding cannot.
    pub fn refresh(&mut self, policy: &Policy, network: &Network) -> std::result::Result<(), Vec<Problem>> {
        let wanted = policy.unpinned(&Pins::new());
        let asked = policy.upstreams.iter().filter(|(_, upstream)| upstream.binding.is_none());
        let asked = asked.filter_map(|(place, upstream)| {
            let (name, wanted) = wanted.get_key_value(place.get_ref().as_str())?;
            Some(async move {
                let problem = |why: String| policy.problem(place, format!("upstream `{name}` {why}"));
                require_secrets(upstream, network).map_err(problem)?;
                let offer = upstream::offer(network, name, upstream, Some(wanted)).await;
                offer.map(|offer| (*name, offer)).map_err(|failure| problem(failure.to_string()))
            })
        });
        let mut problems = Vec::new();
        for answer in block_on(join_all(asked)) {
            match answer {
                Ok((name, offer)) => self.insert(name, offer),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// The upstreams whose tools the policy uses, and of which nothing is known.
    pub fn unknown<'a>(&self, policy: &'a Policy) -> Vec<&'a str> {
        policy.unpinned(&Pins::new()).into_keys().filter(|name| !self.0.contains_key(*name)).collect()
    }

    /// Pins the policy as a push would. The tools of an unknown upstream take any arguments.
    pub fn pin(&self, policy: &Policy) -> std::result::Result<Pinned, Vec<Problem>> {
        let offer = |(name, wanted): (&str, BTreeSet<&str>)| {
            let kind = policy.upstreams.get(name).map(|upstream| upstream.kind);
            let tools = match self.0.get(name) {
                Some(saved) => saved.iter().map(|(tool, definition)| (tool.clone(), Ok(definition.clone()))).collect(),
                None => wanted.into_iter().map(|tool| (tool.to_owned(), open_definition(tool, kind))).collect(),
            };
            // An era that needs no handshake leaves a scripted upstream only calls to answer.
            (name.to_owned(), Offer { era: Some(Era::Stateless), tools })
        };
        policy.pin(&Pins::new(), &policy.unpinned(&Pins::new()).into_iter().map(offer).collect())
    }
}

/// Whether this machine has the secret with which the gateway would ask `upstream` for its tools.
pub fn require_secrets(upstream: &Upstream, network: &Network) -> std::result::Result<(), String> {
    let secret = upstream.auth.as_ref().map(|auth| auth.secret()).and_then(|secret| secret.of(secret.any_tenant()));
    match secret.filter(|name| network.variable(name).is_none()) {
        Some(name) => Err(format!("needs the secret {name}, which is neither in the environment nor in a dotenv file")),
        None => Ok(()),
    }
}

fn open_definition(name: &str, kind: Option<Kind>) -> std::result::Result<Definition, String> {
    let schema = json!({"type": "object"});
    let route = (kind == Some(Kind::Rest)).then(|| Route::new("POST", "/", &[], &schema)).transpose()?;
    Ok(Definition { tool: json!({"name": name, "inputSchema": schema}), route })
}
