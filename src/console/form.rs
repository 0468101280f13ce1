//! Forms that change something. One counts only if it comes from this origin and carries a token
//! that was signed for its owner, and reading a [`Form`] is what checks both.

use maud::{Markup, html};
use sluice_core::keyring::Purpose;
use sluice_core::time::Timestamp;
use sluice_gate::Host;
use url::form_urlencoded;

use crate::admin::{self, Error, Query, Session};
use crate::app::App;
use crate::platform::Request;

const TOKEN_FIELD: &str = "csrf";
const MAX_FORM_BYTES: usize = 64 * 1024;

pub struct Form(Query);

impl Form {
    pub async fn read(app: &App, request: &Request, owner: &str) -> Result<Self, Error> {
        if request.header("origin").as_deref() != Some(request.origin()) {
            return Err(Error::new(403, "this form was not sent from this site, so nothing was done"));
        }
        let body = admin::text(request, MAX_FORM_BYTES).await?;
        let form = Self(Query::new(form_urlencoded::parse(body.as_bytes()).into_owned().collect()));
        let expiry = form.get(TOKEN_FIELD).and_then(|token| app.keyring.open(Purpose::FormToken, owner, token));
        if expiry.is_none_or(|expiry: Timestamp| expiry <= app.platform.now()) {
            let message = "this form is out of date, so nothing was done; go back, reload the page and try again";
            return Err(Error::new(403, message));
        }
        Ok(form)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)
    }
}

pub fn render(app: &App, owner: &str, action: &str, fields: Markup) -> Markup {
    let token = app.keyring.seal(Purpose::FormToken, owner, &(app.platform.now() + Session::LIFETIME));
    html! {
        form method="post" action=(action) {
            input type="hidden" name=(TOKEN_FIELD) value=(token);
            (fields)
        }
    }
}
