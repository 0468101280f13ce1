//! The query string of an operator's request. An unknown parameter is an error: a mistyped filter
//! would otherwise widen a search without a word.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use sluice_core::policy::suggestion;

use super::Error;

#[derive(Clone, Default)]
pub struct Query(pub Vec<(String, String)>);

impl Query {
    /// Values are trimmed, and empty ones are left out, as a form sends them.
    pub fn new(pairs: Vec<(String, String)>) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name, value.trim().to_owned()))
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        )
    }

    /// A known name that ends in a dot stands for every name that starts with it.
    pub fn only(&self, known: &[&str]) -> Result<(), Error> {
        let is_known = |name: &str| {
            known.iter().any(|known| if known.ends_with('.') { name.starts_with(known) } else { name == *known })
        };
        match self.0.iter().find(|(name, _)| !is_known(name)) {
            Some((name, _)) => {
                Err(Error::new(422, format!("unknown parameter `{name}`{}", suggestion(name, known.iter().copied()))))
            }
            None => Ok(()),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Error> {
        self.get(name).map(str::parse).transpose().map_err(|why| Error::new(422, format!("`{name}`: {why}")))
    }

    /// A value that is one of an enum's names.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        self.get(name)
            .map(|value| serde_json::from_value(value.into()))
            .transpose()
            .map_err(|why| Error::new(422, format!("`{name}`: {why}")))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Error> {
        Ok(self.parsed(name)?.unwrap_or(false))
    }

    pub fn cursor(&self) -> Option<&str> {
        self.get("cursor")
    }
}
