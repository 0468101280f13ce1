//! `sluice call`: trying a tool through `/mcp`, as an agent would.

use std::path::Path;

use clap::Args;
use serde_json::{Value, json};
use sluice_core::builtin::{Builtin, MAX_WAIT_SECONDS, REPEAT_OF};
use sluice_core::json::{self, Object};
use sluice_core::protocol::Method;
use sluice_core::time::Span;

use crate::failure::{Exit, Result};
use crate::file::Source;
use crate::gateway::{Answer, Gateway, text};
use crate::keys::Authority;
use crate::network::now;
use crate::notation::assignment;
use crate::reply::{self, Reply};
use crate::settings::Settings;
use crate::terminal::{Column, Terminal};

const COLUMNS: [Column; 4] = [("TOOL", "name"), ("EFFECT", "effect"), ("ARGUMENTS", "arguments"), ("DOES", "does")];
const SUMMARY_CHARS: usize = 70;
/// A trial key that could not be revoked, because the command was interrupted, ends by itself.
const TRIAL_LIFE: Span = Span::HOUR.times(2);

#[derive(Args)]
pub struct Call {
    /// Without one, the key's tools are listed
    tool: Option<String>,
    /// A JSON object, `-` to read one from standard input, or several of NAME=TEXT and NAME:=JSON
    arguments: Vec<String>,
    /// If the call makes a proposal, confirm it, after waiting for approval where it needs that
    #[arg(long)]
    confirm: bool,
    /// Accept the gateway's terms for this key first
    #[arg(long)]
    accept_terms: bool,
    /// The key's token. Without one, a trial key is minted for this call and then revoked
    #[arg(long, env = "SLUICE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten, next_help_heading = "The trial key")]
    authority: Authority,
}

struct Agent<'a> {
    gateway: Gateway,
    terminal: &'a Terminal,
}

impl Call {
    pub fn run(self, settings: &Settings, terminal: &Terminal) -> Result<Exit> {
        let arguments = self.arguments()?;
        let play = |token: &str| self.play(&Agent { gateway: settings.gateway(token)?, terminal }, &arguments);
        match self.token.as_deref().filter(|token| !token.trim().is_empty()) {
            Some(_) if self.authority != Authority::default() => Err(Exit::Usage.because(
                "--scope, --tenant, --attr and --read-only describe a trial key; unset SLUICE_TOKEN to use one",
            )),
            Some(token) => play(token).map(|(exit, _)| exit),
            None => {
                let (office, mut key) = (settings.connect()?, self.authority.settings()?);
                key.extend([("name".into(), "sluice call".into()), ("expires_at".into(), json!(now() + TRIAL_LIFE))]);
                let key = office.post("keys", &key.into())?;
                let played = play(&text(&key, "token"));
                // The call's outcome matters more than a failure here, and the key expires anyway.
                if let Err(failure) = office.post(&format!("keys/{}/revoke", text(&key, "id")), &json!({})) {
                    terminal.note(&format!("The trial key was not revoked: {}", failure.message()));
                }
                let (exit, left_open) = played?;
                if left_open {
                    terminal.note("The proposal ended with its trial key. To send the call, repeat it with --confirm.");
                }
                Ok(exit)
            }
        }
    }

    /// Also says whether a proposal was left open.
    fn play(&self, agent: &Agent<'_>, arguments: &Value) -> Result<(Exit, bool)> {
        if self.accept_terms {
            agent.accept_terms()?;
        }
        let Some(tool) = &self.tool else { return agent.list().map(|()| (Exit::Done, false)) };
        let mut reply = agent.call(tool, arguments)?;
        if let Some(proposal) = reply.proposal().filter(|_| self.confirm) {
            reply = agent.confirm(proposal)?;
        }
        agent.terminal.result(reply.body(), || match reply.data() {
            Some(data) if !reply.is_error() => agent.terminal.value(data),
            _ => agent.terminal.text(&reply.text()),
        })?;
        Ok((Exit::unless(reply.is_error()), reply.proposal().is_some()))
    }

