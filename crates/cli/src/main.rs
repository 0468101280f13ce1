//! The `sluice` command. Work on a policy happens here, on the gateway's own code; everything else
//! goes through a running gateway's admin API.

mod audit;
mod call;
mod cases;
mod doctor;
mod failure;
mod file;
mod gateway;
mod init;
mod keys;
mod network;
mod notation;
mod operators;
mod policy;
mod proposals;
mod reply;
mod settings;
mod terminal;
mod visible;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::failure::{Exit, Result};
use self::settings::Settings;
use self::terminal::Terminal;

const AFTER_HELP: &str = "\
To guard an MCP server:
  sluice policy init https://server.example.com/mcp
  sluice policy push
  sluice keys create my-agent

Exit codes: 0 done; 1 the answer is no; 2 bad usage or input; 3 unreachable; 4 not authorised";

/// Writes, checks and tests Sluice policies, and operates a Sluice gateway.
#[derive(Parser)]
#[command(name = "sluice", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
    /// Print JSON, errors included
    #[arg(long, global = true, help_heading = settings::HEADING)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write, check, test and push the policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// Agents' keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// Try a tool as an agent would
    Call(call::Call),
    /// Calls that wait for a person's approval
    #[command(subcommand)]
    Proposals(proposals::Command),
    /// Search, follow, verify and export the record
    #[command(subcommand)]
    Audit(audit::Command),
    /// The people who operate the gateway
    #[command(subcommand)]
    Operators(operators::Command),
    /// Check that the gateway is fit to launch
    Doctor(doctor::Doctor),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let Arguments { command, settings, json } = Arguments::parse();
    let terminal = Terminal::new(json);
    let exit = run(command, &settings, &terminal).unwrap_or_else(|failure| terminal.report(&failure));
    ExitCode::from(exit as u8)
}

fn run(command: Command, settings: &Settings, terminal: &Terminal) -> Result<Exit> {
    match command {
        Command::Policy(command) => command.run(settings, terminal),
        Command::Keys(command) => command.run(&settings.connect()?, terminal).map(|()| Exit::Done),
        Command::Call(call) => call.run(settings, terminal),
        Command::Proposals(command) => command.run(&settings.connect()?, terminal),
        Command::Audit(command) => command.run(&settings.connect()?, terminal),
        Command::Operators(command) => command.run(&settings.connect()?, terminal).map(|()| Exit::Done),
        Command::Doctor(doctor) => doctor.run(settings, terminal),
        Command::Completions { shell } => {
            // The generator panics if it cannot write, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sluice", &mut script);
            std::io::stdout().write_all(&script)?;
            Ok(Exit::Done)
        }
    }
}
