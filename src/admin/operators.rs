//! Named operators, each with a role and a token of their own.

use serde::Deserialize;
use serde_json::json;
use sluice_core::audit::Action;
use sluice_core::json::Object;
use sluice_core::token::{self, Holder};
use sluice_gate::{Host, random};

use super::office::{ROOT, Role};
use super::{Error, Office, Query};
use crate::database::{Listing, Page};

const MAX_NAME_CHARS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewOperator {
    name: String,
    role: Role,
    /// The address under which they sign in through Cloudflare Access.
    email: Option<String>,
}

impl Office {
    pub async fn operators(&self, query: &Query) -> Result<Page<Object>, Error> {
        self.require(Role::Admin)?;
        query.only(&["cursor"])?;
        let listing =
            Listing::new("SELECT id, name, role, email, created_at, revoked_at FROM operators", &["created_at", "id"]);
        Ok(listing.page(&self.app.db, query.cursor()).await?)
    }

    /// The token is in this reply, and nowhere else.
    pub async fn add_operator(&self, NewOperator { name, role, email }: NewOperator) -> Result<Object, Error> {
        self.require(Role::Admin)?;
        let (name, email) = (name.trim(), email.map(|email| email.trim().to_ascii_lowercase()));
        if name.is_empty()
            || name.chars().count() > MAX_NAME_CHARS
            || name.contains(char::is_control)
            || name.eq_ignore_ascii_case(ROOT)
        {
            return Err(Error::new(
                422,
                format!(
                    "`name` takes 1 to {MAX_NAME_CHARS} characters on one line, and `{ROOT}` is the name of ADMIN_TOKEN"
                ),
            ));
        }
        if email.as_ref().is_some_and(|email| !email.contains('@')) {
            return Err(Error::new(422, "`email` is not an e-mail address"));
        }
        let platform = &*self.app.platform;
        let id = random(platform);
        let (token, id) = (Holder::Operator.mint(&self.app.keyring, id, random(platform)), Holder::Operator.id(id));
        let sql = "INSERT INTO operators VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING RETURNING id, name, role, email, created_at, revoked_at";
        let added = self
            .app
            .db
            .rows(
                sql,
                &[json!(id), json!(name), json!(role), json!(email), json!(token::hash(&token)), json!(platform.now())],
            )
            .await?
            .pop();
        let mut added = added.ok_or_else(|| Error::new(409, "an operator with this name or e-mail exists already"))?;
        self.record(
            "operator.add",
            Action::Create,
            [("operator", id), ("role", sluice_core::json::plain(&json!(role)))],
        )
        .await?;
        added.insert("token".into(), token.into());
        Ok(added)
    }

    pub async fn revoke_operator(&self, id: &str) -> Result<Object, Error> {
        self.require(Role::Admin)?;
        let sql = "UPDATE operators SET revoked_at = coalesce(revoked_at, ?) WHERE id = ? RETURNING id, name, role, email, created_at, revoked_at";
        let revoked = self.app.db.rows(sql, &[json!(self.app.platform.now()), json!(id)]).await?.pop();
        let revoked = revoked.ok_or_else(|| Error::new(404, "there is no such operator"))?;
        self.record("operator.revoke", Action::Update, [("operator", id.to_owned())]).await?;
        Ok(revoked)
    }
}
