//! Why a value could not be masked.

use cassmask_model::cql::ValueError;

use super::limits;

/// No message quotes the value, which may be personal data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MaskError {
    #[error("a value is {0}")]
    Value(#[from] ValueError),
    #[error("{0}")]
    Unfit(&'static str),
    #[error("a document has nothing at path {0}; `on_missing: skip` allows that")]
    Missing(String),
    #[error("the masked value is {0}")]
    Output(ValueError),
    #[error("a value of column `{0}` is not JSON, so `json_path` cannot be read in it")]
    Operand(String),
    #[error(
        "a masked value would be larger than the limit of {} MiB",
        limits::MAX_VALUE_BYTES >> 20
    )]
    TooLarge,
    #[error(
        "a JSON value is nested deeper than the limit of {} levels",
        limits::MAX_JSON_DEPTH
    )]
    TooDeep,
    #[error("the masks multiply a value, and reach the limit on the work for one cell")]
    TooMuchWork,
}

/// Fails if a value of this many bytes is too large to pass from one mask to the next.
pub fn check_size(bytes: usize) -> Result<(), MaskError> {
    if bytes > limits::MAX_VALUE_BYTES {
        Err(MaskError::TooLarge)
    } else {
        Ok(())
    }
}
