//! Strings that cross into JavaScript on every call, such as header names and SQL. Decoding one is
//! a call into the runtime, so each is decoded once.

use std::cell::RefCell;
use std::collections::BTreeMap;

use wasm_bindgen::JsValue;

/// Names come from the code and the policy, never from a caller. This is only a backstop.
const MAX_KEPT: usize = 1024;

thread_local! {
    /// By length first, which settles most comparisons.
    static KEPT: RefCell<BTreeMap<usize, Vec<(String, JsValue)>>> = RefCell::default();
}

/// Lends `text` as a JavaScript string.
pub fn with_constant<T>(text: &str, borrower: impl FnOnce(&JsValue) -> T) -> T {
    KEPT.with_borrow_mut(|kept| {
        let alike = kept.entry(text.len()).or_default();
        if let Some((_, known)) = alike.iter().find(|(known, _)| known == text) {
            return borrower(known);
        }
        let value = JsValue::from(text);
        if alike.len() < MAX_KEPT {
            alike.push((text.to_owned(), value.clone()));
        }
        borrower(&value)
    })
}
