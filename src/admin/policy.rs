//! Pushing, reading and restoring the policy. A version is never changed: going back is a new one.

use serde::Serialize;
use sluice_core::audit::Action;
use sluice_core::json::Object;
use sluice_core::key::Network;
use sluice_core::policy::{PinChange, Pinned, Pins, Policy, Problem, pin_changes};
use sluice_gate::{Host, upstream};

use super::office::Role;
use super::{Error, Office, Query};
use crate::database::{Listing, Page, Version};

#[derive(Serialize)]
pub struct Pushed {
    /// None for a dry run.
    version: Option<u32>,
    changes: Vec<PinChange>,
    warnings: Vec<Problem>,
}

impl Office {
    /// One version, or the current one.
    pub async fn policy(&self, version: Option<&str>) -> Result<Version, Error> {
        self.require(Role::Auditor)?;
        Ok(self.stored_policy(version).await?.0)
    }

    pub async fn policy_versions(&self, query: &Query) -> Result<Page<Object>, Error> {
        self.require(Role::Auditor)?;
        query.only(&["cursor"])?;
        Ok(Listing::new("SELECT version, pushed_at, actor, restored_from FROM policies", &["version"])
            .page(&self.app.db, query.cursor())
            .await?)
    }

    pub async fn push_policy(&self, source: &str, query: &Query) -> Result<Pushed, Error> {
        self.require(Role::Admin)?;
        query.only(&["repin", "dry_run"])?;
        let policy = self.accept(source)?;
        let current = self.app.db.policy_version(None).await?;
        let (repin, no_pins) = (query.flag("repin")?, Pins::new());
        let kept = current.as_ref().filter(|_| !repin).map_or(&no_pins, |(_, pins)| pins);
        let pinned = upstream::pin(&*self.app.platform, &policy, kept).await?;
        self.release(policy, pinned, current, None, query).await
    }

    /// Brings back a version with the pins that it had.
    pub async fn restore_policy(&self, version: &str, query: &Query) -> Result<Pushed, Error> {
        self.require(Role::Admin)?;
        query.only(&["dry_run"])?;
        let (old, pins) = self.stored_policy(Some(version)).await?;
        let policy = self.accept(&old.source)?;
        let current = self.app.db.policy_version(None).await?;
        self.release(policy, Pinned { pins, warnings: Vec::new() }, current, Some(old.version), query).await
    }

    fn accept(&self, source: &str) -> Result<Policy, Vec<Problem>> {
        let policy = Policy::parse(source).map_err(|problem| vec![problem])?;
        let mut problems = policy.check();
        if problems.is_empty() {
            problems = policy.check_secrets(|name| self.app.platform.variable(name));
            problems.extend(policy.check_bindings(|name| self.app.platform.has_service(name)));
        }
        if !Network::admits(&policy.admin_networks, self.address.as_deref()) {
            let address = self.address.as_deref().unwrap_or("unknown");
            problems.push(Problem::new(format!(
                "`admin_networks` would lock you out: it does not hold your address, {address}"
            )));
        }
        if problems.is_empty() { Ok(policy) } else { Err(problems) }
    }

    async fn release(
        &self,
        policy: Policy,
        pinned: Pinned,
        current: Option<(Version, Pins)>,
        restored_from: Option<u32>,
        query: &Query,
    ) -> Result<Pushed, Error> {
        let (number, old_pins) = current.map_or((1, Pins::new()), |(current, pins)| (current.version + 1, pins));
        let mut pushed =
            Pushed { version: None, changes: pin_changes(&old_pins, &pinned.pins), warnings: pinned.warnings };
        if query.flag("dry_run")? {
            return Ok(pushed);
        }
        let version = Version {
            version: number,
            source: policy.source().to_owned(),
            pushed_at: self.app.platform.now(),
            actor: self.operator.name.clone(),
            restored_from,
        };
        if !self.app.db.push_policy(&version, policy, pinned.pins).await? {
            return Err(Error::new(409, "another push got in first; look at it, and push again"));
        }
        self.record(
            if restored_from.is_some() { "policy.restore" } else { "policy.push" },
            Action::Update,
            [("version", number.to_string())],
        )
        .await?;
        pushed.version = Some(number);
        Ok(pushed)
    }

    async fn stored_policy(&self, version: Option<&str>) -> Result<(Version, Pins), Error> {
        let missing = || {
            Error::new(404, if version.is_some() { "there is no such version" } else { "no policy has been pushed" })
        };
        let number = version.map(str::parse).transpose().map_err(|_| missing())?;
        self.app.db.policy_version(number).await?.ok_or_else(missing)
    }
}
