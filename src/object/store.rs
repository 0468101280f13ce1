//! A key's records, in its Durable Object's SQLite. The platform holds back every outgoing message
//! until earlier writes are durable, which is what [`Store::commit`] promises.

use js_sys::{Array, Function};
use sluice_core::account::{Change, Listing, Store, StoreError};
use sluice_core::time::Timestamp;
use wasm_bindgen::prelude::{Closure, JsCast, JsValue, wasm_bindgen};
use worker::State;

use crate::platform::{describe, with_constant};

const SCHEMA: &str =
    "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires INTEGER) WITHOUT ROWID";

// `worker` wraps neither `transactionSync` nor a `setAlarm` that joins the current write.
#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    type Storage;
    #[wasm_bindgen(method, getter)]
    fn sql(this: &Storage) -> Sql;
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    fn transaction(this: &Storage, work: &Function) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = setAlarm)]
    fn set_alarm(this: &Storage, at: f64) -> Result<JsValue, JsValue>;

    #[derive(Clone)]
    type Sql;
    #[wasm_bindgen(method, catch, variadic, js_name = exec)]
    fn exec_text(this: &Sql, query: &JsValue, parameters: Vec<JsValue>) -> Result<Cursor, JsValue>;

    type Cursor;
    #[wasm_bindgen(method, catch)]
    fn raw(this: &Cursor) -> Result<Cursor, JsValue>;
    #[wasm_bindgen(method, catch, js_name = toArray)]
    fn to_array(this: &Cursor) -> Result<Array, JsValue>;
}

#[derive(Clone)]
pub struct SqlStore {
    storage: Storage,
    sql: Sql,
}

impl Sql {
    fn exec(&self, query: &str, parameters: Vec<JsValue>) -> Result<Cursor, JsValue> {
        with_constant(query, |query| self.exec_text(query, parameters))
    }
}

impl SqlStore {
    pub fn open(state: &State) -> Result<Self, StoreError> {
        let storage: Storage = JsValue::clone(state.storage().as_raw()).unchecked_into();
        let store = Self { sql: storage.sql(), storage };
        store.sql.exec(SCHEMA, Vec::new()).map_err(failed)?;
        Ok(store)
    }

    fn rows(&self, query: &str, parameters: Vec<JsValue>) -> Result<impl Iterator<Item = Array>, StoreError> {
        let rows = self.sql.exec(query, parameters).and_then(|cursor| cursor.raw()?.to_array()).map_err(failed)?;
        Ok(rows.into_iter().map(JsCast::unchecked_into))
    }

    fn listing(&self, query: &str, parameters: Vec<JsValue>) -> Result<Listing, StoreError> {
        let text = |row: &Array, column| row.get(column).as_string().unwrap_or_default();
        Ok(self.rows(query, parameters)?.map(|row| (text(&row, 0), text(&row, 1))).collect())
    }
}

impl Store for SqlStore {
    fn get(&self, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self
            .rows("SELECT value FROM records WHERE key = ?", vec![key.into()])?
            .next()
            .and_then(|row| row.get(0).as_string()))
    }

    fn first(&self, prefix: &str, after: &str, limit: usize) -> Result<Listing, StoreError> {
        self.listing(
            "SELECT key, value FROM records WHERE key > ? AND key < ? ORDER BY key LIMIT ?",
            vec![prefix.max(after).into(), past(prefix), limit.into()],
        )
    }

    fn last(&self, prefix: &str, limit: usize) -> Result<Listing, StoreError> {
        self.listing(
            "SELECT key, value FROM records WHERE key > ? AND key < ? ORDER BY key DESC LIMIT ?",
            vec![prefix.into(), past(prefix), limit.into()],
        )
    }

    fn commit(&self, changes: Vec<Change>, wake_at: Option<Timestamp>) -> Result<(), StoreError> {
        let (sql, alone) = (self.sql.clone(), changes.len() <= 1);
        let apply_all = move || changes.into_iter().try_for_each(|change| apply(&sql, change));
        // One statement is atomic by itself, and that is all that a plain read writes.
        if alone {
            apply_all()
        } else {
            self.storage.transaction(Closure::once_into_js(apply_all).unchecked_ref()).map(drop)
        }
        .map_err(failed)?;
        wake_at.map_or(Ok(()), |at| self.storage.set_alarm(at.0 as f64).map(drop)).map_err(failed)
    }

    fn purge(&self, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
        self.sql.exec("DELETE FROM records WHERE expires <= ?", vec![time(now)]).map_err(failed)?;
        let next =
            self.rows("SELECT min(expires) FROM records", Vec::new())?.next().and_then(|row| row.get(0).as_f64());
        Ok(next.map(|millis| Timestamp(millis as u64)))
    }
}

fn apply(sql: &Sql, change: Change) -> Result<(), JsValue> {
    let (query, parameters) = match change {
        Change::Put { key, value, expires } => (
            "INSERT OR REPLACE INTO records VALUES (?, ?, ?)",
            vec![key.into(), value.into(), expires.map_or(JsValue::NULL, time)],
        ),
        Change::Delete { prefix } => {
            ("DELETE FROM records WHERE key < ? AND key >= ?", vec![past(&prefix), prefix.into()])
        }
        Change::Expire { prefix, at } => {
            ("UPDATE records SET expires = ? WHERE key < ? AND key >= ?", vec![time(at), past(&prefix), prefix.into()])
        }
    };
    sql.exec(query, parameters).map(drop)
}

/// Sorts after every key that starts with `prefix`. Keys are ASCII.
fn past(prefix: &str) -> JsValue {
    format!("{prefix}\u{7f}").into()
}

fn time(at: Timestamp) -> JsValue {
    (at.0 as f64).into()
}

fn failed(error: JsValue) -> StoreError {
    StoreError(describe(&error))
}
