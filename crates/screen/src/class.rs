//! The kinds of thing that screening takes out of a reply.

use serde::{Deserialize, Serialize};

/// Where two findings cover the same text, the class listed first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Class {
    Secret,
    /// An echo of a value that a `drop` path removed.
    Dropped,
    Email,
    Iban,
    Card,
    Cpf,
    Cnpj,
    Ssn,
    ResidentId,
    Phone,
    /// Any other identity document, known only by its label.
    Document,
    /// One of the policy's own kinds, by its place among them.
    Custom(u16),
    /// What a `mask` path names.
    Masked,
    /// A run of invisible characters that could spell out a message.
    Invisible,
    /// One character, shown by its code point.
    Character,
}

const NAMES: [(Class, &str); 11] = [
    (Class::Phone, "phone"),
    (Class::Email, "email"),
    (Class::Card, "card"),
    (Class::Iban, "iban"),
    (Class::Cpf, "cpf"),
    (Class::Cnpj, "cnpj"),
    (Class::Ssn, "ssn"),
    (Class::ResidentId, "resident_id"),
    (Class::Document, "document"),
    (Class::Masked, "masked"),
    (Class::Invisible, "hidden"),
];

impl Class {
    pub fn built_in(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, known)| *known == name).map(|(class, _)| *class)
    }

    pub fn built_in_name(self) -> Option<&'static str> {
        NAMES.iter().find(|(class, _)| *class == self).map(|(_, name)| *name)
    }

    /// A redaction has no handle, so nothing can bring its value back.
    pub fn is_redaction(self) -> bool {
        matches!(self, Self::Secret | Self::Dropped)
    }

    pub fn is_personal(self) -> bool {
        (Self::Email..=Self::Masked).contains(&self)
    }

    /// Whether a value of this class is the same value however its digits are grouped.
    pub fn is_number(self) -> bool {
        (Self::Card..=Self::Document).contains(&self)
    }

    /// How many of its last digits a mask shows.
    pub fn digits_shown(self) -> usize {
        match self {
            Self::Phone => 2,
            Self::Card => 4,
            _ => 0,
        }
    }
}
