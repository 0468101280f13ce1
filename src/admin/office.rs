//! An operator who has been authenticated. Everything that operators can do is a method of
//! [`Office`], and the only ways to get one are here, in `access` and in `session`.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sluice_core::account::Operation;
use sluice_core::audit::Action;
use sluice_core::key::{ADMIN_ACCOUNT, Network};
use sluice_core::keyring;
use sluice_core::policy::Rulebook;
use sluice_core::token::{self, Holder};
use sluice_gate::{Command, Database, Host, request_id};

use super::Error;
use crate::app::App;
use crate::platform::Request;

/// The name under which the holder of `ADMIN_TOKEN` acts.
pub const ROOT: &str = "admin";

pub struct Office {
    pub app: App,
    pub operator: Operator,
    pub rulebook: Rc<Rulebook>,
    pub address: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Operator {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Does everything.
    Admin,
    /// Sees and decides proposals.
    Approver,
    /// Sees the record and the settings, but not what proposals hold, and changes nothing.
    Auditor,
}

impl Office {
    /// By the bearer token, or where the request has none, by Cloudflare Access.
    pub async fn from_header(app: App, request: &Request) -> Result<Self, Error> {
        let authorization = request.header("authorization");
        if authorization.is_none()
            && let Some(office) = Self::from_access(app.clone(), request).await?
        {
            return Ok(office);
        }
        let (rulebook, address) = Self::admit(&app, request).await?;
        let operator = holder_of(&app, authorization.as_deref().and_then(token::bearer).unwrap_or_default()).await?;
        let operator = operator
            .ok_or_else(|| Error::new(401, "send ADMIN_TOKEN or an operator's token as `Authorization: Bearer …`"))?;
        Ok(Self { app, operator, rulebook, address })
    }

    /// The policy and the caller's address, if operators may connect from there.
    pub(super) async fn admit(app: &App, request: &Request) -> Result<(Rc<Rulebook>, Option<String>), Error> {
        let address = request.header("cf-connecting-ip");
        let rulebook = app
            .db
            .refresh_policy()
            .await
            .rulebook
            .ok_or_else(|| "the policy cannot be read; are the migrations applied?".to_owned())?;
        if !Network::admits(&rulebook.policy.admin_networks, address.as_deref()) {
            return Err(Error::new(403, "operators cannot connect from this network"));
        }
        Ok((rulebook, address))
    }

    pub fn can(&self, role: Role) -> bool {
        self.operator.role == role || self.operator.role == Role::Admin
    }

    pub(super) fn require(&self, role: Role) -> Result<(), Error> {
        if self.can(role) { Ok(()) } else { Err(Error::new(403, format!("this needs the role {}", json!(role)))) }
    }

    pub(super) fn operation(&self) -> Operation {
        let platform = &*self.app.platform;
        Operation { actor: self.operator.name.clone(), request_id: request_id(platform), at: platform.now() }
    }

    /// Puts on record an action that concerns no key.
    pub(super) async fn record<const N: usize>(
        &self,
        what: &str,
        action: Action,
        labels: [(&str, String); N],
    ) -> Result<(), Error> {
        let labels = labels.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(self
            .app
            .ask(ADMIN_ACCOUNT, &Command::Record { what: what.to_owned(), action, labels, by: self.operation() })
            .await?)
    }
}

pub(super) async fn holder_of(app: &App, token: &str) -> Result<Option<Operator>, Error> {
    let hash = token::hash(token);
    if keyring::same(hash.as_bytes(), token::hash(&app.admin_token).as_bytes()) {
        return Ok(Some(Operator { name: ROOT.into(), role: Role::Admin }));
    }
    let Some(id) = Holder::Operator.identify(&app.keyring, token) else { return Ok(None) };
    let sql = "SELECT name, role FROM operators WHERE id = ? AND token_hash = ? AND revoked_at IS NULL";
    Ok(app.db.query(sql, &[json!(id), json!(hash)]).await?.pop())
}
