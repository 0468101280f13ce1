//! D1: policy versions, the directories of keys and approvals, operators, audit and consent.
//! Every value reaches SQL as a bound parameter.

mod archive;
pub mod audit;
mod page;
mod policy;
mod sink;

use std::rc::Rc;

use js_sys::{JSON, Reflect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sluice_core::account::{Batch, Pending};
use sluice_core::json::Object;
use sluice_gate::{Database, Delivery, Snapshot, Task};
use wasm_bindgen::JsValue;
use worker::wasm_bindgen_futures::JsFuture;
use worker::{D1Database, D1PreparedStatement};

pub use self::page::{Listing, PAGE_ITEMS, Page};
pub use self::policy::Version;
use crate::platform::{Platform, describe};

const BINDING: &str = "DB";

pub struct Db {
    platform: Rc<Platform>,
}

/// SQL and its parameters.
pub type Statement<'a> = (&'a str, Vec<Value>);

impl Db {
    pub fn new(platform: &Rc<Platform>) -> Self {
        Self { platform: Rc::clone(platform) }
    }

    pub async fn rows(&self, sql: &str, parameters: &[Value]) -> Result<Vec<Object>, String> {
        self.query(sql, parameters).await
    }

    pub async fn query<T: DeserializeOwned>(&self, sql: &str, parameters: &[Value]) -> Result<Vec<T>, String> {
        let statement = prepare(&self.d1()?, sql, parameters)?;
        let rows = async {
            JSON::stringify(&Reflect::get(&JsFuture::from(statement.inner().all()?).await?, &"results".into())?)
        };
        let rows = String::from(rows.await.map_err(|error| describe(&error))?);
        serde_json::from_str(&rows).map_err(|error| format!("a row is unreadable: {error}"))
    }

    /// Runs all of the statements or none.
    pub async fn batch(&self, statements: &[Statement<'_>]) -> Result<(), String> {
        let d1 = self.d1()?;
        let prepared =
            statements.iter().map(|(sql, parameters)| prepare(&d1, sql, parameters)).collect::<Result<_, _>>()?;
        d1.batch(prepared).await.map(drop).map_err(|error| error.to_string())
    }

    fn d1(&self) -> Result<D1Database, String> {
        self.platform.binding(BINDING)
    }
}

impl Database for Db {
    fn policy(&self) -> Snapshot {
        self.known_policy()
    }

    fn refresh_policy(&self) -> Task<'_, Snapshot> {
        Box::pin(self.current_policy())
    }

    fn store_rows<'a>(&'a self, key_id: &'a str, batch: &'a Batch) -> Task<'a, Result<(), String>> {
        Box::pin(self.insert_rows(key_id, batch))
    }

    fn store_exports<'a>(&'a self, pending: &'a Pending) -> Task<'a, Result<(), String>> {
        Box::pin(self.insert_exports(pending))
    }

    fn store_deliveries<'a>(&'a self, deliveries: &'a [Delivery]) -> Task<'a, Result<(), String>> {
        Box::pin(self.insert_deliveries(deliveries))
    }

    fn enlist<'a>(&'a self, key_id: &'a str) -> Task<'a, Result<(), String>> {
        Box::pin(self.schedule_sweep(key_id))
    }
}

/// Turns the named columns, which hold JSON as text, into what they hold.
pub fn inflate(mut row: Object, columns: &[&str]) -> Object {
    for (_, value) in row.iter_mut().filter(|(name, _)| columns.contains(&name.as_str())) {
        if let Some(parsed) = value.as_str().and_then(|text| serde_json::from_str(text).ok()) {
            *value = parsed;
        }
    }
    row
}

fn prepare(d1: &D1Database, sql: &str, parameters: &[Value]) -> Result<D1PreparedStatement, String> {
    let parameter = |value: &Value| match value {
        Value::Null => JsValue::NULL,
        Value::String(text) => text.into(),
        // D1 takes no BigInt.
        Value::Number(number) => number.as_f64().into(),
        Value::Bool(flag) => u8::from(*flag).into(),
        Value::Array(_) | Value::Object(_) => value.to_string().into(),
    };
    d1.prepare(sql).bind(&parameters.iter().map(parameter).collect::<Vec<_>>()).map_err(|error| error.to_string())
}
