//! `sluice doctor`: the gateway's own checks, after those that can only be made from outside it.

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sluice_core::protocol::Method;
use url::Url;

use crate::failure::{Exit, Result};
use crate::gateway::{Answer, Gateway};
use crate::reply;
use crate::settings::{Settings, development_tokens, is_local};
use crate::terminal::{PLAIN, STRONG, Terminal, counted, style_of};

#[derive(Args)]
pub struct Doctor {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

#[derive(Serialize, Deserialize)]
struct Check {
    name: String,
    status: Status,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Deserialize)]
struct Report {
    checks: Vec<Check>,
}

impl Doctor {
    pub fn run(self, settings: &Settings, terminal: &Terminal) -> Result<Exit> {
        let url = settings.url()?;
        let progress = terminal.progress("Checking from outside");
        let stranger = Gateway::new(url.clone(), None);
        let mut checks = vec![health(&stranger)?, transport(&url), closed_to_strangers(&stranger)?];
        if !is_local(&url) && settings.admin_token()?.is_some_and(|token| development_tokens().contains(&token)) {
            let message = "this admin token is also in a development secrets file here; give the gateway its own";
            checks.push(Status::Fail.of("development_token", message));
        }
        progress.now("The gateway is checking itself and its upstreams");
        match own_checks(settings) {
            Ok(own) => checks.extend(own),
            Err(failure) => checks.push(
                Status::Fail.of("admin_api", format!("the gateway's own checks did not run: {}", failure.message())),
            ),
        }
        drop(progress);

        let count = |status| checks.iter().filter(|check| check.status == status).count();
        let (failures, warnings) = (count(Status::Fail), count(Status::Warn));
        let stop = failures > 0 || self.strict && warnings > 0;
        terminal.result(&json!({"ok": !stop, "checks": checks}), || {
            let widest = checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
            for Check { name, status, message } in &checks {
                let status = sluice_core::json::plain(&json!(status));
                let (tag, name) = (format!("{status:6}"), format!("{name:widest$}  "));
                terminal.line(&[(style_of(&status), &tag), (STRONG, &name), (PLAIN, message)])?;
            }
            let verdict = if stop { "Not ready to launch" } else { "Ready to launch" };
            terminal.text(&format!("\n{verdict}: {}, {}.", counted(failures, "failure"), counted(warnings, "warning")))
        })?;
        Ok(Exit::unless(stop))
    }
}

impl Status {
    fn of(self, name: &str, message: impl Into<String>) -> Check {
        Check { name: name.into(), status: self, message: message.into() }
    }
}

fn health(stranger: &Gateway) -> Result<Check> {
    Ok(match stranger.accepted(stranger.exchange("GET", "healthz", None)?) {
        Ok(_) => Status::Ok.of("healthz", "/healthz answers 200"),
        Err(failure) => Status::Fail.of("healthz", failure.message()),
    })
}

fn transport(url: &Url) -> Check {
    let mut plain = url.clone();
    plain.set_scheme("http").ok();
    // A gateway on a port of its own has no plain twin to look for.
    let serves_plain = || {
        let answer = || Gateway::new(plain, None).exchange("GET", "healthz", None);
        url.port().is_none() && answer().is_ok_and(|answer| answer.status == 200)
    };
    let (status, message) = match url.scheme() {
        // The gateway warns of this itself.
        _ if is_local(url) => (Status::Ok, "the gateway is on this machine"),
        "http" => (Status::Fail, "plain http shows every token to the network; use the gateway's https address"),
        _ if serves_plain() => {
            (Status::Warn, "the gateway answers plain http too; turn on Always Use HTTPS for its domain")
        }
        _ => (Status::Ok, "https, with a certificate that this machine trusts"),
    };
    status.of("transport", message)
}

/// Anything but the gateway's own 401 means that agents meet something else first.
fn closed_to_strangers(stranger: &Gateway) -> Result<Check> {
    Ok(match stranger.exchange("POST", "mcp", Some(reply::request(Method::ListTools, &json!({}))))? {
        Answer { status: 401, body } if body.is_object() => Status::Ok.of("mcp", "/mcp is reachable, and wants a token"),
        Answer { status, .. } => Status::Fail.of(
            "mcp",
            format!("/mcp answered HTTP {status} to a call with no token, not Sluice's 401; check what stands in front of it"),
        ),
    })
}

fn own_checks(settings: &Settings) -> Result<Vec<Check>> {
    let report = serde_json::from_value::<Report>(settings.connect()?.get("doctor", &[])?);
    Ok(report.map_err(|error| Exit::Unreachable.because(format!("their report cannot be read ({error})")))?.checks)
}
