//! Signing in to the pages with a token. The session is a signed cookie that names its operator,
//! who is looked up again on every request.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sluice_core::audit::Action;
use sluice_core::keyring::Purpose;
use sluice_core::time::{Span, Timestamp};
use sluice_core::token::{self, Holder};
use sluice_gate::{Host, request_id};

use super::office::{ROOT, Role, holder_of};
use super::{Error, Office};
use crate::app::App;
use crate::platform::Request;

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// None for the holder of `ADMIN_TOKEN`.
    operator_id: Option<String>,
    expires_at: Timestamp,
}

impl Session {
    pub const LIFETIME: Span = Span::HOUR.times(2);

    /// Sealed under `ADMIN_TOKEN` too, so that changing it ends every session.
    fn seal(&self, app: &App) -> String {
        app.keyring.seal(Purpose::OperatorSession, &token::hash(&app.admin_token), self)
    }

    fn open(app: &App, sealed: &str) -> Option<Self> {
        let session: Self = app.keyring.open(Purpose::OperatorSession, &token::hash(&app.admin_token), sealed)?;
        (app.platform.now() < session.expires_at).then_some(session)
    }
}

impl Office {
    /// A sealed session, if `token` is `ADMIN_TOKEN` or an operator's.
    pub async fn sign_in(app: App, request: &Request, token: &str) -> Result<Option<String>, Error> {
        let (rulebook, address) = Self::admit(&app, request).await?;
        let Some(operator) = holder_of(&app, token).await? else { return Ok(None) };
        let session = Session {
            id: request_id(&*app.platform),
            operator_id: Holder::Operator.identify(&app.keyring, token),
            expires_at: app.platform.now() + Session::LIFETIME,
        };
        let office = Self { app, operator, rulebook, address };
        office.record("operator.sign_in", Action::Create, []).await?;
        Ok(Some(session.seal(&office.app)))
    }

    /// The operator of a session that still holds. A caller from outside `admin_networks` is
    /// refused, with a session or without.
    pub async fn from_session(app: App, request: &Request, sealed: &str) -> Result<Option<(Self, Session)>, Error> {
        let (rulebook, address) = Self::admit(&app, request).await?;
        let Some(session) = Session::open(&app, sealed) else { return Ok(None) };
        let sql = "SELECT name, role FROM (
                SELECT name, role FROM operators WHERE id = ?1 AND revoked_at IS NULL
                UNION ALL SELECT ?2, ?3 WHERE ?1 IS NULL
            ) WHERE NOT EXISTS (SELECT 1 FROM ended_sessions WHERE id = ?4)";
        let parameters = [json!(session.operator_id), json!(ROOT), json!(Role::Admin), json!(session.id)];
        let operator = app.db.query(sql, &parameters).await?.pop();
        Ok(operator.map(|operator| (Self { app, operator, rulebook, address }, session)))
    }

    /// Ends the session for every copy of its cookie.
    pub async fn sign_out(&self, session: &Session) -> Result<(), Error> {
        let Session { id, expires_at, .. } = session;
        let statements = [
            ("DELETE FROM ended_sessions WHERE expires_at < ?", vec![json!(self.app.platform.now())]),
            ("INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING", vec![json!(id), json!(expires_at)]),
        ];
        Ok(self.app.db.batch(&statements).await?)
    }
}
