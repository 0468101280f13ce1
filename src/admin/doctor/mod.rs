//! The checks to run before a launch, and whenever something seems wrong.

mod exposure;
mod guards;
mod record;
mod services;

use futures_util::future::join3;
use serde::Serialize;

use super::office::Role;
use super::{Error, Office};

/// How many names one message gives.
const NAMES_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Diagnosis {
    /// False if any check fails.
    pub ok: bool,
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Worth a decision, and may be what was meant.
    Warn,
    /// Should stop a launch.
    Fail,
}

impl Office {
    /// `origin` is the scheme and host at which the gateway was reached.
    pub async fn doctor(&self, origin: &str) -> Result<Diagnosis, Error> {
        self.require(Role::Auditor)?;
        let (app, rulebook) = (&self.app, &*self.rulebook);
        let (policy, platform) = (&rulebook.policy, &*app.platform);
        let (upstreams, issuers, delay) = join3(
            services::upstreams(platform, rulebook),
            services::issuers(platform, policy),
            record::audit_delay(app, policy),
        )
        .await;
        let mut checks = vec![
            exposure::secrets(platform),
            exposure::https(policy, origin),
            exposure::admin_networks(policy),
            exposure::key_networks(app).await?,
            guards::policy(rulebook),
            guards::policy_secrets(platform, policy),
            guards::write_switches(platform, policy),
            guards::body_limit(policy),
            guards::watch(policy),
            guards::screening(policy),
            guards::approvals(app, policy).await?,
        ];
        checks.extend(upstreams);
        checks.extend([issuers, delay?, record::deliveries(app).await?, record::cron(app).await?]);
        checks.extend(record::storage(app, policy).await?);
        Ok(Diagnosis { ok: checks.iter().all(|check| check.status != Status::Fail), checks })
    }
}

impl Check {
    /// A check that passes with `message`, until something is found.
    fn new(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Status::Ok, message: message.into() }
    }

    fn warn(self, finding: Option<impl Into<String>>) -> Self {
        self.with(Status::Warn, finding)
    }

    fn fail(self, finding: Option<impl Into<String>>) -> Self {
        self.with(Status::Fail, finding)
    }

    fn with(self, status: Status, finding: Option<impl Into<String>>) -> Self {
        let Some(finding) = finding.map(Into::into) else { return self };
        let message = if self.status == Status::Ok { finding } else { format!("{} {finding}", self.message) };
        Self { status: status.max(self.status), message, ..self }
    }
}

/// The first few of `names`, or None if there are none.
fn listed(names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let mut names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    if names.len() > NAMES_SHOWN {
        let more = names.split_off(NAMES_SHOWN).len();
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
