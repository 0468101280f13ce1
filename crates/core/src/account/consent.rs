//! The consent gate: which terms this key has accepted, and the chained record of each acceptance.

use serde::{Deserialize, Serialize};

use super::records::Records;
use super::{Account, Export, StoreError};
use crate::audit::{Consent, Head};
use crate::policy::{Policy, Terms};
use crate::refusal::{Code, Refusal};
use crate::time::Timestamp;

const KEY: &str = "consent";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Accepted {
    version: String,
    pub head: Head,
}

impl Accepted {
    pub fn load(records: &Records) -> Result<Option<Self>, StoreError> {
        records.get(KEY)
    }
}

impl Account {
    pub fn check_consent(&self, policy: &Policy) -> Result<(), Refusal> {
        let next = "Call get_terms, show the terms to the user, and call confirm_terms if they agree.";
        match (&policy.terms, &self.accepted) {
            (Some(_), None) => {
                Err(Code::TermsRequired.because(format!("No tool runs until this key has accepted the terms. {next}")))
            }
            (Some(terms), Some(accepted)) if accepted.version != terms.version => {
                Err(Code::TermsOutdated.because(format!(
                    "The terms are now version {}, and this key accepted {}. {next}",
                    terms.version, accepted.version
                )))
            }
            _ => Ok(()),
        }
    }

    /// Records `consent`, unless these terms are accepted already.
    pub fn accept_terms(&mut self, terms: &Terms, mut consent: Consent, now: Timestamp) -> Result<(), Refusal> {
        if consent.version != terms.version {
            return Err(Code::TermsOutdated.because(format!(
                "The current terms are version {}. Call get_terms, and confirm that version.",
                terms.version
            )));
        }
        if self.accepted.as_ref().is_none_or(|accepted| accepted.version != terms.version) {
            let accepted = self.accepted.get_or_insert_default();
            consent.key_id.clone_from(&self.id);
            accepted.version.clone_from(&terms.version);
            accepted.head.append(&self.keyring, &mut consent);
            self.records.put(KEY, accepted, None);
            self.export(&Export::Consent(consent), now);
        }
        Ok(())
    }
}
