//! A length of time, which is text on the wire.

use std::{borrow::Cow, fmt, str::FromStr, time};

use cassmask_model::text;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Far enough for any use here, and near enough that adding it to a time cannot overflow.
const LONGEST: time::Duration = time::Duration::from_secs(3650 * 86_400);

/// A length of time as people type it: `30s`, `2h`, `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(pub time::Duration);

#[derive(Debug, thiserror::Error)]
pub enum DurationError {
    #[error("`M` could be minutes or months: write `m` for minutes, or `d` for days")]
    Months,
    #[error("a duration can be 3650d at most")]
    TooLong,
    #[error("not a duration: write a number and a unit, like 30s, 15m, 2h or 7d")]
    Malformed,
}

impl Duration {
    pub const fn seconds(seconds: u64) -> Self {
        Self(time::Duration::from_secs(seconds))
    }
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut units = text.split(|c: char| !c.is_alphabetic());
        if units.any(|unit| unit == "M") {
            return Err(DurationError::Months);
        }

        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) if duration > LONGEST => Err(DurationError::TooLong),
            Ok(duration) => Ok(Self(duration)),
            Err(_) => Err(DurationError::Malformed),
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::duration(self.0))
    }
}

impl TryFrom<String> for Duration {
    type Error = DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "A length of time, like 30s, 15m, 2h or 7d.",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type_and_prints_it_back() {
        for (typed, printed) in [
            ("90s", "1m 30s"),
            ("1.5h", "1h 30m"),
            ("2H", "2h"),
            ("45d", "45d"),
            ("26h", "1d 2h"),
        ] {
            assert_eq!(typed.parse::<Duration>().unwrap().to_string(), printed);
        }

        for refused in ["5M", "5", "soon", "11years"] {
            assert!(refused.parse::<Duration>().is_err(), "{refused}");
        }
    }
}
