//! `sluice policy`: from a first draft, through checks and tests, to a gateway's versions.

mod catalog;
mod check;
mod release;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use sluice_core::policy::Policy;

pub use self::catalog::{Catalog, require_secrets};
use self::release::Release;
use crate::failure::{Exit, Result};
use crate::file::Source;
use crate::gateway::text;
use crate::settings::Settings;
use crate::terminal::{Column, Terminal};
use crate::{cases, init};

pub const DEFAULT_FILE: &str = "policy.toml";
const HISTORY: [Column; 4] =
    [("VERSION", "version"), ("PUSHED", "pushed_at"), ("BY", "actor"), ("RESTORES", "restored_from")];

#[derive(Subcommand)]
pub enum Command {
    /// Write a safe first policy, from a live MCP server or an OpenAPI document
    Init(init::Init),
    /// Find the mistakes in a policy, offline
    Check(check::Check),
    /// Run your own cases against a policy, offline, on the gateway's code
    Test(cases::Test),
    /// Show how a policy differs from the gateway's, and put it in force
    Push {
        #[command(flatten)]
        file: File,
        /// Take every tool's definition anew from its upstream
        #[arg(long)]
        repin: bool,
        #[command(flatten)]
        release: Release,
    },
    /// List the gateway's versions
    History {
        /// The most to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Put an earlier version back in force, with the tool definitions that it had
    Rollback {
        /// [default: the one before the current]
        version: Option<u32>,
        #[command(flatten)]
        release: Release,
    },
    /// Print the gateway's policy
    Show {
        /// [default: the current]
        version: Option<u32>,
    },
}

#[derive(Args)]
pub struct File {
    /// The policy, or `-` for standard input
    #[arg(default_value = DEFAULT_FILE, value_name = "FILE")]
    path: PathBuf,
}

impl Command {
    pub fn run(self, settings: &Settings, terminal: &Terminal) -> Result<Exit> {
        match self {
            Self::Init(init) => init.run(settings, terminal).map(|()| Exit::Done),
            Self::Check(check) => check.run(settings, terminal).map(|()| Exit::Done),
            Self::Test(test) => test.run(terminal),
            Self::Push { file, repin, release } => release.push(&file.read()?, repin, &settings.connect()?, terminal),
            Self::Rollback { version, release } => release.roll_back(version, &settings.connect()?, terminal),
            Self::History { limit } => {
                let versions =
                    settings.connect()?.items("policy/versions", &[]).take(limit).collect::<Result<Vec<_>>>()?;
                terminal.list(&versions, &HISTORY, "No policy has been pushed.").map(|()| Exit::Done)
            }
            Self::Show { version } => {
                let path = version.map_or("policy".into(), |version| format!("policy/versions/{version}"));
                let policy = settings.connect()?.get(&path, &[])?;
                terminal.result(&policy, || terminal.document(&text(&policy, "source"))).map(|()| Exit::Done)
            }
        }
    }
}

impl File {
    pub fn read(&self) -> Result<Source> {
        Source::read(&self.path)
    }
}

/// The policy in `source`, if it has none of the problems that can be found in the file alone.
pub fn checked(source: &Source) -> Result<Policy> {
    let policy = Policy::parse(&source.text).map_err(|problem| source.rejected(Exit::No, vec![problem]))?;
    let problems = policy.check();
    if problems.is_empty() { Ok(policy) } else { Err(source.rejected(Exit::No, problems)) }
}
