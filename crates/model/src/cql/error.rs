//! Why a value and a type do not go together.

use super::CqlType;

/// The message never quotes the value, which may be personal data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("not a valid {0}")]
    Invalid(CqlType),
    #[error("out of range for {0}")]
    OutOfRange(CqlType),
    #[error("a timestamp without a zone: add Z or an offset like +02:00")]
    NoZone,
    #[error("a {0} with two equal elements or keys")]
    Duplicate(CqlType),
    #[error("a {0} with a null in it")]
    NullElement(CqlType),
}
