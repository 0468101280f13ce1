//! Budget amounts, counted in whole millionths so that sums are exact.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(u128);

const SCALE: u128 = 1_000_000;
const DECIMALS: usize = 6;

impl Amount {
    /// `None` for a negative number. Anything above zero costs at least one millionth.
    pub fn from_number(number: &Number) -> Option<Self> {
        if let Some(whole) = number.as_u64() {
            return Some(Self(u128::from(whole) * SCALE));
        }
        let value = number.as_f64().filter(|value| *value >= 0.0)?;
        let millionths = (value * SCALE as f64).round() as u128;
        Some(Self(millionths.max(u128::from(value > 0.0))))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Self::plus)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0DECIMALS$}", self.0 / SCALE, self.0 % SCALE);
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number: Number = self.to_string().parse().map_err(serde::ser::Error::custom)?;
        number.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_number(&Number::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("an amount cannot be negative"))
    }
}

#[cfg(test)]
mod tests {
    use super::Amount;

    fn amount(text: &str) -> Amount {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn decimal_amounts_add_up_exactly() {
        assert_eq!(amount("0.1").plus(amount("0.2")), amount("0.3"));
        assert_eq!(amount("0.10").plus(amount("199.9")).to_string(), "200");
    }

    #[test]
    fn a_tiny_amount_is_never_free_and_a_negative_one_is_no_amount() {
        assert!(amount("1e-12") > amount("0"));
        assert!(serde_json::from_str::<Amount>("-1").is_err());
    }
}
