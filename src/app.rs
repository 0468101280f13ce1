//! What every route needs: the platform, the database, the keys derived from the secrets, and a
//! way to reach a key's object.

use std::cell::RefCell;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use sluice_core::account::Denial;
use sluice_core::json;
use sluice_core::keyring::{Keyring, MIN_SECRET_CHARS};
use sluice_core::time::Span;
use sluice_gate::{Command, Host, within};
use worker::{Method, Request, RequestInit};

use crate::database::Db;
use crate::object::COMMAND_URL;
use crate::platform::Platform;

pub const KEYS_BINDING: &str = "KEYS";

thread_local! {
    /// With the secrets that it came from: an isolate can outlive a change to them.
    static KEYRING: RefCell<Option<(Secrets, Rc<Keyring>)>> = const { RefCell::new(None) };
}

type Secrets = (String, Option<String>);

#[derive(Clone)]
pub struct App {
    pub platform: Rc<Platform>,
    pub db: Rc<Db>,
    pub keyring: Rc<Keyring>,
    pub admin_token: String,
}

impl App {
    /// The error names the secrets that are missing.
    pub fn new(platform: &Rc<Platform>) -> Result<Self, String> {
        let secret =
            |name| platform.variable(name).filter(|value| value.chars().count() >= MIN_SECRET_CHARS).ok_or(name);
        let (admin_token, signing_secret) = match (secret("ADMIN_TOKEN"), secret("SIGNING_SECRET")) {
            (Ok(admin_token), Ok(signing_secret)) => (admin_token, signing_secret),
            (first, second) => {
                let missing: Vec<_> = first.err().into_iter().chain(second.err()).collect();
                return Err(format!(
                    "set the secret {}, to {MIN_SECRET_CHARS} characters or more",
                    missing.join(" and the secret ")
                ));
            }
        };
        let keyring = keyring((signing_secret, platform.variable("SIGNING_SECRET_PREVIOUS")));
        Ok(Self { platform: Rc::clone(platform), db: Rc::new(Db::new(platform)), keyring, admin_token })
    }

    pub async fn check_storage(&self) -> Result<(), String> {
        self.platform.env().durable_object(KEYS_BINDING).map_err(|error| error.to_string())?;
        let probe = self.db.rows("SELECT (SELECT max(version) FROM policies), (SELECT max(at) FROM audit)", &[]);
        within(&*self.platform, Span::seconds(5), probe).await.ok_or("the database did not answer")?.map(drop)
    }

    /// Has a key's object carry out `command`. An object is made where its first command says.
    pub async fn ask<T: DeserializeOwned>(&self, key_id: &str, command: &Command) -> Result<T, Denial> {
        let exchange = async {
            let keys = self.platform.env().durable_object(KEYS_BINDING)?;
            let object = match command {
                Command::Mint { settings, .. } if let Some(location) = &settings.location => {
                    keys.get_by_name_with_location_hint(key_id, location)?
                }
                _ => keys.get_by_name(key_id)?,
            };
            let request = Request::new_with_init(
                COMMAND_URL,
                RequestInit::new().with_method(Method::Put).with_body(Some(json::write(command).into())),
            )?;
            Ok::<Result<T, Denial>, worker::Error>(serde_json::from_str(
                &object.fetch_with_request(request).await?.text().await?,
            )?)
        };
        exchange.await.map_err(|error| Denial::Storage(format!("the key's object did not answer: {error}")))?
    }
}

fn keyring(secrets: Secrets) -> Rc<Keyring> {
    KEYRING.with_borrow_mut(|cached| {
        cached.take_if(|(source, _)| *source != secrets);
        let (_, keyring) = cached.get_or_insert_with(|| {
            let previous = secrets
                .1
                .iter()
                .flat_map(|list| list.split_whitespace())
                .filter(|secret| secret.chars().count() >= MIN_SECRET_CHARS);
            let keyring = Rc::new(Keyring::new(&secrets.0, previous));
            (secrets, keyring)
        });
        Rc::clone(keyring)
    })
}
