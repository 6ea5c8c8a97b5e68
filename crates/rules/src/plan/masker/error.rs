//! Why a row cannot be masked.

use crate::{identities::IdentityError, masks::MaskError};

/// No message quotes a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RowError {
    #[error(
        "column `{column}` cannot be masked: {source}; \
         the rule's `fallback_masks` can mask such values"
    )]
    Mask { column: String, source: MaskError },

    #[error("column `{column}` cannot be masked: {first}; and under `fallback_masks`, {second}")]
    Fallback {
        column: String,
        first: MaskError,
        second: MaskError,
    },

    #[error("the `if` for column `{column}` cannot be tested: {source}")]
    Condition { column: String, source: MaskError },

    #[error(
        "rows of one partition are given different partition keys; \
         mask the key by its own value alone, in every row"
    )]
    SplitPartition,

    #[error(transparent)]
    Identity(#[from] IdentityError),

    /// The row cannot be read as its types say, or the table would not take it.
    #[error("{0}")]
    Unfit(String),
}
