//! Identities: real things, such as users, that many columns name. A subset keeps some of them, and
//! `exempt` leaves some unmasked.
//!
//! What the ruleset says is bound in `bind`. What only rows can say is read by the engine, and given
//! to the job's `Identities` before any row is masked. `table` then judges rows.

mod bind;
mod comparison;
mod job;
mod leaf_mask;
mod site;
mod table;

pub(crate) use bind::{bind, bind_masks_without_schema};
pub use comparison::ValueKey;
pub use job::{Identities, IdentityError, KeySet};
pub(crate) use leaf_mask::bind_leaf_mask;
pub use site::{Site, Step};
pub use table::{HomeRow, IdentityColumn, TableIdentities};