    fn arguments(&self) -> Result<Value> {
        let written = match self.arguments.as_slice() {
            [only] if only == "-" => Source::read(Path::new(only))?.text,
            [only] if only.trim_start().starts_with(['{', '[']) => only.clone(),
            pairs => return pairs.iter().map(|pair| assignment(pair)).collect::<Result<Object>>().map(Value::from),
        };
        match json::parse(&written) {
            Ok(arguments) if arguments.is_object() => Ok(arguments),
            Ok(_) => Err(Exit::Usage.because("the arguments must be a JSON object")),
            Err(error) => Err(Exit::Usage.because(format!("the arguments are not JSON: {error}"))),
        }
    }
}

impl Agent<'_> {
    fn list(&self) -> Result<()> {
        let message = self.post(reply::request(Method::ListTools, &json!({})))?;
        let Some(Value::Array(tools)) = message.pointer("/result/tools") else {
            return Err(Exit::No.because(Reply::new("", message).text()));
        };
        let rows: Vec<_> = tools.iter().map(summary).collect();
        let none = "This key has no tools. Push a policy, or give the key a scope.";
        self.terminal.result(tools, || {
            self.terminal.list(&rows, &COLUMNS, none)?;
            let is_for_terms = |tool| Builtin::named(&text(tool, "name")).is_some_and(Builtin::concerns_terms);
            if !tools.is_empty() && tools.iter().all(is_for_terms) {
                self.terminal.note("A key sees its other tools once it has accepted the terms: add --accept-terms.");
            }
            Ok(())
        })
    }

    fn accept_terms(&self) -> Result<()> {
        let terms = self.builtin(Builtin::GetTerms, &json!({}))?;
        let version = text(&terms, "version");
        self.builtin(Builtin::ConfirmTerms, &json!({"version": version}))?;
        self.terminal.note(&format!("Accepted the terms, version {version}:"));
        text(&terms, "text").lines().for_each(|line| self.terminal.note(&format!("  {line}")));
        Ok(())
    }

    fn confirm(&self, proposal: &Value) -> Result<Reply> {
        let (id, mut status) = (text(proposal, "proposal_id"), text(proposal, "status"));
        self.terminal.note(&format!("Proposed {id}: {}", text(proposal, "preview")));
        if let Some(url) = proposal.get("approval_url") {
            self.terminal
                .note(&format!("Waiting for approval at {}, or `sluice proposals approve {id}`.", json::plain(url)));
        }
        while status == "awaiting_approval" {
            let waiting = json!({"proposal_id": id, "wait_seconds": MAX_WAIT_SECONDS});
            status = text(&self.builtin(Builtin::GetProposal, &waiting)?, "status");
        }
        self.call(Builtin::ConfirmChange.name(), &json!({"proposal_id": id}))
    }

    fn builtin(&self, tool: Builtin, arguments: &Value) -> Result<Value> {
        let reply = self.call(tool.name(), arguments)?;
        reply.data().cloned().ok_or_else(|| Exit::No.because(reply.text()))
    }

    fn call(&self, tool: &str, arguments: &Value) -> Result<Reply> {
        let _progress = self.terminal.progress(&format!("Calling {tool}"));
        Ok(Reply::new(tool, self.post(reply::tool_call(tool, arguments))?))
    }

    fn post(&self, request: String) -> Result<Value> {
        match self.gateway.exchange("POST", "mcp", Some(request))? {
            Answer { status: 429, body } if body.get("error").is_some() => Ok(body),
            answer => self.gateway.accepted(answer),
        }
    }
}

fn summary(tool: &Value) -> Value {
    let required = tool.pointer("/inputSchema/required").and_then(Value::as_array);
    let argument = |name: &String| match required {
        Some(required) if required.contains(&json!(name)) => name.clone(),
        _ => format!("{name}?"),
    };
    let names = tool.pointer("/inputSchema/properties").and_then(Value::as_object).into_iter().flat_map(Object::keys);
    let arguments: Vec<_> = names.filter(|name| *name != REPEAT_OF).map(argument).collect();
    let mut does = text(tool, "description").lines().next().unwrap_or_default().to_owned();
    if json::shorten(&mut does, SUMMARY_CHARS) {
        does.push('…');
    }
    let effect = if tool.pointer("/annotations/readOnlyHint") == Some(&Value::Bool(true)) { "read" } else { "write" };
    json!({"name": text(tool, "name"), "effect": effect, "arguments": arguments, "does": does})
}
