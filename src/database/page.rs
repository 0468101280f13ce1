//! Lists in pages, newest first. A cursor holds the sort key of the last row, so that a page costs
//! the same however far in it is.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde_json::Value;
use sluice_core::account::Denial;
use sluice_core::json::{self, Object};

use super::Db;

pub const PAGE_ITEMS: usize = 50;

#[derive(Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

/// A query in the making. All of its SQL is static; values are only ever parameters.
pub struct Listing {
    select: &'static str,
    /// The sort key. Each column is also in the result, under its name without the table.
    order: &'static [&'static str],
    conditions: Vec<&'static str>,
    parameters: Vec<Value>,
    pub size: usize,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

impl Listing {
    pub fn new(select: &'static str, order: &'static [&'static str]) -> Self {
        Self { select, order, conditions: vec!["TRUE"], parameters: Vec::new(), size: PAGE_ITEMS }
    }

    pub fn filter(&mut self, condition: &'static str, parameters: impl IntoIterator<Item = Value>) {
        self.conditions.push(condition);
        self.parameters.extend(parameters);
    }

    /// Adds a condition with one parameter, if there is a value for it.
    pub fn filter_by(&mut self, condition: &'static str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.filter(condition, [serde_json::json!(value)]);
        }
    }

    pub async fn page(mut self, db: &Db, cursor: Option<&str>) -> Result<Page<Object>, Denial> {
        let mut conditions = self.conditions.join(" AND ");
        if let Some(cursor) = cursor {
            let last =
                URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|text| serde_json::from_slice::<Vec<Value>>(&text).ok());
            let last = last
                .filter(|last| last.len() == self.order.len())
                .ok_or_else(|| Denial::Invalid("`cursor` is not one that this list gave".into()))?;
            conditions =
                format!("{conditions} AND ({}) < ({})", self.order.join(", "), vec!["?"; last.len()].join(", "));
            self.parameters.extend(last);
        }
        let sql = format!(
            "{} WHERE {conditions} ORDER BY {} DESC LIMIT {}",
            self.select,
            self.order.join(" DESC, "),
            self.size + 1
        );
        let mut items = db.rows(&sql, &self.parameters).await.map_err(Denial::Storage)?;
        let more = items.len() > self.size;
        items.truncate(self.size);
        let sort_key = |row: &Object| {
            self.order.iter().map(|column| row.get(column.rsplit('.').next()?).cloned()).collect::<Vec<_>>()
        };
        let next_cursor =
            items.last().filter(|_| more).map(|last| URL_SAFE_NO_PAD.encode(json::write(&sort_key(last))));
        Ok(Page { items, next_cursor })
    }
}
