//! Reads a ruleset as far as its tasks. `plan` binds their rules to tables.

mod allow;
mod grammar;
mod identities;
mod library;
mod read;
pub mod reference;

pub use allow::Allow;
pub(crate) use grammar::{COLUMN_RULE, CONDITION, HASH_COLUMN, IF_RULE};
pub use identities::{DeclaredColumn, DeclaredIdentity, Exempt, IdentityRules, Subset, SubsetSize};
pub use read::{Keep, Ruleset, Task};
