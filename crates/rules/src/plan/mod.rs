//! Binds a ruleset to keyspaces, and finds all that is wrong with it at once.

mod bind_identities;
mod bind_rules;
mod bind_table;
mod checks;
mod condition;
pub mod fields;
mod fit;
#[cfg(test)]
mod identity_tests;
mod keyspaces;
mod masker;
mod operand;
mod rule;
mod table;
#[cfg(test)]
mod tests;

pub use checks::readable;
pub use fit::Limits;
pub use keyspaces::{Plan, check_offline};
pub use masker::{Masked, Masker, RowError};
pub use table::{ColumnPlan, Filter, Others, TableAction, TablePlan, Treatment};
